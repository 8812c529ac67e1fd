"""What the pages and the API both take from a finished job."""

import io
import re
from typing import Literal

import polars as pl
from starlette.exceptions import HTTPException
from starlette.responses import Response

from newcomb import _core
from newcomb.api.result import ScreenResult
from newcomb.base.arrays import Array, Record, only, where
from newcomb.detectors.findings import KEYS
from newcomb.output.pages import case_page, screen_page
from newcomb.output.sheets import screen_sheets
from newcomb.output.writer import write_csv, write_workbook
from newcomb.screening.result import Order

Download = Literal["workbook.xlsx", "report.html", "traders.csv", "set-aside.csv"]


def search(result: ScreenResult, text: str) -> pl.DataFrame:
    """List the traders whose id or name holds this text, in any letter case."""
    names = pl.col(only(result.traders, "trader", "name").columns).str.to_lowercase()
    matches = pl.any_horizontal(names.str.contains(text.strip().lower(), literal=True))
    return result.traders.filter(matches) if text.strip() else result.traders


def _addresses(traders: pl.DataFrame) -> Array:
    keys = pl.concat_str(only(traders, *KEYS).columns, separator="/", ignore_nulls=True)
    return _core.spelling_keys(traders.select(keys).to_series())


def address(result: ScreenResult, rank: int) -> str:
    """Name a trader in a way that is the same in every job, and keeps its id out of addresses."""
    return f"t{int(_addresses(result.traders.slice(rank - 1, 1))[0]):016x}"


def trader(result: ScreenResult, key: str) -> Record:
    """Open a trader by its address or its rank."""
    found = result.traders.clear()
    if re.fullmatch("t[0-9a-f]{16}", key):
        found = where(result.traders, _addresses(result.traders) == int(key[1:], 16))
    elif re.fullmatch("[0-9]{1,12}", key):
        found = result.traders.filter(rank=int(key))
    if found.is_empty():
        raise HTTPException(404, "There is no such trader in this result.")
    return found.row(0, named=True)


def _attachment(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="newcomb-{name}"'}
    return Response(content, media_type="application/octet-stream", headers=headers)


def case_file(result: ScreenResult, key: str) -> Response:
    """Make one trader's case file to save."""
    return _attachment(case_page(result, trader(result, key)).encode(errors="replace"), "case.html")


def download(result: ScreenResult, name: Download, order: Order, audits: int | None) -> Response:
    """Make a file to save, with this plan."""
    content = io.BytesIO()
    if name == "workbook.xlsx":
        write_workbook(screen_sheets(result, order, audits), content)
    elif name == "report.html":
        content.write(screen_page(result, order, audits).encode(errors="replace"))
    else:
        write_csv(result.traders if name == "traders.csv" else result.set_aside, content)
    return _attachment(content.getvalue(), name)
