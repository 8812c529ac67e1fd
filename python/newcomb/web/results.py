"""What the pages and the API both take from a finished job."""

import io
from typing import Literal

import polars as pl
from starlette.exceptions import HTTPException
from starlette.responses import Response

from newcomb.api.result import ScreenResult
from newcomb.base.arrays import Record
from newcomb.output.pages import screen_page
from newcomb.output.sheets import screen_sheets
from newcomb.output.writer import write_csv, write_workbook

Download = Literal["workbook.xlsx", "report.html", "traders.csv", "set-aside.csv"]


def search(result: ScreenResult, text: str) -> pl.DataFrame:
    """List the traders whose id holds this text, in any letter case."""
    matches = pl.col("trader").str.to_lowercase().str.contains(text.strip().lower(), literal=True)
    return result.traders.filter(matches) if text.strip() else result.traders


def trader(result: ScreenResult, rank: int) -> Record:
    """Open a trader by its rank, which keeps ids out of addresses."""
    if not 1 <= rank <= result.traders.height:
        raise HTTPException(404, "There is no trader with this rank.")
    return result.traders.row(rank - 1, named=True)


def download(result: ScreenResult, name: Download) -> Response:
    """Make a file to save."""
    content = io.BytesIO()
    if name == "workbook.xlsx":
        write_workbook(screen_sheets(result), content)
    elif name == "report.html":
        content.write(screen_page(result).encode())
    else:
        write_csv(result.traders if name == "traders.csv" else result.set_aside, content)
    headers = {"Content-Disposition": f'attachment; filename="newcomb-{name}"'}
    return Response(content.getvalue(), media_type="application/octet-stream", headers=headers)
