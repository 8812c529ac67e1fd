//! Columns of text as codes, numbers, hashes and orders, and the encoding of a file.

use arrow_array::{Array, StringViewArray};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use newcomb_core::text::{
    Cell, DecimalMark, Evidence, Labels, ShortKey, ranks, read_number, stable_hash, without_time,
};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arrow::text_chunks;
use crate::convert::Array1;
use crate::job::run;

/// A null reads as empty text.
#[inline]
fn cell(chunk: &StringViewArray, row: usize) -> &str {
    if chunk.is_null(row) { "" } else { chunk.value(row) }
}

/// Arrow keeps a text of up to 12 bytes inside its view, after its length.
#[inline]
fn inline_view(chunk: &StringViewArray, row: usize) -> Option<ShortKey> {
    let view = chunk.views()[row];
    (view as u32 <= 12 && chunk.is_valid(row))
        .then(|| [0, 32, 64, 96].map(|shift| (view >> shift) as u32))
}

fn cells(chunks: &[StringViewArray]) -> impl ParallelIterator<Item = &str> {
    chunks.par_iter().flat_map(|chunk| {
        (0..chunk.len()).into_par_iter().with_min_len(1 << 12).map(move |row| cell(chunk, row))
    })
}

fn length(chunks: &[StringViewArray]) -> usize {
    chunks.iter().map(Array::len).sum()
}

/// The part of `column` that belongs to each chunk.
fn parts<'a, T>(chunks: &[StringViewArray], mut column: &'a mut [T]) -> Vec<&'a mut [T]> {
    chunks
        .iter()
        .map(|chunk| {
            column.split_off_mut(..chunk.len()).expect("the column is as long as the chunks")
        })
        .collect()
}

fn mark(comma: bool) -> DecimalMark {
    if comma { DecimalMark::Comma } else { DecimalMark::Point }
}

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
        run(series.py(), |context| {
            chunks.iter().zip(parts).try_for_each(|(chunk, codes)| {
                self.0.encode(|row| label(cell(chunk, row)), |row| key(chunk, row), codes, context)
            })
        })?;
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

    fn encode_units<'py>(
        &mut self,
        series: &Bound<'py, PyAny>,
        comma: bool,
    ) -> PyResult<Array1<'py, u32>> {
        self.encode_with(
            series,
            |text| match read_number(text, mark(comma)) {
                Cell::Number(_, unit) => unit,
                _ => "",
            },
            |_, _| None,
        )
    }

    fn encode_days<'py>(&mut self, series: &Bound<'py, PyAny>) -> PyResult<Array1<'py, u32>> {
        self.encode_with(series, without_time, |_, _| None)
    }

    fn texts(&self, start: usize) -> Vec<&str> {
        self.0.texts(start).collect()
    }
}

#[derive(IntoPyObject)]
pub(crate) struct Numbers<'py> {
    numbers: Array1<'py, f64>,
    unreadable: Array1<'py, bool>,
    has_units: bool,
}

#[pyfunction]
pub(crate) fn read_numbers<'py>(series: &Bound<'py, PyAny>, comma: bool) -> PyResult<Numbers<'py>> {
    let (py, chunks) = (series.py(), text_chunks(series)?);
    let (numbers, unreadable) =
        (PyArray1::zeros(py, length(&chunks), false), PyArray1::zeros(py, length(&chunks), false));
    let (mut number_writer, mut unreadable_writer) = (numbers.readwrite(), unreadable.readwrite());
    let parts = (
        &chunks,
        parts(&chunks, number_writer.as_slice_mut()?),
        parts(&chunks, unreadable_writer.as_slice_mut()?),
    );
    let has_units = run(py, |_| {
        let read = |(chunk, numbers, unreadable): (&StringViewArray, &mut [f64], &mut [bool])| {
            let rows = (numbers, unreadable).into_par_iter().enumerate().with_min_len(1 << 12);
            let has_unit = rows.map(|(row, (number, unreadable))| {
                let read = read_number(cell(chunk, row), mark(comma));
                *unreadable = matches!(read, Cell::Unreadable);
                let (value, unit) = if let Cell::Number(value, unit) = read {
                    (value, unit)
                } else {
                    (f64::NAN, "")
                };
                *number = value;
                !unit.is_empty()
            });
            has_unit.reduce(|| false, |a, b| a | b)
        };
        Ok(parts.into_par_iter().map(read).reduce(|| false, |a, b| a | b))
    })?;
    Ok(Numbers { numbers, unreadable, has_units })
}

#[derive(IntoPyObject)]
pub(crate) struct Marks {
    point: u64,
    comma: u64,
    ambiguous: u64,
}

#[pyfunction]
pub(crate) fn number_evidence(series: &Bound<'_, PyAny>) -> PyResult<Marks> {
    let chunks = text_chunks(series)?;
    let evidence = run(series.py(), |_| {
        Ok(cells(&chunks).map(Evidence::of).reduce(Evidence::default, Evidence::merged))
    })?;
    Ok(Marks { point: evidence.point, comma: evidence.comma, ambiguous: evidence.ambiguous })
}

#[pyfunction]
pub(crate) fn placeholders() -> &'static [&'static str] {
    newcomb_core::text::PLACEHOLDERS
}

#[pyfunction]
pub(crate) fn text_hashes<'py>(series: &Bound<'py, PyAny>) -> PyResult<Array1<'py, u64>> {
    let chunks = text_chunks(series)?;
    Ok(run(series.py(), |_| Ok(cells(&chunks).map(stable_hash).collect::<Vec<_>>()))?
        .into_pyarray(series.py()))
}

#[pyfunction]
pub(crate) fn text_ranks<'py>(series: &Bound<'py, PyAny>) -> PyResult<Array1<'py, u32>> {
    let chunks = text_chunks(series)?;
    let ranks = run(series.py(), |_| Ok(ranks(&cells(&chunks).collect::<Vec<_>>())))?;
    Ok(ranks.into_pyarray(series.py()))
}

/// Name the encoding as a browser in Western Europe would, from the first text that is not ASCII.
#[pyfunction]
pub(crate) fn encoding_of(bytes: &[u8]) -> &'static str {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + (1 << 18))], false);
    let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
    marked.unwrap_or_else(|| detector.guess(Some(b"fr"), Utf8Detection::Allow)).name()
}
