"""A simulation study: a market, and a grid of traders, contaminations, tests and screens."""

from itertools import product
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from newcomb.base import limits
from newcomb.base.archive import digest_of
from newcomb.base.family import OfFamily, kind_from_name
from newcomb.base.model import Level, Model, Seed, Share
from newcomb.detectors.interface import Detector
from newcomb.inference.choices import Test
from newcomb.reading.options import FileOptions
from newcomb.screening.settings import ScreenSettings
from newcomb.simulation.contamination import Contamination, ContaminationField
from newcomb.simulation.habits import HabitTraders
from newcomb.simulation.synthetic import SyntheticMarket
from newcomb.simulation.traders import (
    IdealisedTraders,
    Size,
    TraderConfiguration,
    Weighting,
)

__all__ = ["Cell", "HabitTraders", "MarketFile", "Study", "digest_of"]

Count = Annotated[int, Field(ge=1, le=limits.STUDY_TRADERS)]
Some = Field(min_length=1, max_length=limits.STUDY_CELLS)


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str | int | float | dict | Model) else given


class MarketFile(FileOptions):
    """A market in files of declarations, or one that newcomb saved.

    Args:
        kind: The name by which files choose this market.
        path: The file or pattern. In a study file, it is relative to that file.
    """

    kind: Literal["file"] = "file"
    path: str


class TraderGrid(Model):
    """Idealised traders for every pair of `m` and `n` with m <= n.

    Args:
        kind: The name by which files choose these traders.
        m: The numbers of distinct goods.
        n: The numbers of rows.
        weighting: Whether goods are drawn in proportion to their rows, or uniformly.
    """

    kind: Literal["grid"] = "grid"
    m: Annotated[tuple[Size, ...], Field(min_length=1, max_length=100)]
    n: Annotated[tuple[Size, ...], Field(min_length=1, max_length=100)]
    weighting: Weighting = "rows"

    _one_is_a_list = field_validator("m", "n", mode="before")(_as_list)

    @model_validator(mode="after")
    def _has_a_pair(self) -> Self:
        if min(self.m) > max(self.n):
            raise ValueError("every m exceeds every n")
        return self

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [(m, n) for n, m in product(self.n, self.m) if m <= n]


MarketSource = Annotated[
    SyntheticMarket | MarketFile, Field(discriminator="kind"), BeforeValidator(kind_from_name)
]
StudyTraders = Annotated[
    TraderConfiguration | TraderGrid, OfFamily(TraderConfiguration, TraderGrid)
]


def _screen_from_name(given: object) -> object:
    """Let "default" stand for the usual screen, and a detector's kind for a screen by it alone."""
    if isinstance(given, str | Detector):
        return {} if given == "default" else {"detectors": [given]}
    return given


StudyScreen = Annotated[
    ScreenSettings, BeforeValidator(_screen_from_name, json_schema_input_type=ScreenSettings | str)
]
# A checkpoint names its study by a hash, which these must not change while they are not used.
_OF_SCREENS = {"screens", "screen_size", "audits"}


class Cell(NamedTuple):
    """One population of traders, which every test and level sees alike."""

    traders: TraderConfiguration
    contamination: Contamination | None
    size: int


class Study(Model):
    """Every combination of `traders` and `contaminations`, judged by every test and screen.

    Args:
        version: The version of the file format.
        name: The title of the report.
        description: A sentence on what the study is for.
        market: The market that traders are drawn from, which is synthetic unless a file is named.
        traders: Who the simulated traders are.
        contaminations: What fraudsters do. With none, every trader is honest.
        taus: If given, each contamination is run at each of these in place of its own tau.
        shares: If given, each contamination is run with each of these shares of fraudsters.
        tests: The tests that are applied to every trader.
        levels: The levels at which each test decides.
        screens: Whole screens, with their detectors and their false discovery rule. Each is
            "default", the kind of one detector, or the settings of a screen.
        screen_size: The traders in each market that is screened. With real traders, it is at most
            their number.
        audits: The lengths of the audit plans whose precision is measured.
        keep_p_values: Keep each trader's p-value under each test.
        paper_table: The table of Cerioli et al. (2019) whose figures are set beside the rates.
        count: The traders simulated per cell. Screens round it up to whole markets.
        honest_count: If given, each configuration also gets a cell of this many traders and no
            fraud.
        seed: Fixes the rates.

    >>> len(Study(traders="real", tests="exact", contaminations="uniform", taus=[0.2, 0.8]).cells())
    2
    """

    version: Literal[1] = 1
    name: str = "study"
    description: str = ""
    market: MarketSource = Field(default_factory=SyntheticMarket)
    traders: Annotated[tuple[StudyTraders, ...], Some]
    contaminations: tuple[ContaminationField, ...] = ()
    taus: tuple[Share, ...] = ()
    shares: tuple[Share, ...] = ()
    tests: tuple[Test, ...] = ()
    levels: Annotated[tuple[Level, ...], Some] = (0.01,)
    screens: tuple[StudyScreen, ...] = ()
    screen_size: Count = 1_000
    audits: tuple[Count, ...] = (20,)
    keep_p_values: bool = False
    paper_table: Literal[1, 2, 3, 4, 5] | None = None
    count: Count = 10_000
    honest_count: Count | None = None
    seed: Seed = 0

    _one_is_a_list = field_validator(
        "traders",
        "contaminations",
        "taus",
        "shares",
        "tests",
        "levels",
        "screens",
        "audits",
        mode="before",
    )(_as_list)

    @model_validator(mode="after")
    def _is_of_sane_size(self) -> Self:
        if not (self.tests or self.screens):
            raise ValueError("a study needs tests or screens")
        if (self.taus or self.shares) and not self.contaminations:
            raise ValueError("taus and shares need a contamination to apply to")
        configurations = sum(
            len(own.pairs) if isinstance(own, TraderGrid) else 1 for own in self.traders
        )
        frauds = len(self.contaminations) * len(self.taus or [0]) * len(self.shares or [0]) + bool(
            self.honest_count
        )
        judges = len(self.tests) * len(self.levels) + len(self.screens) * (2 + len(self.audits))
        if (rows := configurations * max(frauds, 1) * judges) > limits.STUDY_CELLS:
            raise ValueError(
                f"the grid has {rows:,} combinations; the limit is {limits.STUDY_CELLS:,}"
            )
        return self

    @property
    def digest(self) -> str:
        """A hash of all that decides the rates, given the market's rows."""
        ignored = {"name", "description", "market", "paper_table"}
        ignored |= set() if self.screens else _OF_SCREENS
        ignored |= set() if self.keep_p_values else {"keep_p_values"}
        return digest_of(self.model_dump_json(exclude=ignored))

    def cells(self) -> list[Cell]:
        """List the populations, in the order of the result."""
        configurations: list[TraderConfiguration] = []
        for own in self.traders:
            configurations += (
                [IdealisedTraders(m=m, n=n, weighting=own.weighting) for m, n in own.pairs]
                if isinstance(own, TraderGrid)
                else [own]
            )
        frauds: list[tuple[Contamination | None, int]] = [
            (model.model_copy(update={"tau": tau, "share": share}), self.count)
            for model in self.contaminations
            for share, tau in product(self.shares or [model.share], self.taus or [model.tau])
        ]
        if self.honest_count or not frauds:
            frauds.insert(0, (None, self.honest_count or self.count))
        return [Cell(traders, *fraud) for traders, fraud in product(configurations, frauds)]
