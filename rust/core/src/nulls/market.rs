//! Test 15 of Cerioli et al.: idealised traders with as many rows and goods, drawn from the market.
//!
//! An idealised trader has one row of each of its m goods, and each other row takes one of them at
//! random. Those n - m rows are therefore a multinomial sample from the goods' mean law. A basket's
//! first goods are a smaller basket and a sample's first rows are a smaller sample, so one replicate
//! serves many (m, n) on its way to the largest.

use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::{Counts, GoodLaws, observe};
use crate::driver::{Null, Prepared, TraderTest};
use crate::error::require;
use crate::sampling::thresholds::{CUTS, Counter, Cuts, MOST_CELLS};
use crate::sampling::{GoodPicker, GoodWeights, Seed, VectorRng, below, binomial};
use crate::scorer::Scorer;
use crate::{Context, LANES, Lanes, Result};

/// Beyond this many rows, a binomial draw per cell is cheaper than a draw per row.
const MOST_DRAWN: u32 = 4096;

/// Compares each trader with idealised traders of its size and number of goods.
#[derive(Debug)]
pub struct MarketTest {
    counts: Counts,
    goods_held: Vec<u32>,
    laws: Arc<GoodLaws>,
    weights: GoodWeights,
    scorer: Arc<Scorer>,
    seed: Seed,
}

impl MarketTest {
    /// `goods_held` gives each trader's number of goods, and `weights` the chance of each law.
    pub fn new(
        counts: Counts,
        goods_held: Vec<u32>,
        laws: Arc<GoodLaws>,
        weights: GoodWeights,
        scorer: Arc<Scorer>,
        seed: Seed,
    ) -> Result<Self> {
        counts.check(&scorer)?;
        laws.check(&scorer)?;
        require(weights.len() == laws.0.len(), "every good needs a weight")?;
        Ok(Self { counts, goods_held, laws, weights, scorer, seed })
    }

    fn shape(&self, trader: usize) -> Shape {
        let rows = self.counts.size(trader);
        Shape {
            goods: self.goods_held[trader].min(self.weights.available() as u32).min(rows).max(1),
            rows,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    goods: u32,
    rows: u32,
}

impl TraderTest for MarketTest {
    /// Four families to each doubling of the goods: enough to share work, and to keep threads busy.
    fn family(&self, trader: usize) -> u64 {
        f64::from(self.shape(trader).goods).to_bits() >> 50
    }

    fn null_name(&self, trader: usize) -> u64 {
        let Shape { goods, rows } = self.shape(trader);
        u64::from(goods) << 32 | u64::from(rows)
    }

    fn prepare(&self, traders: &[usize], context: &Context) -> Result<Prepared<'_>> {
        let mut shapes: Vec<Shape> = traders.iter().map(|&trader| self.shape(trader)).collect();
        shapes.sort_unstable();
        shapes.dedup();
        let observed = traders.par_iter().with_min_len(64).map(|&trader| {
            let score = shapes.partition_point(|&shape| shape < self.shape(trader));
            observe(&self.scorer, context.level, &self.counts.of(trader), score)
        });
        let (samples, comparisons) = observed.collect::<Result<_>>()?;
        let cells = self.scorer.cells();
        let null = MarketNull {
            test: self,
            shapes,
            level: context.level,
            picker: GoodPicker::new(&self.weights),
            firsts: vec![[0; LANES]; cells],
            law_sum: vec![[0.0; LANES]; cells],
            counts: vec![[0; LANES]; cells],
        };
        Ok(Prepared { null: Box::new(null), samples, comparisons })
    }
}

struct MarketNull<'a> {
    test: &'a MarketTest,
    /// One score for each, in order.
    shapes: Vec<Shape>,
    level: Level,
    picker: GoodPicker<'a>,
    /// The digits of the first row of each good picked so far.
    firsts: Vec<Lanes<u32>>,
    /// The sum of the laws of those goods.
    law_sum: Vec<Lanes<f64>>,
    counts: Vec<Lanes<u32>>,
}

impl Null for MarketNull<'_> {
    fn scores(&self) -> usize {
        self.shapes.len()
    }

    fn draw(&mut self, block: u64, bars: &[Option<f64>], scores: &mut [Lanes<f64>]) -> Result<()> {
        self.simulate(block, bars, scores);
        Ok(())
    }

    fn counts(&mut self, block: u64) -> &[Lanes<u32>] {
        self.simulate(block, &[Some(0.0)], &mut [[0.0; LANES]]);
        &self.counts
    }
}

