//! Tests on whole significands, with a null that is cut to the data's own numbers of digits.
//!
//! Sum invariance follows Barabesi, Cerasa, Cerioli and Perrotta (2022). The fractional significand
//! catches forgers who get the first digit right.

use std::f64::consts::LOG10_E;
use std::sync::{Arc, LazyLock};

use fearless_simd::Level;
use rayon::prelude::*;

use crate::diagnostics::significand;
use crate::digits::{Decimal, leading};
use crate::driver::{Null, Prepared, Sample, Track, TraderTest};
use crate::error::require;
use crate::sampling::{CellLaw, MultinomialSum, Seed};
use crate::{Context, LANES, Lanes, Result};

/// The p-values read this many digits of each value, which makes a replicate a few multinomials
/// whatever the sample size.
const DEPTH: u32 = 4;
const FRACTIONS: usize = 1000;

/// Q from each first digit's sum of significands.
fn sum_invariance(sums: &[f64; 9], size: f64) -> f64 {
    // The covariance is a diagonal less a rank-one term, so Sherman-Morrison inverts it.
    let (mut square, mut linear, mut trace) = (0.0, 0.0, 0.0);
    for (index, sum) in sums.iter().enumerate() {
        let (gap, variance) = (sum / size - LOG10_E, LOG10_E * (index as f64 + 1.5));
        square += gap * gap / variance;
        linear += LOG10_E * gap / variance;
        trace += LOG10_E * LOG10_E / variance;
    }
    size * (square + linear * linear / (1.0 - trace))
}

/// The distribution function of a Benford significand's fractional part.
fn fraction_law(fraction: f64) -> f64 {
    libm::log10((1..=9).map(|digit| 1.0 + fraction / f64::from(digit)).product())
}

/// The scaled Kolmogorov-Smirnov distance, from the law's value and the count at each sorted point.
fn fraction_distance(points: impl Iterator<Item = (f64, u32)>, size: f64) -> f64 {
    let (mut seen, mut distance) = (0.0, 0.0f64);
    for (law, count) in points {
        let next = seen + f64::from(count);
        distance = distance.max(law * size - seen).max(next - law * size);
        seen = next;
    }
    distance / size.sqrt()
}

/// Q and the fractional-significand distance of positive values, at full precision.
pub fn statistics(values: &[f64]) -> [f64; 2] {
    let mut significands: Vec<f64> = values.par_iter().map(|&value| significand(value)).collect();
    let mut sums = [0.0; 9];
    for s in &mut significands {
        sums[*s as usize - 1] += *s;
        *s -= f64::from(*s as u32);
    }
    significands.par_sort_unstable_by_key(|fraction| fraction.to_bits());
    significands.par_iter_mut().for_each(|fraction| *fraction = fraction_law(*fraction));
    let size = values.len() as f64;
    [sum_invariance(&sums, size), fraction_distance(significands.iter().map(|&law| (law, 1)), size)]
}

/// Both statistics for a block of counts over the first four digits.
fn score(counts: &[Lanes<u32>], size: u32) -> [Lanes<f64>; 2] {
    static LAW: LazyLock<Vec<f64>> = LazyLock::new(|| {
        (0..FRACTIONS).map(|at| fraction_law(at as f64 / FRACTIONS as f64)).collect()
    });
    let (mut sums, mut fractions) = ([[0u64; LANES]; 9], vec![[0; LANES]; FRACTIONS]);
    for (cell, count) in counts.iter().enumerate() {
        for lane in 0..LANES {
            sums[cell / FRACTIONS][lane] +=
                u64::from(count[lane]) * u64::from((cell + FRACTIONS) as u32);
            fractions[cell % FRACTIONS][lane] += count[lane];
        }
    }
    let size = f64::from(size);
    [
        std::array::from_fn(|lane| {
            sum_invariance(
                &std::array::from_fn(|digit| sums[digit][lane] as f64 / FRACTIONS as f64),
                size,
            )
        }),
        std::array::from_fn(|lane| {
            fraction_distance(
                LAW.iter().zip(&fractions).map(|(&law, count)| (law, count[lane])),
                size,
            )
        }),
    ]
}

