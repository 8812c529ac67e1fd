//! Log-mantissas in fixed point, where multiplying by a power of ten's fraction is a wrapping add.

use std::sync::LazyLock;

use crate::digits::Digits;
use crate::scorer::Scorer;
use crate::statistic::Statistic;

/// A decade is divided into 2^14 slots. The narrowest digit pair, 99, is 72 slots wide.
pub(super) const SLOT_BITS: u32 = 14;
pub(super) const SLOTS: usize = 1 << SLOT_BITS;
pub(super) const PAIRS: usize = 90;

pub(super) struct Grid {
    /// The first slot of each digit pair, and then the end of the decade.
    pub(super) starts: [u16; PAIRS + 1],
    /// For two decades, so that a shifted slot need not wrap around.
    pub(super) cell_of_slot: [u8; 2 * SLOTS],
    pub(super) benford: Vec<f64>,
    pub(super) first_benford: Vec<f64>,
    /// Each pair's log likelihood ratio for half of the pairs being uniform (eq. 12). They are
    /// multiples of 2^-24, so that their sums are exact in any order.
    pub(super) uniform_weights: [f64; PAIRS],
    /// The same for nine in ten, which tells heavy uniform fraud from a lean in the first digit.
    pub(super) heavy_uniform_weights: [f64; PAIRS],
    pub(super) first_digit_scorer: Scorer,
}

pub(super) static GRID: LazyLock<Grid> = LazyLock::new(|| {
    let starts = std::array::from_fn(|cell| {
        (libm::log10(1.0 + cell as f64 / 10.0) * SLOTS as f64).round() as u16
    });
    let (benford, first_benford) = (Digits::FirstTwo.benford(), Digits::First.benford());
    let unit = f64::from(1 << 24);
    Grid {
        starts,
        cell_of_slot: std::array::from_fn(|slot| {
            starts.partition_point(|&start| usize::from(start) <= slot % SLOTS) as u8 - 1
        }),
        uniform_weights: std::array::from_fn(|cell| {
            (libm::log(0.5 + 1.0 / (180.0 * benford[cell])) * unit).round() / unit
        }),
        heavy_uniform_weights: std::array::from_fn(|cell| libm::log(0.1 + 0.01 / benford[cell])),
        first_digit_scorer: Scorer::fixed(Statistic::ChiSquare, &first_benford)
            .expect("Benford's law is a law"),
        benford,
        first_benford,
    }
});

impl Grid {
    /// The slot of a value with this logarithm, kept inside the cell of its exact digits.
    pub(super) fn slot(&self, log: f64, cell: usize) -> u16 {
        let (first, last) = (i64::from(self.starts[cell]), i64::from(self.starts[cell + 1]) - 1);
        let unwrapped = ((log + 400.0) * SLOTS as f64) as i64;
        // Measured from the cell's start, since rounding may put 999.99... in the next decade.
        let offset =
            (unwrapped - first + SLOTS as i64 / 2).rem_euclid(SLOTS as i64) - SLOTS as i64 / 2;
        (first + offset).clamp(first, last) as u16
    }
}

/// The values of one group, which a replicate moves together.
#[derive(Debug)]
pub(super) struct Group {
    /// Slots, each with the number of values in it.
    pub(super) points: Vec<(u16, u32)>,
    /// The group takes one of 2^`shift_bits` evenly spaced shifts. They form a cyclic group that
    /// includes no shift at all, so the test is an exact randomisation test however few they are.
    pub(super) shift_bits: u32,
}

impl Group {
    /// A group of the values in `slots`, out of `total` values of the trader.
    pub(super) fn new(slots: &mut [u16], total: usize) -> Self {
        // Shifts in proportion to size keep every trader's tables small, and its p-values fine.
        let shift_bits = (4096 * slots.len() / total).max(128).ilog2();
        let points = if slots.len() < SLOTS / 8 {
            slots.iter().map(|&slot| (slot, 1)).collect()
        } else {
            slots.sort_unstable();
            slots.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32)).collect()
        };
        Self { points, shift_bits }
    }
}
