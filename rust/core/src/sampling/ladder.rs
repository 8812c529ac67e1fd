//! Large multinomial samples from tabulated Poisson counts.
//!
//! Independent Poisson counts are multinomial given their sum. So a sample of n is a Poisson sample
//! with a mean just under n (redrawn if it overshoots), topped up by a much smaller sample made the
//! same way. A few table lookups per cell replace a binomial draw, and the law is exact.

use fearless_simd::Simd;
use rayon::prelude::*;

use super::{Alias, VectorRng};
use crate::{LANES, Lanes};

/// Standard deviations by which a rung's mean stays under the room it needs.
const HEADROOM: f64 = 1.25;

#[derive(Debug, Clone)]
struct Rung {
    room: u32,
    /// Each cell's smallest tabulated count, and the sampler of the excess over it.
    cells: Vec<(u32, Alias)>,
}

#[derive(Debug, Clone)]
pub(super) struct Ladder {
    rungs: Vec<Rung>,
}

impl Ladder {
    /// The rungs end where fewer than `smallest` draws are left.
    pub(super) fn new(probabilities: &[f64], size: u32, smallest: u32) -> Self {
        // The first rung leaves room for about HEADROOM square roots, and seldom twice as many.
        let second = 1.6 * HEADROOM * f64::from(size).sqrt();
        let next =
            |room: &f64| Some((0.65 * room).min(second).max(f64::from(smallest).min(room - 1.0)));
        let rooms = std::iter::successors(Some(f64::from(size)), next)
            .take_while(|&room| room >= smallest.into());
        let rung = |room: f64| {
            let mean = room - HEADROOM * room.sqrt();
            let tables = probabilities.par_iter().with_min_len((1000.0 / room.sqrt()) as usize + 1);
            Rung { room: room as u32, cells: tables.map(|p| poisson(mean * p)).collect() }
        };
        Self { rungs: rooms.map(rung).collect() }
    }

    /// Add most of a sample of `size` to each lane, and return how many draws each still lacks.
    #[inline(always)]
    pub(super) fn add<S: Simd>(
        &self,
        rng: &mut VectorRng<S>,
        size: u32,
        counts: &mut [Lanes<u32>],
    ) -> Lanes<u32> {
        let (mut drawn, mut words) = (vec![[0u32; LANES]; counts.len()], [0; LANES]);
        let mut rooms = [size; LANES];
        for rung in &self.rungs {
            loop {
                let mut fitting = 0u32;
                for lane in 0..LANES {
                    fitting |= u32::from(rung.room <= rooms[lane]) << lane;
                }
                if fitting == 0 {
                    break;
                }
                // The lanes that fit this rung climb it together, which leaves no branch to guess.
                let (climbers, mut totals) = (fitting.count_ones() as usize, [0u32; LANES]);
                for (cell, (least, excess)) in drawn.iter_mut().zip(&rung.cells) {
                    rng.fill(&mut words, climbers);
                    for at in 0..climbers {
                        cell[at] = least + excess.choose(words[at]) as u32;
                    }
                    for at in 0..LANES {
                        totals[at] = totals[at].wrapping_add(cell[at]);
                    }
                }
                for at in 0..climbers {
                    let lane = fitting.trailing_zeros() as usize % LANES;
                    fitting &= fitting - 1;
                    let kept = if totals[at] <= rooms[lane] { u32::MAX } else { 0 };
                    rooms[lane] -= totals[at] & kept;
                    for (count, cell) in counts.iter_mut().zip(&drawn) {
                        count[lane] += cell[at] & kept;
                    }
                }
            }
        }
        rooms
    }
}

/// The Poisson law without its tails beyond six standard deviations, about 2e-9 of the mass.
fn poisson(mean: f64) -> (u32, Alias) {
    let reach = 6.0 * mean.sqrt() + 6.0;
    let (least, mode, most) = ((mean - reach) as usize, mean as usize, (mean + reach) as usize);
    let mut weights = vec![1.0; most - least + 1];
    for count in mode + 1..=most {
        weights[count - least] = weights[count - 1 - least] * (mean / count as i64 as f64);
    }
    for count in (least..mode).rev() {
        weights[count - least] = weights[count + 1 - least] * ((count + 1) as i64 as f64 / mean);
    }
    (least as u32, Alias::new(&weights))
}
