from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeAlias, TypedDict, TypeVar, final, type_check_only

import numpy as np
import polars as pl
from numpy.typing import NDArray

__all__ = [
    "VERSION",
    "ByTrader",
    "Decoder",
    "GoodLaws",
    "Labels",
    "NumberReader",
    "Pattern",
    "Pools",
    "PriceIndex",
    "Scorer",
    "Splitter",
    "StoppingRule",
    "Test",
    "Texts",
    "TwoStage",
    "Workbook",
    "arranged",
    "checksum",
    "chi_square_tails",
    "collapsed_sum",
    "configure",
    "count_codes",
    "currencies",
    "elementwise",
    "floats",
    "guess_encoding",
    "last_two",
    "leads",
    "mantissa_centre",
    "most_repeated",
    "powers",
    "recode",
    "release_memory",
    "screen_prices",
    "second_order",
    "significand_statistics",
    "spelling_key",
    "spelling_keys",
    "spread",
    "summation",
    "tally",
    "text_hashes",
    "text_lengths",
    "text_ranks",
    "thread_count",
    "tidied",
    "usual_decimals",
    "without_noise",
    "workbook",
]

_F64: TypeAlias = NDArray[np.float64]
_I64: TypeAlias = NDArray[np.int64]
_U32: TypeAlias = NDArray[np.uint32]
_U64: TypeAlias = NDArray[np.uint64]
# Trader codes, good codes, quantities (NaN for none) and positive values.
_Columns: TypeAlias = tuple[_U32, _U32, _F64, _F64]
# The floor and the cap at which a market's values were cut off.
_Cut: TypeAlias = tuple[float | None, float | None]
# Each row's code, and the hash of each code's name.
_Coded: TypeAlias = tuple[_U32, _U64]
_Progress: TypeAlias = Callable[[int], object] | None

_T = TypeVar("_T")

VERSION: str

@type_check_only
class _BySign(TypedDict):
    positive: _U64
    negative: _U64

@type_check_only
class _ByLength(TypedDict):
    short: _U64
    long: _U64

@type_check_only
class _Centre(TypedDict):
    x: float
    y: float

@type_check_only
class _Sum(TypedDict):
    count: int
    total: float

@type_check_only
class _Significands(TypedDict):
    sum_invariance: float
    fractional_significand: float

@type_check_only
class _Repeats(TypedDict):
    counts: _I64
    values: _F64

@type_check_only
class _Numbers(TypedDict):
    numbers: _F64
    unreadable: NDArray[np.bool_]
    has_units: bool

@type_check_only
class _Marks(TypedDict):
    point: int
    comma: int
    point_or_thousands: int
    comma_or_thousands: int

@type_check_only
class _Records(TypedDict):
    pieces: list[list[Texts]]
    fields: _U32
    filled: _U32
    length: int
    fault: str | None

@type_check_only
class _Merge(TypedDict):
    column: int
    top: int
    bottom: int

@type_check_only
class _Sheet(TypedDict):
    rows: _U32
    columns: dict[int, Texts]
    merges: list[_Merge]

@type_check_only
class _Items(TypedDict):
    traders: _Coded
    values: _F64
    measures: _F64
    counts: _F64 | None
    days: _F64 | None
    traits: list[_Coded | None]
    descriptions: pl.Series | None
    source_rows: _U32

@type_check_only
class _Appraisals(TypedDict):
    verdict: NDArray[np.uint8]
    peers: NDArray[np.uint8]
    price: _F64
    width: _F64
    score: _F64
    comparable_rows: _U32
    comparable_prices: _F64

@type_check_only
class _Appraisal(TypedDict):
    verdict: int
    peers: int
    price: float
    width: float
    score: float
    comparable_rows: list[int]
    comparable_prices: list[float]

@type_check_only
class _Screened(TypedDict):
    tallies: dict[str, _I64]
    scale: float
    rows: _U32
    is_borrowed: NDArray[np.bool_]
    appraisals: _Appraisals
    falls: dict[str, list[float]]

@type_check_only
class _Groups(TypedDict):
    values: _F64
    groups: _I64
    bands: list[tuple[float, float]]

@type_check_only
class _Shapes(TypedDict):
    gain: _F64
    support: _F64
    first_pair: _F64
    last_pair: _F64
    crowd_low: _F64
    crowd_high: _F64
    rate: _F64
    floor: _F64
    cap: _F64

@type_check_only
class _Bunchings(TypedDict):
    tested: _U32
    trader: _U32
    threshold: _U32
    under: _U32
    over: _U32
    p_value: _F64
    gap: _F64

@type_check_only
class _Habits(TypedDict):
    repeated: _U32
    round: _U32
    reused: _U32

@type_check_only
class _Simulated(TypedDict):
    goods: _U32
    quantities: _F64
    values: _F64

@type_check_only
class _Stages(TypedDict, Generic[_T]):
    first_two: _T
    first: _T
    second: _T

