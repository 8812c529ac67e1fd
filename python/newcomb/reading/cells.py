"""What the text in a cell stands for: an id, nobody, or a total."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Mask, texts
from newcomb.reading.table import as_written, stripped
from newcomb.reading.vocabulary import vocabulary

RUINED = r"^\d(?:[.,]\d{1,5})?[eE]\+\d\d$|^\d\.\d+[eE]\+(?:1[5-9]|[2-9]\d)$"
"""An id that a spreadsheet took for a number, and cut to its first digits."""
_CODE_AND_WORDS = re.compile(r"(\d[\d.]{5,})\s*[-:]\s*[^\d\s].*", re.DOTALL)
_SCALED_CODE = re.compile(r"(\d+)\.0|(\d{5,})[.,]0+")
_DOTTED_CODE = re.compile(r"\d{2,8}(?:[. -]\d{1,4})+")


@cache
def pattern(expression: str) -> _core.Pattern:
    """Compile an expression for whole columns."""
    return _core.Pattern(expression)


def rewritten(cells: pl.Series, expression: str, rewrite: Callable[[str], str]) -> pl.Series:
    """Rewrite the few cells that match, at no cost in Python for the others."""
    places = np.flatnonzero(pattern(expression).found_in(cells))
    if not len(places):
        return cells
    order = np.arange(len(cells))
    order[places] = len(cells) + np.arange(len(places))
    new = texts("", [rewrite(cell) for cell in cells.gather(places)])
    return cells.clone().append(new).gather(order)


def nobodies(names: pl.Series) -> Mask:
    """Mark the names that stand in for a party, such as `0` and `TO THE ORDER`."""
    return pattern(f"(?i)^{vocabulary().pattern('nobody')}$").found_in(names)


def tariff_code(cell: str) -> str:
    """Give the digits of a code, however it is dotted or scaled."""
    cell = coded[1] if (coded := _CODE_AND_WORDS.fullmatch(cell)) else cell
    if scaled := _SCALED_CODE.fullmatch(cell):
        return scaled[1] or scaled[2]
    if not _DOTTED_CODE.fullmatch(cell):
        return cell
    first, *rest = re.split(r"\D", cell)
    # As a number, 0901.10 has lost a zero at each end.
    if len(rest) == 1 and len(first) in (3, 4) and "." in cell:
        first, rest = first.zfill(4), [rest[0] + "0" * (len(rest[0]) % 2)]
    digits = "".join([first, *rest])
    return digits if len(digits) > 4 or len(first) == len(rest[0]) == 2 else cell


def tidied(role: str, cells: pl.Series, is_first: bool = False) -> pl.Series:
    """Make a role's distinct cells into its ids or codes. What stands for nothing becomes empty."""
    if role == "origin":
        # NA is Namibia.
        kept = np.flatnonzero(cells == "NA")
        upper = [cell.upper() for cell in tidied("", cells)]
        return texts("", ["NA" if at in kept else cell for at, cell in enumerate(upper)])
    names = rewritten(stripped(cells), r"^-?\d+\.\d+e0$", as_written)
    if role == "product":
        return rewritten(names, r"^\d+[. ,:-]", tariff_code)
    if role == "currency":
        return texts("", [vocabulary().currency(name) for name in names])
    if role in ("unit", "weight_unit"):
        return texts("", [vocabulary().unit(name)[0] for name in names])
    if role in ("trader", "name", "supplier", "broker"):
        names = rewritten(names, r"^\d+\.0$", lambda name: name[:-2])
        # Where traders are simply numbered from 0, that is one of them.
        is_counted = is_first and (len(names) == 1 or (names == "1").any())
        nobody = f"(?i)^{vocabulary().pattern('nobody')}$"
        return rewritten(names, nobody, lambda name: name if is_counted and name == "0" else "")
    return names


def totals(names: pl.Series, known: pl.Series | None = None) -> Mask:
    """Mark the names that are a word for a total, alone or beside one of the `known` names.

    Without `known`, any name that starts or ends with such a word is marked.
    """
    word = vocabulary().pattern("total")
    found = pattern(rf"(?i)^\s*{word}(?:[\s:]|$)|(?:^|\s){word}\s*:?\s*$").found_in(names)
    if known is not None and found.any():
        words = re.compile(rf"(?i)^\s*{word}(?:[\s:]+|$)|\s{word}\s*:?\s*$")
        rests = texts(
            "", [words.sub("", name).strip() for name in names.gather(np.flatnonzero(found))]
        )
        found[found] = np.isin(_core.spelling_keys(rests), _core.spelling_keys(known))
    return found
