//! Users' statistics and simulations, which the core calls from its own threads.

use std::ops::Range;

use newcomb_core::outside::{BatchStatistic, Simulation};
use newcomb_core::{Error, Result};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::convert::in_rows;

/// A Python object that the core calls. Its exceptions come out of the job unchanged.
pub(crate) struct Callback(pub(crate) Py<PyAny>);

impl Callback {
    fn with<T>(&self, call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| call(self.0.bind(py))).map_err(|error| Error::Outside(error.into()))
    }
}

fn scores(array: Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
    Ok(array.extract::<PyReadonlyArray1<'_, f64>>()?.as_array().to_vec())
}

impl BatchStatistic for Callback {
    fn score(&self, counts: Vec<u32>, laws: Vec<f64>, cells: usize) -> Result<Vec<f64>> {
        self.with(|score| {
            let py = score.py();
            scores(score.call1((in_rows(py, counts, cells)?, in_rows(py, laws, cells)?))?)
        })
    }
}

impl Simulation for Callback {
    fn observe(&self, trader: usize) -> Result<(u32, f64)> {
        self.with(|simulation| simulation.call_method1("observe", (trader,))?.extract())
    }

    fn simulate(&self, trader: usize, replicates: Range<u64>) -> Result<Vec<f64>> {
        let arguments = (trader, replicates.start, replicates.end);
        self.with(|simulation| scores(simulation.call_method1("simulate", arguments)?))
    }
}
