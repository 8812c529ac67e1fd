"""The one reader behind every command."""

import glob
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from newcomb.arrays import first_line
from newcomb.errors import FileError, LimitError
from newcomb.io.delimited import read_delimited
from newcomb.io.text import line_blocks
from newcomb.market.market import Market
from newcomb.market.options import FileOptions
from newcomb.market.source import Block, Sheet, Source, blocks_of, sheet_of, streamed

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FAILURES = (OSError, EOFError, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException)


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
        for name, path in self.paths.items():
            with blamed(name):
                tables = list(_tables(path, name, self.options))
            for sheet, blocks in tables:
                yield f"{name} [{sheet}]" if sheet else name, _blaming(name, blocks)


def scan(paths: Paths, **options: Any) -> Files:
    """Name files, or patterns such as "2026-*.csv", to be read when a job needs them.

    Delimited text (also gzipped), workbooks, Parquet, Arrow IPC and JSON Lines are told apart by
    their content. `options` are those of `FileOptions`. Unlike `read`, this lets `screen` handle
    more rows than fit in memory.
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
        FileOptions.parse(options),
    )


def read(paths: Paths, **options: Any) -> Market:
    """Read files as one market. The arguments are those of `scan`."""
    return Market(scan(paths, **options))


@contextmanager
def blamed(name: str) -> Iterator[None]:
    """Turn whatever goes wrong with a file into one line that starts with its name."""
    try:
        yield
    except (FileError, LimitError) as error:
        raise type(error)(f"{name}: {error}") from None
    except _FAILURES as error:
        cause = (
            getattr(error, "strerror", None) or f"it is damaged or cut short ({first_line(error)})"
        )
        raise FileError(f"{name}: {cause}") from None


def _blaming(name: str, blocks: Iterator[Block]) -> Iterator[Block]:
    """Read each block while the caller works on the one before."""
    with blamed(name), ThreadPoolExecutor(1) as reader:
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
        from newcomb.io.workbook import read_workbook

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
