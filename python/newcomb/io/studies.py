"""Studies from files, and the markets and checkpoints that they name."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

from newcomb import runtime
from newcomb.errors import FileError
from newcomb.io.archive import is_archive, load_market
from newcomb.io.config import read_config
from newcomb.io.reader import blamed, read
from newcomb.market.market import Market, as_market
from newcomb.market.synthetic import SyntheticMarket
from newcomb.studies.config import MarketFile, Study
from newcomb.studies.result import StudyResult
from newcomb.studies.runner import Journal, run

_CHECKPOINT_VERSION = 1


def built_in_studies() -> dict[str, Path]:
    """Give the file of each built-in study."""
    folder = Path(str(resources.files("newcomb.studies"))) / "built_in"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_study(name: str | Path) -> Study:
    """Read a study file, or a built-in study. A market's path is relative to the file."""
    built_in = built_in_studies()
    path = built_in.get(str(name), Path(name))
    if not path.exists():
        raise FileError(
            f"{name}: there is no such file or built-in simulation; those are {', '.join(built_in)}"
        )
    study = Study.parse({"name": path.stem} | read_config(path), f"{name}: ")
    if isinstance(study.market, MarketFile):
        located = study.market.model_copy(
            update={"path": str(path.parent / Path(study.market.path).expanduser())}
        )
        return study.model_copy(update={"market": located})
    return study


def open_market(source: SyntheticMarket | MarketFile) -> Market:
    """Generate, load or read a market."""
    if isinstance(source, SyntheticMarket):
        return source.generate()
    if is_archive(Path(source.path)):
        return load_market(Path(source.path))
    return read(source.path, **source.model_dump(exclude={"kind", "path"}))


def run_study(
    study: Study | str | Path,
    market: Any = None,
    *,
    checkpoint: str | Path | None = None,
    threads: int | None = None,
    progress: runtime.Progress | None = None,
    scheduler: Any = None,
) -> StudyResult:
    """Estimate size, power and the share of wrong flags in every cell of a study.

    `market`, if given, takes the place of the one that the study names. Finished work is added to
    the `checkpoint` file, from which a killed run resumes. `scheduler` is a Dask client or address.
    None of these three, nor `threads`, changes the result for a given market.
    """
    study = study if isinstance(study, Study) else load_study(study)
    with runtime.running(threads, progress), runtime.connected(scheduler) as client:
        base = open_market(study.market) if market is None else as_market(market)
        if checkpoint is None:
            return run(study, base, Journal({}, lambda task, counts: None), client)
        with _journal(Path(checkpoint), study, base) as journal:
            return run(study, base, journal, client)


@contextmanager
def _journal(path: Path, study: Study, market: Market) -> Iterator[Journal]:
    """Keep one JSON line per finished task, under a line that says whose they are."""
    owner = {"study": study.digest, "market": market.fingerprint}
    header = (
        json.dumps(
            {"format": "newcomb-checkpoint", "format_version": _CHECKPOINT_VERSION, **owner}
        ).encode()
        + b"\n"
    )
    with blamed(str(path)):
        written = path.read_bytes() if path.exists() else b""
        if not (written.startswith(header) or header.startswith(written)):
            raise FileError(
                "it is not a checkpoint of this study and market; delete it or name another"
            )
        # A kill can leave half a line.
        whole = written[: written.rfind(b"\n") + 1]
        try:
            finished = dict(map(json.loads, whole.splitlines()[1:]))
        except (ValueError, TypeError):
            raise FileError("the checkpoint is damaged; delete it to start again") from None
        file = path.open("ab", buffering=0)
    with file:
        file.truncate(len(whole))
        file.write(b"" if whole else header)
        yield Journal(
            finished, lambda task, counts: file.write(json.dumps([task, counts]).encode() + b"\n")
        )
