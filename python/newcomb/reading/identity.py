"""Which texts name the same trader, good or currency. Only a whole market can say."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomb import _core
from newcomb.base.arrays import Ints, texts
from newcomb.base.words import counted
from newcomb.data.quality import Quality
from newcomb.data.rows import Rows
from newcomb.data.text import TextColumn
from newcomb.reading.cells import pattern

_SPELT_FREELY = ("trader", "name", "origin", "condition", "supplier", "broker", "office")


class Identity:
    """Gives each text the name under which it is screened."""

    def __init__(self, product_digits: int | None, quality: Quality) -> None:
        self.digits, self.quality = product_digits, quality

    def keys(self, role: str, names: pl.Series) -> NDArray[np.uint64]:
        """Hash names so that any two that may yet become one agree."""
        if role != "product":
            return _core.spelling_keys(names)
        kept = self.digits - 1 if self.digits else None
        return _core.text_hashes(
            texts("", [self._bare(name).removeprefix("0")[:kept] for name in names])
        )

    def _bare(self, code: str) -> str:
        return code.translate(dict.fromkeys(map(ord, " .-"))) if self.digits else code

    def settled(self, role: str, names: pl.Series, sizes: Ints) -> pl.Series:
        """Rename distinct, sorted texts, which have these numbers of rows."""
        if role in _SPELT_FREELY:
            return self._most_written(role, names, sizes)
        if role == "product":
            return texts(
                "",
                [
                    self._bare(code)[: self.digits]
                    for code in self._with_zeros(names.to_list(), sizes)
                ],
            )
        return _currencies(names, sizes) if role == "currency" else names

    def _most_written(self, role: str, names: pl.Series, sizes: Ints) -> pl.Series:
        keys = _core.spelling_keys(names)
        if np.diff(np.sort(keys)).all():
            return names
        is_shouted = ~pattern(r"\p{Lu}.*\p{Ll}").found_in(names)
        order = np.lexsort((_core.text_lengths(names), is_shouted, -sizes, keys))
        is_first = np.append(True, np.diff(keys[order]) != 0)
        usual = np.empty(len(names), np.int64)
        usual[order] = order[is_first][np.cumsum(is_first) - 1]
        merged = np.flatnonzero((usual != np.arange(len(names))) & (sizes > 0))
        if role == "trader" and len(merged):
            self.quality.merged_spellings = len(merged)
            self.quality.notes.append(
                f"Merged {counted(len(merged), 'other spelling')} of traders, such as "
                f"{names[int(merged[0])]!r} into {names[int(usual[merged[0]])]!r}."
            )
        return names.gather(usual)

    def _with_zeros(self, codes: list[str], sizes: Ints) -> list[str]:
        """Give back the zero that tariff codes of chapters 1 to 9 lose as numbers."""
        lengths = np.array([len(code) * (code.isascii() and code.isdigit()) for code in codes])
        rows = np.bincount(lengths, sizes, 20)
        if rows[5:].sum() < 0.8 * sizes[np.array(codes) != ""].sum():
            return codes
        genuine = {len(code) for code in codes if code.startswith("0")}
        # Tariffs have pairs of digits. Those of nine and eleven exist, but none of seven.
        lost = {
            length
            for length in range(5, 14)
            if length not in genuine
            and (
                length == 7
                or (rows[length + 1] > 0 if length % 2 else rows[length + 1] > 4 * rows[length])
            )
        }
        mended = [
            "0" + code if length in lost else code
            for code, length in zip(codes, lengths, strict=True)
        ]
        if changed := [
            code
            for code, own, size in zip(codes, mended, sizes, strict=True)
            if code != own and size
        ]:
            self.quality.notes.append(
                f"Restored the leading zero of {counted(len(changed), 'product code')}, such as "
                f"{changed[0]}."
            )
        return mended

    def of_rows(self, rows: Rows) -> Rows:
        """Settle a market that is all in memory."""
        text = dict(rows.text)
        for role, column in rows.text.items():
            names = self.settled(role, column.names, column.sizes())
            if not names.equals(column.names):
                text[role] = TextColumn.of(names).at(column.codes)
        return replace(rows, text=text)


def _currencies(names: pl.Series, sizes: Ints) -> pl.Series:
    """Take `$` for the one dollar that is named, and a blank for the one currency of most rows."""
    own = names.to_list()
    for sign, codes in {
        "$": "USD CAD AUD NZD SGD HKD MXN",
        "¥": "JPY CNY",
        "RS": "INR PKR LKR NPR",
    }.items():
        if len(meant := set(own).intersection(codes.split())) == 1:
            own = [min(meant) if name == sign else name for name in own]
    stated = set(own) - {""}
    if len(stated) == 1 and 2 * sizes[np.array(own) == ""].sum() <= sizes.sum():
        own = [min(stated)] * len(own)
    return texts("", own)
