//! Statistics of digit counts.

use std::sync::Arc;

use newcomb_core::Context;
use newcomb_core::nulls::Counts;
use newcomb_core::outside::{BatchStatistic, score_batch};
use newcomb_core::scorer::Scorer;
use newcomb_core::statistic::Statistic;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::job::{OptionError, raise};
use crate::outside::Callback;

/// A statistic and the law it measures from.
#[pyclass(name = "Scorer", module = "newcomb._core", frozen)]
pub(crate) struct PyScorer {
    pub(crate) scorer: Arc<Scorer>,
    /// A user's statistic, which takes the place of the scorer's own.
    pub(crate) outside: Option<Arc<dyn BatchStatistic>>,
}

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
        Ok(Self { scorer: Arc::new(scorer.map_err(raise)?), outside: None })
    }

    fn with_statistic(&self, score: Py<PyAny>) -> Self {
        Self { scorer: self.scorer.clone(), outside: Some(Arc::new(Callback(score))) }
    }

    fn score(&self, counts: PyReadonlyArray1<'_, u32>) -> PyResult<f64> {
        let counts = counts.as_slice()?;
        Counts::Given(counts.to_vec()).check(&self.scorer).map_err(raise)?;
        match &self.outside {
            Some(statistic) => {
                Ok(score_batch(statistic.as_ref(), &self.scorer, counts.to_vec()).map_err(raise)?
                    [0])
            }
            None => Ok(self.scorer.score_one(Context::default().level, counts)),
        }
    }
}
