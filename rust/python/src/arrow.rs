//! Columns to and from Polars through the Arrow C interface. This is the crate's only unsafe code.
#![allow(unsafe_code)]

use arrow_array::builder::make_view;
use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{Array, ArrayRef, StringViewArray, ffi};
use newcomb_core::text::{ShortKey, Span};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use rayon::prelude::*;

/// The chunks of a `polars.Series`.
pub(crate) fn chunks(series: &Bound<'_, PyAny>) -> PyResult<Vec<ArrayRef>> {
    let failed = |error| PyTypeError::new_err(format!("cannot read the column: {error}"));
    let mut arrays = Vec::new();
    // One chunk at a time, since Polars would copy several into one, on its own threads.
    for chunk in series.call_method0("get_chunks")?.try_iter()? {
        let capsule = chunk?.call_method0("to_frame")?.call_method0("__arrow_c_stream__")?;
        let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: the Arrow PyCapsule interface promises a valid `ArrowArrayStream` under this
        // name. `from_raw` moves it out and leaves a released one for the capsule to drop.
        let reader = unsafe { RecordBatchStreamReader::from_raw(pointer.as_ptr().cast()) }
            .map_err(failed)?;
        for batch in reader {
            arrays.push(batch.map_err(failed)?.column(0).clone());
        }
    }
    Ok(arrays)
}

/// The chunks of a `polars.Series` of strings.
pub(crate) fn text_chunks(series: &Bound<'_, PyAny>) -> PyResult<Vec<StringViewArray>> {
    let text = |array: ArrayRef| {
        array.as_string_view_opt().cloned().ok_or_else(|| PyTypeError::new_err("expected text"))
    };
    chunks(series)?.into_iter().map(text).collect()
}

/// A column of text, which `polars.Series` takes without a copy.
#[pyclass(module = "newcomb._core", frozen)]
pub(crate) struct Texts(pub(crate) StringViewArray);

#[pymethods]
impl Texts {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        // The interface lets a producer keep its own type.
        drop(requested_schema);
        let (array, schema) = ffi::to_ffi(&self.0.to_data())
            .map_err(|error| PyTypeError::new_err(error.to_string()))?;
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, array, c"arrow_array")?,
        ))
    }
}

/// Builds a column from spans of text. Arrow's own builder branches on the length of each cell.
pub(crate) struct TextsBuilder {
    views: Vec<u128>,
    long: Vec<u8>,
}

impl TextsBuilder {
    pub(crate) fn with_capacity(rows: usize) -> Self {
        Self { views: Vec::with_capacity(rows), long: Vec::new() }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, text: &str, (from, to): Span) {
        /// The bits of a view that hold a text of each length.
        static INLINE: [u128; 13] = {
            let (mut masks, mut length) = ([0; 13], 0);
            while length < 13 {
                masks[length] = ((1 << (8 * length)) - 1) << 32;
                length += 1;
            }
            masks
        };
        // Slicing the text, and not its bytes, checks that the cell is whole characters.
        let cell: &str = &text[from..to];
        let cell = cell.as_bytes();
        let view = match (INLINE.get(cell.len()), text.as_bytes()[from..].first_chunk()) {
            (Some(mask), Some(&ahead)) => {
                (u128::from_le_bytes(ahead) << 32 & mask) | cell.len() as u128
            }
            _ => {
                let offset = u32::try_from(self.long.len()).expect("a piece of text is small");
                self.long.extend_from_slice(if cell.len() > 12 { cell } else { &[] });
                make_view(cell, 0, offset)
            }
        };
        self.views.push(view);
    }

    pub(crate) fn finish(self) -> Texts {
        // SAFETY: each view is of a whole `str`, which is inside the view if it has up to 12 bytes,
        // and otherwise at its offset in the one buffer.
        Texts(unsafe {
            StringViewArray::new_unchecked(self.views.into(), vec![self.long.into()].into(), None)
        })
    }
}

/// Arrow keeps a text of up to 12 bytes inside its view, after its length.
#[inline]
pub(crate) fn inline_view(chunk: &StringViewArray, row: usize) -> Option<ShortKey> {
    let view = chunk.views()[row];
    (view as u32 <= 12 && chunk.is_valid(row)).then_some(view)
}

/// A null reads as empty text.
#[inline]
pub(crate) fn cell(chunk: &StringViewArray, row: usize) -> &str {
    if chunk.is_null(row) { "" } else { chunk.value(row) }
}

pub(crate) fn cells(chunks: &[StringViewArray]) -> impl ParallelIterator<Item = &str> {
    chunks.par_iter().flat_map(|chunk| {
        (0..chunk.len()).into_par_iter().with_min_len(1 << 12).map(move |row| cell(chunk, row))
    })
}

pub(crate) fn length(chunks: &[StringViewArray]) -> usize {
    chunks.iter().map(Array::len).sum()
}

/// The part of `column` that belongs to each chunk.
pub(crate) fn parts<'a, T>(
    chunks: &[StringViewArray],
    mut column: &'a mut [T],
) -> Vec<&'a mut [T]> {
    chunks
        .iter()
        .map(|chunk| {
            column.split_off_mut(..chunk.len()).expect("the column is as long as the chunks")
        })
        .collect()
}
