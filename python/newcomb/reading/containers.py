"""Where a table's bytes are: in a file, perhaps gzipped, or in a zip archive."""

import gzip
import hashlib
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from newcomb.base import limits
from newcomb.base.errors import FileError, LimitError, first_line

BLOCK_BYTES = 2**23
ZIP_MAGIC, _GZIP_MAGIC = b"PK\x03\x04", b"\x1f\x8b"
_WORKBOOK_ENTRIES = {"[Content_Types].xml", "mimetype"}


@dataclass(frozen=True)
class Stored:
    """The bytes of one table or workbook."""

    path: Path
    entry: str | None = None
    """Its name in the zip archive at `path`."""
    span: range | None = None
    """The bytes that `chunks` gives, if it is not all of them."""

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            if self.entry is not None:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                try:
                    stream = stack.enter_context(archive.open(self.entry))
                except (RuntimeError, NotImplementedError) as error:
                    raise FileError(f"it cannot be unpacked ({first_line(error)})") from None
            is_gzipped = stream.read(2) == _GZIP_MAGIC
            stream.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if is_gzipped else stream

    def start(self, length: int = 1024) -> bytes:
        with self.opened() as stream:
            return stream.read(length)

    @property
    def is_packed(self) -> bool:
        with self.path.open("rb") as file:
            return self.entry is not None or file.read(2) == _GZIP_MAGIC

    def chunks(self) -> Iterator[tuple[bytes, bool]]:
        """Yield the bytes in blocks, each with whether it is the last."""
        most = min(
            limits.DECOMPRESSED_BYTES,
            4 * BLOCK_BYTES + limits.COMPRESSION_RATIO * self.path.stat().st_size,
        )
        with self.opened() as stream:
            span = self.span or range(2**63 - 1)
            stream.seek(span.start)
            while (
                len(chunk := stream.read(min(BLOCK_BYTES, span.stop - stream.tell())))
                == BLOCK_BYTES
            ):
                if stream.tell() > most and self.is_packed:
                    raise LimitError(
                        f"it unpacks to over {limits.COMPRESSION_RATIO} times its size or "
                        f"{limits.DECOMPRESSED_BYTES >> 30} GiB, which is the limit"
                    )
                yield chunk, False
            yield chunk, True

    def content(self) -> bytes:
        return b"".join(chunk for chunk, _ in self.chunks())

    def digest(self) -> bytes:
        digest = hashlib.blake2b()
        for chunk, _ in self.chunks():
            digest.update(chunk)
        return digest.digest()


def contents(path: Path) -> list[Stored]:
    """List a file itself or, for a zip archive that is no workbook, the files in it."""
    if path.exists() and not path.is_file():
        raise FileError("it is not a regular file")
    with path.open("rb") as file:
        if file.read(4) != ZIP_MAGIC:
            return [Stored(path)]
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if _WORKBOOK_ENTRIES.intersection(names):
        return [Stored(path)]
    entries = [
        Stored(path, name) for name in names if not (name[-1:] == "/" or is_hidden(Path(name)))
    ]
    if not entries:
        raise FileError("it is an empty zip archive")
    return entries


def is_hidden(path: Path) -> bool:
    """Tell the files that systems leave beside data, such as `_SUCCESS` and `~$book.xlsx`."""
    return any(part.startswith((".", "_", "~$")) for part in path.parts)
