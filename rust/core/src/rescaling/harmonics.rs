//! The weights of the uniform score, made to suit one trader's groups.
//!
//! The score is a sum of waves around the decade. A trader of one good has narrow groups, and shifting
//! those swings the long waves widely, which drowns the short ones that show the edge at each power of
//! ten. So each wave is damped by as much as its variance exceeds that of independent values. A shift
//! turns a group's waves but keeps their size, so every replicate would get the same weights.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use super::grid::{GRID, Group, PAIRS, SLOT_BITS, SLOTS};

const WAVES: usize = 16;
const PHASE_BITS: u32 = 9;
/// Independent values seldom have more than this many times their expected variance.
const USUAL: f32 = 2.0;
/// Until the longest wave has this many times that variance, damping would gain nothing.
const NARROW: f32 = 6.0;

struct Waves {
    /// The cosines and then the sines of each phase.
    at_phase: Vec<[f32; 2 * WAVES]>,
    /// Each wave's part in the weight of each pair.
    parts: [[f64; PAIRS]; WAVES],
}

static TABLE: LazyLock<Waves> = LazyLock::new(|| {
    let angle = |wave: usize, slot: f64| TAU * (wave + 1) as f64 * slot / SLOTS as f64;
    let at_phase = |phase: usize| {
        let slot = (phase as f64 + 0.5) * f64::from(1 << (SLOT_BITS - PHASE_BITS));
        std::array::from_fn(|at| {
            let of = if at < WAVES { libm::cos } else { libm::sin };
            of(angle(at % WAVES, slot)) as f32
        })
    };
    let part = |wave: usize| {
        // The means of the cosine and of the sine over each pair's cell.
        let means: [(f64, f64); PAIRS] = std::array::from_fn(|cell| {
            let [from, to] = [cell, cell + 1].map(|at| angle(wave, GRID.starts[at].into()));
            let width = to - from;
            ((libm::sin(to) - libm::sin(from)) / width, (libm::cos(from) - libm::cos(to)) / width)
        });
        let size = |of: fn(&(f64, f64)) -> f64| -> f64 {
            (0..PAIRS)
                .map(|cell| {
                    2.0 * GRID.uniform_weights[cell] * GRID.benford[cell] * of(&means[cell])
                })
                .sum()
        };
        let (cosine, sine) = (size(|mean| mean.0), size(|mean| mean.1));
        means.map(|mean| cosine * mean.0 + sine * mean.1)
    };
    Waves {
        at_phase: (0..1 << PHASE_BITS).map(at_phase).collect(),
        parts: std::array::from_fn(part),
    }
});

/// The weight of each pair for these groups of `size` values, in multiples of 2^-24.
pub(super) fn uniform_weights(groups: &[Group], size: u32) -> [f64; PAIRS] {
    let (table, mut variances) = (&*TABLE, [0.0f32; WAVES]);
    for group in groups {
        let mut sums = [0.0f32; 2 * WAVES];
        for &(slot, count) in &group.points {
            let waves = &table.at_phase[usize::from(slot >> (SLOT_BITS - PHASE_BITS))];
            for at in 0..2 * WAVES {
                sums[at] += waves[at] * count as f32;
            }
        }
        for wave in 0..WAVES {
            variances[wave] += sums[wave].powi(2) + sums[WAVES + wave].powi(2);
        }
    }
    let mut weights = GRID.uniform_weights;
    if variances[0] < NARROW * size as f32 {
        return weights;
    }
    for (variance, parts) in variances.iter().zip(&table.parts) {
        let damping = f64::from(1.0 - USUAL * size as f32 / variance);
        if damping > 0.0 {
            let unit = f64::from(1 << 24);
            for (weight, part) in weights.iter_mut().zip(parts) {
                *weight -= (damping * part * unit).round_ties_even() / unit;
            }
        }
    }
    weights
}