impl MarketNull<'_> {
    fn simulate(&mut self, block: u64, bars: &[Option<f64>], scores: &mut [Lanes<f64>]) {
        let seed = self.test.seed.branch(block);
        let mut rng = seed.rng();
        self.picker.clear();
        self.firsts.fill([0; LANES]);
        self.law_sum.fill([0.0; LANES]);
        let shapes = (0..).zip(self.shapes.iter().copied());
        let wanted: Vec<(usize, Shape)> =
            shapes.filter(|&(score, _)| bars[score].is_some()).collect();
        for same_goods in wanted.chunk_by(|a, b| a.1.goods == b.1.goods) {
            let goods = same_goods[0].1.goods;
            while self.picker.picked().len() < goods as usize * LANES {
                for lane in 0..LANES {
                    let law = &self.test.laws.0[self.picker.pick(lane, &mut rng)];
                    self.firsts[law.alias().sample(&mut rng)][lane] += 1;
                    self.law_sum
                        .iter_mut()
                        .zip(law.probabilities())
                        .for_each(|(sum, p)| sum[lane] += p);
                }
            }
            let seed = seed.branch(goods.into());
            let (small, large) = same_goods.split_at(
                same_goods.partition_point(|(_, shape)| shape.rows - goods <= MOST_DRAWN),
            );
            self.counts.copy_from_slice(&self.firsts);
            if self.counts.len() <= MOST_CELLS {
                dispatch!(self.level, simd => self.grow_in_lanes(simd, seed, goods, small, scores));
            } else {
                self.grow_by_row(seed, goods, small, scores);
            }
            for &(score, shape) in large {
                self.fill_by_cell(seed.branch(shape.rows.into()), shape);
                scores[score] = self.score(shape);
            }
        }
    }

    fn score(&self, shape: Shape) -> Lanes<f64> {
        self.test.scorer.score(self.level, &self.counts, shape.rows)
    }

    #[inline(always)]
    fn grow_in_lanes<S: Simd>(
        &mut self,
        simd: S,
        seed: Seed,
        goods: u32,
        wanted: &[(usize, Shape)],
        scores: &mut [Lanes<f64>],
    ) {
        let mut rng = VectorRng::new(simd, seed);
        let cuts = Cuts::per_lane(simd, &self.law_sum, goods.into(), &mut rng);
        let (mut counter, mut rows) = (Counter::new(simd), goods);
        for &(score, shape) in wanted {
            counter.draw::<CUTS>(&cuts, shape.rows - rows, &mut rng);
            counter.flush(simd, &mut self.counts);
            rows = shape.rows;
            scores[score] = self.score(shape);
        }
    }

    fn grow_by_row(
        &mut self,
        seed: Seed,
        goods: u32,
        wanted: &[(usize, Shape)],
        scores: &mut [Lanes<f64>],
    ) {
        let (mut rng, mut rows) = (seed.rng(), goods);
        for &(score, shape) in wanted {
            for _ in rows..shape.rows {
                for lane in 0..LANES {
                    let good = self.picker.picked()[below(&mut rng, goods as usize) * LANES + lane];
                    self.counts[self.test.laws.0[good as usize].alias().sample(&mut rng)][lane] +=
                        1;
                }
            }
            rows = shape.rows;
            scores[score] = self.score(shape);
        }
    }

    fn fill_by_cell(&mut self, seed: Seed, shape: Shape) {
        let mut rng = seed.rng();
        self.counts.copy_from_slice(&self.firsts);
        for lane in 0..LANES {
            let (mut rows, mut mass) = (shape.rows - shape.goods, f64::from(shape.goods));
            let last = self.law_sum.iter().rposition(|sum| sum[lane] > 0.0).unwrap_or(0);
            for cell in 0..last {
                let weight = self.law_sum[cell][lane];
                let chance = if weight < mass { weight / mass } else { 1.0 };
                let count = binomial(&mut rng, rows, chance);
                self.counts[cell][lane] += count;
                rows -= count;
                mass -= weight;
            }
            self.counts[last][lane] += rows;
        }
    }
}
