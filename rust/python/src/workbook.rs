//! Writing Excel workbooks, which takes several times as long cell by cell in Python.

use std::io::Cursor;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type};
use arrow_array::{Array, ArrayRef, NullArray};
use newcomb_core::Context;
use pyo3::prelude::*;
use rust_xlsxwriter::{DocProperties, Format, FormatAlign, Workbook, Worksheet, XlsxError};

use crate::arrow::chunks;
use crate::job::{FileError, Watched, run_in};

/// Excel's day number of 1 January 1970.
const EPOCH: i32 = 25_569;

/// Longer text is wrapped.
const WIDEST: usize = 70;

/// A column's heading, its cells (text, 64-bit floats, booleans or dates) and its number format.
type Column = (String, ArrayRef, String);

/// The width in characters that a column's heading and first cells need.
fn width((name, cells, _): &Column) -> usize {
    let texts =
        cells.as_string_view_opt().into_iter().flat_map(|own| own.iter().take(200).flatten());
    texts.map(|text| text.chars().count() + 2).fold(name.chars().count().max(11) + 4, usize::max)
}

fn fill(sheet: &mut Worksheet, columns: &[Column], context: &Context) -> Result<(), XlsxError> {
    let bold = Format::new().set_bold().set_background_color("#DDE3EA");
    let mut formats = Vec::new();
    for (at, column) in (0..).zip(columns) {
        let (width, format) =
            (width(column), Format::new().set_align(FormatAlign::Top).set_num_format(&column.2));
        sheet
            .write_string_with_format(0, at, &column.0, &bold)?
            .set_column_width(at, width.min(WIDEST) as u32)?;
        formats.push(if width > WIDEST { format.set_text_wrap() } else { format });
    }
    // A cell without a format of its own takes its column's.
    for (at, format) in (0..).zip(&formats) {
        sheet.set_column_format(at, format)?;
    }
    let height = columns.first().map_or(0, |(_, cells, _)| cells.len());
    for (row, index) in (1..).zip(0..height).take_while(|_| context.check().is_ok()) {
        for (at, (_, cells, _)) in
            (0..).zip(columns).filter(|(_, (_, cells, _))| cells.is_valid(index))
        {
            if let Some(numbers) = cells.as_primitive_opt::<Float64Type>() {
                sheet.write_number(row, at, numbers.value(index))?;
            } else if let Some(days) = cells.as_primitive_opt::<Date32Type>() {
                sheet.write_number(row, at, days.value(index) + EPOCH)?;
            } else if let Some(flags) = cells.as_boolean_opt() {
                sheet.write_boolean(row, at, flags.value(index))?;
            } else {
                sheet.write_string(row, at, cells.as_string_view().value(index))?;
            }
        }
    }
    sheet.set_freeze_panes(1, 0)?.autofilter(
        0,
        0,
        height as u32,
        columns.len().saturating_sub(1) as u16,
    )?;
    Ok(())
}

/// A Series in one chunk, and its number format.
type Given<'py> = (Bound<'py, PyAny>, String);

/// Make a workbook of named sheets, each a list of columns. Text is never a formula.
#[pyfunction]
pub(crate) fn workbook(
    py: Python<'_>,
    sheets: Vec<(String, Vec<Given<'_>>)>,
    comment: &str,
) -> PyResult<Vec<u8>> {
    let borrowed = |(series, format): &Given<'_>| -> PyResult<Column> {
        let empty = || Arc::new(NullArray::new(0)) as ArrayRef;
        Ok((
            series.getattr("name")?.extract()?,
            chunks(series)?.pop().unwrap_or_else(empty),
            format.clone(),
        ))
    };
    let sheets = sheets.iter().map(|(name, columns)| {
        Ok((name, columns.iter().map(borrowed).collect::<PyResult<Vec<_>>>()?))
    });
    let sheets = sheets.collect::<PyResult<Vec<_>>>()?;
    let mut file = Watched(Cursor::new(Vec::new()), Arc::default());
    let saved = run_in(py, &file.1.clone(), |context| {
        let mut book = Workbook::new();
        book.set_properties(&DocProperties::new().set_comment(comment));
        let filled = sheets.iter().try_for_each(|(name, columns)| {
            fill(book.add_worksheet_with_constant_memory()?.set_name(*name)?, columns, context)
        });
        context.check()?;
        Ok(filled.and_then(|()| book.save_to_writer(&mut file)))
    })?;
    saved
        .map(|()| file.0.into_inner())
        .map_err(|error| FileError::new_err(format!("cannot make the workbook: {error}")))
}
