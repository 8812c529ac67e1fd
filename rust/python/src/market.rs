//! A market's book, pools and prices.

use std::sync::Arc;

use newcomb_core::book::{Book, Columns};
use newcomb_core::pools::{Basket, Pools, Precision};
use newcomb_core::rescaling::{Cut, Grouping};
use newcomb_core::sampling::{GoodWeights, Seed};
use newcomb_core::{prices, profile};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::columns::digits_named;
use crate::job::{raise, run};

pub(crate) type Array1<'py, T> = Bound<'py, PyArray1<T>>;

/// Traders, goods, quantities and values.
#[derive(FromPyObject)]
pub(crate) struct PyColumns<'py>(
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, f64>,
    PyReadonlyArray1<'py, f64>,
);

impl PyColumns<'_> {
    fn borrowed(&self) -> PyResult<Columns<'_>> {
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

/// The floor and the ceiling of a market's values.
pub(crate) fn cut((floor, ceiling): (Option<f64>, Option<f64>)) -> Cut {
    Cut { floor, ceiling }
}

/// Transactions arranged by trader.
#[pyclass(name = "Book", module = "newcomb._core", frozen)]
pub(crate) struct PyBook(pub(crate) Arc<Book>);

/// A trader's tested values, their groups (-1 for those that stay put), and the ranges of those values that recur.
type Groups<'py> = (Array1<'py, f64>, Array1<'py, i64>, Vec<(usize, usize)>);

#[pymethods]
impl PyBook {
    #[new]
    fn new(
        py: Python<'_>,
        columns: PyColumns<'_>,
        keys: PyReadonlyArray1<'_, u64>,
    ) -> PyResult<Self> {
        let (columns, keys) = (columns.borrowed()?, keys.as_slice()?.to_vec());
        run(py, |_| Ok(Self(Arc::new(Book::new(columns, keys)?))))
    }

    fn sizes<'py>(&self, py: Python<'py>) -> Array1<'py, i64> {
        PyArray1::from_iter(
            py,
            (0..self.0.traders()).map(|trader| self.0.values(trader).len() as i64),
        )
    }

    fn rows<'py>(&self, py: Python<'py>, trader: usize) -> PyResult<Array1<'py, u32>> {
        self.0.check(&[trader]).map_err(raise)?;
        Ok(PyArray1::from_slice(py, self.0.buckets.rows(trader)))
    }

    fn distinct<'py>(
        &self,
        py: Python<'py>,
        class_of_good: PyReadonlyArray1<'_, u32>,
    ) -> PyResult<Array1<'py, u32>> {
        let classes = class_of_good.as_slice()?;
        Ok(run(py, |_| self.0.distinct(classes))?.into_pyarray(py))
    }

    #[pyo3(signature = (traders, digits, tested_at = None))]
    fn counts<'py>(
        &self,
        py: Python<'py>,
        traders: PyReadonlyArray1<'_, i64>,
        digits: &str,
        tested_at: Option<(Option<f64>, Option<f64>)>,
    ) -> PyResult<Array1<'py, u32>> {
        let (book, traders, digits) = (&self.0, indices(&traders), digits_named(digits)?);
        let of_trader = |&trader: &usize| match tested_at {
            Some(at) => digits.count(
                &Grouping::new(book.values(trader), book.quantities(trader), cut(at)).values,
            ),
            None => book.counts(trader, digits),
        };
        let counts = run(py, |_| {
            book.check(&traders)
                .map(|()| traders.par_iter().flat_map_iter(of_trader).collect::<Vec<_>>())
        })?;
        Ok(counts.into_pyarray(py))
    }

    fn grouping<'py>(
        &self,
        py: Python<'py>,
        trader: usize,
        at: (Option<f64>, Option<f64>),
    ) -> PyResult<Groups<'py>> {
        let book = &self.0;
        let grouping = run(py, |_| {
            book.check(&[trader])
                .map(|()| Grouping::new(book.values(trader), book.quantities(trader), cut(at)))
        })?;
        let bands = grouping.bands.iter().map(|band| (band.start, band.end)).collect();
        let label = |&label: &u32| {
            if grouping.pinned.contains(&(label as usize)) { -1 } else { label.into() }
        };
        let labels = PyArray1::from_iter(py, grouping.labels.iter().map(label));
        Ok((grouping.values.into_pyarray(py), labels, bands))
    }

    fn habits<'py>(&self, py: Python<'py>) -> PyResult<Array1<'py, u32>> {
        let habits = run(py, |context| profile::habits(&self.0, context))?;
        Ok(PyArray1::from_iter(
            py,
            habits.iter().flat_map(|habits| [habits.repeated, habits.round, habits.reused]),
        ))
    }

    fn total_values<'py>(&self, py: Python<'py>) -> PyResult<Array1<'py, f64>> {
        Ok(run(py, |_| Ok(profile::total_values(&self.0)))?.into_pyarray(py))
    }

    fn fingerprint(&self, py: Python<'_>, good_keys: PyReadonlyArray1<'_, u64>) -> PyResult<u64> {
        let keys = good_keys.as_slice()?;
        run(py, |_| profile::fingerprint(&self.0, keys))
    }
}

