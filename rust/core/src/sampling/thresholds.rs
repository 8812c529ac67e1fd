//! Draws from a law of up to ten cells, 32 replicates at a time.
//!
//! A draw is 15 random bits, and a cell's count is the number of draws under its cumulative
//! threshold less those under the one before. Each replicate rounds the thresholds up or down at
//! random, so that the cell probabilities are right to 2^-31 and not just to 2^-15.

use std::hint::black_box;

use fearless_simd::{i16x32, mask16x32, prelude::*, u16x32};

use super::VectorRng;
use crate::{LANES, Lanes};

pub(crate) const MOST_CELLS: usize = 10;
pub(crate) const CUTS: usize = MOST_CELLS - 1;

/// Draws that a [`Counter`] can take between flushes.
pub(crate) const CAPACITY: u32 = u16::MAX as u32;

/// A cumulative probability as its whole number of 2^-15 steps, less 2^15, and the fraction left.
#[inline(always)]
pub(crate) fn split(cumulative: f64) -> (i16, u16) {
    let fixed = (cumulative * 2_147_483_648.0 + 0.5).min(2_147_483_648.0) as u32;
    ((fixed >> 16) as i16 ^ i16::MIN, fixed as u16)
}

/// The cumulative probabilities of one law.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Thresholds([(i16, u16); CUTS]);

impl Thresholds {
    pub(crate) fn new(probabilities: &[f64]) -> Self {
        let mut cumulative = 0.0;
        Self(std::array::from_fn(|cell| {
            cumulative += probabilities.get(cell).unwrap_or(&0.0);
            split(cumulative)
        }))
    }
}

/// Adds one where a comparison holds.
#[derive(Clone, Copy)]
struct Step<S: Simd>(i16x32<S>);

impl<S: Simd> Step<S> {
    /// AVX-512 adds under a mask in one instruction. Were the one not hidden from the compiler, it
    /// would first widen each mask to a vector, as it does best for narrower processors.
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self(i16x32::splat(simd, if S::i16s::LEN == LANES { black_box(1) } else { 1 }))
    }

    #[inline(always)]
    fn after(self, counts: i16x32<S>, holds: mask16x32<S>) -> i16x32<S> {
        holds.select(counts + self.0, counts)
    }
}

/// Each replicate's rounded thresholds.
pub(crate) struct Cuts<S: Simd>([i16x32<S>; CUTS]);

impl<S: Simd> Cuts<S> {
    /// The same law in every lane.
    #[inline(always)]
    pub(crate) fn shared(simd: S, law: &Thresholds, rng: &mut VectorRng<S>) -> Self {
        let (mut cuts, dither) = (Self([i16x32::splat(simd, 0); CUTS]), rng.next());
        for cut in 0..CUTS {
            let (whole, fraction) = law.0[cut];
            cuts.round(cut, i16x32::splat(simd, whole), u16x32::splat(simd, fraction), dither);
        }
        cuts
    }

    /// A law of its own in each lane, given as cell weights that sum to `total`.
    #[inline(always)]
    pub(crate) fn per_lane(
        simd: S,
        weights: &[Lanes<f64>],
        total: f64,
        rng: &mut VectorRng<S>,
    ) -> Self {
        let (mut cuts, dither) = (Self([i16x32::splat(simd, 0); CUTS]), rng.next());
        let mut cumulative = [0.0; LANES];
        for cut in 0..CUTS.min(weights.len() - 1) {
            let (mut whole, mut fraction) = ([0; LANES], [0; LANES]);
            for lane in 0..LANES {
                cumulative[lane] += weights[cut][lane];
                (whole[lane], fraction[lane]) = split(cumulative[lane] / total);
            }
            cuts.round(
                cut,
                i16x32::from_slice(simd, &whole),
                u16x32::from_slice(simd, &fraction),
                dither,
            );
        }
        cuts
    }

    #[inline(always)]
    fn round(&mut self, cut: usize, whole: i16x32<S>, fraction: u16x32<S>, dither: u16x32<S>) {
        self.0[cut] = dither.simd_lt(fraction).select(whole + 1, whole);
    }
}

/// How many draws fell under each threshold since the last flush.
pub(crate) struct Counter<S: Simd> {
    under: [i16x32<S>; CUTS],
    draws: i16x32<S>,
    step: Step<S>,
}

impl<S: Simd> Counter<S> {
    #[inline(always)]
    pub(crate) fn new(simd: S) -> Self {
        Self {
            under: [i16x32::splat(simd, 0); CUTS],
            draws: i16x32::splat(simd, 0),
            step: Step::new(simd),
        }
    }

    #[inline(always)]
    fn count<const USED: usize>(&mut self, cuts: &Cuts<S>, draw: i16x32<S>) {
        for cut in 0..USED {
            self.under[cut] = self.step.after(self.under[cut], draw.simd_lt(cuts.0[cut]));
        }
    }

    /// Draw as often in every lane, from a law with at most one cell more than `USED`.
    #[inline(always)]
    pub(crate) fn draw<const USED: usize>(
        &mut self,
        cuts: &Cuts<S>,
        draws: u32,
        rng: &mut VectorRng<S>,
    ) {
        for _ in 0..draws {
            // Signed, because AVX2 and SSE have no unsigned comparison.
            self.count::<USED>(cuts, (rng.next() | 0x8000).bitcast());
        }
        self.draws += draws as i16;
    }

    /// Draw a number of times, under 2^15, that differs between the lanes.
    #[inline(always)]
    pub(crate) fn draw_each(
        &mut self,
        simd: S,
        cuts: &Cuts<S>,
        draws: &Lanes<u32>,
        rng: &mut VectorRng<S>,
    ) {
        let draws = i16x32::from_slice(simd, &draws.map(|draws| draws as i16));
        for turn in 0..draws.reduce_max() {
            // Zero is under no threshold.
            self.count::<CUTS>(
                cuts,
                (rng.next() | 0x8000).bitcast::<i16x32<S>>() & draws.simd_gt(turn).to_vector(),
            );
        }
        self.draws += draws;
    }

    /// Add the draws to `counts` and start again.
    #[inline(always)]
    pub(crate) fn flush(&mut self, simd: S, counts: &mut [Lanes<u32>]) {
        let last = counts.len() - 1;
        let mut before = [0i16; LANES];
        for (cell, count) in counts.iter_mut().enumerate() {
            let under = if cell < last { self.under[cell] } else { self.draws }.to_array();
            for lane in 0..LANES {
                count[lane] += u32::from(under[lane].wrapping_sub(before[lane]) as u16);
            }
            before = under;
        }
        *self = Self::new(simd);
    }
}
