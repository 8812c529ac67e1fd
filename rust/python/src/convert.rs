//! The forms in which arguments come from Python, and arrays go back.

use newcomb_core::by_trader::Columns;
use newcomb_core::digits::Digits;
use newcomb_core::shape::Cut;
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::job::OptionError;

pub(crate) type Array1<'py, T> = Bound<'py, PyArray1<T>>;
pub(crate) type Array2<'py, T> = Bound<'py, PyArray2<T>>;

/// Lay `items` out in rows of `width`.
pub(crate) fn in_rows<T: Element>(
    py: Python<'_>,
    items: Vec<T>,
    width: usize,
) -> PyResult<Array2<'_, T>> {
    let height = items.len() / width.max(1);
    items.into_pyarray(py).reshape([height, width])
}

pub(crate) fn digits_named(name: &str) -> PyResult<Digits> {
    Ok(match name {
        "first" => Digits::First,
        "second" => Digits::Second,
        "third" => Digits::Third,
        "first_two" => Digits::FirstTwo,
        "first_three" => Digits::FirstThree,
        _ => return Err(OptionError::new_err(format!("unknown digits {name:?}"))),
    })
}

/// Traders, goods, quantities and values.
#[derive(FromPyObject)]
pub(crate) struct PyColumns<'py>(
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, f64>,
    PyReadonlyArray1<'py, f64>,
);

impl PyColumns<'_> {
    pub(crate) fn borrowed(&self) -> PyResult<Columns<'_>> {
        Ok(Columns {
            traders: self.0.as_slice()?,
            goods: self.1.as_slice()?,
            quantities: self.2.as_slice()?,
            values: self.3.as_slice()?,
        })
    }
}

pub(crate) fn indices(traders: &PyReadonlyArray1<'_, i64>) -> Vec<usize> {
    traders.as_array().iter().map(|&trader| trader as usize).collect()
}

/// The floor and the cap of a market's values.
pub(crate) fn cut((floor, cap): (Option<f64>, Option<f64>)) -> Cut {
    Cut { floor, cap }
}
