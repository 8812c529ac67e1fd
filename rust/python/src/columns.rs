//! Digits and diagnostics of one column of numbers.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef};
use newcomb_core::digits::{Number, Tally, leads_of};
use newcomb_core::{diagnostics, significand};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::arrow::chunks;
use crate::convert::{Array1, digits_named};
use crate::job::{pass, run};

/// Evaluates `$body` with `$values` bound to the array's numbers, and `$scale` to their decimals.
macro_rules! with_numbers {
    ($array:expr, |$values:ident, $scale:pat_param| $body:expr) => {
        with_numbers!(@try $array, $values, $scale, $body, Float64Type, Float32Type, Int64Type, UInt64Type)
    };
    (@try $array:expr, $values:ident, $scale:pat_param, $body:expr, $($kind:ty),*) => {
        $(if let Some(typed) = $array.as_primitive_opt::<$kind>() {
            let ($values, $scale) = (&typed.values()[..], 0i8);
            $body
        } else)* if let Some(typed) = $array.as_primitive_opt::<Decimal128Type>() {
            let ($values, $scale) = (&typed.values()[..], typed.scale());
            $body
        } else {
            return Err(PyTypeError::new_err("expected floats, 64-bit integers or decimals"));
        }
    };
}

/// Convert each chunk, and put `null` wherever the column has one.
fn convert<'py, T: numpy::Element + Copy>(
    series: &Bound<'py, PyAny>,
    null: T,
    of_chunk: impl Fn(&ArrayRef) -> PyResult<Vec<T>>,
) -> PyResult<Array1<'py, T>> {
    let mut all = Vec::new();
    for chunk in chunks(series)? {
        let mut converted = of_chunk(&chunk)?;
        if let Some(validity) = chunk.nulls() {
            converted
                .iter_mut()
                .zip(validity)
                .filter(|(_, valid)| !valid)
                .for_each(|(item, _)| *item = null);
        }
        if all.is_empty() { all = converted } else { all.append(&mut converted) }
    }
    Ok(all.into_pyarray(series.py()))
}

#[derive(IntoPyObject)]
pub(crate) struct BySign<'py> {
    positive: Array1<'py, u64>,
    negative: Array1<'py, u64>,
}

#[pyfunction]
pub(crate) fn tally<'py>(series: &Bound<'py, PyAny>, digits: &str) -> PyResult<BySign<'py>> {
    let (py, digits) = (series.py(), digits_named(digits)?);
    let mut total = Tally::of::<f64>(&[], digits);
    let has_nulls = series.call_method0("null_count")?.is_truthy()?;
    for chunk in
        chunks(&if has_nulls { series.call_method0("drop_nulls")? } else { series.clone() })?
    {
        total =
            total.merged(with_numbers!(chunk, |values, _| pass(py, values.len(), || Tally::of(
                values, digits
            ))?));
    }
    Ok(BySign {
        positive: total.positive.into_pyarray(py),
        negative: total.negative.into_pyarray(py),
    })
}

#[pyfunction]
pub(crate) fn leads<'py>(series: &Bound<'py, PyAny>, digits: &str) -> PyResult<Array1<'py, u16>> {
    let (py, width) = (series.py(), digits_named(digits)?.width());
    convert(series, 0, |chunk| {
        with_numbers!(chunk, |values, _| pass(py, values.len(), || leads_of(values, width)))
    })
}

#[pyfunction]
pub(crate) fn floats<'py>(series: &Bound<'py, PyAny>) -> PyResult<Array1<'py, f64>> {
    convert(series, f64::NAN, |chunk| {
        with_numbers!(chunk, |values, scale| pass(series.py(), values.len(), || values
            .iter()
            .map(|value| value.to_float(scale.into()))
            .collect()))
    })
}

