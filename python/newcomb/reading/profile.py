"""What a column is called and what it holds, judged from a sample of its cells."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Floats, texts
from newcomb.reading.cells import RUINED, nobodies
from newcomb.reading.dates import readings
from newcomb.reading.table import shown, stripped
from newcomb.reading.vocabulary import Heading, heading, vocabulary

_TARIFF = re.compile(r"\d[\d. ]{2,18}(?:[A-Z]|[.,]\d+E\+\d+|\s*[-:]\s*\D.*)?")


@dataclass(eq=False)
class Column:
    """One column of a table. Nothing is computed until a role asks for it."""

    at: int
    name: str
    sample: pl.Series

    @cached_property
    def heading(self) -> Heading:
        return heading(self.name)

    def has(self, meanings: str) -> bool:
        return self.heading.has(meanings)

    @cached_property
    def cells(self) -> list[str]:
        """The sample as tidy text, which is empty for a placeholder."""
        return stripped(texts("", shown(self.sample))).to_list()

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @cached_property
    def parties(self) -> list[str]:
        """The cells that name somebody."""
        unnamed = nobodies(texts("", self.filled))
        return [cell for cell, is_nobody in zip(self.filled, unnamed, strict=True) if not is_nobody]

    @cached_property
    def numbers(self) -> Floats:
        """Each cell as a number, or NaN, under the decimal mark that suits the column better."""
        cells, known = texts("", self.cells), vocabulary()
        reader = known.measures if self.has("quantity weight") else known.money
        seen = reader.evidence(cells)
        return reader.read(cells, seen["comma"] > seen["point"])["numbers"]

    @cached_property
    def is_numeric(self) -> bool:
        return 2 * int(np.isfinite(self.numbers).sum()) > len(self.filled)

    @cached_property
    def amounts(self) -> int:
        """How many cells hold a number other than zero."""
        return int((np.abs(self.numbers) > 0).sum()) if self.is_numeric else 0

    @cached_property
    def tariff_digits(self) -> int:
        """The usual length of its cells, made even, if they are shaped like tariff codes."""
        codes = [cell for cell in self.filled if _TARIFF.fullmatch(cell)]
        lengths = sorted(len(re.sub(r"\.0$|[. ]|[^\d. ].*", "", cell)) for cell in codes)
        return (lengths[len(lengths) // 2] + 1) // 2 * 2 if 2 * len(codes) > len(self.filled) else 0

    @cached_property
    def is_dates(self) -> bool:
        if self.sample.dtype.is_temporal():
            return bool(self.filled)
        (labels := _core.Labels()).encode_days(texts("", self.filled[:40]))
        days = texts("", labels.texts(0)).to_list()
        return 2 * sum(bool(readings(day)) for day in days) > len(days)

    @cached_property
    def is_ids(self) -> bool:
        """Whether its cells are short and have digits, as numbers and codes do and names do not."""
        coded = sum(
            len(cell) < 40 and 3 * sum(map(str.isdigit, cell)) >= len(cell) for cell in self.filled
        )
        return 2 * coded > len(self.filled)

    @cached_property
    def is_prose(self) -> bool:
        return 2 * sum(" " in cell and not cell[0].isdigit() for cell in self.filled) > len(
            self.filled
        )

    @cached_property
    def is_ruined(self) -> bool:
        """Whether a spreadsheet has cut its ids to the likes of 2.01001E+10."""
        return any(map(re.compile(RUINED).search, self.filled))

    def examples(self, count: int = 3) -> list[str]:
        return [cell[:40] for cell in list(dict.fromkeys(self.filled))[:count]]

    def stands_for(self, other: "Column") -> bool:
        """Say whether the two hold the same, so that a choice between them changes nothing."""
        if self.cells == other.cells:
            return True
        if self.heading.currency != other.heading.currency and self.amounts > 2 and other.amounts:
            with np.errstate(all="ignore"):
                rates = self.numbers / other.numbers
            rates = rates[np.isfinite(rates) & (rates > 0)]
            return len(rates) > 2 and float(np.median(np.abs(rates / np.median(rates) - 1))) < 0.1
        return False
