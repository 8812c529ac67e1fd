"""Errors that name their file, and writing that is whole or not at all."""

import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from io import BufferedWriter
from pathlib import Path

import polars as pl

from newcomb.base.errors import FileError, LimitError, OptionError, first_line
from newcomb.base.own import is_own_result
from newcomb.base.scratch import short_lived

_MAY_OVERWRITE = ContextVar("may_overwrite", default=False)
_FAILURES = (
    OSError,
    EOFError,
    zlib.error,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


@contextmanager
def naming_file(name: str) -> Iterator[None]:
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


@contextmanager
def overwriting(is_allowed: bool) -> Iterator[None]:
    """Let what is written inside replace files that are not newcomb's results."""
    token = _MAY_OVERWRITE.set(is_allowed or _MAY_OVERWRITE.get())
    try:
        yield
    finally:
        _MAY_OVERWRITE.reset(token)


def _spare_foreign(path: Path) -> None:
    if path.is_file() and path.stat().st_size and not (_MAY_OVERWRITE.get() or is_own_result(path)):
        raise FileError(
            f"{path} is not a result of newcomb's, so it is not replaced: choose another name, "
            "remove it, or give the command --overwrite"
        )


def check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    """Refuse a name that has none of these endings, if any are given."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise OptionError(f"{path}: the name must end in {' or '.join(suffixes)}")


def check_outputs(
    outputs: Sequence[tuple[Path | None, Sequence[str]]], inputs: Iterable[Path] = ()
) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace a user's file.

    Each output comes with the endings that it may have, or with none if any will do.
    """
    taken = dict.fromkeys(inputs, "an input")
    for path, suffixes in outputs:
        if path is None:
            continue
        check_suffix(path, suffixes)
        with _failing_as(path):
            for other, role in taken.items():
                if path.resolve() == other.resolve() or (
                    path.exists() and other.exists() and path.samefile(other)
                ):
                    raise FileError(f"{path} is also {role}, and would be overwritten")
            if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
                raise FileError(f"cannot write {path}: it is read-only or not a regular file")
            _spare_foreign(path)
            # Excel marks a workbook that it has open with such a file.
            if path.exists() and path.with_name(f"~${path.name}").exists():
                raise FileError(f"cannot write {path}: it is open in Excel, so close it first")
            probe = _beside(path)
            probe.touch(exist_ok=False)
            probe.unlink()
        taken[path] = "another output"


def _beside(path: Path) -> Path:
    return path.resolve().with_name(f".{secrets.token_hex(8)}.part")


@contextmanager
def _failing_as(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        raise FileError(
            f"cannot write {path}: {getattr(error, 'strerror', None) or first_line(error)}"
        ) from None


@contextmanager
def atomically(path: Path) -> Iterator[BufferedWriter]:
    """Open a file that takes the place of `path` only once it is complete."""
    with _failing_as(path):
        _spare_foreign(path)
        draft = _beside(path)
        with short_lived(draft):
            with draft.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                yield file
            try:
                draft.replace(path.resolve())
            except PermissionError:
                kept = draft.replace(path.with_stem(f"{path.stem}-{secrets.token_hex(3)}"))
                raise FileError(
                    f"{path} is open in another program: the result is in {kept}"
                ) from None
