"""A server's uploads and jobs. They live in one private folder, and end with the server."""

import logging
import secrets
import shutil
import threading
import weakref
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Literal, TypeVar

from starlette.exceptions import HTTPException

from newcomb.api.result import ScreenResult
from newcomb.api.screen import screen
from newcomb.base.errors import InternalError, NewcombError
from newcomb.base.scratch import private_folder
from newcomb.output.writer import write
from newcomb.reading.files import Files
from newcomb.reading.inspection import Inspected, inspected
from newcomb.reading.lookup import whole_table
from newcomb.reading.market import Market
from newcomb.reading.options import FileOptions
from newcomb.screening.settings import ScreenSettings
from newcomb.simulation.demo import demo_market

State = Literal["running", "done", "failed", "cancelled"]
Entry = TypeVar("Entry")

# A result holds its market in memory, so the oldest ones make way.
_KEPT_UPLOADS, _KEPT_JOBS = 20, 10


@dataclass(frozen=True)
class Upload:
    """A file, stored under a name of ours. The client's name for it is only ever shown."""

    id: str
    name: str
    path: Path

    def files(self, options: FileOptions) -> Files:
        return Files({self.name: self.path}, options)

    def inspected(self, options: FileOptions) -> Inspected:
        return inspected(self.files(options))[0]


@dataclass(frozen=True)
class Extras:
    """What a screen may take beside the declarations."""

    reference: Upload | None = None
    past_audits: Upload | None = None
    common: tuple[str, ...] = ()


class _CancelledError(Exception):
    pass


@dataclass
class Job:
    """A screen, running on a thread of its own."""

    id: str
    upload: Upload
    settings: ScreenSettings
    options: FileOptions
    extras: Extras
    state: State = "running"
    progress: tuple[str, int, int] = ("Starting", 0, 0)
    result: ScreenResult | None = None
    error: NewcombError | None = None
    cancelling: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)

    def _report(self, stage: str, done: int, total: int) -> None:
        self.progress = stage, done, total
        if self.cancelling.is_set():
            raise _CancelledError

    def run(self) -> None:
        try:
            files = self.upload.files(self.options)
            reference, audits = self.extras.reference, self.extras.past_audits
            result = screen(
                files,
                reference=Market.load(reference.path) if reference else None,
                settings=self.settings,
                progress=self._report,
                work_dir=self.upload.path.parent,
            )
            if audits:
                result = result.with_audits(whole_table(audits.files(FileOptions())))
            # A wrong column must fail the job, and not each page of its result.
            if self.extras.common:
                result.in_common(*self.extras.common)
            self.result = replace(result, compared_columns=self.extras.common)
            self.state = "done"
        except _CancelledError:
            self.state = "cancelled"
        except NewcombError as error:
            self.error, self.state = error, "failed"
        except Exception:
            logging.getLogger(__name__).exception("a job failed")
            self.error, self.state = (
                InternalError("newcomb failed; the server's log says where"),
                "failed",
            )
        finally:
            self.ended.set()

    def cancel(self) -> "Job":
        """Ask the job to stop, and give it a moment to do so."""
        self.cancelling.set()
        self.ended.wait(1)
        return self

    def finished(self) -> ScreenResult:
        """Give the result, or refuse the request if there is none."""
        if self.result is None:
            raise HTTPException(409, f"This job has no result: it is {self.state}.")
        return self.result


def _find(entries: dict[str, Entry], key: str, what: str) -> Entry:
    if (entry := entries.get(key)) is None:
        raise HTTPException(404, f"There is no such {what}. It may have been removed to make room.")
    return entry


class Workspace:
    """Everything that a server holds."""

    def __init__(self, max_jobs: int) -> None:
        self.max_jobs = max_jobs
        self.uploads: dict[str, Upload] = {}
        self.jobs: dict[str, Job] = {}
        self._lock, stack = threading.RLock(), ExitStack()
        self._folder = stack.enter_context(private_folder())
        self._remove = weakref.finalize(self, stack.close)

    def close(self) -> None:
        """Stop the jobs and remove every file."""
        for job in list(self.jobs.values()):
            job.cancelling.set()
        for job in list(self.jobs.values()):
            job.ended.wait(5)
        self._remove()

    def upload(self, key: str) -> Upload:
        return _find(self.uploads, key, "upload")

    def job(self, key: str) -> Job:
        return _find(self.jobs, key, "job")

    def _place(self, name: str, suffix: str = "") -> Upload:
        key = secrets.token_hex(8)
        return Upload(key, name, self._folder / f"{key}{suffix}")

    def receive(self, name: str | None, content: IO[bytes]) -> Upload:
        """Store a client's file."""
        upload = self._place((name or "upload")[-200:])
        with upload.path.open("wb") as file:
            shutil.copyfileobj(content, file, 2**20)
        return self._keep(upload)

    def demo(self) -> Upload:
        """Store the demo's market as if it had been uploaded."""
        upload = self._place("synthetic demo market", ".parquet")
        write(demo_market().market.transactions.drop("row"), upload.path)
        return self._keep(upload)

    def _running(self) -> list[Job]:
        return [job for job in self.jobs.values() if job.state == "running"]

    def _keep(self, upload: Upload) -> Upload:
        with self._lock:
            idle = [
                old
                for old in self.uploads.values()
                if all(job.upload != old for job in self._running())
            ]
            if idle and len(self.uploads) >= _KEPT_UPLOADS:
                self.remove(idle[0])
            self.uploads[upload.id] = upload
        return upload

    def remove(self, upload: Upload) -> None:
        """Delete an upload, and the jobs that were run on it."""
        with self._lock:
            if any(job.upload == upload for job in self._running()):
                raise HTTPException(409, "A job is still reading this upload. Cancel it first.")
            self.jobs = {key: job for key, job in self.jobs.items() if job.upload != upload}
            self.uploads.pop(upload.id, None)
            upload.path.unlink(missing_ok=True)

    def start(
        self, upload: Upload, settings: ScreenSettings, options: FileOptions, extras: Extras
    ) -> Job:
        """Start a screen, unless too many are running."""
        with self._lock:
            if len(self._running()) >= self.max_jobs:
                raise HTTPException(
                    429,
                    (
                        f"{self.max_jobs} jobs are running, which is the limit. Wait for one, or "
                        "cancel it."
                    ),
                )
            job = Job(secrets.token_hex(8), upload, settings, options, extras)
            stale = [key for key, old in self.jobs.items() if old.state != "running"][
                : -_KEPT_JOBS + 1
            ]
            self.jobs = {key: old for key, old in self.jobs.items() if key not in stale} | {
                job.id: job
            }
        threading.Thread(target=job.run, daemon=True).start()
        return job
