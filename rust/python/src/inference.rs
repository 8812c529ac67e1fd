//! Tests and the Monte Carlo driver.

use std::sync::Arc;

use newcomb_core::by_trader::ByTrader;
use newcomb_core::driver::{self, Comparison, Sample, StoppingRule, TraderTest};
use newcomb_core::nulls::two_stage::TwoStage;
use newcomb_core::nulls::{BasketTest, Counts, ExactTest, GoodLaws, MarketTest};
use newcomb_core::outside::{Rescored, Simulated};
use newcomb_core::rescaling::RescalingTest;
use newcomb_core::sampling::{GoodWeights, Seed};
use newcomb_core::significand::SignificandTest;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::convert::{Array1, Array2, cut, digits_named, in_rows, indices};
use crate::job::{raise, run};
use crate::market::PyByTrader;
use crate::outside::Callback;
use crate::scorer::PyScorer;

/// How far a run goes.
#[pyclass(name = "StoppingRule", module = "newcomb._core", frozen)]
pub(crate) struct PyStoppingRule(StoppingRule);

#[pymethods]
impl PyStoppingRule {
    #[new]
    #[pyo3(signature = (until, stop_at = None, critical_rank = 0, open_ended = false))]
    fn new(until: u64, stop_at: Option<u64>, critical_rank: usize, open_ended: bool) -> Self {
        let stop_at = stop_at.unwrap_or(StoppingRule::NEVER);
        Self(StoppingRule { until, stop_at, critical_rank, open_ended })
    }

    fn __getnewargs__(&self) -> (u64, u64, usize, bool) {
        (self.0.until, self.0.stop_at, self.0.critical_rank, self.0.open_ended)
    }

    #[getter]
    fn until(&self) -> u64 {
        self.0.until
    }

    #[getter]
    fn critical_rank(&self) -> usize {
        self.0.critical_rank
    }
}

/// The digit law of each good.
#[pyclass(name = "GoodLaws", module = "newcomb._core", frozen)]
pub(crate) struct PyGoodLaws(Arc<GoodLaws>);

#[pymethods]
impl PyGoodLaws {
    #[new]
    fn new(probabilities: PyReadonlyArray1<'_, f64>, cells: usize) -> PyResult<Self> {
        Ok(Self(Arc::new(GoodLaws::new(probabilities.as_slice()?, cells).map_err(raise)?)))
    }
}

/// A test bound to its data.
#[pyclass(name = "Test", module = "newcomb._core", frozen)]
pub(crate) struct PyTest {
    test: Box<dyn TraderTest + Send>,
    /// None for a single sample, which stands as trader 0.
    by_trader: Option<Arc<ByTrader>>,
}

impl PyTest {
    fn new(test: impl TraderTest + Send + 'static, by_trader: Option<&PyByTrader>) -> Self {
        Self { test: Box::new(test), by_trader: by_trader.map(|own| own.0.clone()) }
    }

    /// A test of digit counts, scored by the user's statistic if there is one.
    fn of_digits(
        test: newcomb_core::Result<impl TraderTest + Send + 'static>,
        counts: Counts,
        PyScorer { scorer, outside }: &PyScorer,
        by_trader: Option<&PyByTrader>,
    ) -> PyResult<Self> {
        let (test, scorer) = (test.map_err(raise)?, scorer.clone());
        Ok(match outside.clone() {
            Some(statistic) => Self::new(Rescored { test, counts, scorer, statistic }, by_trader),
            None => Self::new(test, by_trader),
        })
    }

    fn check(&self, traders: &[usize]) -> newcomb_core::Result<()> {
        self.by_trader.as_ref().map_or(Ok(()), |by_trader| by_trader.check(traders))
    }
}

/// One row per trader, and where there are two axes, one column per score.
#[derive(IntoPyObject)]
struct Advanced<'py> {
    tested: Array1<'py, u32>,
    groups: Array1<'py, u32>,
    peak_cell: Array1<'py, u32>,
    peak_first_cell: Array1<'py, u32>,
    least_p: Array1<'py, f64>,
    observed: Array2<'py, f64>,
    departure: Array2<'py, f64>,
    critical: Array2<'py, f64>,
    p_values: Array2<'py, f64>,
    replicates: Array2<'py, u64>,
    exceedances: Array2<'py, u64>,
    unsettled: Array1<'py, bool>,
}

