//! A market's traders, pools and prices.

use std::ops::Range;
use std::sync::Arc;

use newcomb_core::by_trader::ByTrader;
use newcomb_core::pools::{Basket, Pools, Precision};
use newcomb_core::rescaling::Grouping;
use newcomb_core::sampling::{GoodWeights, Seed};
use newcomb_core::{prices, profile};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::convert::{Array1, Array2, PyColumns, cut, digits_named, in_rows, indices};
use crate::job::{raise, run};

/// Transactions arranged by trader.
#[pyclass(name = "ByTrader", module = "newcomb._core", frozen)]
pub(crate) struct PyByTrader(pub(crate) Arc<ByTrader>);

/// A trader's tested values, their groups (-1 stays put), and the ranges of values that recur.
#[derive(IntoPyObject)]
struct Groups<'py> {
    values: Array1<'py, f64>,
    groups: Array1<'py, i64>,
    bands: Vec<(f64, f64)>,
}

#[derive(IntoPyObject)]
struct Habits<'py> {
    repeated: Array1<'py, u32>,
    round: Array1<'py, u32>,
    reused: Array1<'py, u32>,
}

#[pymethods]
impl PyByTrader {
    #[new]
    fn new(
        py: Python<'_>,
        columns: PyColumns<'_>,
        keys: PyReadonlyArray1<'_, u64>,
    ) -> PyResult<Self> {
        let (columns, keys) = (columns.borrowed()?, keys.as_slice()?.to_vec());
        run(py, |_| Ok(Self(Arc::new(ByTrader::new(columns, keys)?))))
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
    ) -> PyResult<Array2<'py, u32>> {
        let (by_trader, traders, digits) = (&self.0, indices(&traders), digits_named(digits)?);
        let of_trader = |&trader: &usize| match tested_at {
            Some(at) => digits.count(
                &Grouping::new(by_trader.values(trader), by_trader.quantities(trader), cut(at))
                    .values,
            ),
            None => by_trader.counts(trader, digits),
        };
        let counts = run(py, |_| {
            by_trader
                .check(&traders)
                .map(|()| traders.par_iter().flat_map_iter(of_trader).collect::<Vec<_>>())
        })?;
        in_rows(py, counts, digits.cells())
    }

    fn grouping<'py>(
        &self,
        py: Python<'py>,
        trader: usize,
        at: (Option<f64>, Option<f64>),
    ) -> PyResult<Groups<'py>> {
        let by_trader = &self.0;
        let grouping = run(py, |_| {
            by_trader.check(&[trader]).map(|()| {
                Grouping::new(by_trader.values(trader), by_trader.quantities(trader), cut(at))
            })
        })?;
        let ends =
            |band: &Range<usize>| (grouping.values[band.start], grouping.values[band.end - 1]);
        let bands = grouping.bands.iter().map(ends).collect();
        let label = |&label: &u32| {
            if grouping.pinned.contains(&(label as usize)) { -1 } else { label.into() }
        };
        let labels = PyArray1::from_iter(py, grouping.labels.iter().map(label));
        Ok(Groups { values: grouping.values.into_pyarray(py), groups: labels, bands })
    }

    fn habits<'py>(&self, py: Python<'py>) -> PyResult<Habits<'py>> {
        let habits = run(py, |context| profile::habits(&self.0, context))?;
        let column =
            |of: fn(&profile::Habits) -> u32| PyArray1::from_iter(py, habits.iter().map(of));
        Ok(Habits {
            repeated: column(|own| own.repeated),
            round: column(|own| own.round),
            reused: column(|own| own.reused),
        })
    }

    fn total_values<'py>(&self, py: Python<'py>) -> PyResult<Array1<'py, f64>> {
        Ok(run(py, |_| Ok(profile::total_values(&self.0)))?.into_pyarray(py))
    }
}

#[pyfunction]
#[pyo3(signature = (columns, trader_keys, good_keys, cells))]
pub(crate) fn checksum(
    py: Python<'_>,
    columns: PyColumns<'_>,
    trader_keys: PyReadonlyArray1<'_, u64>,
    good_keys: PyReadonlyArray1<'_, u64>,
    cells: Option<PyReadonlyArray1<'_, u64>>,
) -> PyResult<u64> {
    let (columns, traders, goods) =
        (columns.borrowed()?, trader_keys.as_slice()?, good_keys.as_slice()?);
    let cells = cells.as_ref().map(|cells| cells.as_slice()).transpose()?;
    run(py, |_| Ok(profile::checksum(columns, traders, goods, cells)))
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

#[derive(IntoPyObject)]
struct Simulated<'py> {
    goods: Array1<'py, u32>,
    quantities: Array1<'py, f64>,
    values: Array1<'py, f64>,
}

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
    ) -> PyResult<Array2<'py, f64>> {
        let digits = digits_named(digits)?;
        let laws = run(py, |context| self.0.laws(digits, Precision::new(decimals)?, context))?;
        in_rows(py, laws, digits.cells())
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
        Ok(Simulated {
            goods: rows.goods.into_pyarray(py),
            quantities: rows.quantities.into_pyarray(py),
            values: rows.values.into_pyarray(py),
        })
    }
}

#[derive(IntoPyObject)]
pub(crate) struct LowPrices<'py> {
    references: Array1<'py, f64>,
    margins: Array1<'py, f64>,
}

#[pyfunction]
pub(crate) fn low_prices<'py>(
    py: Python<'py>,
    rows: PyColumns<'_>,
    peers: PyColumns<'_>,
    least_margins: PyReadonlyArray1<'_, f64>,
) -> PyResult<LowPrices<'py>> {
    let (rows, peers, least_margins) =
        (rows.borrowed()?, peers.borrowed()?, least_margins.as_slice()?);
    let found = run(py, |context| prices::low_prices(rows, peers, least_margins, context))?;
    Ok(LowPrices {
        references: found.references.into_pyarray(py),
        margins: found.margins.into_pyarray(py),
    })
}
