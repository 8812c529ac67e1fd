"""The format of saved markets and results: a zip of `manifest.json` and Parquet tables."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from newcomb.base import limits
from newcomb.base.arrays import Record
from newcomb.base.errors import FileError, LimitError, NewcombError
from newcomb.base.files import atomically, naming_file
from newcomb.base.fork import require_polars_threads
from newcomb.base.own import MANIFEST


@dataclass(frozen=True)
class Archive:
    """A saved file that is open."""

    manifest: Record
    entries: zipfile.ZipFile

    def table(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.entries.read(f"{name}.parquet"))


@dataclass(frozen=True)
class StoredFormat:
    """What a kind of file is called, and the version in which it is written."""

    kind: str
    version: int
    within: tuple[str, ...] = ()
    """The other kinds of file that hold one of this kind."""

    def save(
        self, path: Path, manifest: Record, tables: Iterable[tuple[str, pl.DataFrame]]
    ) -> None:
        require_polars_threads("saving")
        with atomically(path) as file, zipfile.ZipFile(file, "w") as entries:
            for name, frame in tables:
                frame.write_parquet(buffer := io.BytesIO())
                entries.writestr(f"{name}.parquet", buffer.getbuffer())
            heading = {"format": f"newcomb-{self.kind}", "format_version": self.version}
            content = json.loads(json.dumps(heading | manifest))
            entries.writestr(
                MANIFEST, json.dumps(content | {"seal": _seal(content, entries)}, indent=1)
            )

    @contextmanager
    def opened(self, path: Path) -> Iterator[Archive]:
        """Open a file of this or an earlier version. Whatever the block fails on is damage."""
        require_polars_threads("loading")
        with naming_file(str(path)):
            try:
                with zipfile.ZipFile(path) as entries:
                    yield Archive(self._manifest(entries), entries)
            except (NewcombError, OSError, MemoryError):
                raise
            except (Exception, pl.exceptions.PanicException) as error:
                raise FileError(f"it is damaged, or not a {self.kind} saved by newcomb") from error

    def _manifest(self, entries: zipfile.ZipFile) -> Record:
        most = limits.COMPRESSION_RATIO
        if any(entry.file_size > most * (entry.compress_size + 1) for entry in entries.infolist()):
            raise LimitError(f"it unpacks to over {most} times its size, which is the limit")
        manifest: Record = json.loads(entries.read(MANIFEST))
        if manifest["format"].removeprefix("newcomb-") not in (self.kind, *self.within):
            raise FileError(f"it is a {manifest['format']}, not a saved {self.kind}")
        if (version := manifest["format_version"]) > self.version:
            raise FileError(f"it has format version {version}, which needs a newer newcomb")
        if (seal := manifest.pop("seal", None)) and seal != _seal(manifest, entries):
            raise FileError("it is damaged: its contents have changed since it was saved")
        return manifest


def _seal(manifest: Record, entries: zipfile.ZipFile) -> str:
    """Hash what belongs together. The zip's own checksums vouch only for each entry alone."""
    tables = {own.filename: own.CRC for own in entries.infolist() if own.filename != MANIFEST}
    return digest_of(json.dumps([manifest, tables], sort_keys=True))


def digest_of(text: str) -> str:
    """Hash text to 64 bits, in hexadecimal. Stored files hold such hashes."""
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
