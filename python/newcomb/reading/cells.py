"""What the text in a cell stands for: an id, nothing, or a total."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np

from newcomb import _core
from newcomb.base.arrays import Mask
from newcomb.data.text import SEPARATOR
from newcomb.reading.options import MarketOptions

_PLACEHOLDERS = frozenset(_core.placeholders())
_TOTAL_WORD = (
    r"((grand |sub-? ?)?tota(l|ls|le|les|al)( g[eé]n[eé]rale?| geral| complessivo)?|sum|summe|"
    r"gesamt|(gesamt|teil)?ergebnis|zwischensumme|итого|всего|всього|разом)"
)
TOTAL = rf"(?i)^\s*{_TOTAL_WORD}\s*:?\s*$"
SUBTOTAL = rf"(?i)^\s*{_TOTAL_WORD}\b|\b{_TOTAL_WORD}\s*:?\s*$"
_TOTAL_STEMS = ("tota", "sum", "gesamt", "ergebnis", "ого", "его", "разом")
# Spreadsheets keep leading zeros by writing ="00417" or '00417.
_GUARDED = re.compile(r"""="(.*)"|'(\d+|[-=+@].*)""")
_CURRENCY_SIGNS = {"€": "EUR", "US$": "USD", "£": "GBP", "₹": "INR", "R$": "BRL", "₴": "UAH"}


def tidy(cell: str) -> str:
    """Strip a cell of what is not part of the id; a placeholder becomes empty."""
    cell = cell.strip()
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).strip("\ufeff\u200b").replace("\xa0", " ")
    if cell[:1] in "='" and (guarded := _GUARDED.fullmatch(cell)):
        cell = guarded[1] or guarded[2] or ""
    return "" if cell.lower() in _PLACEHOLDERS else cell.replace(SEPARATOR, " ")


def tidy_all(cells: list[str], tidy_one: Callable[[str], str]) -> list[str]:
    """Tidy many cells, of which only the unusual ones need more than a glance."""
    if tidy_one is not tidy:
        return list(map(tidy_one, cells))
    return [
        cell if cell.isalnum() and not cell.isalpha() and cell.isascii() else tidy(cell)
        for cell in cells
    ]


def tidier(role: str, options: MarketOptions) -> Callable[[str], str]:
    """Give the function that makes a role's cells into its ids or codes."""
    if role == "product" and options.product_digits:
        return lambda cell: re.sub(r"[\s.-]", "", tidy(cell))[: options.product_digits]
    if role == "currency":
        return lambda cell: _CURRENCY_SIGNS.get(tidy(cell), tidy(cell).upper())
    if role == "unit":
        return lambda cell: tidy(cell).upper()
    if role == "origin":
        # NA is Namibia.
        return lambda cell: cell.strip().upper()
    return tidy


def totals(names: list[str], pattern: str) -> Mask:
    """Mark the names that match `TOTAL` or `SUBTOTAL`."""
    # One search of all names at once spares most markets a match per trader.
    joined = " ".join(names).lower()
    if not any(stem in joined for stem in _TOTAL_STEMS):
        return np.zeros(len(names), np.bool_)
    return np.array([bool(found) for found in map(re.compile(pattern).search, names)], np.bool_)
