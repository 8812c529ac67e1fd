"""`newcomb demo`."""

from argparse import Namespace

from newcomb.cli.common import working
from newcomb.cli.screen import write_ranked
from newcomb.io.writer import HTML_SUFFIXES, TABLE_SUFFIXES, check_outputs
from newcomb.market.demo import demo_market
from newcomb.market.planting import Planted
from newcomb.report.pages import screen_page, write_page
from newcomb.report.terminal import paragraphs, screen_text
from newcomb.screening.job import screen
from newcomb.screening.result import ScreenResult


def _score(planted: Planted, result: ScreenResult) -> str:
    frauds, flagged = planted.fraudsters, set(result.flagged["trader"])
    cutters = set(frauds.filter(fraud="undervaluation")["trader"])
    inventors, low = (
        set(frauds["trader"]) - cutters,
        set(result.traders.filter("low_prices")["trader"]),
    )
    return (
        f"This market is synthetic. The screen caught {len(flagged & inventors)} of the "
        f"{len(inventors)} "
        f"planted fraudsters who invent digits; {len(flagged - inventors)} of its {len(flagged)} "
        "flags were wrong. "
        f"The low-price list has {len(low & cutters)} of the {len(cutters)} who cut their prices "
        "to 30%."
    )


def run(arguments: Namespace) -> None:
    """Screen the demo's market, and say how well that went."""
    check_outputs([(arguments.out, TABLE_SUFFIXES), (arguments.report, HTML_SUFFIXES)])
    with working(arguments):
        planted = demo_market(arguments.seed or 0)
        result = screen(planted.market, seed=arguments.seed)
        score = _score(planted, result)
        write_page(screen_page(result, notice=score), arguments.report)
        if arguments.out:
            write_ranked(result, arguments.out)
    print(f"{screen_text(result)}\n\n{paragraphs(score)}\nThe report is in {arguments.report}")
