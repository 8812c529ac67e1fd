//! The exact test: multinomial draws from the law itself.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Counts, SumNull, observe};
use crate::driver::{NullMaker, Prepared, TraderTest};
use crate::sampling::Seed;
use crate::scorer::Scorer;
use crate::{Context, Result};

/// A sample this large stands in for the limit: even the rarest digit pair expects 286 values.
const LIMIT_SIZE: u32 = 1 << 16;

/// Compares each trader with independent draws from the law.
#[derive(Debug)]
pub struct ExactTest {
    counts: Counts,
    scorer: Arc<Scorer>,
    seed: Seed,
    limiting: bool,
}

impl ExactTest {
    /// With `limiting`, the null is the statistic's large-sample law and not that of the trader's size.
    pub fn new(counts: Counts, scorer: Arc<Scorer>, seed: Seed, limiting: bool) -> Result<Self> {
        counts.check(&scorer)?;
        Ok(Self { counts, scorer, seed, limiting })
    }

    fn null(&self, trader: usize, context: &Context) -> Result<SumNull<'_>> {
        let size = self.counts.size(trader);
        let drawn = if self.limiting { size.max(LIMIT_SIZE) } else { size };
        let counts = if self.scorer.is_fitted() { self.counts.of(trader) } else { Vec::new() };
        let law = self.scorer.law_of(&counts)?;
        let mut null = SumNull::new(
            &[(&law, drawn)],
            &self.scorer,
            self.seed.branch(size.into()),
            context.level,
        );
        null.scale =
            self.scorer.statistic.limit_scale(drawn) / self.scorer.statistic.limit_scale(size);
        Ok(null)
    }
}

impl TraderTest for ExactTest {
    /// Traders of one size share a null, unless each has a fitted law of its own.
    fn family(&self, trader: usize) -> u64 {
        if self.scorer.is_fitted() { trader as u64 } else { self.counts.size(trader).into() }
    }

    fn prepare(&self, traders: &[usize], context: &Context) -> Result<Prepared<'_>> {
        let observed = traders
            .par_iter()
            .with_min_len(64)
            .map(|&trader| observe(&self.scorer, context.level, &self.counts.of(trader), 0));
        let (samples, comparisons) = observed.collect::<Result<_>>()?;
        Ok(Prepared { null: Box::new(self.null(traders[0], context)?), samples, comparisons })
    }

    /// For a large sample, reading its digits and building its tables outweigh the replicates.
    fn null_maker<'a>(&'a self, trader: usize, context: &'a Context) -> Result<NullMaker<'a>> {
        let null = self.null(trader, context)?;
        Ok(Box::new(move || Ok(Box::new(null.clone()))))
    }
}
