"""What a screen hands to a detector: the whole run, and the case of one trader."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np
import polars as pl

from newcomb.base.arrays import Ints, Record, frame_of, stack_frames
from newcomb.base.errors import ContractError, NoVerdictError
from newcomb.data.text import SEPARATOR, Lookup, TextColumn
from newcomb.detectors.findings import KEYS
from newcomb.reading.market import Market

Outcome = TypeVar("Outcome")
_PLOTTED_ROWS = 400


class Revisit(Protocol):
    """Runs `task(part, state, request)` on each part whose request is not None, in their order.

    If the codes of the `traders` that each request is about are given, a part may lack the
    others' rows.
    """

    def __call__(
        self,
        task: Callable[..., Outcome],
        requests: Sequence[object],
        /,
        traders: Sequence[Ints] = (),
    ) -> list[Outcome]: ...


class Roster:
    """Everyone in a screen: one row per trader, and per currency and stratum if there are any."""

    def __init__(self, traders: pl.DataFrame) -> None:
        self.traders = traders
        self._keys = [traders[name] for name in KEYS if name in traders]

    @cached_property
    def _search(self) -> Callable[[pl.DataFrame], Ints]:
        if len(self._keys) == 1:
            find = Lookup(self._keys[0])
            return lambda frame: find(frame["trader"])
        names = {key.name: TextColumn.of(key).names for key in self._keys}
        finders = {name: Lookup(own) for name, own in names.items()}

        def numbered(frame: pl.DataFrame) -> Ints:
            # One more than each code, so that an unknown name matches nobody.
            codes = [find(frame[name]) + 1 for name, find in finders.items()]
            return np.ravel_multi_index(codes, [len(own) + 1 for own in names.values()])

        order = np.argsort(known := numbered(self.traders))

        def search(frame: pl.DataFrame) -> Ints:
            wanted = numbered(frame)
            places = order.take(np.searchsorted(known, wanted, sorter=order), mode="clip")
            return np.where(known[places] == wanted, places, -1)

        return search

    def places(self, frame: pl.DataFrame) -> Ints:
        """Give, for each row of `frame`, the position of its trader in `traders`."""
        if not frame.height:
            return np.zeros(0, np.int64)
        if lacking := [key.name for key in self._keys if key.name not in frame]:
            raise ContractError(f"settle must keep the column {lacking[0]!r}")
        if (places := self._search(frame)).min() < 0:
            stranger = frame["trader"][int(places.argmin())]
            raise ContractError(f"a detector names the trader {stranger!r}, who is not in the data")
        return places


@dataclass(frozen=True)
class Run:
    """A whole screen, as `Detector.settle` sees it.

    Args:
        roster: Everyone, as `roster.traders` with `n_transactions`, `n_products` and
            `total_value`. `roster.places(frame)` finds a frame's traders there.
        decimals: The market's precision.
        revisit: `revisit(task, requests)` runs `task(part, state, request)` on each of the parts
            that were scored, in their order, except where the request is None.
    """

    roster: Roster
    decimals: int
    revisit: Revisit


@dataclass(frozen=True)
class Case:
    """One trader, as `Detector.explain` sees it.

    Args:
        row: The trader's row of the ranked list, with the measures of every detector.
        rows: The trader's transactions, as a market of their own.
        marked: Those of the `rows` of this detector's findings that are the trader's.
        peers: The market around the trader. After a screen in parts, it is a sample of each good.
        evidence: The trader's part of the `evidence` of this detector's findings.
    """

    row: Record
    rows: Market
    marked: pl.DataFrame
    peers: Market
    evidence: pl.DataFrame = field(default_factory=pl.DataFrame)

    def among_peers(self, product: str | None = None) -> tuple[str, pl.DataFrame]:
        """Name one good, and list `quantity`, `value` and whether each row is the trader's `own`.

        The good is the one with the most rows, among those of `product` if that is given.
        """
        own, peers, names = self.rows, self.peers, self.rows.goods.names.to_list()
        fitting = np.array([product in (None, name.split(SEPARATOR)[0]) for name in names])
        if not fitting.any():
            raise NoVerdictError(
                f"trader {self.row['trader']!r} has no rows of product {product!r}"
            )
        best = int(np.argmax(own.good_sizes * fitting))
        good = peers.goods.find(names[best])
        others = (
            np.zeros(0, np.int64) if good is None else np.flatnonzero(peers.goods.codes == good)
        )
        others = others[peers.traders.codes[others] != peers.traders.find(self.row["trader"])]
        frames = []
        for market, every in ((peers, others), (own, np.flatnonzero(own.goods.codes == best))):
            rows = every[:: len(every) // _PLOTTED_ROWS + 1]
            rows = rows[~np.isnan(market.quantities[rows])]
            columns = {"quantity": market.quantities[rows], "value": market.values[rows]}
            frames.append(frame_of(columns | {"own": np.full(len(rows), market is own)}))
        return " ".join(names[best].split(SEPARATOR)).strip(), stack_frames(frames)
