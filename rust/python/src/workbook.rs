//! Writing Excel workbooks, which takes several times as long cell by cell in Python.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type};
use arrow_array::{Array, ArrayRef, NullArray};
use newcomb_core::Context;
use pyo3::prelude::*;
use rust_xlsxwriter::{DocProperties, Format, Workbook, Worksheet, XlsxError};

use crate::arrow::chunks;
use crate::job::{FileError, run};

/// Excel's day number of 1 January 1970.
const EPOCH: i32 = 25_569;

/// A column's heading and its cells: text, 64-bit floats, booleans or dates.
type Column = (String, ArrayRef);

fn fill(sheet: &mut Worksheet, columns: &[Column], context: &Context) -> Result<(), XlsxError> {
    let (bold, day) = (Format::new().set_bold(), Format::new().set_num_format("yyyy-mm-dd"));
    for (at, (name, _)) in (0..).zip(columns) {
        sheet
            .write_string_with_format(0, at, name, &bold)?
            .set_column_width(at, (name.len() as u32 + 4).clamp(13, 60))?;
    }
    let height = columns.first().map_or(0, |(_, cells)| cells.len());
    for (row, index) in (1..).zip(0..height).take_while(|_| context.check().is_ok()) {
        for (at, (_, cells)) in (0..).zip(columns).filter(|(_, (_, cells))| cells.is_valid(index)) {
            if let Some(numbers) = cells.as_primitive_opt::<Float64Type>() {
                sheet.write_number(row, at, numbers.value(index))?;
            } else if let Some(days) = cells.as_primitive_opt::<Date32Type>() {
                sheet.write_number_with_format(row, at, days.value(index) + EPOCH, &day)?;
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

/// Make a workbook of named sheets, each a list of Series in one chunk. Text is never a formula.
#[pyfunction]
pub(crate) fn workbook(
    py: Python<'_>,
    sheets: Vec<(String, Vec<Bound<'_, PyAny>>)>,
    comment: &str,
) -> PyResult<Vec<u8>> {
    let borrowed = |series: &Bound<'_, PyAny>| -> PyResult<Column> {
        let empty = || Arc::new(NullArray::new(0)) as ArrayRef;
        Ok((series.getattr("name")?.extract()?, chunks(series)?.pop().unwrap_or_else(empty)))
    };
    let sheets = sheets.iter().map(|(name, columns)| {
        Ok((name, columns.iter().map(borrowed).collect::<PyResult<Vec<_>>>()?))
    });
    let sheets = sheets.collect::<PyResult<Vec<_>>>()?;
    let saved = run(py, |context| {
        let mut book = Workbook::new();
        book.set_properties(&DocProperties::new().set_comment(comment));
        let filled = sheets.iter().try_for_each(|(name, columns)| {
            fill(book.add_worksheet_with_constant_memory()?.set_name(*name)?, columns, context)
        });
        context.check()?;
        Ok(filled.and_then(|()| book.save_to_buffer()))
    })?;
    saved.map_err(|error| FileError::new_err(format!("cannot make the workbook: {error}")))
}
