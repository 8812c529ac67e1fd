//! Large multinomial samples from tabulated Poisson counts.
//!
//! Independent Poisson counts are multinomial given their sum. So a sample of n is a Poisson sample
//! with a mean just under n (redrawn if it overshoots), topped up by a much smaller sample made the
//! same way. A few table lookups per cell replace a binomial draw, and the law is exact.

use super::{Alias, Rng};
use crate::{LANES, Lanes};

/// Standard deviations by which a rung's mean stays under the room it needs.
const HEADROOM: f64 = 1.5;

#[derive(Debug, Clone)]
struct Rung {
    room: u64,
    /// Each cell's smallest tabulated count, and the sampler of the excess over it.
    cells: Vec<(u32, Alias)>,
}

#[derive(Debug, Clone)]
pub(super) struct Ladder {
    rungs: Vec<Rung>,
}

impl Ladder {
    pub(super) fn new(probabilities: &[f64], size: u32) -> Self {
        // Below this, drawing values one by one is cheaper than visiting every cell.
        let smallest = 2.0 * probabilities.len() as f64 + 16.0;
        // The first rung leaves room for about HEADROOM square roots, and seldom twice as many.
        let second = 2.0 * HEADROOM * f64::from(size).sqrt();
        let next = |room: &f64| Some((0.55 * room).min(second));
        let rooms =
            std::iter::successors(Some(f64::from(size)), next).take_while(|&room| room >= smallest);
        let rung = |room: f64| {
            let mean = room - HEADROOM * room.sqrt();
            Rung {
                room: room as u64,
                cells: probabilities.iter().map(|p| poisson(mean * p)).collect(),
            }
        };
        Self { rungs: rooms.map(rung).collect() }
    }

    /// Add most of a sample of `size` to each lane, and return how many draws each still lacks.
    pub(super) fn add(&self, rng: &mut Rng, size: u32, counts: &mut [Lanes<u32>]) -> Lanes<u32> {
        let mut drawn = vec![0u32; counts.len()];
        let mut lacking = [size; LANES];
        for lane in 0..LANES {
            let mut room = u64::from(size);
            for rung in &self.rungs {
                while rung.room <= room {
                    let mut total = 0;
                    for (count, (least, excess)) in drawn.iter_mut().zip(&rung.cells) {
                        *count = least + excess.sample(rng) as u32;
                        total += u64::from(*count);
                    }
                    if total <= room {
                        room -= total;
                        counts.iter_mut().zip(&drawn).for_each(|(cell, count)| cell[lane] += count);
                    }
                }
            }
            lacking[lane] = room as u32;
        }
        lacking
    }
}

/// The Poisson law without its tails beyond seven standard deviations, about 1e-12 of the mass.
fn poisson(mean: f64) -> (u32, Alias) {
    let reach = 7.0 * mean.sqrt() + 6.0;
    let (least, mode, most) = ((mean - reach) as usize, mean as usize, (mean + reach) as usize);
    let mut weights = vec![1.0; most - least + 1];
    for count in mode + 1..=most {
        weights[count - least] = weights[count - 1 - least] * (mean / count as f64);
    }
    for count in (least..mode).rev() {
        weights[count - least] = weights[count + 1 - least] * ((count + 1) as f64 / mean);
    }
    (least as u32, Alias::new(&weights))
}