/// Each good's unit prices and quantities.
#[pyclass(name = "Pools", module = "newcomb._core", frozen)]
pub(crate) struct PyPools(Pools);

/// Weights with the paper's m and n, or the good of each row.
#[derive(FromPyObject)]
enum PyBasket<'py> {
    Given(PyReadonlyArray1<'py, u32>),
    Random(PyReadonlyArray1<'py, f64>, usize, usize),
}

/// Goods, quantities and values.
type Simulated<'py> = (Array1<'py, u32>, Array1<'py, f64>, Array1<'py, f64>);

#[pymethods]
impl PyPools {
    #[new]
    fn new(py: Python<'_>, columns: PyColumns<'_>, goods: usize) -> PyResult<Self> {
        let columns = columns.borrowed()?;
        run(py, |context| Pools::new(columns, goods, context).map(Self))
    }

    fn laws<'py>(
        &self,
        py: Python<'py>,
        digits: &str,
        decimals: usize,
    ) -> PyResult<Array1<'py, f64>> {
        let digits = digits_named(digits)?;
        Ok(run(py, |context| self.0.laws(digits, Precision::new(decimals)?, context))?
            .into_pyarray(py))
    }

    fn simulate<'py>(
        &self,
        py: Python<'py>,
        basket: PyBasket<'_>,
        traders: (u64, u64),
        decimals: usize,
        seed: u64,
    ) -> PyResult<Simulated<'py>> {
        let basket = match basket {
            PyBasket::Given(goods) => Basket::Given(goods.as_slice()?.to_vec()),
            PyBasket::Random(weights, goods, rows) => Basket::Random {
                weights: GoodWeights::new(weights.as_slice()?.to_vec()).map_err(raise)?,
                goods,
                rows,
            },
        };
        let rows = run(py, |context| {
            self.0.simulate(
                &basket,
                traders.0..traders.1,
                Precision::new(decimals)?,
                Seed(seed),
                context,
            )
        })?;
        Ok((
            rows.goods.into_pyarray(py),
            rows.quantities.into_pyarray(py),
            rows.values.into_pyarray(py),
        ))
    }
}

#[pyfunction]
pub(crate) fn low_prices<'py>(
    py: Python<'py>,
    rows: PyColumns<'_>,
    peers: PyColumns<'_>,
    least_margins: PyReadonlyArray1<'_, f64>,
) -> PyResult<(Array1<'py, f64>, Array1<'py, f64>)> {
    let (rows, peers, least_margins) =
        (rows.borrowed()?, peers.borrowed()?, least_margins.as_slice()?);
    let comparison = run(py, |context| prices::low_prices(rows, peers, least_margins, context))?;
    Ok((comparison.references.into_pyarray(py), comparison.margins.into_pyarray(py)))
}