impl<'py> Advanced<'py> {
    fn new(
        py: Python<'py>,
        (samples, comparisons): (Vec<Sample>, Vec<Comparison>),
        scores: usize,
        rule: &StoppingRule,
    ) -> PyResult<Self> {
        let sampled = |of: fn(&Sample) -> u32| PyArray1::from_iter(py, samples.iter().map(of));
        let scored =
            |of: fn(&Comparison) -> f64| in_rows(py, comparisons.iter().map(of).collect(), scores);
        let counted =
            |of: fn(&Comparison) -> u64| in_rows(py, comparisons.iter().map(of).collect(), scores);
        let traders =
            || samples.iter().map(|sample| sample.tested > 0).zip(comparisons.chunks(scores));
        let p_values = traders().flat_map(|(tested, own)| {
            own.iter().map(move |one| if tested { one.p_value(rule) } else { f64::NAN })
        });
        let unsettled = traders().zip(&samples).map(|((tested, own), sample)| {
            let is_over_least =
                |one: &Comparison| scores as f64 * one.p_value(rule) > sample.least_p;
            tested && own.iter().any(|one| one.is_unsettled(rule)) && own.iter().all(is_over_least)
        });
        Ok(Self {
            tested: sampled(|sample| sample.tested),
            groups: sampled(|sample| sample.groups),
            peak_cell: sampled(|sample| sample.peak_cell),
            peak_first_cell: sampled(|sample| sample.peak_first_cell),
            least_p: PyArray1::from_iter(py, samples.iter().map(|sample| sample.least_p)),
            observed: scored(|one| one.observed)?,
            departure: scored(|one| one.departure)?,
            critical: scored(|one| one.critical)?,
            p_values: in_rows(py, p_values.collect(), scores)?,
            replicates: counted(|one| one.replicates)?,
            exceedances: counted(|one| one.exceedances)?,
            unsettled: PyArray1::from_iter(py, unsettled),
        })
    }
}

#[pymethods]
impl PyTest {
    #[staticmethod]
    fn rescaling(by_trader: &PyByTrader, at: (Option<f64>, Option<f64>), seed: u64) -> Self {
        let test = RescalingTest { by_trader: by_trader.0.clone(), cut: cut(at), seed: Seed(seed) };
        Self::new(test, Some(by_trader))
    }

    #[staticmethod]
    fn simulated(by_trader: &PyByTrader, simulation: Py<PyAny>) -> Self {
        Self::new(Simulated(Callback(simulation)), Some(by_trader))
    }

    #[staticmethod]
    fn exact(
        by_trader: &PyByTrader,
        digits: &str,
        scorer: &PyScorer,
        seed: u64,
        limiting: bool,
    ) -> PyResult<Self> {
        let counts = Counts::Traders(by_trader.0.clone(), digits_named(digits)?);
        let test = ExactTest::new(counts.clone(), scorer.scorer.clone(), Seed(seed), limiting);
        Self::of_digits(test, counts, scorer, Some(by_trader))
    }

    #[staticmethod]
    fn of_counts(
        counts: PyReadonlyArray1<'_, u32>,
        scorer: &PyScorer,
        seed: u64,
        limiting: bool,
    ) -> PyResult<Self> {
        let counts = Counts::Given(counts.as_slice()?.to_vec());
        let test = ExactTest::new(counts.clone(), scorer.scorer.clone(), Seed(seed), limiting);
        Self::of_digits(test, counts, scorer, None)
    }

    #[staticmethod]
    fn of_significands(
        py: Python<'_>,
        values: PyReadonlyArray1<'_, f64>,
        seed: u64,
    ) -> PyResult<Self> {
        let values = values.as_slice()?;
        Ok(Self::new(run(py, |_| SignificandTest::new(values, Seed(seed)))?, None))
    }

    #[staticmethod]
    fn basket(
        by_trader: &PyByTrader,
        digits: &str,
        scorer: &PyScorer,
        laws: &PyGoodLaws,
        law_of_good: PyReadonlyArray1<'_, u32>,
        seed: u64,
    ) -> PyResult<Self> {
        let (digits, law_of_good) = (digits_named(digits)?, law_of_good.as_slice()?.into());
        let test = BasketTest::new(
            by_trader.0.clone(),
            digits,
            laws.0.clone(),
            law_of_good,
            scorer.scorer.clone(),
            Seed(seed),
        );
        Self::of_digits(test, Counts::Traders(by_trader.0.clone(), digits), scorer, Some(by_trader))
    }