/// Benford's law of the first one to four digits.
static LAWS: LazyLock<Vec<Arc<CellLaw>>> = LazyLock::new(|| {
    let law = |depth: u32| {
        let leads = 10u32.pow(depth)..10u32.pow(depth + 1);
        CellLaw::new(
            &leads.map(|lead| libm::log10(1.0 + 1.0 / f64::from(lead))).collect::<Vec<_>>(),
        )
    };
    (0..DEPTH).map(law).collect::<Result<_>>().expect("Benford's law is a law")
});

/// Compares one sample, as trader 0, with Benford significands cut as short as its own.
#[derive(Debug)]
pub struct SignificandTest {
    counts: Vec<u32>,
    /// How many values have one, two, three, and four or more significant digits.
    lengths: [u32; DEPTH as usize],
    seed: Seed,
}

impl SignificandTest {
    /// The test of some positive, finite values.
    pub fn new(values: &[f64], seed: Seed) -> Result<Self> {
        let usable = values.iter().all(|value| *value > 0.0 && value.is_finite());
        require(
            usable && (1..=1 << 31).contains(&values.len()),
            "a sample holds from 1 to 2^31 positive values",
        )?;
        let read = |&value: &f64| {
            let decimal = Decimal::of(value);
            (leading(decimal.mantissa, DEPTH) as u16, decimal.significant_digits().min(DEPTH) as u8)
        };
        let mut test = Self { counts: vec![0; 9 * FRACTIONS], lengths: [0; DEPTH as usize], seed };
        for (lead, length) in values.par_iter().map(read).collect::<Vec<_>>() {
            test.counts[usize::from(lead) - FRACTIONS] += 1;
            test.lengths[usize::from(length) - 1] += 1;
        }
        Ok(test)
    }
}

impl TraderTest for SignificandTest {
    fn scores(&self) -> usize {
        2
    }

    fn prepare(&self, _: &[usize], context: &Context) -> Result<Prepared<'_>> {
        let size = self.lengths.iter().sum();
        let counts: Vec<Lanes<u32>> = self.counts.iter().map(|&count| [count; LANES]).collect();
        let tracks = (0..)
            .zip(score(&counts, size))
            .map(|(index, scores)| Track::new(index, scores[0], 0.0))
            .collect();
        let samplers =
            LAWS.iter().zip(self.lengths).map(|part| MultinomialSum::new([part])).collect();
        let null =
            SignificandNull { samplers, size, seed: self.seed, level: context.level, counts };
        Ok(Prepared {
            null: Box::new(null),
            samples: vec![Sample { tested: size, groups: size, ..Sample::default() }],
            tracks,
        })
    }
}

struct SignificandNull {
    samplers: Vec<MultinomialSum>,
    size: u32,
    seed: Seed,
    level: Level,
    counts: Vec<Lanes<u32>>,
}

impl Null for SignificandNull {
    fn draw(&mut self, block: u64, _: &[Option<f64>], scores: &mut [Lanes<f64>]) {
        let size = self.size;
        scores.copy_from_slice(&score(self.counts(block), size));
    }

    fn counts(&mut self, block: u64) -> &[Lanes<u32>] {
        // Each pass pads the shorter significands with a zero, and adds those one digit longer.
        let mut cells = 9;
        self.counts.fill([0; LANES]);
        for (depth, sampler) in (0..).zip(&self.samplers) {
            for cell in (1..cells / 10).rev() {
                self.counts[10 * cell] = std::mem::take(&mut self.counts[cell]);
            }
            sampler.add(
                self.level,
                self.seed.branch(block).branch(depth),
                &mut self.counts[..cells],
            );
            cells *= 10;
        }
        &self.counts
    }
}
