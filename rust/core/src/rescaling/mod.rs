//! The rescaling test: an honest trader's values do not know where the decimal grid lies.
//!
//! A trader's distinct values are grouped, and each replicate multiplies every group by its own
//! random factor, so that clusters stay clusters. The null is exact if the groups' scales are
//! independent and uniform. The grouping is a heuristic, validated by measurement only.

mod bound;
mod grid;
mod groups;
mod harmonics;
mod null;
mod spike;
mod tables;

use std::sync::Arc;

pub use groups::Grouping;

use crate::by_trader::ByTrader;
use crate::driver::{Prepared, TraderTest};
use crate::sampling::Seed;
use crate::shape::{Cut, Shape};
use crate::{Context, Result};

/// Compares each trader with rescaled copies of itself, on three scores: the first-digit
/// chi-square, the likelihood ratio for uniform digit pairs, and that for a spike in one pair.
#[derive(Debug)]
pub struct RescalingTest {
    /// The traders.
    pub by_trader: Arc<ByTrader>,
    /// Where the market's values were cut off.
    pub cut: Cut,
    /// The root of every trader's stream.
    pub seed: Seed,
}

impl TraderTest for RescalingTest {
    fn scores(&self) -> usize {
        3
    }

    fn prepare(&self, traders: &[usize], context: &Context) -> Result<Prepared<'_>> {
        let trader = traders[0];
        let grouping =
            Grouping::new(self.by_trader.values(trader), self.by_trader.quantities(trader));
        let mut null = null::RescalingNull::new(
            &grouping,
            self.seed.branch(self.by_trader.key(trader)),
            context.level,
        );
        let (mut sample, comparisons) = null.observe();
        if self.cut.shapes(&grouping.values) {
            // A cut has a fixed place in the decimal grid, which rescaled copies do not keep.
            sample.least_p = Shape::of(&grouping.values, self.cut, [true; 3]).p_value();
        }
        Ok(Prepared { null: Box::new(null), samples: vec![sample], comparisons })
    }
}
