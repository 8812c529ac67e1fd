"""A text file's bytes as UTF-8."""

import codecs
from collections.abc import Callable, Iterator

from newcomb import _core
from newcomb.base.errors import FileError, OptionError
from newcomb.reading.containers import Stored

_SAMPLE_BYTES = 2**18
_ASCII = bytes(range(128))


class Text:
    """A file's text, which can be read again and again."""

    def __init__(self, stored: Stored, encoding: str | None) -> None:
        self.stored, self.given = stored, encoding
        self.encoding = encoding or "ASCII"
        """Its name, as far as the file has been read."""
        self.has_gaps = False
        """Whether some bytes were no text in the encoding that was given."""
        self._guess = ""

    def chunks(self) -> Iterator[bytes]:
        """Yield the text piece by piece."""
        decode, offset = self._as_given() if self.given else None, 0
        for chunk, is_last in self.stored.chunks():
            text = chunk
            try:
                if decode is None and not chunk.isascii():
                    decode = self._as_detected(chunk, offset)
                text = decode(chunk, is_last) if decode else chunk
            except UnicodeError as error:
                before = error.args[0] if isinstance(error.args[0], bytes) else b""
                raise self._malformed(offset, before) from None
            if b"\0" in text:
                # Databases leave the odd one in a description.
                if 300 * text.count(b"\0") > len(chunk):
                    raise FileError(
                        "it is binary, or in an encoding that --encoding must name, and not a table"
                    )
                text = text.replace(b"\0", b" ")
            yield text if offset else text.removeprefix(codecs.BOM_UTF8)
            offset += len(chunk)

    def _as_given(self) -> Callable[[bytes, bool], bytes]:
        try:
            "".encode(self.encoding)  # Refuses codecs such as zlib, which are no text encodings.
            decoder = codecs.getincrementaldecoder(self.encoding)("replace")
        except LookupError:
            raise OptionError(f"encoding: there is no text encoding {self.encoding!r}") from None

        def decode(chunk: bytes, is_last: bool) -> bytes:
            text = decoder.decode(chunk, is_last)
            self.has_gaps |= "\ufffd" in text
            return text.encode()

        return decode

    def _as_detected(self, chunk: bytes, offset: int) -> Callable[[bytes, bool], bytes]:
        start = max(0, len(chunk) - len(chunk.lstrip(_ASCII)) - 100)
        sample = chunk[start : start + _SAMPLE_BYTES]
        self._guess = self._guess or _core.guess_encoding(sample)
        decoder, as_utf8 = _core.Decoder(self._guess), sample.decode(errors="replace")
        strays = as_utf8.count("\ufffd")
        # One stray byte would pass a whole UTF-8 file off as another encoding, and garble it.
        if decoder.name != "UTF-8" and len(sample) - len(as_utf8) > 4 * strays + 1:
            self.encoding = "UTF-8"
            before = chunk[:start] + as_utf8[: as_utf8.find("\ufffd")].encode()
            raise self._malformed(offset, before)

        def decode(chunk: bytes, is_last: bool) -> bytes:
            try:
                return decoder.decode(chunk, is_last)
            finally:
                self.encoding = decoder.name

        return decode

    def _malformed(self, offset: int, before: bytes) -> FileError:
        if b"\0" in before:
            return FileError("it is binary, and not a table")
        lines = (before + b" ").splitlines()
        place = f"byte {offset + len(before):,}" if offset else f"line {len(lines):,}"
        return FileError(
            f"{place}, after {lines[-1][-30:-1].decode(errors='ignore')!r}, is not "
            f"{self.encoding} as the text before it is: the file is cut short or mixes encodings. "
            f"To read it all the same, give --encoding {self.encoding}"
        )
