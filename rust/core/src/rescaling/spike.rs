//! The score for a spike in one digit pair, of a block of replicates.

use super::grid::{GRID, Grid, PAIRS};
use super::tables::{Count, Table};
use crate::nulls::excess_ratio;
use crate::{LANES, Lanes};

/// The digit pairs, padded to whole vectors.
pub(super) const PADDED: usize = 96;

/// The spike score: the largest log likelihood ratio for an excess in one cell.
pub(super) struct Spike {
    size: u32,
    bar: f64,
    /// The largest count of each cell that stays under the bar, which spares most logarithms.
    pub(super) harmless: [u32; PADDED],
    /// Whether the scores over the bar are wanted, and not only which replicates have one.
    pub(super) is_measured: bool,
}

/// Whether the ratio for an excess is under a bar. Bounds that need no logarithm mostly say.
#[inline]
fn is_under(count: u32, expected: f64, bar: f64) -> bool {
    let excess = (f64::from(count) - expected).max(0.0);
    // Bernstein's bound from below, and the next convergent of the continued fraction from above.
    if excess * excess > 2.0 * bar * (expected + excess / 3.0) * (1.0 + 1e-9) {
        return false;
    }
    let most = excess * excess * (3.0 * expected + excess / 2.0);
    most < bar * expected * (6.0 * expected + 3.0 * excess) * (1.0 - 1e-9)
        || excess_ratio(count, expected) < bar
}

impl Spike {
    pub(super) fn new(size: u32) -> Self {
        Self { size, bar: 0.0, harmless: [0; PADDED], is_measured: true }
    }

    pub(super) fn set_bar(&mut self, bar: f64) {
        if bar == self.bar {
            return;
        }
        self.bar = bar;
        // A count is harmless for a cell if it is for the next, rarer one.
        let mut count = 0;
        for cell in (0..PAIRS).rev() {
            let expected = f64::from(self.size) * GRID.benford[cell];
            count = count
                .max((expected + (2.0 * expected * bar.max(0.0)).sqrt()) as u32)
                .min(self.size);
            while count < self.size && is_under(count + 1, expected, bar) {
                count += 1;
            }
            self.harmless[cell] = count;
        }
    }

    #[inline(always)]
    fn term(&self, grid: &Grid, cell: usize, count: u32) -> f64 {
        if count > self.harmless[cell] {
            excess_ratio(count, f64::from(self.size) * grid.benford[cell])
        } else {
            0.0
        }
    }

    #[inline(always)]
    pub(super) fn of_block(&self, grid: &Grid, counts: &[Lanes<u32>; 128]) -> Lanes<f64> {
        if !self.is_measured {
            let mut excesses = [0; LANES];
            for cell in 0..PAIRS {
                for lane in 0..LANES {
                    excesses[lane] |= counts[cell][lane].saturating_sub(self.harmless[cell]);
                }
            }
            return excesses.map(|own| if own > 0 { f64::INFINITY } else { 0.0 });
        }
        let mut scores = [0.0f64; LANES];
        for cell in 0..PAIRS {
            let mut harmful = 0u32;
            for lane in 0..LANES {
                harmful |= u32::from(counts[cell][lane] > self.harmless[cell]) << lane;
            }
            while harmful != 0 {
                let lane = harmful.trailing_zeros() as usize;
                scores[lane] = scores[lane].max(self.term(grid, cell, counts[cell][lane]));
                harmful &= harmful - 1;
            }
        }
        scores
    }

    #[inline(always)]
    pub(super) fn of_table<T: Count>(
        &self,
        grid: &Grid,
        table: &Table<[T; PADDED]>,
        shifts: &[Lanes<u16>],
    ) -> Lanes<f64> {
        let mut harmless = [T::default(); PADDED];
        for cell in 0..PADDED {
            harmless[cell] = T::narrow(self.harmless[cell]);
        }
        let mut scores = [0.0; LANES];
        for first in (0..LANES).step_by(4) {
            for (lane, counts) in (first..).zip(&table.four_totals(shifts, first)) {
                let mut harmful = false;
                for cell in 0..PADDED {
                    harmful |= counts[cell] > harmless[cell];
                }
                if !self.is_measured {
                    scores[lane] = if harmful { f64::INFINITY } else { 0.0 };
                } else if harmful {
                    scores[lane] = (0..PAIRS)
                        .map(|cell| self.term(grid, cell, counts[cell].into()))
                        .fold(0.0, f64::max);
                }
            }
        }
        scores
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn harmless_counts_are_the_largest_under_the_bar() {
        for (size, bar) in [(50, 0.3), (200, 4.0), (200, 400.0), (100_000, 2.5), (100_000, 9_000.0)]
        {
            let mut spike = Spike::new(size);
            spike.set_bar(bar);
            for cell in 0..PAIRS {
                let expected = f64::from(size) * GRID.benford[cell];
                let largest = (0..=size).rfind(|&count| excess_ratio(count, expected) < bar);
                assert_eq!(Some(spike.harmless[cell]), largest);
            }
        }
    }
}