@type_check_only
class _Advanced(TypedDict):
    tested: _U32
    groups: _U32
    peak_cell: _U32
    peak_first_cell: _U32
    least_p: _F64
    observed: _F64
    departure: _F64
    critical: _F64
    p_values: _F64
    replicates: _U64
    exceedances: _U64
    unsettled: NDArray[np.bool_]

@type_check_only
class _Simulation(Protocol):
    def observe(self, trader: int) -> tuple[int, float]: ...
    def simulate(self, trader: int, start: int, end: int) -> _F64: ...

def spread(traders: _U32, sizes: _I64, values: _F64) -> _U64: ...
def arranged(column: NDArray[Any], codes: _U32, sizes: _U32) -> NDArray[Any]: ...
def elementwise(name: str, values: _F64) -> _F64: ...
def powers(bases: _F64, exponents: _F64) -> _F64: ...
def chi_square_tails(freedom: int, scores: _F64) -> _F64: ...
def thread_count() -> int: ...
def release_memory() -> None: ...
def configure(threads: int, progress: _Progress) -> tuple[int, _Progress]:
    """Set this thread's pool size (0 for all cores) and progress callable; return the old ones."""

def tally(series: pl.Series, digits: str) -> _BySign:
    """Count the digits of the positive values, and of the negative ones."""

def leads(series: pl.Series, digits: str) -> NDArray[np.uint16]:
    """Read the two or three leading digits that decide `digits`; 0 where there are none."""

def floats(series: pl.Series) -> _F64:
    """Convert numbers to floats with the same leading digits, and nulls to NaN."""

def count_codes(codes: _U32, size: int) -> _U32: ...
def recode(codes: _U32, table: _U32) -> _U32: ...
def most_repeated(ordered: _F64, top: int) -> _Repeats: ...
def summation(values: _F64, digits: str) -> _F64: ...
def second_order(ordered: _F64, digits: str) -> _U64: ...
def usual_decimals(values: _F64, most: int) -> int: ...
def last_two(values: _F64, decimals: int, fewest_units: int) -> _ByLength:
    """Count the last digit pairs of the values under `fewest_units`, and of the rest."""

def mantissa_centre(values: _F64) -> _Centre: ...
def collapsed_sum(values: _F64) -> _Sum: ...
def significand_statistics(values: _F64) -> _Significands:
    """Compute the sum-invariance Q and the fractional-significand distance."""

def workbook(sheets: list[tuple[str, list[tuple[pl.Series, str]]]], comment: str) -> bytes:
    """Make an Excel file of unchunked columns of text, Float64, booleans or dates."""

def checksum(columns: _Columns, trader_keys: _U64, good_keys: _U64, cells: _U64 | None) -> int: ...
def currencies() -> list[tuple[str, int]]: ...
def without_noise(values: _F64) -> _F64:
    """Round to the 15 digits that a spreadsheet shows."""

def guess_encoding(sample: bytes) -> str: ...
def tidied(series: pl.Series) -> list[Texts]:
    """Strip cells of padding and guards, and empty the placeholders."""

def spelling_keys(series: pl.Series) -> _U64:
    """Hash names so that their spellings agree."""

def spelling_key(name: str) -> int: ...
def text_lengths(series: pl.Series) -> _U32: ...
def text_hashes(series: pl.Series) -> _U64: ...
def text_ranks(series: pl.Series) -> _U32: ...
def screen_prices(
    items: _Items,
    goods: _U32,
    count: int,
    own: PriceIndex | None,
    reference: tuple[PriceIndex, list[int]] | None,
) -> _Screened:
    """Appraise every row, and give each trader's tallies, the unusual rows and the falls."""

@final
class PriceIndex:
    """A market's goods, each of which is indexed when it is first needed."""

    def __new__(
        cls, items: _Items, goods: _U32, count: int, widths: NDArray[np.float32]
    ) -> PriceIndex: ...
    def add(self, goods: _U32) -> None:
        """Index these goods now."""

    def widths(self) -> NDArray[np.float32]:
        """Give three numbers for each good that set its ranges, or NaN if they are not known."""

    def appraise(self, items: _Items, goods: _U32) -> _Appraisals: ...
    def appraise_one(self, good: int, texts: list[str], numbers: list[float]) -> _Appraisal:
        """Take the trader, description and traits, and the value, measure, count and day."""

@final
class Labels:
    def __new__(cls) -> Labels: ...
    def encode(self, series: pl.Series) -> _U32: ...
    def find(self, series: pl.Series) -> _I64: ...
    def encode_days(self, series: pl.Series) -> _U32: ...
    def texts(self, start: int) -> Texts: ...

@final
class Texts:
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...

@final
class Pattern:
    def __new__(cls, pattern: str) -> Pattern: ...
    def found_in(self, series: pl.Series) -> NDArray[np.bool_]: ...

@final
class NumberReader:
    def __new__(cls, units: list[str]) -> NumberReader: ...
    def read(self, series: pl.Series, comma: bool) -> _Numbers: ...
    def units(self, series: pl.Series, comma: bool) -> Texts: ...
    def evidence(self, series: pl.Series) -> _Marks:
        """Count the cells that need a decimal point, that need a comma, and that differ by it."""