#[pyfunction]
pub(crate) fn summation<'py>(
    values: PyReadonlyArray1<'py, f64>,
    digits: &str,
) -> PyResult<Array1<'py, f64>> {
    let (py, values, digits) = (values.py(), values.as_slice()?, digits_named(digits)?);
    Ok(pass(py, values.len(), || diagnostics::summation(values, digits))?.into_pyarray(py))
}

#[pyfunction]
pub(crate) fn second_order<'py>(
    ordered: PyReadonlyArray1<'py, f64>,
    digits: &str,
) -> PyResult<Array1<'py, u64>> {
    let (py, values, digits) = (ordered.py(), ordered.as_slice()?, digits_named(digits)?);
    Ok(pass(py, values.len(), || diagnostics::second_order(values, digits))?.into_pyarray(py))
}

#[pyfunction]
pub(crate) fn usual_decimals(values: PyReadonlyArray1<'_, f64>, most: u32) -> PyResult<u32> {
    let (py, values) = (values.py(), values.as_slice()?);
    pass(py, values.len(), || diagnostics::usual_decimals(values, most))
}

/// The last digit pairs of the values under `fewest_units`, and of the others.
#[derive(IntoPyObject)]
pub(crate) struct ByLength<'py> {
    short: Array1<'py, u64>,
    long: Array1<'py, u64>,
}

#[pyfunction]
pub(crate) fn last_two<'py>(
    values: PyReadonlyArray1<'py, f64>,
    decimals: u32,
    fewest_units: u64,
) -> PyResult<ByLength<'py>> {
    let (py, values) = (values.py(), values.as_slice()?);
    let mut short =
        pass(py, values.len(), || diagnostics::last_two(values, decimals, fewest_units))?;
    Ok(ByLength { long: short.split_off(100).into_pyarray(py), short: short.into_pyarray(py) })
}

#[derive(IntoPyObject)]
pub(crate) struct Centre {
    x: f64,
    y: f64,
}

#[pyfunction]
pub(crate) fn mantissa_centre(values: PyReadonlyArray1<'_, f64>) -> PyResult<Centre> {
    let (py, values) = (values.py(), values.as_slice()?);
    pass(py, values.len(), || diagnostics::mantissa_centre(values)).map(|[x, y]| Centre { x, y })
}

#[derive(IntoPyObject)]
pub(crate) struct Sum {
    count: u64,
    total: f64,
}

#[pyfunction]
pub(crate) fn collapsed_sum(values: PyReadonlyArray1<'_, f64>) -> PyResult<Sum> {
    let (py, values) = (values.py(), values.as_slice()?);
    let (count, total) = pass(py, values.len(), || diagnostics::collapsed_sum(values))?;
    Ok(Sum { count, total })
}

#[derive(IntoPyObject)]
pub(crate) struct Significands {
    sum_invariance: f64,
    fractional_significand: f64,
}

#[pyfunction]
pub(crate) fn significand_statistics(values: PyReadonlyArray1<'_, f64>) -> PyResult<Significands> {
    let (py, values) = (values.py(), values.as_slice()?);
    let [sum_invariance, fractional_significand] =
        run(py, |_| Ok(significand::statistics(values)))?;
    Ok(Significands { sum_invariance, fractional_significand })
}

#[derive(IntoPyObject)]
pub(crate) struct Repeats<'py> {
    counts: Array1<'py, i64>,
    values: Array1<'py, f64>,
}

#[pyfunction]
pub(crate) fn most_repeated(
    ordered: PyReadonlyArray1<'_, f64>,
    top: usize,
) -> PyResult<Repeats<'_>> {
    let (py, values) = (ordered.py(), ordered.as_slice()?);
    let leading = pass(py, values.len(), || diagnostics::most_repeated(values, top))?;
    let (counts, values): (Vec<_>, Vec<_>) =
        leading.into_iter().map(|(count, value)| (count as i64, value)).unzip();
    Ok(Repeats { counts: counts.into_pyarray(py), values: values.into_pyarray(py) })
}
