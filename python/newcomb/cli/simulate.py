"""`newcomb simulate`."""

from argparse import Namespace

from newcomb.cli.common import given, working
from newcomb.errors import OptionError
from newcomb.io.reader import scan
from newcomb.io.studies import open_market
from newcomb.io.writer import TABLE_SUFFIXES, check_outputs, write
from newcomb.market.contamination import Contamination
from newcomb.market.options import FileOptions
from newcomb.market.planting import plant
from newcomb.market.traders import IdealisedTraders, Rows
from newcomb.model import Model, Seed
from newcomb.studies.config import MarketSource


class _Simulation(Model):
    market: MarketSource
    idealised: IdealisedTraders | None
    traders: Rows = 5_000
    fraud: Contamination | None
    seed: Seed = 0


def _simulation(arguments: Namespace) -> _Simulation:
    idealised, sizes = given(arguments, ("m", "n")), given(arguments, ("traders", "rows", "goods"))
    if len(idealised) == 1:
        raise OptionError("give --m and --n together")
    if idealised:
        sizes.pop("traders", None)
    if arguments.market and sizes:
        raise OptionError(
            f"--{next(iter(sizes))} is for the synthetic market, and --market gives another"
        )
    market = {"kind": "synthetic", **sizes, **given(arguments, ["seed"])}
    if arguments.market:
        market = {"kind": "file", "path": arguments.market}
    fraud = arguments.fraud if isinstance(arguments.fraud, dict) else {"kind": arguments.fraud}
    fields = {
        "market": market | given(arguments, FileOptions.model_fields),
        "idealised": idealised or None,
        "fraud": None
        if arguments.fraud == "none"
        else fraud | given(arguments, ("tau", "share", "per")),
    }
    return _Simulation.parse(fields | given(arguments, ("traders", "seed")))


def run(arguments: Namespace) -> None:
    """Write a market with planted fraud and its ground truth."""
    simulation = _simulation(arguments)
    check_outputs(
        [(arguments.out, TABLE_SUFFIXES)],
        scan(arguments.market).paths.values() if arguments.market else (),
    )
    with working(arguments):
        market = base = open_market(simulation.market)
        if simulation.idealised:
            market = simulation.idealised.draw(market, simulation.traders, seed=simulation.seed)
        planted = plant(
            market,
            simulation.fraud or (),
            seed=simulation.seed,
            min_transactions=arguments.min_transactions,
        )
        write(planted.transactions, arguments.out)
    print(
        f"Wrote {len(market):,} rows of {len(market.accounts.names):,} traders to {arguments.out}: "
        f"{planted.fraudsters.height:,} fraudsters, {int(planted.manipulated.sum()):,} manipulated "
        "rows."
    )
    print(f"Market: {base.quality.account()}" if arguments.market else "The market is synthetic.")
