//! The two-stage test of Barabesi et al., as Cerioli et al. use it.

use fearless_simd::Level;
use rayon::prelude::*;

use super::SumNull;
use crate::by_trader::ByTrader;
use crate::digits::Digits;
use crate::driver::Null;
use crate::error::require;
use crate::sampling::Seed;
use crate::scorer::Scorer;
use crate::statistic::Statistic;
use crate::{Context, LANES, Result};

/// Chi-square on the first two digits, on the first and on the second: V12, V1 and V2.
pub type Stages = [f64; 3];

/// Scores first-two-digit counts and their two margins against a law.
#[derive(Debug)]
pub struct TwoStage {
    scorers: [Scorer; 3],
}

impl TwoStage {
    /// `law` holds the 90 probabilities of the first two digits.
    pub fn new(law: &[f64]) -> Result<Self> {
        require(law.len() == 90, "the two-stage test needs a law of the first two digits")?;
        let (first, second) = (Digits::First.fold(law), Digits::Second.fold(law));
        let scorer = |law| Scorer::fixed(Statistic::ChiSquare, law);
        Ok(Self { scorers: [scorer(law)?, scorer(&first)?, scorer(&second)?] })
    }

    fn score<const WIDTH: usize>(
        &self,
        level: Level,
        counts: &[[u32; WIDTH]],
        size: u32,
    ) -> [Stages; WIDTH] {
        let (mut first, mut second) = ([[0; WIDTH]; 9], [[0; WIDTH]; 10]);
        for (first, pairs) in first.iter_mut().zip(counts.chunks_exact(10)) {
            for (second, count) in second.iter_mut().zip(pairs) {
                for lane in 0..WIDTH {
                    first[lane] += count[lane];
                    second[lane] += count[lane];
                }
            }
        }
        let tables: [&[[u32; WIDTH]]; 3] = [counts, &first, &second];
        let scores = [0, 1, 2].map(|stage| self.scorers[stage].score(level, tables[stage], size));
        std::array::from_fn(|lane| [scores[0][lane], scores[1][lane], scores[2][lane]])
    }

    /// The statistics of each of the traders.
    pub fn observe(
        &self,
        by_trader: &ByTrader,
        traders: &[usize],
        context: &Context,
    ) -> Result<Vec<Stages>> {
        by_trader.check(traders)?;
        let observe = |&trader: &usize| {
            context.check()?;
            let counts = by_trader.counts(trader, Digits::FirstTwo);
            Ok(self.score::<1>(
                context.level,
                counts.as_chunks().0,
                by_trader.values(trader).len() as u32,
            )[0])
        };
        traders.par_iter().map(observe).collect()
    }

    /// The critical values for `size` rows: the 1 - `alpha` quantile of V12, and those of V1 and V2
    /// among the replicates beyond it, of which about `kept` are simulated.
    pub fn critical_values(
        &self,
        size: u32,
        alpha: f64,
        kept: usize,
        seed: Seed,
        context: &Context,
    ) -> Result<Stages> {
        require(
            size > 0 && kept > 0 && alpha > 0.0 && alpha <= 0.5,
            "the size, level or replicates are out of range",
        )?;
        let blocks = (kept as f64 / alpha / LANES as f64).ceil() as u64 + 1;
        let beyond = ((blocks * LANES as u64) as f64 * alpha) as usize;
        let keep_top = |mut top: Vec<Stages>| {
            if top.len() > beyond + 1 {
                top.select_nth_unstable_by(beyond, |a, b| {
                    b.partial_cmp(a).expect("no statistic is NaN")
                });
                top.truncate(beyond + 1);
            }
            top
        };
        let law = self.scorers[0].law_of(&[])?;
        let pieces = 2 * rayon::current_num_threads() as u64;
        let top_of_piece = |piece: u64| {
            let mut null = SumNull::new(
                &[(&law, size)],
                &self.scorers[0],
                seed.branch(size.into()),
                context.level,
            );
            let mut top = Vec::new();
            for block in (piece..blocks).step_by(pieces as usize) {
                context.check()?;
                top.extend(self.score(context.level, null.counts(block), size));
                if top.len() > 4 * beyond {
                    top = keep_top(top);
                }
            }
            Ok(top)
        };
        let tops = (0..pieces).into_par_iter().map(top_of_piece).collect::<Result<Vec<_>>>()?;
        let mut top = keep_top(tops.concat());
        let joint = top.iter().map(|stages| stages[0]).fold(f64::INFINITY, f64::min);
        top.retain(|stages| stages[0] > joint * (1.0 + 1e-11));
        let rank = (top.len() as f64 * alpha) as usize;
        let margin = |stage: usize| {
            let mut scores: Vec<f64> = top.iter().map(|stages| stages[stage]).collect();
            scores.sort_unstable_by(|a, b| b.total_cmp(a));
            scores.get(rank).copied().unwrap_or(f64::INFINITY)
        };
        Ok([joint, margin(1), margin(2)])
    }
}
