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
use crate::driver::{Comparison, Null, Prepared, Sample, TraderTest};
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

/// The scaled Kolmogorov-Smirnov distance. Each sorted point comes with the law's distribution
/// function just before it and at it, and with its count.
fn fraction_distance(points: impl Iterator<Item = (f64, f64, u32)>, size: f64) -> f64 {
    let (mut seen, mut distance) = (0.0, 0.0f64);
    for (before, at, count) in points {
        let next = seen + f64::from(count);
        distance = distance.max(before * size - seen).max(next - at * size);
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
    [
        sum_invariance(&sums, size),
        fraction_distance(significands.iter().map(|&law| (law, law, 1)), size),
    ]
}

/// Benford's law of the first four digits of a value with exactly one, two, three or four
/// significant digits, and with more. Each law leaves out the zeros that pad it.
static LAWS: LazyLock<Vec<Arc<CellLaw>>> = LazyLock::new(|| {
    let law = |length: u32| {
        let first = 10u32.pow(length.min(DEPTH) - 1);
        let is_possible = |lead: u32| length > DEPTH || !lead.is_multiple_of(10);
        let weight =
            |lead: u32| if is_possible(lead) { libm::log1p(1.0 / f64::from(lead)) } else { 0.0 };
        let total: f64 = (first..10 * first).map(weight).sum();
        CellLaw::new(&(first..10 * first).map(|lead| weight(lead) / total).collect::<Vec<_>>())
    };
    (1..=DEPTH + 1).map(law).collect::<Result<_>>().expect("Benford's law is a law")
});

/// Compares one sample, as trader 0, with Benford significands cut as short as its own.
///
/// The fractional parts are measured from the law of those cut significands. From the uncut law,
/// every round amount would add to the distance alike, and hide all else. Values of one digit stay
/// as they are in every replicate, since their law depends on how they came to be so short.
#[derive(Debug)]
pub struct SignificandTest {
    counts: Vec<u32>,
    /// How many values follow each of the `LAWS`.
    lengths: [u32; DEPTH as usize + 1],
    /// The first digits of the values that have no other.
    singles: [u32; 9],
    /// The distribution function of the cut fractional part, from 0 to 1.
    cut_law: Vec<f64>,
    size: u32,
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
            (
                leading(decimal.mantissa, DEPTH) as u16,
                decimal.significant_digits().min(DEPTH + 1) as u8,
            )
        };
        let mut singles = [0; 9];
        let (mut counts, mut lengths) = (vec![0; 9 * FRACTIONS], [0; DEPTH as usize + 1]);
        for (lead, length) in values.par_iter().map(read).collect::<Vec<_>>() {
            counts[usize::from(lead) - FRACTIONS] += 1;
            lengths[usize::from(length) - 1] += 1;
            singles[usize::from(lead) / FRACTIONS - 1] += u32::from(length == 1);
        }
        let mut cut_law = vec![0.0; FRACTIONS + 1];
        for (law, count) in LAWS.iter().zip(lengths) {
            let padding = 9 * FRACTIONS / law.probabilities().len();
            for (cell, p) in law.probabilities().iter().enumerate() {
                cut_law[cell * padding % FRACTIONS + 1] +=
                    p * f64::from(count) / values.len() as f64;
            }
        }
        (0..FRACTIONS).for_each(|at| cut_law[at + 1] += cut_law[at]);
        Ok(Self { counts, lengths, singles, cut_law, size: values.len() as u32, seed })
    }

    /// Both statistics for a block of counts over the first four digits.
    fn score(&self, counts: &[Lanes<u32>]) -> [Lanes<f64>; 2] {
        let (mut sums, mut fractions) = ([[0u64; LANES]; 9], vec![[0; LANES]; FRACTIONS]);
        for (cell, count) in counts.iter().enumerate() {
            for lane in 0..LANES {
                sums[cell / FRACTIONS][lane] +=
                    u64::from(count[lane]) * u64::from((cell + FRACTIONS) as u32);
                fractions[cell % FRACTIONS][lane] += count[lane];
            }
        }
        let size = f64::from(self.size);
        let q = |lane: usize| {
            sum_invariance(&sums.map(|sum| sum[lane] as f64 / FRACTIONS as f64), size)
        };
        let distance = |lane: usize| {
            let points = self.cut_law.windows(2).zip(&fractions);
            // Rounded, so that the float error of the law cannot break a tie.
            (fraction_distance(points.map(|(law, count)| (law[0], law[1], count[lane])), size)
                * 1e9)
                .round()
                / 1e9
        };
        [std::array::from_fn(q), std::array::from_fn(distance)]
    }
}

impl TraderTest for SignificandTest {
    fn scores(&self) -> usize {
        2
    }

    fn prepare(&self, _: &[usize], context: &Context) -> Result<Prepared<'_>> {
        let counts: Vec<Lanes<u32>> = self.counts.iter().map(|&count| [count; LANES]).collect();
        let comparisons = (0..)
            .zip(self.score(&counts))
            .map(|(index, scores)| Comparison::new(index, scores[0], 0.0))
            .collect();
        let samplers =
            LAWS.iter().zip(self.lengths).map(|part| MultinomialSum::new([part])).collect();
        let null = SignificandNull { test: self, samplers, level: context.level, counts };
        let sample = Sample { tested: self.size, groups: self.size, ..Sample::default() };
        Ok(Prepared { null: Box::new(null), samples: vec![sample], comparisons })
    }
}

struct SignificandNull<'a> {
    test: &'a SignificandTest,
    samplers: Vec<MultinomialSum>,
    level: Level,
    counts: Vec<Lanes<u32>>,
}

impl Null for SignificandNull<'_> {
    fn scores(&self) -> usize {
        2
    }

    fn draw(&mut self, block: u64, _: &[Option<f64>], scores: &mut [Lanes<f64>]) -> Result<()> {
        let test = self.test;
        scores.copy_from_slice(&test.score(self.counts(block)));
        Ok(())
    }

    fn counts(&mut self, block: u64) -> &[Lanes<u32>] {
        self.counts.fill([0; LANES]);
        self.counts
            .iter_mut()
            .zip(self.test.singles)
            .for_each(|(cell, count)| *cell = [count; LANES]);
        let mut filled = 9;
        for (length, (sampler, law)) in (0..).zip(self.samplers.iter().zip(LAWS.iter())).skip(1) {
            let cells = law.probabilities().len();
            // The shorter significands drawn so far are padded with a zero.
            for cell in (1..filled).rev().filter(|_| cells > filled) {
                self.counts[10 * cell] = std::mem::take(&mut self.counts[cell]);
            }
            sampler.add(
                self.level,
                self.test.seed.branch(block).branch(length),
                &mut self.counts[..cells],
            );
            filled = cells;
        }
        &self.counts
    }
}
