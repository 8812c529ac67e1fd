//! Functions of whole arrays, whose last bits do not depend on the processor.

use newcomb_core::{Error, portable};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::convert::Array1;
use crate::job::raise;

type Floats<'py> = PyReadonlyArray1<'py, f64>;

#[pyfunction]
pub(crate) fn elementwise<'py>(name: &str, values: Floats<'py>) -> PyResult<Array1<'py, f64>> {
    let function =
        portable::function(name).ok_or_else(|| raise(Error::Invalid("no such function")))?;
    Ok(PyArray1::from_iter(values.py(), values.as_slice()?.iter().copied().map(function)))
}

#[pyfunction]
pub(crate) fn powers<'py>(
    bases: Floats<'py>,
    exponents: Floats<'py>,
) -> PyResult<Array1<'py, f64>> {
    let pairs = bases.as_slice()?.iter().zip(exponents.as_slice()?);
    Ok(PyArray1::from_iter(bases.py(), pairs.map(|(&base, &own)| portable::power(base, own))))
}

#[pyfunction]
pub(crate) fn chi_square_tails<'py>(
    freedom: u32,
    scores: Floats<'py>,
) -> PyResult<Array1<'py, f64>> {
    let tails = scores.as_slice()?.iter().map(|&score| portable::chi_square_tail(freedom, score));
    Ok(PyArray1::from_iter(scores.py(), tails))
}
