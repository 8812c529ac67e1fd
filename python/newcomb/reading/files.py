"""The one reader behind every command."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias, Unpack

from newcomb.base.errors import FileError
from newcomb.base.files import naming_file
from newcomb.base.fork import require_polars_threads
from newcomb.base.own import is_archive, is_own_result
from newcomb.reading.containers import ZIP_MAGIC, Stored, contents, is_hidden
from newcomb.reading.delimited import open_delimited
from newcomb.reading.market import Market
from newcomb.reading.options import FileKeywords, FileOptions, spelling_out
from newcomb.reading.source import Source
from newcomb.reading.table import Table
from newcomb.reading.text import Text
from newcomb.reading.typed import open_columnar, open_json

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_WORKBOOKS = (ZIP_MAGIC, b"\xd0\xcf\x11\xe0")


class Files(Source):
    """Files that will be read as one market."""

    options: FileOptions

    def __init__(self, paths: dict[str, Path], options: FileOptions) -> None:
        self.paths, self.options = paths, options
        """Each file, under the name that results and errors give it."""
        self._stamps = self._stamped()

    def _stamped(self) -> list[tuple[int, int] | None]:
        stats = (path.stat() if path.exists() else None for path in self.paths.values())
        return [own and (own.st_size, own.st_mtime_ns) for own in stats]

    def is_unchanged(self) -> bool:
        return self._stamps == self._stamped()

    def from_anywhere(self) -> "Files":
        """Give the same files by paths that do not depend on the working folder."""
        return Files({name: path.absolute() for name, path in self.paths.items()}, self.options)

    def distinct(self) -> tuple[dict[str, Stored], list[str]]:
        """Leave out copies, and what newcomb wrote, and say so."""
        own = [name for name, path in self.paths.items() if is_own_result(path)]
        own = own if len(own) < len(self.paths) else []
        notes = [f"{name} was not read, since it is a result that newcomb wrote." for name in own]
        found: dict[str, Stored] = {}
        alike: dict[bytes, list[str]] = defaultdict(list)
        for name in (name for name in self.paths if name not in own):
            with naming_file(name):
                entries = contents(self.paths[name])
                for stored in entries:
                    label = f"{name} [{stored.entry}]" if len(entries) > 1 else name
                    # Only files that start alike are read twice.
                    rivals = alike[stored.start(2**16)]
                    digest = stored.digest() if rivals else b""
                    if twin := next((one for one in rivals if found[one].digest() == digest), None):
                        notes.append(f"{label} was not read, since it is a copy of {twin}.")
                    else:
                        found[label] = stored
                        rivals.append(label)
        return found, notes

    def tables(self) -> Iterator[Table]:
        require_polars_threads("reading files")
        found, notes = self.distinct()
        for name, stored in found.items():
            yield from tables_in(name, stored, self.options, notes)


def tables_in(name: str, stored: Stored, options: FileOptions, notes: list[str]) -> Sequence[Table]:
    """Open one file's tables, of which the first carries these notes."""
    with naming_file(name):
        tables = _opened(name, stored, options)
    tables[0].notes += notes
    return tables


def can_be_shared(stored: Stored) -> bool:
    """Say whether a file may be one that opens at once, and whose rows can be read in shares."""
    opening = stored.start().lstrip(b"\xef\xbb\xbf \t\r\n")
    return not (stored.is_packed or opening.startswith((*_WORKBOOKS, b"{", b"[", b"<")))


def _opened(name: str, stored: Stored, options: FileOptions) -> Sequence[Table]:
    start, text = stored.start(), Text(stored, options.encoding)
    if start.startswith(_WORKBOOKS):
        from newcomb.reading.workbook import open_workbook

        return open_workbook(name, stored.content(), options)
    if start.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        return [open_columnar(name, stored, start.startswith(b"PAR1"))]
    # Whatever the encoding, since these marks are ASCII.
    opening = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    suffix = Path((stored.entry or name).lower().removesuffix(".gz")).suffix
    if opening.lstrip(b"[ \t\r\n").startswith(b"{") or suffix in (".jsonl", ".ndjson", ".json"):
        return [open_json(name, text)]
    if opening.startswith(
        (b"<html", b"<!doctype", b"<table", b"<?xml", b"<meta", b"<head", b"<style")
    ):
        from newcomb.reading.workbook import open_page

        return open_page(name, b"".join(text.chunks()).decode(), options)
    return [open_delimited(name, text, options)]


def _matches(given: Path) -> list[Path]:
    """List the files that a path, a folder or a pattern stands for."""
    if os.path.lexists(given):
        found = [given]
    else:
        found = [Path(name) for name in glob.glob(str(given), recursive=True)]
        found = [path for path in found if not path.name.startswith(("~$", "_SUCCESS"))]
    return [
        own
        for path in sorted(found)
        for own in (sorted(path.rglob("*")) if path.is_dir() else [path])
        if own is path or (own.is_file() and not is_hidden(own.relative_to(path)))
    ]


@spelling_out(FileOptions)
def scan(paths: Paths, **reading: Unpack[FileKeywords]) -> Files:
    """Name files, folders or patterns such as "2026-*.csv", to be read when a job needs them.

    Delimited text, workbooks, Parquet, Arrow IPC and JSON, also gzipped or zipped, are told apart
    by their content. Unlike `read`, this lets `screen` handle more rows than fit in memory.

    Args:
        paths: One file or pattern, or several. Together they make one market.

    >>> _ = Path("january.csv").write_text("Importer;CIF Value\\nA;1.250,50\\n")
    >>> Market(scan("jan*.csv")).transactions["value"].to_list()
    [1250.5]
    """
    found: dict[Path, Path] = {}
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if not isinstance(given, str | os.PathLike):
            raise FileError(f"expected the paths of files, not {type(paths).__name__}")
        if not (matches := _matches(Path(given).expanduser())):
            raise FileError(f"{given}: there is no such file")
        # A file that two patterns match is still read once.
        found |= {match.resolve(): match for match in matches}
    if not found:
        raise FileError("no files were given")
    short = len({path.name for path in found.values()}) == len(found)
    return Files(
        {path.name if short and path.name else str(path): path for path in found.values()},
        FileOptions.parse(reading),
    )


@spelling_out(FileOptions)
def read(paths: Paths, **reading: Unpack[FileKeywords]) -> Market:
    """Read files as one market, all at once. `scan` describes the formats.

    Args:
        paths: One file or pattern, or several.

    >>> _ = Path("costs.csv").write_text("EORI,Cost\\n00417,12.5\\n")
    >>> read("costs.csv", value="Cost").quality.columns
    {'trader': 'EORI', 'value': 'Cost'}
    """
    return Market(scan(paths, **reading))


def open_market(path: str | Path, options: FileOptions) -> Market:
    """Load a market that newcomb saved, or read declarations."""
    if is_archive(Path(path)):
        return Market.load(path)
    return read(path, **options.model_dump(include=set(FileOptions.model_fields)))
