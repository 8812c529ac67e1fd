//! Scorers, tests and the Monte Carlo driver.

use std::sync::Arc;

use newcomb_core::Context;
use newcomb_core::book::Book;
use newcomb_core::driver::{self, Plan, Sample, Track, TraderTest};
use newcomb_core::nulls::two_stage::{Stages, TwoStage};
use newcomb_core::nulls::{BasketTest, Counts, ExactTest, GoodLaws, MarketTest};
use newcomb_core::rescaling::RescalingTest;
use newcomb_core::sampling::{GoodWeights, Seed};
use newcomb_core::scorer::Scorer;
use newcomb_core::significand::SignificandTest;
use newcomb_core::statistic::Statistic;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::columns::digits_named;
use crate::job::{OptionError, raise, run};
use crate::market::{Array1, PyBook, cut, indices};

/// A statistic and the law it measures from.
#[pyclass(name = "Scorer", module = "newcomb._core", frozen)]
pub(crate) struct PyScorer(Arc<Scorer>);

#[pymethods]
impl PyScorer {
    /// Several laws are a family, of which each sample takes the one with its own mean.
    #[new]
    fn new(
        statistic: &str,
        index: f64,
        laws: PyReadonlyArray1<'_, f64>,
        cells: usize,
    ) -> PyResult<Self> {
        let statistic = match statistic {
            "chi2" => Statistic::ChiSquare,
            "power_divergence" => Statistic::PowerDivergence(index),
            "kuiper" => Statistic::Kuiper,
            "ks" => Statistic::KolmogorovSmirnov,
            "chebyshev" => Statistic::Chebyshev,
            "euclidean" => Statistic::Euclidean,
            "freedman" => Statistic::Freedman,
            "mean_digit" => Statistic::MeanDigit,
            "correlation" => Statistic::Decorrelation,
            "mad" => Statistic::MeanAbsoluteDeviation,
            "ssd" => Statistic::SquaredDifferences,
            "bayes_factor" => Statistic::LogBayesFactor,
            _ => return Err(OptionError::new_err(format!("unknown statistic {statistic:?}"))),
        };
        let laws = laws.as_slice()?;
        let scorer = if laws.len() == cells {
            Scorer::fixed(statistic, laws)
        } else {
            Scorer::fitted(statistic, laws.to_vec(), cells)
        };
        Ok(Self(Arc::new(scorer.map_err(raise)?)))
    }

    fn score(&self, counts: PyReadonlyArray1<'_, u32>) -> PyResult<f64> {
        let counts = counts.as_slice()?;
        Counts::Given(counts.to_vec()).check(&self.0).map_err(raise)?;
        Ok(self.0.score_one(Context::default().level, counts))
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
    book: Option<Arc<Book>>,
}

impl PyTest {
    fn new(
        test: newcomb_core::Result<impl TraderTest + Send + 'static>,
        book: Option<&PyBook>,
    ) -> PyResult<Self> {
        Ok(Self { test: Box::new(test.map_err(raise)?), book: book.map(|book| book.0.clone()) })
    }

    fn check(&self, traders: &[usize]) -> newcomb_core::Result<()> {
        self.book.as_ref().map_or(Ok(()), |book| book.check(traders))
    }
}

/// Four numbers per trader, then four floats and two counts per track.
type Advanced<'py> = (Array1<'py, u32>, Array1<'py, f64>, Array1<'py, u64>);

#[pymethods]
impl PyTest {
    #[staticmethod]
    fn rescaling(book: &PyBook, at: (Option<f64>, Option<f64>), seed: u64) -> PyResult<Self> {
        Self::new(
            Ok(RescalingTest { book: book.0.clone(), cut: cut(at), seed: Seed(seed) }),
            Some(book),
        )
    }

    #[staticmethod]
    fn exact(
        book: &PyBook,
        digits: &str,
        scorer: &PyScorer,
        seed: u64,
        limiting: bool,
    ) -> PyResult<Self> {
        let counts = Counts::Traders(book.0.clone(), digits_named(digits)?);
        Self::new(ExactTest::new(counts, scorer.0.clone(), Seed(seed), limiting), Some(book))
    }

    #[staticmethod]
    fn of_counts(
        counts: PyReadonlyArray1<'_, u32>,
        scorer: &PyScorer,
        seed: u64,
        limiting: bool,
    ) -> PyResult<Self> {
        Self::new(
            ExactTest::new(
                Counts::Given(counts.as_slice()?.to_vec()),
                scorer.0.clone(),
                Seed(seed),
                limiting,
            ),
            None,
        )
    }

