"""`newcomb score`."""

from argparse import ArgumentParser
from pathlib import Path

from newcomb.api.model import MarketModel
from newcomb.base.arrays import Record
from newcomb.base.files import check_outputs
from newcomb.base.model import Model
from newcomb.cli.common import Running, working
from newcomb.cli.flags import Count, add_flags, parsed
from newcomb.output.scores import flat_scores, scores_text
from newcomb.output.writer import TABLE_SUFFIXES, write
from newcomb.reading.files import scan
from newcomb.reading.options import FileOptions


class _Scoring(Model):
    """What a scoring reads beside the declarations, and what it gives.

    Args:
        model: A model that `newcomb fit` wrote.
        out: One row for each declaration, as a .csv, .parquet, .xlsx or .json file.
        top: The number of low rows that the summary shows.
    """

    model: Path
    out: Path | None = None
    top: Count = 10


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("files", nargs="+", metavar="FILE", help="the declarations to price")
    add_flags(parser, "model and output", _Scoring)
    add_flags(parser, "reading", FileOptions)
    add_flags(parser, "running", Running)


def run(arguments: Record) -> None:
    """Price each declaration against a model, and show the lowest."""
    job = parsed(_Scoring, arguments)
    files = scan(arguments["files"], **dict(parsed(FileOptions, arguments)))
    check_outputs([(job.out, TABLE_SUFFIXES)], [*files.paths.values(), job.model])
    with working(parsed(Running, arguments)):
        scores = MarketModel.load(job.model, lazy=True).score(files)
        if job.out:
            holds_lists = job.out.suffix.lower() in (".parquet", ".json")
            write(scores if holds_lists else flat_scores(scores), job.out)
    print(scores_text(scores, job.top))