@final
class Decoder:
    def __new__(cls, name: str) -> Decoder: ...
    @property
    def name(self) -> str: ...
    def decode(self, bytes: bytes, is_last: bool) -> bytes: ...

@final
class Splitter:
    def __new__(cls, separator: int, width: int, longest_field: int) -> Splitter: ...
    def head(self, bytes: bytes, count: int) -> list[list[str]]: ...
    def split(self, bytes: bytes, wanted: list[int], is_last: bool) -> _Records:
        """Give the wanted columns of the records that are not blank, and the shapes of all."""

@final
class Workbook:
    def __new__(cls, content: bytes) -> Workbook: ...
    def visibility(self) -> list[tuple[str, bool]]: ...
    def sheet(self, name: str, most_cells: int) -> _Sheet:
        """Give the rows and columns that are not blank, numbered from 0, as text."""

@final
class ByTrader:
    def __new__(cls, columns: _Columns, keys: _U64) -> ByTrader: ...
    def sizes(self) -> _I64: ...
    def rows(self, trader: int) -> _U32: ...
    def distinct(self, class_of_good: _U32) -> _U32: ...
    def counts(self, traders: _I64, digits: str, only_tested: bool = False) -> _U32:
        """Count digits of all rows, or of the values that the rescaling test keeps."""
    def shapes(self, traders: _I64, wanted: list[list[bool]], at: _Cut) -> _Shapes:
        """Fit each trader's tested values by honest explanations and by invented digits."""
    def bunching(self, thresholds: list[float], level: float) -> _Bunchings:
        """Test every trader at each of the increasing thresholds."""
    def grouping(self, trader: int) -> _Groups:
        """List the rescaling test's values, their groups and the dense bands."""
    def habits(self) -> _Habits:
        """Count each trader's repeated rows, round rows and reused values."""
    def total_values(self) -> _F64: ...

@final
class Pools:
    def __new__(cls, columns: _Columns, goods: int) -> Pools: ...
    def laws(self, digits: str, decimals: int) -> _F64: ...
    def simulate(
        self,
        basket: _U32 | tuple[_F64, int, int],
        traders: tuple[int, int],
        decimals: int,
        seed: int,
    ) -> _Simulated:
        """Draw goods, quantities and values for a given basket, or for (weights, m, n)."""

@final
class Scorer:
    def __new__(cls, statistic: str, index: float, laws: _F64, cells: int) -> Scorer: ...
    def with_statistic(self, score: Callable[[_U32, _F64], _F64]) -> Scorer: ...
    def score(self, counts: _U32) -> float: ...

@final
class GoodLaws:
    def __new__(cls, probabilities: _F64, cells: int) -> GoodLaws: ...

@final
class StoppingRule:
    def __new__(
        cls,
        until: int,
        stop_at: int | None = None,
        critical_rank: int = 0,
        open_ended: bool = False,
    ) -> StoppingRule:
        """Run to `until` replicates or `stop_at` exceedances; the core's driver has the details."""
    def __getnewargs__(self) -> tuple[int, int, int, bool]: ...
    @property
    def until(self) -> int: ...
    @property
    def critical_rank(self) -> int: ...

@final
class Test:
    @staticmethod
    def simulated(by_trader: ByTrader, simulation: _Simulation) -> Test: ...
    @staticmethod
    def rescaling(by_trader: ByTrader, at: _Cut, seed: int) -> Test: ...
    @staticmethod
    def exact(
        by_trader: ByTrader, digits: str, scorer: Scorer, seed: int, limiting: bool
    ) -> Test: ...
    @staticmethod
    def of_counts(counts: _U32, scorer: Scorer, seed: int, limiting: bool) -> Test: ...
    @staticmethod
    def of_significands(values: _F64, seed: int) -> Test: ...
    @staticmethod
    def basket(
        by_trader: ByTrader,
        digits: str,
        scorer: Scorer,
        laws: GoodLaws,
        law_of_good: _U32,
        seed: int,
    ) -> Test: ...
    @staticmethod
    def market(
        by_trader: ByTrader,
        digits: str,
        scorer: Scorer,
        laws: GoodLaws,
        weights: _F64,
        goods_held: _U32,
        seed: int,
    ) -> Test: ...
    def advance(
        self,
        traders: _I64,
        rule: StoppingRule,
        replicates: _U64 | None = None,
        exceedances: _U64 | None = None,
    ) -> _Advanced: ...
    def null_scores(self, trader: int, replicates: int) -> _F64: ...
    def null_counts(self, trader: int, blocks: int) -> _U32: ...

@final
class TwoStage:
    def __new__(cls, law: _F64) -> TwoStage: ...
    def observe(self, by_trader: ByTrader, traders: _I64) -> _Stages[_F64]: ...
    def critical_values(self, size: int, alpha: float, kept: int, seed: int) -> _Stages[float]: ...
