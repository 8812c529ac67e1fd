"""Private folders for confidential rows, which do not outlast their job however that ends."""

import hashlib
import os
import platform
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_LOCK, _DRAFT = "in-use", "draft"
# A lock on a shared disk may not reach other machines, so each clears only its own folders.
_PREFIX = f"newcomb-{hashlib.blake2b(platform.node().encode(), digest_size=4).hexdigest()}-"
_ENDINGS = [getattr(signal, name) for name in ("SIGHUP", "SIGTERM") if hasattr(signal, name)]


def clear_abandoned(parent: Path | None = None) -> None:
    """Remove the folders that killed jobs left here, or among the system's temporary files."""
    with suppress(OSError):
        for lock in list(Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCK}")):
            from filelock import FileLock

            # A timeout is an OSError too, and means that the job is alive.
            with suppress(OSError):
                if lock.is_symlink() or lock.parent.is_symlink() or not _is_mine(lock.parent):
                    continue
                with FileLock(lock, timeout=0):
                    pass
                _remove(lock.parent)


def _is_mine(path: Path) -> bool:
    return not hasattr(os, "getuid") or path.stat().st_uid == os.getuid()


@contextmanager
def private_folder(parent: Path | None = None) -> Iterator[Path]:
    """Make a folder that no other user can enter, and remove it afterwards."""
    from filelock import FileLock

    clear_abandoned(parent)
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).resolve()
        stack.callback(_remove, folder)
        stack.enter_context(FileLock(folder / _LOCK, thread_local=False))
        if threading.current_thread() is threading.main_thread():
            stack.enter_context(_removed_on_signals(folder))
        yield folder


@contextmanager
def short_lived(draft: Path) -> Iterator[None]:
    """Remove a file that lies elsewhere, as if it were in a private folder."""
    with ExitStack() as stack:
        # An output can be written even where temporary files or links cannot. The note is a link,
        # since no upload can pass for one.
        with suppress(OSError):
            (stack.enter_context(private_folder()) / _DRAFT).symlink_to(draft)
        stack.callback(draft.unlink, missing_ok=True)
        yield


def _remove(folder: Path) -> None:
    with suppress(OSError):
        (folder / _DRAFT).readlink().unlink()
    # Once it has another name, a task that is still running can add nothing to it.
    with suppress(OSError):
        folder = folder.rename(folder.with_name(f"{folder.name}-ended"))
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _removed_on_signals(folder: Path) -> Iterator[None]:
    """Where a signal would end the process at once, let it do so after removing the folder."""

    def end(number: int, _: object) -> None:
        _remove(folder)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    taken = [own for own in _ENDINGS if signal.getsignal(own) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, end)
    try:
        yield
    finally:
        for number in taken:
            with suppress(ValueError):  # Only the main thread may.
                signal.signal(number, signal.SIG_DFL)
