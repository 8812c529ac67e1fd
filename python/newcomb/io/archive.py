"""Saved markets and results, versioned: a zip of `manifest.json` and Parquet tables."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import polars as pl

from newcomb import _core, limits
from newcomb.errors import FileError, LimitError
from newcomb.io.reader import blamed
from newcomb.io.writer import atomically
from newcomb.market.market import Market
from newcomb.market.quality import Quality
from newcomb.market.table import Table
from newcomb.screening.result import ScreenResult
from newcomb.screening.settings import ScreenSettings

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_RESULT_FACTS = ("options", "fingerprint", "reference_fingerprint", "version")


def is_archive(path: Path) -> bool:
    """Say whether newcomb saved this file, as opposed to it being a table."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _MANIFEST in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def _save(
    path: Path, kind: str, facts: dict[str, Any], quality: Quality, tables: dict[str, pl.DataFrame]
) -> None:
    account = {name: value for name, value in vars(quality).items() if name != "set_aside"}
    manifest = {
        "format": f"newcomb-{kind}",
        "format_version": FORMAT_VERSION,
        **facts,
        "quality": account,
    }
    with atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=1))
        for name, frame in (tables | {"set_aside": quality.set_aside}).items():
            frame.write_parquet(buffer := io.BytesIO())
            archive.writestr(f"{name}.parquet", buffer.getbuffer())


def _load(
    path: Path, kind: str, facts: tuple[str, ...], names: tuple[str, ...]
) -> tuple[dict[str, Any], Quality, list[pl.DataFrame]]:
    with blamed(str(path)):
        try:
            with zipfile.ZipFile(path) as archive:
                if any(
                    entry.file_size > limits.COMPRESSION_RATIO * (entry.compress_size + 1)
                    for entry in archive.infolist()
                ):
                    raise LimitError(
                        f"it unpacks to over {limits.COMPRESSION_RATIO} times its size, which is "
                        "the limit"
                    )
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest["format"] != f"newcomb-{kind}":
                    raise FileError(f"it is a {manifest['format']}, not a saved {kind}")
                if manifest["format_version"] > FORMAT_VERSION:
                    raise FileError(
                        f"it has format version {manifest['format_version']}, which needs a newer "
                        "newcomb"
                    )
                *tables, set_aside = (
                    pl.read_parquet(archive.read(f"{name}.parquet"))
                    for name in (*names, "set_aside")
                )
                return (
                    {fact: manifest[fact] for fact in facts},
                    Quality(**manifest["quality"], set_aside=set_aside),
                    tables,
                )
        except (zipfile.BadZipFile, json.JSONDecodeError, KeyError, TypeError):
            raise FileError(f"it is damaged, or not a {kind} saved by newcomb") from None


def save_market(market: Market, path: Path) -> None:
    """Write a market's usable rows and its account of the others."""
    facts = {
        "version": _core.VERSION,
        "decimals": market.decimals,
        "fingerprint": market.fingerprint,
    }
    _save(path, "market", facts, market.quality, {"transactions": market.transactions})


def load_market(path: Path) -> Market:
    """Open a saved market."""
    facts, quality, (rows,) = _load(path, "market", ("decimals",), ("transactions",))
    return Market.of_table(Table.from_frame(rows), facts["decimals"], quality)


def save_result(result: ScreenResult, path: Path) -> None:
    """Write a result's tables and settings."""
    facts = {name: getattr(result, name) for name in _RESULT_FACTS} | {
        "settings": result.settings.model_dump(mode="json")
    }
    _save(
        path,
        "result",
        facts,
        result.quality,
        {"traders": result.traders, "low_rows": result.low_rows},
    )


def load_result(path: Path) -> ScreenResult:
    """Open a saved result."""
    facts, quality, (traders, low_rows) = _load(
        path, "result", (*_RESULT_FACTS, "settings"), ("traders", "low_rows")
    )
    return ScreenResult(
        traders,
        low_rows,
        ScreenSettings.parse(facts.pop("settings"), f"{path}: "),
        quality=quality,
        **facts,
    )
