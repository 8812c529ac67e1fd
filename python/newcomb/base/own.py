"""Recognising the results that newcomb wrote, which are no declarations."""

import re
import zipfile
import zlib
from pathlib import Path

MANIFEST = "manifest.json"
MAKER = "newcomb result"
"""The mark in the properties of a workbook or a Parquet file, and in the head of a page."""
# Text has no room for a mark, but each of our tables has one of these runs of headings.
_HEADINGS = (
    ("rank", "n_transactions"),
    ("rank", "value_at_stake"),
    ("row", "reason"),
    ("row", "value_gap"),
    ("test", "p_value", "effect_size"),
    ("n_traders", "reference_price"),
    ("n_low_rows", "value_at_stake"),
    ("contamination", "power_se"),
    ("contamination", "fraudster", "p_value"),
    ("format", "format_version"),
)
_GLANCE = 2**16
_UNREADABLE = (
    OSError,
    EOFError,
    KeyError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def is_archive(path: Path) -> bool:
    """Say whether newcomb saved this file, as opposed to it being a table."""
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except _UNREADABLE:
        return False


def has_own_headings(names: set[str]) -> bool:
    """Say whether a table with these columns is one of newcomb's results."""
    return any(names.issuperset(own) for own in _HEADINGS)


def is_own_result(path: Path) -> bool:
    """Say whether newcomb wrote this file as the result of a job."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(_GLANCE)
            if start.startswith(b"PAR1"):
                file.seek(max(0, path.stat().st_size - _GLANCE))
                return MAKER.encode() in file.read()
        if start.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                return is_archive(path) or MAKER.encode() in archive.open("docProps/core.xml").read(
                    _GLANCE
                )
    except _UNREADABLE:
        return False
    if start.lower().startswith(b"<!doctype"):
        return MAKER.encode() in start[:1024]
    first = re.split(rb"[\n}]", start, maxsplit=1)[0].decode(errors="ignore")
    return has_own_headings(set(re.findall(r"\w+", first)))