    #[staticmethod]
    fn market(
        by_trader: &PyByTrader,
        digits: &str,
        scorer: &PyScorer,
        laws: &PyGoodLaws,
        weights: PyReadonlyArray1<'_, f64>,
        goods_held: PyReadonlyArray1<'_, u32>,
        seed: u64,
    ) -> PyResult<Self> {
        let counts = Counts::Traders(by_trader.0.clone(), digits_named(digits)?);
        let weights = GoodWeights::new(weights.as_slice()?.to_vec()).map_err(raise)?;
        let test = MarketTest::new(
            counts.clone(),
            goods_held.as_slice()?.to_vec(),
            laws.0.clone(),
            weights,
            scorer.scorer.clone(),
            Seed(seed),
        );
        Self::of_digits(test, counts, scorer, Some(by_trader))
    }

    #[pyo3(signature = (traders, rule, replicates = None, exceedances = None))]
    fn advance<'py>(
        &self,
        traders: PyReadonlyArray1<'py, i64>,
        rule: &PyStoppingRule,
        replicates: Option<PyReadonlyArray2<'_, u64>>,
        exceedances: Option<PyReadonlyArray2<'_, u64>>,
    ) -> PyResult<Advanced<'py>> {
        let (py, traders, rule) = (traders.py(), indices(&traders), &rule.0);
        let resumed: Vec<(u64, u64)> =
            replicates.zip(exceedances).map_or(Vec::new(), |(all, over)| {
                all.as_array().iter().copied().zip(over.as_array().iter().copied()).collect()
            });
        let advanced = run(py, |context| {
            self.check(&traders)?;
            driver::advance(self.test.as_ref(), &traders, &resumed, rule, context)
        })?;
        Advanced::new(py, advanced, self.test.scores(), rule)
    }

    fn null_scores<'py>(
        &self,
        py: Python<'py>,
        trader: usize,
        replicates: usize,
    ) -> PyResult<Array2<'py, f64>> {
        let scores = run(py, |context| {
            self.check(&[trader])?;
            driver::null_scores(self.test.as_ref(), trader, replicates, context)
        })?;
        in_rows(py, scores, self.test.scores())
    }

    fn null_counts<'py>(
        &self,
        py: Python<'py>,
        trader: usize,
        blocks: u64,
    ) -> PyResult<Array2<'py, u32>> {
        let counts = run(py, |context| {
            self.check(&[trader])?;
            driver::null_counts(self.test.as_ref(), trader, blocks, context)
        })?;
        let cells = counts.len() / (blocks as usize * newcomb_core::LANES).max(1);
        in_rows(py, counts, cells)
    }
}

/// The three statistics of the two-stage test, and their critical values.
#[pyclass(name = "TwoStage", module = "newcomb._core", frozen)]
pub(crate) struct PyTwoStage(TwoStage);

/// Something of V12, V1 and V2.
#[derive(IntoPyObject)]
struct Stages<T> {
    first_two: T,
    first: T,
    second: T,
}

impl<T> From<[T; 3]> for Stages<T> {
    fn from([first_two, first, second]: [T; 3]) -> Self {
        Self { first_two, first, second }
    }
}

#[pymethods]
impl PyTwoStage {
    #[new]
    fn new(law: PyReadonlyArray1<'_, f64>) -> PyResult<Self> {
        TwoStage::new(law.as_slice()?).map(Self).map_err(raise)
    }

    fn observe<'py>(
        &self,
        by_trader: &PyByTrader,
        traders: PyReadonlyArray1<'py, i64>,
    ) -> PyResult<Stages<Array1<'py, f64>>> {
        let (py, traders) = (traders.py(), indices(&traders));
        let observed = run(py, |context| self.0.observe(&by_trader.0, &traders, context))?;
        Ok([0, 1, 2]
            .map(|stage| PyArray1::from_iter(py, observed.iter().map(|own| own[stage])))
            .into())
    }

    fn critical_values(
        &self,
        py: Python<'_>,
        size: u32,
        alpha: f64,
        kept: usize,
        seed: u64,
    ) -> PyResult<Stages<f64>> {
        Ok(run(py, |context| self.0.critical_values(size, alpha, kept, Seed(seed), context))?
            .into())
    }
}
