"""Configuration files: TOML, or JSON if the name says so."""

import json
import tomllib
from pathlib import Path
from typing import Any

from newcomb.errors import FileError
from newcomb.io.reader import blamed
from newcomb.io.text import line_blocks


def read_config(path: Path) -> dict[str, Any]:
    """Read a file's keys, which the caller validates. Their letter case does not matter."""
    with blamed(str(path)):
        text = b"".join(line_blocks(path, None)).decode().replace("\r\n", "\n").replace("\r", "\n")
        try:
            fields = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise FileError(str(error)) from None
        if not isinstance(fields, dict):
            raise FileError("it holds no keys")
        return _tidy_keys(fields)


def _tidy_keys(fields: dict[str, Any]) -> dict[str, Any]:
    def tidied(value: Any) -> Any:
        return (
            _tidy_keys(value)
            if isinstance(value, dict)
            else list(map(tidied, value))
            if isinstance(value, list)
            else value
        )

    tidy: dict[str, Any] = {}
    for key, value in fields.items():
        if (name := key.strip().lower().replace("-", "_")) in tidy:
            raise FileError(f"the key {name!r} is given twice")
        # A basket's keys are the user's product codes.
        tidy[name] = value if name == "products" else tidied(value)
    return tidy
