//! Columns of text as codes, hashes and orders.

use arrow_array::{Array, StringViewArray};
use newcomb_core::Context;
use newcomb_core::text::{
    Labels, SLICE, ShortKey, ranks, spelling_key, stable_hash, tidy, without_time,
};
use numpy::{Element, IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::prelude::*;
use regex::Regex;

use crate::arrow::{Texts, cell, cells, inline_view, length, parts, text_chunks};
use crate::convert::Array1;
use crate::job::{pass, raise, run};

/// Numbers the distinct texts of a column, batch after batch.
#[pyclass(name = "Labels", module = "newcomb._core")]
#[derive(Default)]
pub(crate) struct PyLabels(Labels);

impl PyLabels {
    fn encode_with<'py>(
        &mut self,
        series: &Bound<'py, PyAny>,
        label: impl Fn(&str) -> &str + Sync,
        key: impl Fn(&StringViewArray, usize) -> Option<ShortKey> + Sync,
    ) -> PyResult<Array1<'py, u32>> {
        let chunks = text_chunks(series)?;
        let codes = PyArray1::zeros(series.py(), length(&chunks), false);
        let mut writer = codes.readwrite();
        let parts = parts(&chunks, writer.as_slice_mut()?);
        let encode = |context: &Context| {
            chunks.iter().zip(parts).try_for_each(|(chunk, codes)| {
                self.0.encode(|row| label(cell(chunk, row)), |row| key(chunk, row), codes, context)
            })
        };
        if length(&chunks) <= SLICE {
            pass(series.py(), 0, || encode(&Context::default()))?.map_err(raise)?;
        } else {
            run(series.py(), encode)?;
        }
        Ok(codes)
    }
}

#[pymethods]
impl PyLabels {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn encode<'py>(&mut self, series: &Bound<'py, PyAny>) -> PyResult<Array1<'py, u32>> {
        self.encode_with(series, |text| text, inline_view)
    }

    fn encode_days<'py>(&mut self, series: &Bound<'py, PyAny>) -> PyResult<Array1<'py, u32>> {
        self.encode_with(series, without_time, |_, _| None)
    }

    fn find<'py>(&self, series: &Bound<'py, PyAny>) -> PyResult<Array1<'py, i64>> {
        mapped(series, |text| self.0.find(text).map_or(-1, i64::from))
    }

    fn texts(&self, start: usize) -> Texts {
        Texts(StringViewArray::from_iter_values(self.0.texts(start)))
    }
}

fn in_turn(chunks: &[StringViewArray]) -> impl Iterator<Item = &str> {
    chunks.iter().flatten().map(Option::unwrap_or_default)
}

fn mapped<'py, T: Element + Send>(
    series: &Bound<'py, PyAny>,
    map: impl Fn(&str) -> T + Sync + Send,
) -> PyResult<Array1<'py, T>> {
    let chunks = text_chunks(series)?;
    let all: Vec<T> = if length(&chunks) <= SLICE {
        pass(series.py(), 0, || in_turn(&chunks).map(map).collect())?
    } else {
        run(series.py(), |_| Ok(cells(&chunks).map(map).collect()))?
    };
    Ok(all.into_pyarray(series.py()))
}

#[pyfunction]
pub(crate) fn text_hashes<'py>(series: &Bound<'py, PyAny>) -> PyResult<Array1<'py, u64>> {
    mapped(series, stable_hash)
}

#[pyfunction]
pub(crate) fn spelling_keys<'py>(series: &Bound<'py, PyAny>) -> PyResult<Array1<'py, u64>> {
    mapped(series, spelling_key)
}

#[pyfunction(name = "spelling_key")]
pub(crate) fn one_spelling_key(name: &str) -> u64 {
    spelling_key(name)
}

#[pyfunction]
pub(crate) fn text_lengths<'py>(series: &Bound<'py, PyAny>) -> PyResult<Array1<'py, u32>> {
    mapped(series, |text| text.chars().count() as u32)
}

#[pyfunction]
pub(crate) fn tidied(series: &Bound<'_, PyAny>) -> PyResult<Vec<Texts>> {
    let chunks = text_chunks(series)?;
    let tidied = |chunk: &StringViewArray| {
        // Most chunks are tidy as they are, and need no copy.
        if chunk.iter().all(|own| own.is_some_and(|text| tidy(text) == text)) {
            return Texts(chunk.clone());
        }
        Texts(StringViewArray::from_iter_values((0..chunk.len()).map(|row| tidy(cell(chunk, row)))))
    };
    run(series.py(), |_| Ok(chunks.par_iter().map(tidied).collect()))
}

/// A regular expression for whole columns. That of Polars would not survive a fork.
#[pyclass(module = "newcomb._core", frozen)]
pub(crate) struct Pattern(Regex);

#[pymethods]
impl Pattern {
    #[new]
    fn new(pattern: &str) -> PyResult<Self> {
        Regex::new(pattern).map(Self).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn found_in<'py>(&self, series: &Bound<'py, PyAny>) -> PyResult<Array1<'py, bool>> {
        let chunks = text_chunks(series)?;
        // On one thread, since threads would contend for the matcher's cache.
        let found = || in_turn(&chunks).map(|text| self.0.is_match(text)).collect::<Vec<_>>();
        Ok(pass(series.py(), 16 * length(&chunks), found)?.into_pyarray(series.py()))
    }
}

#[pyfunction]
pub(crate) fn text_ranks<'py>(series: &Bound<'py, PyAny>) -> PyResult<Array1<'py, u32>> {
    let chunks = text_chunks(series)?;
    let ranks = run(series.py(), |_| Ok(ranks(&cells(&chunks).collect::<Vec<_>>())))?;
    Ok(ranks.into_pyarray(series.py()))
}
