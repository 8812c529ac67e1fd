//! A market's traders, pools and prices.

use std::ops::Range;
use std::sync::Arc;

use newcomb_core::by_trader::ByTrader;
use newcomb_core::pools::{Basket, Pools, Precision};
use newcomb_core::profile;
use newcomb_core::rescaling::Grouping;
use newcomb_core::sampling::{GoodWeights, Seed};
use newcomb_core::shape::Shape;
use newcomb_core::thresholds::{self, Bunching};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::convert::{Array1, Array2, PyColumns, cut, digits_named, in_rows, indices};
use crate::job::{raise, run};

/// Transactions arranged by trader.
#[pyclass(name = "ByTrader", module = "newcomb._core", frozen)]
pub(crate) struct PyByTrader(pub(crate) Arc<ByTrader>);

/// A trader's tested values, their groups, and the ranges of values that recur.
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

/// One row per trader, and where there are two axes, one column per pattern.
#[derive(IntoPyObject)]
struct Shapes<'py> {
    gain: Array2<'py, f64>,
    support: Array2<'py, f64>,
    first_pair: Array2<'py, f64>,
    last_pair: Array2<'py, f64>,
    crowd_low: Array1<'py, f64>,
    crowd_high: Array1<'py, f64>,
    rate: Array1<'py, f64>,
    floor: Array1<'py, f64>,
    cap: Array1<'py, f64>,
}

#[derive(IntoPyObject)]
struct Bunchings<'py> {
    tested: Array1<'py, u32>,
    trader: Array1<'py, u32>,
    threshold: Array1<'py, u32>,
    under: Array1<'py, u32>,
    over: Array1<'py, u32>,
    p_value: Array1<'py, f64>,
    gap: Array1<'py, f64>,
}

impl PyByTrader {
    fn grouped(&self, trader: usize) -> Grouping {
        Grouping::new(self.0.values(trader), self.0.quantities(trader))
    }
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
        let mut rows = self.0.buckets.rows(trader).to_vec();
        rows.sort_unstable();
        Ok(rows.into_pyarray(py))
    }

    fn distinct<'py>(
        &self,
        py: Python<'py>,
        class_of_good: PyReadonlyArray1<'_, u32>,
    ) -> PyResult<Array1<'py, u32>> {
        let classes = class_of_good.as_slice()?;
        Ok(run(py, |_| self.0.distinct(classes))?.into_pyarray(py))
    }

    #[pyo3(signature = (traders, digits, only_tested = false))]
    fn counts<'py>(
        &self,
        py: Python<'py>,
        traders: PyReadonlyArray1<'_, i64>,
        digits: &str,
        only_tested: bool,
    ) -> PyResult<Array2<'py, u32>> {
        let (by_trader, traders, digits) = (&self.0, indices(&traders), digits_named(digits)?);
        let of_trader = |&trader: &usize| {
            if only_tested {
                digits.count(&self.grouped(trader).values)
            } else {
                by_trader.counts(trader, digits)
            }
        };
        let counts = run(py, |_| {
            by_trader
                .check(&traders)
                .map(|()| traders.par_iter().flat_map_iter(of_trader).collect::<Vec<_>>())
        })?;
        in_rows(py, counts, digits.cells())
    }

    fn shapes<'py>(
        &self,
        traders: PyReadonlyArray1<'py, i64>,
        wanted: Vec<[bool; 3]>,
        at: (Option<f64>, Option<f64>),
    ) -> PyResult<Shapes<'py>> {
        let (py, traders) = (traders.py(), indices(&traders));
        let shapes: Vec<Shape> = run(py, |context| {
            self.0.check(&traders)?;
            let shape = |(&trader, wanted): (&usize, [bool; 3])| {
                context.check().map(|()| Shape::of(&self.grouped(trader).values, cut(at), wanted))
            };
            traders.par_iter().zip(wanted).map(shape).collect()
        })?;
        let each = |of: fn(&Shape) -> Option<f64>| {
            PyArray1::from_iter(py, shapes.iter().map(|own| of(own).unwrap_or(f64::NAN)))
        };
        let patterns = |of: fn(&newcomb_core::shape::Pattern) -> f64| {
            in_rows(py, shapes.iter().flat_map(|own| &own.patterns).map(of).collect(), 3)
        };
        Ok(Shapes {
            gain: patterns(|own| own.gain)?,
            support: patterns(|own| own.support)?,
            first_pair: patterns(|own| own.pairs.start as f64 + 10.0)?,
            last_pair: patterns(|own| ((own.pairs.end + 89) % 90) as f64 + 10.0)?,
            crowd_low: each(|own| own.crowd.map(|ends| ends.0)),
            crowd_high: each(|own| own.crowd.map(|ends| ends.1)),
            rate: each(|own| own.rate),
            floor: each(|own| own.cut.floor),
            cap: each(|own| own.cut.cap),
        })
    }

    fn bunching<'py>(
        &self,
        py: Python<'py>,
        thresholds: Vec<f64>,
        level: f64,
    ) -> PyResult<Bunchings<'py>> {
        let search = run(py, |context| thresholds::search(&self.0, &thresholds, level, context))?;
        let counted =
            |of: fn(&Bunching) -> u32| PyArray1::from_iter(py, search.found.iter().map(of));
        let measured =
            |of: fn(&Bunching) -> f64| PyArray1::from_iter(py, search.found.iter().map(of));
        Ok(Bunchings {
            tested: PyArray1::from_slice(py, &search.tested),
            trader: counted(|own| own.trader),
            threshold: counted(|own| own.threshold),
            under: counted(|own| own.under),
            over: counted(|own| own.over),
            p_value: measured(|own| own.p_value),
            gap: measured(|own| own.gap),
        })
    }

    fn grouping<'py>(&self, py: Python<'py>, trader: usize) -> PyResult<Groups<'py>> {
        let grouping = run(py, |_| self.0.check(&[trader]).map(|()| self.grouped(trader)))?;
        let ends =
            |band: &Range<usize>| (grouping.values[band.start], grouping.values[band.end - 1]);
        let bands = grouping.bands.iter().map(ends).collect();
        let labels = PyArray1::from_iter(py, grouping.labels.iter().map(|&own| own.into()));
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

#[pyfunction]
pub(crate) fn spread<'py>(
    traders: PyReadonlyArray1<'py, u32>,
    sizes: PyReadonlyArray1<'py, i64>,
    values: PyReadonlyArray1<'py, f64>,
) -> PyResult<Array1<'py, u64>> {
    let (py, traders, sizes, values) =
        (values.py(), traders.as_slice()?, sizes.as_slice()?, values.as_slice()?);
    Ok(run(py, |_| Ok(profile::spread(traders, sizes, values)))?.into_pyarray(py))
}
