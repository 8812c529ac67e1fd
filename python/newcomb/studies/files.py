"""Studies from files, and the markets and checkpoints that they name."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

from pydantic import TypeAdapter

from newcomb.base.arrays import Record
from newcomb.base.errors import FileError
from newcomb.base.files import naming_file
from newcomb.reading.config import read_config
from newcomb.reading.files import open_market
from newcomb.reading.market import Market
from newcomb.simulation.synthetic import SyntheticMarket
from newcomb.studies.config import MarketFile, Study
from newcomb.studies.runner import DAMAGED, Journal
from newcomb.studies.tallies import Tally

# A line of version 1 holds the counts alone.
_CHECKPOINT_VERSIONS = (1, 2)
_TALLY = TypeAdapter(Tally)


def built_in_studies() -> dict[str, Path]:
    """Give the file of each built-in study."""
    folder = Path(str(resources.files("newcomb.studies"))) / "built_in"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_study(name: str | Path) -> Study:
    """Read a study file, or a built-in study. A market's path is relative to the file.

    Args:
        name: The path of a TOML or JSON file, or a name such as "cerioli-table-1".
    """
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


def study_schema() -> Record:
    """Give the JSON Schema of study files, with the classes of the plugins that are loaded."""
    schema = Study.model_json_schema()
    schema["properties"]["plugins"] = {
        "description": "Python files, relative to this one, or modules with classes of your own.",
        "type": "array",
        "items": {"type": "string"},
    }
    return schema


def market_of(source: SyntheticMarket | MarketFile) -> Market:
    """Generate, load or read a market."""
    if isinstance(source, SyntheticMarket):
        return source.generate()
    return open_market(source.path, source)


@contextmanager
def journal_in(path: Path | None, study: Study, market: Market) -> Iterator[Journal]:
    """Keep one JSON line per finished batch, under a line that says whose they are."""
    if path is None:
        yield Journal({}, lambda batch, outcome: None)
        return
    owner = {"study": study.digest, "market": market.fingerprint}
    headers = tuple(
        _line({"format": "newcomb-checkpoint", "format_version": version, **owner})
        for version in _CHECKPOINT_VERSIONS
    )
    with naming_file(str(path)):
        written = path.read_bytes() if path.exists() else b""
        if not (written.startswith(headers) or any(own.startswith(written) for own in headers)):
            raise FileError(
                "it is not a checkpoint of this study and market; delete it or name another"
            )
        # A kill can leave half a line.
        whole = written[: written.rfind(b"\n") + 1]
        try:
            finished = dict(map(_entry, whole.splitlines()[1:]))
        except (ValueError, TypeError, RecursionError):
            raise FileError(DAMAGED) from None
        file = path.open("ab", buffering=0)
    with file:
        file.truncate(len(whole))
        file.write(b"" if whole else headers[-1])
        yield Journal(finished, lambda batch, outcome: file.write(_line([batch, outcome])))


def _line(content: object) -> bytes:
    return json.dumps(content).encode() + b"\n"


def _entry(line: bytes) -> tuple[int, Tally]:
    batch, outcome = json.loads(line)
    return int(batch), _TALLY.validate_python(
        {"counts": outcome} if isinstance(outcome, list) else outcome
    )
