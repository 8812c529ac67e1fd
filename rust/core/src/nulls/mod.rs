//! The tests of Cerioli et al., which take a trader's rows as independent.

mod basket;
mod exact;
mod market;
pub mod two_stage;

use std::sync::Arc;

use fearless_simd::Level;

pub use basket::BasketTest;
pub use exact::ExactTest;
pub use market::MarketTest;

use crate::by_trader::ByTrader;
use crate::digits::Digits;
use crate::driver::{Comparison, Null, Sample};
use crate::error::require;
use crate::sampling::{CellLaw, MultinomialSum, Seed};
use crate::scorer::Scorer;
use crate::{LANES, Lanes, Result};

/// Where the observed digit counts come from.
#[derive(Debug, Clone)]
pub enum Counts {
    /// Each trader's values in a market.
    Traders(Arc<ByTrader>, Digits),
    /// A single sample, which stands as trader 0.
    Given(Vec<u32>),
}

impl Counts {
    pub(crate) fn of(&self, trader: usize) -> Vec<u32> {
        match self {
            Self::Traders(by_trader, digits) => by_trader.counts(trader, *digits),
            Self::Given(counts) => counts.clone(),
        }
    }

    fn size(&self, trader: usize) -> u32 {
        match self {
            Self::Traders(by_trader, _) => by_trader.values(trader).len() as u32,
            Self::Given(counts) => counts.iter().sum(),
        }
    }

    /// Refuse counts that are empty, too large, or over other cells than the scorer's.
    pub fn check(&self, scorer: &Scorer) -> Result<()> {
        let cells = match self {
            Self::Traders(_, digits) => digits.cells(),
            Self::Given(counts) => {
                let size: u64 = counts.iter().map(|&count| u64::from(count)).sum();
                require((1..=1 << 31).contains(&size), "a sample holds from 1 to 2^31 values")?;
                counts.len()
            }
        };
        require(cells == scorer.cells(), "the law and the counts differ in their cells")
    }
}

/// The digit law of each good in a market.
#[derive(Debug)]
pub struct GoodLaws(Vec<Arc<CellLaw>>);

impl GoodLaws {
    /// Read one law of `cells` probabilities after another.
    pub fn new(probabilities: &[f64], cells: usize) -> Result<Self> {
        require(cells > 0 && probabilities.len().is_multiple_of(cells), "the laws are not whole")?;
        probabilities.chunks(cells).map(CellLaw::new).collect::<Result<_>>().map(Self)
    }

    fn check(&self, scorer: &Scorer) -> Result<()> {
        let cells = self.0.first().map(|law| law.probabilities().len());
        require(cells == Some(scorer.cells()), "the goods' laws and the test differ in their cells")
    }
}

/// The cell whose excess over its expectation is least likely, and that log likelihood ratio.
pub(crate) fn peak(counts: &[u32], law: &[f64]) -> (u32, f64) {
    let size = f64::from(counts.iter().sum::<u32>());
    // The ratio is under half the squared standardised excess, which spares most logarithms.
    let ceiling = |cell: usize| {
        (f64::from(counts[cell]) - size * law[cell]).max(0.0).powi(2)
            / (2.0 * size * law[cell]).max(1e-300)
    };
    // Starting from the highest ceiling, few of the others need a look.
    let ceilings: Vec<f64> = (0..counts.len()).map(ceiling).collect();
    let highest = ceilings.iter().fold(0.0, |most, &own| if own > most { own } else { most });
    let ratio = |cell: usize| excess_ratio(counts[cell], size * law[cell]);
    let floor = ceilings.iter().position(|&own| own == highest).map_or(0.0, ratio);
    let mut best = (0, 0.0);
    for cell in (0..counts.len()).filter(|&cell| ceilings[cell] >= floor) {
        if ceilings[cell] > best.1 {
            let ratio = ratio(cell);
            best = if ratio > best.1 { (cell as u32, ratio) } else { best };
        }
    }
    best
}

/// The Poisson log likelihood ratio for an excess in one cell.
#[inline]
pub(crate) fn excess_ratio(count: u32, expected: f64) -> f64 {
    let count = f64::from(count);
    if count > expected { count * libm::log(count / expected) - (count - expected) } else { 0.0 }
}

/// Score a trader's own counts as score number `score` of its null.
fn observe(
    scorer: &Scorer,
    level: Level,
    counts: &[u32],
    score: usize,
) -> Result<(Sample, Comparison)> {
    let tested = counts.iter().sum();
    let (peak_cell, departure) = peak(counts, scorer.law_of(counts)?.probabilities());
    let sample = Sample { tested, groups: tested, peak_cell, ..Sample::default() };
    Ok((sample, Comparison::new(score, scorer.score_one(level, counts), departure)))
}

/// The null of a sum of multinomial samples.
#[derive(Clone)]
struct SumNull<'a> {
    sampler: Arc<MultinomialSum>,
    scorer: &'a Scorer,
    size: u32,
    /// Applied to every score.
    scale: f64,
    seed: Seed,
    level: Level,
    counts: Vec<Lanes<u32>>,
}

impl<'a> SumNull<'a> {
    fn new(parts: &[(&Arc<CellLaw>, u32)], scorer: &'a Scorer, seed: Seed, level: Level) -> Self {
        let size = parts.iter().map(|&(_, size)| size).sum();
        let counts = vec![[0; LANES]; scorer.cells()];
        Self {
            sampler: Arc::new(MultinomialSum::new(parts.iter().copied())),
            scorer,
            size,
            scale: 1.0,
            seed,
            level,
            counts,
        }
    }
}

impl Null for SumNull<'_> {
    fn draw(&mut self, block: u64, _: &[Option<f64>], scores: &mut [Lanes<f64>]) -> Result<()> {
        self.counts(block);
        scores[0] =
            self.scorer.score(self.level, &self.counts, self.size).map(|score| score * self.scale);
        Ok(())
    }

    fn counts(&mut self, block: u64) -> &[Lanes<u32>] {
        self.counts.fill([0; LANES]);
        self.sampler.add(self.level, self.seed.branch(block), &mut self.counts);
        &self.counts
    }
}
