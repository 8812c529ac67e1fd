//! Borrowing a Polars column through the Arrow C stream. This is the crate's only unsafe code.
#![allow(unsafe_code)]

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{ArrayRef, StringViewArray};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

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
