from collections.abc import Callable
from typing import TypeAlias, final

import numpy as np
import polars as pl
from numpy.typing import NDArray

__all__ = [
    "VERSION",
    "Book",
    "GoodLaws",
    "Labels",
    "Pools",
    "Scorer",
    "Test",
    "TwoStage",
    "collapsed_sum",
    "configure",
    "count_codes",
    "decimals_used",
    "encoding_of",
    "floats",
    "last_two",
    "leads",
    "low_prices",
    "mantissa_centre",
    "most_repeated",
    "number_evidence",
    "read_numbers",
    "recode",
    "second_order",
    "significand_statistics",
    "summation",
    "tally",
    "text_hashes",
    "text_ranks",
    "workbook",
]

_F64: TypeAlias = NDArray[np.float64]
_I64: TypeAlias = NDArray[np.int64]
_U32: TypeAlias = NDArray[np.uint32]
_U64: TypeAlias = NDArray[np.uint64]
# Trader codes, good codes, quantities (NaN for none) and positive values.
_Columns: TypeAlias = tuple[_U32, _U32, _F64, _F64]
# The floor and the ceiling at which a market's values were cut off.
_Cut: TypeAlias = tuple[float | None, float | None]
_Progress: TypeAlias = Callable[[int], object] | None

VERSION: str

def configure(threads: int, progress: _Progress) -> tuple[int, _Progress]:
    """Set this thread's pool size (0 for all cores) and progress callable; return the old ones."""

def tally(series: pl.Series, digits: str) -> tuple[_U64, _U64]:
    """Count the digits of the positive values, and of the negative ones."""

def leads(series: pl.Series, digits: str) -> NDArray[np.uint16]:
    """Read the two or three leading digits that decide `digits`; 0 where there are none."""

def floats(series: pl.Series) -> _F64:
    """Convert numbers to floats with the same leading digits, and nulls to NaN."""

def count_codes(codes: _U32, size: int) -> _U32: ...
def recode(codes: _U32, table: _U32) -> _U32: ...
def most_repeated(ordered: _F64, top: int) -> list[tuple[int, float]]: ...
def summation(values: _F64, digits: str) -> _F64: ...
def second_order(ordered: _F64, digits: str) -> _U64: ...
def decimals_used(values: _F64, most: int) -> int: ...
def last_two(values: _F64, decimals: int, fewest_units: int) -> _U64:
    """Count last digit pairs: 100 cells for values under `fewest_units`, then 100 for the rest."""

def mantissa_centre(values: _F64) -> tuple[float, float]: ...
def collapsed_sum(values: _F64) -> tuple[int, float]: ...
def significand_statistics(values: _F64) -> tuple[float, float]:
    """Compute the sum-invariance Q and the fractional-significand distance."""

def read_numbers(series: pl.Series, comma: bool) -> tuple[_F64, NDArray[np.bool_], bool]:
    """Parse text: the numbers, which cells are unreadable, and whether any names a currency."""

def number_evidence(series: pl.Series) -> tuple[int, int, int]:
    """Count the cells that need a decimal point, that need a comma, and that differ by it."""

def encoding_of(bytes: bytes) -> str: ...
def workbook(sheets: list[tuple[str, list[pl.Series]]]) -> bytes:
    """Make an Excel file of unchunked columns of text, Float64, booleans or dates."""

def text_hashes(series: pl.Series) -> _U64: ...
def text_ranks(series: pl.Series) -> _U32: ...
def low_prices(rows: _Columns, peers: _Columns, least_margins: _F64) -> tuple[_F64, _F64]:
    """Give each row its reference price if low, 0 if not, or NaN; and each good's margin."""

@final
class Labels:
    def __new__(cls) -> Labels: ...
    def encode(self, series: pl.Series) -> _U32: ...
    def encode_units(self, series: pl.Series, comma: bool) -> _U32: ...
    def texts(self, start: int) -> list[str]: ...

@final
class Book:
    def __new__(cls, columns: _Columns, keys: _U64) -> Book: ...
    def sizes(self) -> _I64: ...
    def rows(self, trader: int) -> _U32: ...
    def distinct(self, class_of_good: _U32) -> _U32: ...
    def counts(self, traders: _I64, digits: str, tested_at: _Cut | None = None) -> _U32:
        """Count digits of all rows, or of the values that the rescaling test keeps."""
    def grouping(self, trader: int, at: _Cut) -> tuple[_F64, _I64, list[tuple[int, int]]]:
        """List the rescaling test's values, their groups (-1 stays put) and the dense bands."""
    def habits(self) -> _U32:
        """Count each trader's repeated rows, round rows and reused values."""
    def total_values(self) -> _F64: ...
    def fingerprint(self, good_keys: _U64) -> int: ...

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
    ) -> tuple[_U32, _F64, _F64]:
        """Draw goods, quantities and values for a given basket, or for (weights, m, n)."""

@final
class Scorer:
    def __new__(cls, statistic: str, index: float, laws: _F64, cells: int) -> Scorer: ...
    def score(self, counts: _U32) -> float: ...

@final
class GoodLaws:
    def __new__(cls, probabilities: _F64, cells: int) -> GoodLaws: ...

@final
class Test:
    @staticmethod
    def rescaling(book: Book, at: _Cut, seed: int) -> Test: ...
    @staticmethod
    def exact(book: Book, digits: str, scorer: Scorer, seed: int, limiting: bool) -> Test: ...
    @staticmethod
    def of_counts(counts: _U32, scorer: Scorer, seed: int, limiting: bool) -> Test: ...
    @staticmethod
    def of_significands(values: _F64, seed: int) -> Test: ...
    @staticmethod
    def basket(
        book: Book, digits: str, scorer: Scorer, laws: GoodLaws, law_of_good: _U32, seed: int
    ) -> Test: ...
    @staticmethod
    def market(
        book: Book,
        digits: str,
        scorer: Scorer,
        laws: GoodLaws,
        weights: _F64,
        goods_held: _U32,
        seed: int,
    ) -> Test: ...
    def advance(
        self, traders: _I64, resumed: _U64, until: int, stop_at: int, critical_rank: int
    ) -> tuple[_U32, _F64, _U64]:
        """Run the Monte Carlo driver; `newcomb.inference.tracks` names the flat results."""
    def null_scores(self, trader: int, replicates: int) -> _F64: ...
    def null_counts(self, trader: int, blocks: int) -> _U32: ...

@final
class TwoStage:
    def __new__(cls, law: _F64) -> TwoStage: ...
    def observe(self, book: Book, traders: _I64) -> _F64: ...
    def critical_values(self, size: int, alpha: float, kept: int, seed: int) -> list[float]: ...
