//! Test 16 of Cerioli et al.: idealised traders with the same goods, and as many rows of each.

use std::sync::Arc;

use super::{Counts, GoodLaws, SumNull, observe};
use crate::by_trader::ByTrader;
use crate::digits::Digits;
use crate::driver::{Prepared, TraderTest};
use crate::error::require;
use crate::sampling::Seed;
use crate::scorer::Scorer;
use crate::{Context, Result};

/// Compares each trader with draws from the digit laws of its own goods.
#[derive(Debug)]
pub struct BasketTest {
    by_trader: Arc<ByTrader>,
    digits: Digits,
    laws: Arc<GoodLaws>,
    law_of_good: Arc<[u32]>,
    scorer: Arc<Scorer>,
    seed: Seed,
}

impl BasketTest {
    /// `law_of_good` gives the place in `laws` of each good of the market.
    pub fn new(
        by_trader: Arc<ByTrader>,
        digits: Digits,
        laws: Arc<GoodLaws>,
        law_of_good: Arc<[u32]>,
        scorer: Arc<Scorer>,
        seed: Seed,
    ) -> Result<Self> {
        Counts::Traders(by_trader.clone(), digits).check(&scorer)?;
        laws.check(&scorer)?;
        let known = law_of_good.iter().max().is_some_and(|&law| (law as usize) < laws.0.len());
        require(known && law_of_good.len() >= by_trader.good_count(), "every good needs a law")?;
        Ok(Self { by_trader, digits, laws, law_of_good, scorer, seed })
    }
}

impl TraderTest for BasketTest {
    fn prepare(&self, traders: &[usize], context: &Context) -> Result<Prepared<'_>> {
        let trader = traders[0];
        let mut goods: Vec<u32> = self
            .by_trader
            .goods(trader)
            .iter()
            .map(|&good| self.law_of_good[good as usize])
            .collect();
        goods.sort_unstable();
        let runs = goods.chunk_by(|a, b| a == b);
        let parts: Vec<_> =
            runs.map(|run| (&self.laws.0[run[0] as usize], run.len() as u32)).collect();
        let null = SumNull::new(
            &parts,
            &self.scorer,
            self.seed.branch(self.by_trader.key(trader)),
            context.level,
        );
        let (sample, comparison) =
            observe(&self.scorer, context.level, &self.by_trader.counts(trader, self.digits), 0)?;
        Ok(Prepared { null: Box::new(null), samples: vec![sample], comparisons: vec![comparison] })
    }
}
