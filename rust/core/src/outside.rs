//! Statistics and nulls that are computed outside this crate, and run by its driver.
//!
//! A call out is costly, so each one handles a whole batch of replicates.

use std::ops::Range;
use std::sync::Arc;

use crate::driver::{Comparison, Null, Prepared, Sample, TraderTest};
use crate::error::require;
use crate::nulls::Counts;
use crate::scorer::Scorer;
use crate::{Context, LANES, Lanes, Result};

/// A statistic of digit counts, which is large where they fit badly.
pub trait BatchStatistic: Send + Sync {
    /// Score samples of `cells` counts each, against one law for all or against one law each.
    fn score(&self, counts: Vec<u32>, laws: Vec<f64>, cells: usize) -> Result<Vec<f64>>;
}

/// Score samples against the laws that `scorer` holds them to.
pub fn score_batch(
    statistic: &dyn BatchStatistic,
    scorer: &Scorer,
    counts: Vec<u32>,
) -> Result<Vec<f64>> {
    let (samples, mut laws) = (counts.len() / scorer.cells(), Vec::new());
    for sample in counts.chunks(scorer.cells()).take(if scorer.is_fitted() { samples } else { 1 }) {
        scorer.push_law(sample, &mut laws);
    }
    let scores = statistic.score(counts, laws, scorer.cells())?;
    require(scores.len() == samples, "a statistic gives one score per sample")?;
    Ok(scores)
}

/// The batch that holds a block. Most traders stop early, so batches start small. Their bounds are
/// fixed, so that a resumed run sees the same ones.
fn batch_of(block: u64) -> Range<u64> {
    let length = (1 << block.max(1).ilog2()).clamp(4, 128);
    block / length * length..(block / length + 1) * length
}

/// The scores of the latest batch.
#[derive(Default)]
struct Batch {
    blocks: Range<u64>,
    scores: Vec<f64>,
}

impl Batch {
    fn block(
        &mut self,
        block: u64,
        simulate: impl FnOnce(Range<u64>) -> Result<Vec<f64>>,
    ) -> Result<Lanes<f64>> {
        if !self.blocks.contains(&block) {
            *self = Self { scores: simulate(batch_of(block))?, blocks: batch_of(block) };
        }
        Ok(self.scores.as_chunks().0[(block - self.blocks.start) as usize])
    }
}

/// A test of digit counts, with an outside statistic in place of its own.
pub struct Rescored<T> {
    /// The test whose null draws the counts.
    pub test: T,
    /// The observed counts.
    pub counts: Counts,
    /// Gives the law of each sample.
    pub scorer: Arc<Scorer>,
    /// Scores the samples.
    pub statistic: Arc<dyn BatchStatistic>,
}

struct RescoredNull<'a, T> {
    test: &'a Rescored<T>,
    null: Box<dyn Null + 'a>,
    batch: Batch,
}

impl<T: TraderTest> TraderTest for Rescored<T> {
    fn family(&self, trader: usize) -> u64 {
        self.test.null_name(trader)
    }

    fn prepare(&self, traders: &[usize], context: &Context) -> Result<Prepared<'_>> {
        let Prepared { null, samples, mut comparisons } = self.test.prepare(traders, context)?;
        let counts = traders.iter().flat_map(|&trader| self.counts.of(trader)).collect();
        let scores = score_batch(self.statistic.as_ref(), &self.scorer, counts)?;
        comparisons.iter_mut().zip(scores).for_each(|(own, score)| own.observed = score);
        let null = Box::new(RescoredNull { test: self, null, batch: Batch::default() });
        Ok(Prepared { null, samples, comparisons })
    }
}

impl<T> Null for RescoredNull<'_, T> {
    fn draw(&mut self, block: u64, _: &[Option<f64>], scores: &mut [Lanes<f64>]) -> Result<()> {
        scores[0] = self.batch.block(block, |blocks| {
            let mut counts = Vec::new();
            blocks.for_each(|block| self.null.push_counts(block, &mut counts));
            score_batch(self.test.statistic.as_ref(), &self.test.scorer, counts)
        })?;
        Ok(())
    }

    fn counts(&mut self, block: u64) -> &[Lanes<u32>] {
        self.null.counts(block)
    }
}

/// A statistic of one trader, and a way to simulate it.
pub trait Simulation: Sync {
    /// The number of the trader's values that are tested, which may be 0, and their score.
    fn observe(&self, trader: usize) -> Result<(u32, f64)>;

    /// Simulate the scores of these replicates. The same arguments must give the same scores.
    fn simulate(&self, trader: usize, replicates: Range<u64>) -> Result<Vec<f64>>;
}

/// The test that compares each trader with its outside simulation.
pub struct Simulated<S>(pub S);

struct SimulatedNull<'a, S> {
    simulation: &'a S,
    trader: usize,
    batch: Batch,
}

impl<S: Simulation> TraderTest for Simulated<S> {
    fn prepare(&self, traders: &[usize], _: &Context) -> Result<Prepared<'_>> {
        let (simulation, trader) = (&self.0, traders[0]);
        let (tested, score) = simulation.observe(trader)?;
        Ok(Prepared {
            null: Box::new(SimulatedNull { simulation, trader, batch: Batch::default() }),
            samples: vec![Sample { tested, groups: tested, ..Sample::default() }],
            comparisons: vec![Comparison::new(0, score, score)],
        })
    }
}

impl<S: Simulation> Null for SimulatedNull<'_, S> {
    fn draw(&mut self, block: u64, _: &[Option<f64>], scores: &mut [Lanes<f64>]) -> Result<()> {
        scores[0] = self.batch.block(block, |blocks| {
            let replicates = blocks.start * LANES as u64..blocks.end * LANES as u64;
            let scores = self.simulation.simulate(self.trader, replicates.clone())?;
            require(scores.len() == replicates.count(), "a simulation gives one score each")?;
            Ok(scores)
        })?;
        Ok(())
    }

    /// Only the scores come from outside, so there are no cells.
    fn counts(&mut self, _: u64) -> &[Lanes<u32>] {
        &[]
    }
}

#[cfg(test)]
mod tests {
    use super::batch_of;

    #[test]
    fn batches_tile_the_blocks() {
        for block in 0..2_000 {
            assert!(batch_of(block).contains(&block));
            assert!(batch_of(block).all(|other| batch_of(other) == batch_of(block)));
        }
    }
}