    #[staticmethod]
    fn of_significands(
        py: Python<'_>,
        values: PyReadonlyArray1<'_, f64>,
        seed: u64,
    ) -> PyResult<Self> {
        let values = values.as_slice()?;
        Self::new(Ok(run(py, |_| SignificandTest::new(values, Seed(seed)))?), None)
    }

    #[staticmethod]
    fn basket(
        book: &PyBook,
        digits: &str,
        scorer: &PyScorer,
        laws: &PyGoodLaws,
        law_of_good: PyReadonlyArray1<'_, u32>,
        seed: u64,
    ) -> PyResult<Self> {
        let (digits, law_of_good) = (digits_named(digits)?, law_of_good.as_slice()?.into());
        Self::new(
            BasketTest::new(
                book.0.clone(),
                digits,
                laws.0.clone(),
                law_of_good,
                scorer.0.clone(),
                Seed(seed),
            ),
            Some(book),
        )
    }

    #[staticmethod]
    fn market(
        book: &PyBook,
        digits: &str,
        scorer: &PyScorer,
        laws: &PyGoodLaws,
        weights: PyReadonlyArray1<'_, f64>,
        goods_held: PyReadonlyArray1<'_, u32>,
        seed: u64,
    ) -> PyResult<Self> {
        let counts = Counts::Traders(book.0.clone(), digits_named(digits)?);
        let weights = GoodWeights::new(weights.as_slice()?.to_vec()).map_err(raise)?;
        let test = MarketTest::new(
            counts,
            goods_held.as_slice()?.to_vec(),
            laws.0.clone(),
            weights,
            scorer.0.clone(),
            Seed(seed),
        );
        Self::new(test, Some(book))
    }

    fn advance<'py>(
        &self,
        py: Python<'py>,
        traders: PyReadonlyArray1<'_, i64>,
        resumed: PyReadonlyArray1<'_, u64>,
        until: u64,
        stop_at: u64,
        critical_rank: usize,
    ) -> PyResult<Advanced<'py>> {
        let (traders, plan) = (indices(&traders), Plan { until, stop_at, critical_rank });
        let resumed: Vec<(u64, u64)> =
            resumed.as_slice()?.chunks_exact(2).map(|state| (state[0], state[1])).collect();
        let (samples, tracks) = run(py, |context| {
            self.check(&traders)?;
            driver::advance(self.test.as_ref(), &traders, &resumed, &plan, context)
        })?;
        let described = |sample: &Sample| {
            [sample.tested, sample.groups, sample.peak_cell, sample.peak_first_cell]
        };
        let scored =
            |track: &Track| [track.observed, track.departure, track.critical, track.p_value(&plan)];
        Ok((
            PyArray1::from_iter(py, samples.iter().flat_map(described)),
            PyArray1::from_iter(py, tracks.iter().flat_map(scored)),
            PyArray1::from_iter(
                py,
                tracks.iter().flat_map(|track| [track.replicates, track.exceedances]),
            ),
        ))
    }

    fn null_scores<'py>(
        &self,
        py: Python<'py>,
        trader: usize,
        replicates: usize,
    ) -> PyResult<Array1<'py, f64>> {
        let scores = run(py, |context| {
            self.check(&[trader])
                .and_then(|()| driver::null_scores(self.test.as_ref(), trader, replicates, context))
        })?;
        Ok(scores.into_pyarray(py))
    }

    fn null_counts<'py>(
        &self,
        py: Python<'py>,
        trader: usize,
        blocks: u64,
    ) -> PyResult<Array1<'py, u32>> {
        let counts = run(py, |context| {
            self.check(&[trader])
                .and_then(|()| driver::null_counts(self.test.as_ref(), trader, blocks, context))
        })?;
        Ok(counts.into_pyarray(py))
    }
}

/// The three statistics of the two-stage test, and their critical values.
#[pyclass(name = "TwoStage", module = "newcomb._core", frozen)]
pub(crate) struct PyTwoStage(TwoStage);

#[pymethods]
impl PyTwoStage {
    #[new]
    fn new(law: PyReadonlyArray1<'_, f64>) -> PyResult<Self> {
        TwoStage::new(law.as_slice()?).map(Self).map_err(raise)
    }

    fn observe<'py>(
        &self,
        py: Python<'py>,
        book: &PyBook,
        traders: PyReadonlyArray1<'_, i64>,
    ) -> PyResult<Array1<'py, f64>> {
        let traders = indices(&traders);
        Ok(run(py, |context| self.0.observe(&book.0, &traders, context))?
            .into_flattened()
            .into_pyarray(py))
    }

    fn critical_values(
        &self,
        py: Python<'_>,
        size: u32,
        alpha: f64,
        kept: usize,
        seed: u64,
    ) -> PyResult<Stages> {
        run(py, |context| self.0.critical_values(size, alpha, kept, Seed(seed), context))
    }
}
