//! Sums of multinomial samples, each drawn in the way that is fastest for its size.

use std::sync::{Arc, OnceLock};

use fearless_simd::{Level, Simd, dispatch};

use super::ladder::Ladder;
use super::thresholds::{CAPACITY, CUTS, Counter, Cuts, MOST_CELLS, Thresholds};
use super::{Alias, Seed, VectorRng};
use crate::Error;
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
        valid.then_some(()).ok_or(Error::NotALaw)?;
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
    small: Vec<(Thresholds, u32)>,
    others: Vec<(Arc<CellLaw>, u32, Option<Ladder>)>,
}

impl MultinomialSum {
    /// The sum of one sample of the given size from each law. The laws share their cells.
    pub fn new<'a>(parts: impl IntoIterator<Item = (&'a Arc<CellLaw>, u32)>) -> Self {
        let mut sum = Self::default();
        for (law, size) in parts {
            // The sizes from which a ladder pays, and down to which its rungs do. They decide what
            // a seed draws, so they cannot follow the hardware.
            let cells = law.probabilities.len();
            let (large, smallest) =
                if cells <= MOST_CELLS { (400, 100) } else { (4 * cells as u32, 2 * cells as u32) };
            if cells <= MOST_CELLS && size <= large {
                sum.small.push((law.thresholds, size));
            } else {
                sum.others.push((
                    law.clone(),
                    size,
                    (size > large).then(|| Ladder::new(&law.probabilities, size, smallest)),
                ));
            }
        }
        sum
    }

    /// Add one block of independent replicates to `counts`, which has one entry per cell.
    pub fn add(&self, level: Level, seed: Seed, counts: &mut [Lanes<u32>]) {
        if !self.small.is_empty() {
            // First digits have nine cells, and so need one threshold less.
            if counts.len() < MOST_CELLS {
                dispatch!(level, simd => self.add_small::<_, { CUTS - 1 }>(simd, seed, counts));
            } else {
                dispatch!(level, simd => self.add_small::<_, CUTS>(simd, seed, counts));
            }
        }
        for (part, (law, size, ladder)) in (0..).zip(&self.others) {
            dispatch!(level, simd => add_other(simd, seed.branch(part), law, *size, ladder.as_ref(), counts));
        }
    }

    #[inline(always)]
    fn add_small<S: Simd, const USED: usize>(
        &self,
        simd: S,
        seed: Seed,
        counts: &mut [Lanes<u32>],
    ) {
        let mut rng = VectorRng::new(simd, seed);
        let (mut counter, mut drawn) = (Counter::new(simd), 0);
        for (thresholds, size) in &self.small {
            if drawn + size > CAPACITY {
                counter.flush(simd, counts);
                drawn = 0;
            }
            counter.draw::<USED>(&Cuts::shared(simd, thresholds, &mut rng), *size, &mut rng);
            drawn += size;
        }
        counter.flush(simd, counts);
    }
}

#[inline(always)]
fn add_other<S: Simd>(
    simd: S,
    seed: Seed,
    law: &CellLaw,
    size: u32,
    ladder: Option<&Ladder>,
    counts: &mut [Lanes<u32>],
) {
    let mut rng = VectorRng::new(simd, seed);
    let lacking = match ladder {
        Some(ladder) => ladder.add(&mut rng, size, counts),
        None => [size; LANES],
    };
    if counts.len() <= MOST_CELLS {
        let mut counter = Counter::new(simd);
        counter.draw_each(simd, &Cuts::shared(simd, &law.thresholds, &mut rng), &lacking, &mut rng);
        return counter.flush(simd, counts);
    }
    let (alias, mut words) = (law.alias(), [0; LANES]);
    for lane in 0..LANES {
        for done in (0..lacking[lane] as usize).step_by(LANES) {
            let batch = (lacking[lane] as usize - done).min(LANES);
            rng.fill(&mut words, batch);
            // Looking all cells up before counting any lets the lookups overlap.
            for word in &mut words[..batch] {
                *word = alias.choose(*word) as u64;
            }
            for &cell in &words[..batch] {
                counts[cell as usize][lane] += 1;
            }
        }
    }
}
