"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from newcomb.base import limits
from newcomb.base.errors import FileError, LimitError, first_line
from newcomb.reading.header import Header, best_header
from newcomb.reading.options import FileOptions
from newcomb.reading.source import Block

# A sheet is read as a full rectangle, which one stray cell in a far corner makes enormous.
_MOST_CELLS = 200_000_000


def read_workbook(path: Path, options: FileOptions) -> Iterator[tuple[str | None, Block]]:
    """Yield the sheets that hold the table, named if there are several."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > limits.WORKBOOK_BYTES:
                    raise LimitError(
                        f"it unpacks to over {limits.WORKBOOK_BYTES >> 30} GiB, which is the limit"
                    )
                if not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                    raise FileError("it is a zip archive and no workbook: unpack it first")
        with path.open("rb") as file:
            sheets = _filled_sheets(CalamineWorkbook.from_filelike(file), options)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise FileError(
            f"it is damaged, locked by a password, or no workbook ({first_line(error)})"
        ) from None
    most = max(header.main_roles for header, _ in sheets.values())
    enough = min(most, 2) if options.sheet == "*" else most
    chosen = [name for name, (header, _) in sheets.items() if header.main_roles >= enough]
    if len(chosen) > 1 and options.sheet != "*":
        raise FileError(
            f"the table could be on sheets {_listed(chosen)}: give --sheet NAME, or --sheet '*' "
            "for all"
        )
    skipped = [name for name in sheets if name not in chosen]
    notes = (
        [f"Sheets read: {_listed(chosen)}. Not read, for lack of the columns: {_listed(skipped)}."]
        if skipped
        else []
    )
    for name in chosen:
        header, rows = sheets[name]
        yield name if len(chosen) > 1 else None, replace(_block(rows, header.position), notes=notes)


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _filled_sheets(
    workbook: CalamineWorkbook, options: FileOptions
) -> dict[str, tuple[Header, Sequence[Sequence[object]]]]:
    names = [
        sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
    ]
    wanted = [
        name
        for name in names
        if options.sheet in (None, "*") or name.casefold() == str(options.sheet).casefold()
    ]
    if not wanted:
        raise FileError(f"there is no sheet {options.sheet!r}. The sheets are: {_listed(names)}")
    sheets: dict[str, tuple[Header, Sequence[Sequence[object]]]] = {}
    for name in wanted:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.total_height * sheet.total_width > _MOST_CELLS:
            raise LimitError(f"sheet {name!r} spans over {_MOST_CELLS:,} cells, which is the limit")
        rows = sheet.to_python(skip_empty_area=False)
        head = [
            [_text(cell) for cell in row] for row in rows[: options.header_row or limits.TITLE_ROWS]
        ]
        if (header := best_header(head, options)).filled:
            sheets[name] = header, rows
    if not sheets:
        raise FileError("the workbook is empty")
    return sheets


def _text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _amount(cell: object) -> str:
    """Write a number with no decimal mark, so that it reads alike whichever the text cells use."""
    if not isinstance(cell, float) or cell.is_integer() or not np.isfinite(cell):
        return _text(cell)
    sign, digits, exponent = Decimal(repr(cell)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"


def _block(rows: Sequence[Sequence[object]], header: int) -> Block:
    numbers = [
        at for at in range(header + 1, len(rows)) if any(str(cell).strip() for cell in rows[at])
    ]
    columns, as_amounts = [], {}
    for at, (title, *cells) in enumerate(
        zip_longest(rows[header], *(rows[at] for at in numbers), fillvalue="")
    ):
        kinds = {type(cell) for cell in cells if cell != ""}
        if kinds <= {int, float}:
            columns.append(
                pl.Series(
                    _text(title),
                    [float(cell) if isinstance(cell, int | float) else None for cell in cells],
                    pl.Float64,
                )
            )
            continue
        columns.append(pl.Series(_text(title), list(map(_text, cells)), pl.String))
        if float in kinds:
            as_amounts[at] = pl.Series(_text(title), list(map(_amount, cells)), pl.String)
    return Block(columns, np.array(numbers, np.uint32) + 1, as_amounts=as_amounts)
