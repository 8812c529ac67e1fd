//! Columns of text as numbers, and the currencies that may stand beside them.

use arrow_array::StringViewArray;
use iso_currency::{Currency, IntoEnumIterator};
use newcomb_core::text::{Cell, DecimalMark, Evidence, NumberReader, as_shown};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arrow::{Texts, cell, cells, inline_view, length, parts, text_chunks};
use crate::convert::Array1;
use crate::job::run;

/// The cells that one task reads.
const RUN: usize = 1 << 12;

fn mark(comma: bool) -> DecimalMark {
    if comma { DecimalMark::Comma } else { DecimalMark::Point }
}

#[derive(IntoPyObject)]
pub(crate) struct Numbers<'py> {
    numbers: Array1<'py, f64>,
    unreadable: Array1<'py, bool>,
    has_units: bool,
}

#[derive(IntoPyObject)]
pub(crate) struct Marks {
    point: u64,
    comma: u64,
    point_or_thousands: u64,
    comma_or_thousands: u64,
}

#[pyclass(name = "NumberReader", module = "newcomb._core", frozen)]
pub(crate) struct PyNumberReader(NumberReader);

#[pymethods]
impl PyNumberReader {
    #[new]
    fn new(units: Vec<String>) -> Self {
        Self(NumberReader::new(units.iter().map(String::as_str)))
    }

    fn read<'py>(&self, series: &Bound<'py, PyAny>, comma: bool) -> PyResult<Numbers<'py>> {
        let (py, chunks) = (series.py(), text_chunks(series)?);
        let (numbers, unreadable) = (
            PyArray1::zeros(py, length(&chunks), false),
            PyArray1::zeros(py, length(&chunks), false),
        );
        let (mut number_writer, mut unreadable_writer) =
            (numbers.readwrite(), unreadable.readwrite());
        let parts = (
            &chunks,
            parts(&chunks, number_writer.as_slice_mut()?),
            parts(&chunks, unreadable_writer.as_slice_mut()?),
        );
        let has_units = run(py, |_| {
            let read =
                |(chunk, numbers, unreadable): (&StringViewArray, &mut [f64], &mut [bool])| {
                    let runs = numbers.par_chunks_mut(RUN).zip(unreadable.par_chunks_mut(RUN));
                    let has_unit = runs.enumerate().map(|(run, (numbers, unreadable))| {
                        let mut has_unit = false;
                        for ((row, number), unreadable) in
                            (run * RUN..).zip(numbers).zip(unreadable)
                        {
                            let short = inline_view(chunk, row)
                                .and_then(|key| NumberReader::read_short(key, mark(comma)));
                            *number = short.unwrap_or_else(|| {
                                match self.0.read(cell(chunk, row), mark(comma)) {
                                    Cell::Number(value, unit) => {
                                        has_unit |= !unit.is_empty();
                                        value
                                    }
                                    other => {
                                        *unreadable = other == Cell::Unreadable;
                                        f64::NAN
                                    }
                                }
                            });
                        }
                        has_unit
                    });
                    has_unit.reduce(|| false, |a, b| a | b)
                };
            Ok(parts.into_par_iter().map(read).reduce(|| false, |a, b| a | b))
        })?;
        Ok(Numbers { numbers, unreadable, has_units })
    }

    fn units(&self, series: &Bound<'_, PyAny>, comma: bool) -> PyResult<Texts> {
        let chunks = text_chunks(series)?;
        let unit = |text| match self.0.read(text, mark(comma)) {
            Cell::Number(_, unit) => unit,
            _ => "",
        };
        run(series.py(), |_| {
            let units: Vec<&str> = cells(&chunks).map(unit).collect();
            Ok(Texts(StringViewArray::from_iter_values(units)))
        })
    }

    fn evidence(&self, series: &Bound<'_, PyAny>) -> PyResult<Marks> {
        let chunks = text_chunks(series)?;
        let Evidence { point, comma, point_or_thousands, comma_or_thousands } =
            run(series.py(), |_| {
                let each = cells(&chunks).map(|text| self.0.evidence(text));
                Ok(each.reduce(Evidence::default, Evidence::merged))
            })?;
        Ok(Marks { point, comma, point_or_thousands, comma_or_thousands })
    }
}

#[pyfunction]
pub(crate) fn without_noise<'py>(values: PyReadonlyArray1<'py, f64>) -> PyResult<Array1<'py, f64>> {
    let (py, values) = (values.py(), values.as_slice()?);
    let rounded: Vec<f64> = run(py, |_| Ok(values.par_iter().map(|&own| as_shown(own)).collect()))?;
    Ok(rounded.into_pyarray(py))
}

/// The codes of ISO 4217 that stand for money, each with its number.
#[pyfunction]
pub(crate) fn currencies() -> Vec<(&'static str, u16)> {
    let money = Currency::iter().filter(|own| !own.is_fund() && !own.is_special());
    money.map(|own| (own.code(), own.numeric())).collect()
}
