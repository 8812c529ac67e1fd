"""A short seeded run of the fuzzer, and what longer ones have found in the readers."""

import zipfile

import newcomb as nc
import polars as pl
from newcomb.reading.dates import readings

from tests.fuzz import Trials


def test_damaged_input_is_either_taken_or_refused_with_our_own_error(tmp_path):
    trials = Trials(tmp_path)
    assert {trials.run(seed) for seed in range(180)} == {True, False}


def test_a_superscript_is_no_digit_of_a_date():
    assert readings("\u00b20260325") != readings("20260325")


def test_a_workbook_whose_properties_cannot_be_unpacked_is_still_read(tmp_path):
    path = tmp_path / "book.xlsx"
    pl.DataFrame({"Importer": ["A", "B"], "Value": [12.5, 40.0]}).write_excel(path)
    with zipfile.ZipFile(path) as book:
        entry = book.getinfo("docProps/core.xml")
    content, start = bytearray(path.read_bytes()), entry.header_offset + 30 + len(entry.filename)
    content[start : start + 4] = b"\xff" * 4
    path.write_bytes(content)
    assert nc.Market(nc.scan(path)).values.tolist() == [12.5, 40.0]
