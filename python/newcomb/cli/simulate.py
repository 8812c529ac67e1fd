"""`newcomb simulate`."""

from argparse import ArgumentParser
from pathlib import Path

from newcomb.base.arrays import Record
from newcomb.base.errors import OptionError
from newcomb.base.family import kind_from_name
from newcomb.base.files import check_outputs
from newcomb.cli.common import Running, Seeded, working
from newcomb.cli.flags import add_flags, given, parsed
from newcomb.output.writer import TABLE_SUFFIXES, write
from newcomb.reading.files import open_market, scan
from newcomb.reading.options import FileOptions
from newcomb.simulation.contamination import Contamination, ContaminationField, DiracFraud
from newcomb.simulation.planting import plant
from newcomb.simulation.synthetic import SyntheticMarket
from newcomb.simulation.traders import IdealisedTraders, Size


class _Simulation(Seeded):
    """A market with known fraudsters.

    Args:
        out: The rows and the truth, as a .csv, .parquet, .xlsx or .json file.
        market: Declarations or a saved market to start from, in place of a synthetic one.
        traders: The number of synthetic or idealised traders.
        fraud: What fraudsters do: "dirac", which is the default, "uniform", "rounding",
            "undervaluation", "none", or a table such as '{kind="threshold", threshold=150}'.
        min_transactions: The rows that a trader needs in order to be made a fraudster.
    """

    out: Path
    market: str | None = None
    traders: Size = 5_000
    fraud: ContaminationField | None = None
    min_transactions: Size = 1


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_flags(parser, "simulation", _Simulation, SyntheticMarket)
    add_flags(
        parser, "options of the fraud, which not every kind has", *Contamination.kinds.values()
    )
    add_flags(parser, "idealised traders, in place of the market's own", IdealisedTraders)
    add_flags(parser, "reading", FileOptions, leave_out=("by",))
    add_flags(parser, "running", Running)


def run(arguments: Record) -> None:
    """Write a market with planted fraud and its ground truth."""
    fraud = kind_from_name(arguments.get("fraud", DiracFraud().kind))
    assert isinstance(fraud, dict)
    fraud = (
        None
        if fraud == {"kind": "none"}
        else fraud | given(arguments, *Contamination.kinds.values())
    )
    simulation = parsed(_Simulation, arguments | {"fraud": fraud})
    idealised = parsed(IdealisedTraders, arguments) if given(arguments, IdealisedTraders) else None
    sizes = {
        name: size for name, size in given(arguments, SyntheticMarket).items() if name != "seed"
    }
    if idealised:
        sizes.pop("traders", None)
    if simulation.market and sizes:
        raise OptionError(
            f"--{next(iter(sizes))} is for the synthetic market, and --market gives another"
        )
    if not simulation.market and (reading := given(arguments, FileOptions)):
        raise OptionError(f"{next(iter(reading))}: a reading option needs --market")
    check_outputs(
        [(simulation.out, TABLE_SUFFIXES)],
        scan(simulation.market).paths.values() if simulation.market else (),
    )
    with working(parsed(Running, arguments)):
        market = base = (
            open_market(simulation.market, parsed(FileOptions, arguments))
            if simulation.market
            else SyntheticMarket.parse(sizes | {"seed": simulation.seed}).generate()
        )
        if idealised:
            market = idealised.draw(market, simulation.traders, seed=simulation.seed)
        planted = plant(
            market,
            simulation.fraud or (),
            seed=simulation.seed,
            min_transactions=simulation.min_transactions,
        )
        write(planted.transactions, simulation.out)
    print(
        f"Wrote {len(market):,} rows of {len(market.traders.names):,} traders to {simulation.out}: "
        f"{planted.fraudsters.height:,} fraudsters, {int(planted.manipulated.sum()):,} "
        "manipulated rows."
    )
    print(f"Market: {base.quality.account()}" if simulation.market else "The market is synthetic.")
