//! Sums of multinomial samples, each drawn in the way that is fastest for its size.

use std::sync::{Arc, OnceLock};

use fearless_simd::{Level, Simd, dispatch};

use super::ladder::Ladder;
use super::thresholds::{CAPACITY, Counter, Cuts, MOST_CELLS, Thresholds};
use super::{Alias, Seed, VectorRng};
use crate::error::require;
use crate::{LANES, Lanes, Result};

/// The probabilities of some digit cells, ready for sampling.
#[derive(Debug)]
pub struct CellLaw {
    probabilities: Box<[f64]>,
    thresholds: Thresholds,
    alias: OnceLock<Alias>,
}

impl CellLaw {
    /// The law with these probabilities, which must sum to 1.
    pub fn new(probabilities: &[f64]) -> Result<Arc<Self>> {
        let total: f64 = probabilities.iter().sum();
        let valid = probabilities.iter().all(|&p| p >= 0.0) && (total - 1.0).abs() < 1e-6;
        require(valid, "probabilities must be non-negative and sum to 1")?;
        let probabilities: Box<[f64]> = probabilities.iter().map(|p| p / total).collect();
        Ok(Arc::new(Self {
            thresholds: Thresholds::new(&probabilities),
            probabilities,
            alias: OnceLock::new(),
        }))
    }

    /// The probability of each cell.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    #[inline]
    pub(crate) fn alias(&self) -> &Alias {
        self.alias.get_or_init(|| Alias::new(&self.probabilities))
    }
}

/// The digit counts of a sample with a fixed number of values from each of several laws.
#[derive(Debug, Default)]
pub struct MultinomialSum {
    vectorised: Vec<(Thresholds, u32)>,
    tabulated: Vec<(Arc<CellLaw>, u32, Option<Ladder>)>,
}

impl MultinomialSum {
    /// The sum of one sample of the given size from each law. The laws share their cells.
    pub fn new<'a>(parts: impl IntoIterator<Item = (&'a Arc<CellLaw>, u32)>) -> Self {
        // Where the methods cost the same. They decide what a seed draws, so they are constants.
        const MOST_VECTORISED: u32 = 1500;
        const DRAWS_PER_CELL: usize = 5;
        let mut sum = Self::default();
        for (law, size) in parts {
            let cells = law.probabilities.len();
            if cells <= MOST_CELLS && size <= MOST_VECTORISED {
                sum.vectorised.push((law.thresholds, size));
            } else {
                let large = size as usize > DRAWS_PER_CELL * cells;
                sum.tabulated.push((
                    law.clone(),
                    size,
                    large.then(|| Ladder::new(&law.probabilities, size)),
                ));
            }
        }
        sum
    }

    /// Add one block of independent replicates to `counts`, which has one entry per cell.
    pub fn add(&self, level: Level, seed: Seed, counts: &mut [Lanes<u32>]) {
        if !self.vectorised.is_empty() {
            dispatch!(level, simd => self.add_vectorised(simd, seed, counts));
        }
        let mut rng = seed.rng();
        for (law, size, ladder) in &self.tabulated {
            let lacking = ladder
                .as_ref()
                .map_or([*size; LANES], |ladder| ladder.add(&mut rng, *size, counts));
            let alias = law.alias();
            for lane in 0..LANES {
                for _ in 0..lacking[lane] {
                    counts[alias.sample(&mut rng)][lane] += 1;
                }
            }
        }
    }

    #[inline(always)]
    fn add_vectorised<S: Simd>(&self, simd: S, seed: Seed, counts: &mut [Lanes<u32>]) {
        let mut rng = VectorRng::new(simd, seed);
        let mut counter = Counter::new(simd);
        for (thresholds, size) in &self.vectorised {
            if counter.draws + size > CAPACITY {
                counter.flush(simd, counts);
            }
            counter.draw(&Cuts::shared(simd, thresholds, &mut rng), *size, &mut rng);
        }
        counter.flush(simd, counts);
    }
}
