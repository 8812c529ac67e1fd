//! Test 16 of Cerioli et al.: idealised traders with the same goods, and as many rows of each.

use std::sync::Arc;

use super::{Counts, GoodLaws, SumNull, observe};
use crate::book::Book;
use crate::digits::Digits;
use crate::driver::{Prepared, TraderTest};
use crate::error::require;
use crate::sampling::Seed;
use crate::scorer::Scorer;
use crate::{Context, Result};

/// Compares each trader with draws from the digit laws of its own goods.
#[derive(Debug)]
pub struct BasketTest {
    book: Arc<Book>,
    digits: Digits,
    laws: Arc<GoodLaws>,
    law_of_good: Arc<[u32]>,
    scorer: Arc<Scorer>,
    seed: Seed,
}

impl BasketTest {
    /// `law_of_good` gives the place in `laws` of each good in the book.
    pub fn new(
        book: Arc<Book>,
        digits: Digits,
        laws: Arc<GoodLaws>,
        law_of_good: Arc<[u32]>,
        scorer: Arc<Scorer>,
        seed: Seed,
    ) -> Result<Self> {
        Counts::Traders(book.clone(), digits).check(&scorer)?;
        laws.check(&scorer)?;
        let known = law_of_good.iter().max().is_some_and(|&law| (law as usize) < laws.0.len());
        require(known && law_of_good.len() >= book.good_count(), "every good needs a law")?;
        Ok(Self { book, digits, laws, law_of_good, scorer, seed })
    }
}

impl TraderTest for BasketTest {
    fn prepare(&self, traders: &[usize], context: &Context) -> Result<Prepared<'_>> {
        let trader = traders[0];
        let mut goods: Vec<u32> =
            self.book.goods(trader).iter().map(|&good| self.law_of_good[good as usize]).collect();
        goods.sort_unstable();
        let runs = goods.chunk_by(|a, b| a == b);
        let parts: Vec<_> =
            runs.map(|run| (&self.laws.0[run[0] as usize], run.len() as u32)).collect();
        let null = SumNull::new(
            &parts,
            &self.scorer,
            self.seed.branch(self.book.key(trader)),
            context.level,
        );
        let (sample, track) =
            observe(&self.scorer, context.level, &self.book.counts(trader, self.digits), 0)?;
        Ok(Prepared { null: Box::new(null), samples: vec![sample], tracks: vec![track] })
    }
}
