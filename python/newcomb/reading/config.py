"""Configuration files: TOML, or JSON if the name says so."""

import json
import tomllib
from pathlib import Path

from newcomb.base.arrays import Record
from newcomb.base.errors import FileError
from newcomb.base.family import load_plugin
from newcomb.base.files import naming_file
from newcomb.reading.containers import Stored
from newcomb.reading.text import Text


def read_config(path: Path) -> Record:
    """Read a file's keys, which the caller validates. Their letter case does not matter.

    The key `plugins` names Python files, relative to this one, or modules. They are loaded here.
    """
    with naming_file(str(path)):
        text = (
            b"".join(Text(Stored(path), None).chunks())
            .decode()
            .replace("\r\n", "\n")
            .replace("\r", "\n")
        )
        try:
            fields = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise FileError(str(error)) from None
        if not isinstance(fields, dict):
            raise FileError("it holds no keys")
        fields = _tidy_keys(fields)
        plugins = fields.pop("plugins", [])
        if not (isinstance(plugins, list) and all(isinstance(name, str) for name in plugins)):
            raise FileError('plugins: must be a list of names, such as ["mine.py"]')
    for name in plugins:
        load_plugin(name, path.parent)
    return fields


def _tidy_keys(fields: Record) -> Record:
    def tidied(value: object) -> object:
        return (
            _tidy_keys(value)
            if isinstance(value, dict)
            else list(map(tidied, value))
            if isinstance(value, list)
            else value
        )

    tidy: Record = {}
    for key, value in fields.items():
        if (name := key.strip().lower().replace("-", "_")) in tidy:
            raise FileError(f"the key {name!r} is given twice")
        # A basket's keys are the user's product codes.
        tidy[name] = value if name == "products" else tidied(value)
    return tidy
