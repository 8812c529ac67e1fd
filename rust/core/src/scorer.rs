//! A statistic together with the law it measures from, fixed or refitted to each sample.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use crate::error::require;
use crate::sampling::CellLaw;
use crate::statistic::{Expected, Statistic};
use crate::{LANES, Result};

/// Laws tabulated by their mean cell index. Mixing two neighbours meets any mean between exactly.
#[derive(Debug, Clone)]
struct Family {
    means: Vec<f64>,
    laws: Vec<f64>,
}

impl Family {
    fn fit(&self, mean: f64, cells: usize) -> impl Iterator<Item = f64> {
        let above = self.means.partition_point(|&knot| knot < mean).clamp(1, self.means.len() - 1);
        let (low, high) = (self.means[above - 1], self.means[above]);
        let weight = ((mean - low) / (high - low)).clamp(0.0, 1.0);
        let (below, above) = self.laws[(above - 1) * cells..][..2 * cells].split_at(cells);
        below.iter().zip(above).map(move |(a, b)| a * (1.0 - weight) + b * weight)
    }
}

#[derive(Debug, Clone)]
enum Reference {
    Fixed(Arc<CellLaw>, Vec<Expected>),
    Fitted(Family),
}

/// Turns digit counts into a score.
#[derive(Debug, Clone)]
pub struct Scorer {
    /// The statistic computed.
    pub statistic: Statistic,
    reference: Reference,
    cells: usize,
}

impl Scorer {
    /// Score against one law.
    pub fn fixed(statistic: Statistic, law: &[f64]) -> Result<Self> {
        let expected = law.iter().map(|&p| Expected::new([p; LANES])).collect();
        Ok(Self {
            statistic,
            reference: Reference::Fixed(CellLaw::new(law)?, expected),
            cells: law.len(),
        })
    }

    /// Score each sample against the law with its own mean.
    ///
    /// `laws` holds one law after another, in increasing order of their means.
    pub fn fitted(statistic: Statistic, laws: Vec<f64>, cells: usize) -> Result<Self> {
        require(
            cells > 1 && laws.len() >= 2 * cells && laws.len().is_multiple_of(cells),
            "a family needs two whole laws",
        )?;
        let means: Vec<f64> =
            laws.chunks(cells).map(|law| index_sum(law.iter().copied())).collect();
        require(means.is_sorted_by(|a, b| a < b), "the means of a family must increase")?;
        Ok(Self { statistic, reference: Reference::Fitted(Family { means, laws }), cells })
    }

    /// The number of digit cells.
    pub fn cells(&self) -> usize {
        self.cells
    }

    /// Whether the law depends on the sample.
    pub fn is_fitted(&self) -> bool {
        matches!(self.reference, Reference::Fitted(_))
    }

    /// The law that these counts are scored against.
    pub fn law_of(&self, counts: &[u32]) -> Result<Arc<CellLaw>> {
        match &self.reference {
            Reference::Fixed(law, _) => Ok(law.clone()),
            Reference::Fitted(_) => {
                let mut law = Vec::with_capacity(self.cells);
                self.push_law(counts, &mut law);
                CellLaw::new(&law)
            }
        }
    }

    /// Add the probabilities of that law to `laws`.
    pub(crate) fn push_law(&self, counts: &[u32], laws: &mut Vec<f64>) {
        match &self.reference {
            Reference::Fixed(law, _) => laws.extend(law.probabilities()),
            Reference::Fitted(family) => {
                let mean = index_sum(counts.iter().map(|&c| c.into()))
                    / f64::from(counts.iter().sum::<u32>());
                laws.extend(family.fit(mean, self.cells));
            }
        }
    }

    /// Score up to [`LANES`] samples of `size` values each.
    pub fn score<const WIDTH: usize>(
        &self,
        level: Level,
        counts: &[[u32; WIDTH]],
        size: u32,
    ) -> [f64; WIDTH] {
        let refitted: Vec<Expected>;
        let law = match &self.reference {
            Reference::Fixed(_, expected) => expected,
            Reference::Fitted(family) => {
                let mut shares = vec![[0.0; LANES]; self.cells];
                for lane in 0..WIDTH {
                    let mean =
                        index_sum(counts.iter().map(|cell| cell[lane].into())) / f64::from(size);
                    shares
                        .iter_mut()
                        .zip(family.fit(mean, self.cells))
                        .for_each(|(cell, p)| cell[lane] = p);
                }
                refitted = shares.into_iter().map(Expected::new).collect();
                &refitted
            }
        };
        dispatch!(level, _ => self.statistic.score(counts, size, law))
    }

    /// Score one sample.
    pub fn score_one(&self, level: Level, counts: &[u32]) -> f64 {
        self.score::<1>(level, counts.as_chunks().0, counts.iter().sum())[0]
    }
}

fn index_sum(weights: impl Iterator<Item = f64>) -> f64 {
    weights.enumerate().map(|(index, weight)| index as f64 * weight).sum()
}
