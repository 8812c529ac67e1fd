"""A text file, perhaps gzipped, as blocks of whole UTF-8 lines."""

import codecs
import gzip
from collections.abc import Iterator
from pathlib import Path

from newcomb import _core
from newcomb.base import limits
from newcomb.base.errors import FileError, LimitError, OptionError

BLOCK_BYTES = 2**23
GZIP_MAGIC = b"\x1f\x8b"


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP_MAGIC) else raw
        while chunk := stream.read(BLOCK_BYTES):
            if stream.tell() > min(
                limits.DECOMPRESSED_BYTES, 4 * BLOCK_BYTES + limits.COMPRESSION_RATIO * raw.tell()
            ):
                raise LimitError(
                    f"it unpacks to over {limits.COMPRESSION_RATIO} times its size or "
                    f"{limits.DECOMPRESSED_BYTES >> 30} GiB, which is the limit"
                )
            yield chunk


def _decoded(path: Path, encoding: str | None) -> Iterator[bytes]:
    decoder, offset = None, 0
    try:
        for chunk in _chunks(path):
            if decoder is None and (encoding or not chunk.isascii()):
                encoding = encoding or _core.encoding_of(chunk)
                "".encode(encoding)  # Refuses codecs such as zlib, which are no text encodings.
                decoder = codecs.getincrementaldecoder(encoding)()
            text = decoder.decode(chunk).encode() if decoder else chunk
            if b"\0" in text:
                raise FileError(
                    "it is binary, or in an encoding that --encoding must name, and not a table"
                )
            yield text if offset else text.removeprefix(codecs.BOM_UTF8)
            offset += len(chunk)
        if decoder:
            decoder.decode(b"", final=True)
    except LookupError:
        raise OptionError(f"encoding: there is no text encoding {encoding!r}") from None
    except UnicodeError as error:
        raise FileError(
            f"byte {offset + getattr(error, 'start', 0):,} is not {encoding} text: the file is "
            "binary, cut short, or in an encoding that --encoding must name"
        ) from None


def line_blocks(path: Path, encoding: str | None) -> Iterator[bytes]:
    """Yield blocks that end where a record does. Only the last can lack its line end."""
    chunks = _decoded(path, encoding)
    carried, chunk = b"", next(chunks, b"")
    for following in chunks:
        if not (cut := _last_record_end(chunk, carried.count(b'"'))):
            raise LimitError(f"it has a line of over {BLOCK_BYTES >> 20} MiB, which is the limit")
        yield b"".join([carried, memoryview(chunk)[:cut]])
        carried, chunk = chunk[cut:], following
    yield carried + chunk


def _last_record_end(block: bytes, quotes_before: int) -> int:
    line_end = b"\n" if b"\n" in block else b"\r"
    cut = start = block.rfind(line_end, 0, -1) + 1
    inside_quotes = b'"' in block and (quotes_before + block.count(b'"', 0, cut)) % 2 == 1
    while inside_quotes and start > max(0, cut - limits.FIELD_CHARACTERS):
        end, start = start, block.rfind(line_end, 0, start - 1) + 1
        inside_quotes = block.count(b'"', start, end) % 2 == 0
    # No field is that long, so the odd quote was a stray one, as in 12" pipe.
    return cut if inside_quotes or not start else start
