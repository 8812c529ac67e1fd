"""The one reader behind every command."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeAlias, Unpack

import polars as pl

from newcomb.base.archive import is_archive
from newcomb.base.errors import FileError
from newcomb.base.files import naming_file
from newcomb.base.fork import require_polars_threads
from newcomb.reading.delimited import read_delimited
from newcomb.reading.market import Market
from newcomb.reading.options import FileKeywords, FileOptions, spelling_out
from newcomb.reading.source import Block, Sheet, Source, blocks_of, sheet_of, streamed
from newcomb.reading.text import line_blocks

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Files(Source):
    """Files that will be read as one market."""

    options: FileOptions

    def __init__(self, paths: dict[str, Path], options: FileOptions) -> None:
        self.paths, self.options = paths, options
        """Each file, under the name that results and errors give it."""

    def sheets(self, needed: Sequence[str]) -> Iterator[Sheet]:
        for name, blocks in self.tables():
            yield sheet_of(name, blocks, self.options, needed)

    def tables(self) -> Iterator[tuple[str, Iterator[Block]]]:
        """Open each table, with all its columns."""
        require_polars_threads("reading files")
        for name, path in self.paths.items():
            with naming_file(name):
                tables = list(_tables(path, name, self.options))
            for sheet, blocks in tables:
                yield f"{name} [{sheet}]" if sheet else name, _read_ahead(name, blocks)


@spelling_out(FileOptions)
def scan(paths: Paths, **reading: Unpack[FileKeywords]) -> Files:
    """Name files, or patterns such as "2026-*.csv", to be read when a job needs them.

    Delimited text (also gzipped), workbooks, Parquet, Arrow IPC and JSON Lines are told apart by
    their content. Unlike `read`, this lets `screen` handle more rows than fit in memory.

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
        path = Path(given).expanduser()
        matches = (
            [path]
            if os.path.lexists(path)
            else sorted(map(Path, glob.glob(str(path), recursive=True)))
        )
        if not matches:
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


def _read_ahead(name: str, blocks: Iterator[Block]) -> Iterator[Block]:
    """Read each block while the caller works on the one before."""
    with naming_file(name), ThreadPoolExecutor(1) as reader:
        block = next(blocks, None)
        while block is not None:
            following = reader.submit(next, blocks, None)
            yield block
            block = following.result()


def _tables(
    path: Path, name: str, options: FileOptions
) -> Iterator[tuple[str | None, Iterator[Block]]]:
    if path.exists() and not path.is_file():
        raise FileError(
            "it is not a regular file; for a folder, give a pattern such as 'folder/*.csv'"
        )
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(_WORKBOOKS):
        from newcomb.reading.workbook import read_workbook

        yield from ((sheet, iter([block])) for sheet, block in read_workbook(path, options))
    elif start.startswith(b"PAR1"):
        yield None, blocks_of(streamed(pl.scan_parquet(path, glob=False)))
    elif start.startswith(b"ARROW1"):
        yield None, blocks_of(streamed(pl.scan_ipc(path, glob=False)))
    elif start.startswith(b"\xff\xff\xff\xff"):
        yield None, blocks_of(streamed(pl.read_ipc_stream(path).lazy()))
    elif start.lstrip(b"\xef\xbb\xbf[ \t\r\n").startswith(b"{") or name.lower().removesuffix(
        ".gz"
    ).endswith((".jsonl", ".ndjson", ".json")):
        yield None, blocks_of(_json_frames(path, options))
    else:
        yield None, read_delimited(path, options)


def _json_frames(path: Path, options: FileOptions) -> Iterator[pl.DataFrame]:
    keys, blocks = None, line_blocks(path, options.encoding)
    for block in blocks:
        if block[:100].lstrip().startswith(b"["):
            frame = pl.read_json(b"".join([block, *blocks]), infer_schema_length=None)
        else:
            frame = pl.read_ndjson(block, infer_schema_length=None)
        if (
            keys is None
            and frame.height == 1
            and (lists := [c for c in frame if c.dtype == pl.List])
        ):
            raise FileError(
                f"its records are nested under {lists[0].name!r}; save them one per line"
            )
        keys = keys or frame.columns
        yield pl.DataFrame(
            [frame.get_column(key, default=pl.Series(key, [None] * frame.height)) for key in keys]
        )
