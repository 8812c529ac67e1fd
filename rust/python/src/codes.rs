//! Columns of 32-bit codes, which NumPy would first copy to 64 bits, on one thread.

use newcomb_core::by_trader;
use numpy::{Element, IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::convert::Array1;
use crate::job::{pass, raise, run};

#[pyfunction]
pub(crate) fn count_codes<'py>(
    codes: PyReadonlyArray1<'py, u32>,
    size: usize,
) -> PyResult<Array1<'py, u32>> {
    let (py, codes) = (codes.py(), codes.as_slice()?);
    Ok(pass(py, codes.len(), || by_trader::count_codes(codes, size))?
        .map_err(raise)?
        .into_pyarray(py))
}

#[pyfunction]
pub(crate) fn recode<'py>(
    codes: PyReadonlyArray1<'py, u32>,
    table: PyReadonlyArray1<'py, u32>,
) -> PyResult<Array1<'py, u32>> {
    let (py, codes, table) = (codes.py(), codes.as_slice()?, table.as_slice()?);
    Ok(pass(py, codes.len(), || by_trader::recode(codes, table))?.into_pyarray(py))
}

#[derive(FromPyObject)]
pub(crate) enum Words<'py> {
    Short(PyReadonlyArray1<'py, u32>),
    Long(PyReadonlyArray1<'py, u64>),
}

#[pyfunction]
pub(crate) fn arranged<'py>(
    column: Words<'py>,
    codes: PyReadonlyArray1<'py, u32>,
    sizes: PyReadonlyArray1<'py, u32>,
) -> PyResult<Bound<'py, PyAny>> {
    fn of<'py, T: Element + Copy + Default>(
        column: PyReadonlyArray1<'py, T>,
        codes: &[u32],
        sizes: &[u32],
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, column) = (column.py(), column.as_slice()?);
        Ok(run(py, |_| by_trader::arranged(column, codes, sizes))?.into_pyarray(py).into_any())
    }
    match column {
        Words::Short(column) => of(column, codes.as_slice()?, sizes.as_slice()?),
        Words::Long(column) => of(column, codes.as_slice()?, sizes.as_slice()?),
    }
}
