//! A Poisson regression of binned counts: a cubic in the logarithm, plus some invented values.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::bins::Bins;

const TERMS: usize = 5;
const SHARE: usize = 4;
/// A crowd is at most this wide in log10, which lets an amount double over the period.
const WIDEST_CROWD: f64 = 0.31;
const MOST_CROWDS: usize = 6;
/// For the choice of its two ends among some hundred places, and of its height.
const CROWD_CHARGE: f64 = 8.0;
/// Recurring amounts more often drift little than much. This is the charge for a whole decade.
const WIDTH_CHARGE: f64 = 10.0;
/// It keeps the coefficients finite where some bins are all empty.
const RIDGE: f64 = 1e-3;

/// Where invented values would lie.
#[derive(Clone, Default)]
pub(super) struct Term {
    /// The count in each bin, if all values were invented.
    pub(super) counts: Vec<f64>,
    /// The same beyond the bins, where the trader has no values.
    pub(super) unseen: f64,
}

#[derive(Clone)]
pub(super) struct Fit {
    term: Term,
    /// Those of the cubic, and then the invented share.
    coefficients: [f64; TERMS],
    /// Runs of bins that each have a density of their own, and no part in the regression.
    pub(super) crowds: Vec<Range<usize>>,
    /// The count that the regression expects in each bin, or 0 in a crowd.
    pub(super) expected: Vec<f64>,
    likelihood: f64,
}

/// The log likelihood ratio for `count` of `total` values lying where `expected` of them should.
pub(super) fn excess_gain(count: f64, expected: f64, total: f64) -> f64 {
    let part =
        |own: f64, due: f64| if own > 0.0 { own * libm::log(own / due.max(1e-300)) } else { 0.0 };
    if count > expected {
        part(count, expected) + part(total - count, total - expected)
    } else {
        0.0
    }
}

/// Whether that ratio could be over `bar`. Pearson's statistic bounds it, and takes no logarithm.
pub(super) fn could_gain(count: f64, expected: f64, total: f64, bar: f64) -> bool {
    count > expected && (count - expected).powi(2) * total > bar * expected * (total - expected)
}

/// Legendre's polynomials keep the equations well conditioned.
#[inline]
fn powers(x: f64) -> [f64; SHARE] {
    [1.0, x, 1.5 * x * x - 0.5, (2.5 * x * x - 1.5) * x]
}

/// The exponential from -300 to 700, to 11 digits. It has no branch, so that loops vectorise.
#[inline(always)]
fn exp(power: f64) -> f64 {
    // Adding this leaves the nearest whole number in the last bits.
    const ROUNDING: f64 = 1.5 * (1u64 << 52) as f64;
    let power = if power > -300.0 { power } else { -300.0 };
    let power = if power < 700.0 { power } else { 700.0 };
    let shifted = power * LOG2_E + ROUNDING;
    let rest = power - (shifted - ROUNDING) * LN_2;
    let mut series = 1.0 / 362_880.0;
    for factorial in [40_320.0, 5_040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series * rest + 1.0 / factorial;
    }
    series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// The logarithm of a positive, normal number, to 12 digits. It has no branch either.
#[inline(always)]
fn ln(number: f64) -> f64 {
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    // The rest is from the root of a half to the root of 2.
    let exponent = number.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let rest = f64::from_bits(number.to_bits().wrapping_sub(exponent.wrapping_sub(1023) << 52));
    let ratio = (rest - 1.0) / (rest + 1.0);
    let mut series = 1.0 / 13.0;
    for odd in [11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * (ratio * ratio) + 1.0 / odd;
    }
    (f64::from_bits(TWO_TO_52.to_bits() | exponent) - (TWO_TO_52 + 1023.0)) * LN_2
        + 2.0 * ratio * series
}

/// Sums are kept in this many lanes on any processor, so that they vectorise and yet agree.
const WIDTH: usize = 4;

/// The lanes of a column from `first` on, with zeros beyond its end.
#[inline(always)]
fn lanes(column: &[f64], first: usize) -> [f64; WIDTH] {
    let padded = || std::array::from_fn(|lane| column.get(first + lane).copied().unwrap_or(0.0));
    column[first..].first_chunk().copied().unwrap_or_else(padded)
}

impl Fit {
    pub(super) fn smooth(bins: &Bins) -> Self {
        let density = bins.counts.iter().sum::<f64>() / bins.widths.iter().sum::<f64>();
        let mut fit = Self {
            term: Term { counts: vec![0.0; bins.len()], ..Term::default() },
            coefficients: [libm::log(density), 0.0, 0.0, 0.0, 0.0],
            crowds: Vec::new(),
            expected: vec![0.0; bins.len()],
            likelihood: 0.0,
        };
        fit.maximise(bins);
        fit
    }

    /// Fit again with a term, and with whatever crowds are then worth their charge.
    pub(super) fn with(&self, bins: &Bins, term: Term) -> Self {
        let mut fit = Self { term, ..self.clone() };
        fit.coefficients[0] += libm::log(0.7);
        fit.coefficients[SHARE] = 0.3;
        fit.maximise(bins);
        fit.with_crowds(bins)
    }

    pub(super) fn with_crowds(mut self, bins: &Bins) -> Self {
        while self.crowds.len() < MOST_CROWDS
            && let Some(crowd) = self.best_crowd(bins)
        {
            let mut wider = self.clone();
            wider.crowds.push(crowd);
            wider.maximise(bins);
            if wider.merit() <= self.merit() {
                break;
            }
            self = wider;
        }
        self
    }

    /// The log likelihood less the charge for each crowd.
    pub(super) fn merit(&self) -> f64 {
        self.likelihood - CROWD_CHARGE * self.crowds.len() as f64
    }

    /// The run of bins with the largest excess, unless refitting could hardly make it pay.
    fn best_crowd(&self, bins: &Bins) -> Option<Range<usize>> {
        // Each filled bin with its count, and the expected count and the width before and after it.
        let (mut filled, mut before) = (Vec::new(), (0.0, 0.0));
        for at in 0..bins.len() {
            let is_taken = self.crowds.iter().any(|crowd| crowd.contains(&at));
            // No run reaches across a crowd.
            let width = if is_taken { WIDEST_CROWD } else { bins.widths[at] };
            let after = (before.0 + self.expected[at], before.1 + width);
            if bins.counts[at] > 0.0 && !is_taken {
                filled.push((at, bins.counts[at], before, after));
            }
            before = after;
        }
        let total: f64 = filled.iter().map(|bin| bin.1).sum();
        let (mut best, mut bar) = (None, CROWD_CHARGE / 2.0);
        for (first, &(start, _, before, _)) in filled.iter().enumerate() {
            let mut count = 0.0;
            for &(last, own, _, after) in &filled[first..] {
                if after.1 - before.1 > WIDEST_CROWD {
                    break;
                }
                count += own;
                let expected = after.0 - before.0;
                if count >= 3.0 && could_gain(count, expected, total, 2.0 * bar) {
                    let gain = excess_gain(count, expected, total);
                    if gain > bar {
                        (best, bar) = (Some(start..last + 1), gain);
                    }
                }
            }
        }
        best
    }

    /// Set `expected` from the coefficients, and give the regression's penalised log likelihood.
    fn evaluate(&mut self, bins: &Bins) -> f64 {
        let share = self.coefficients[SHARE];
        let penalty = -share * self.term.unseen
            - RIDGE / 2.0 * self.coefficients[1..SHARE].iter().map(|own| own * own).sum::<f64>();
        let (own, size) = (self.coefficients, bins.len());
        let (places, widths) = (&bins.places[..size], &bins.widths[..size]);
        let (expected, invented) = (&mut self.expected[..size], &self.term.counts[..size]);
        dispatch!(Level::new(), _ => for at in 0..size {
            let powers = powers(places[at]);
            let log = own[0] + powers[1] * own[1] + powers[2] * own[2] + powers[3] * own[3];
            expected[at] = widths[at] * exp(log) + share * invented[at];
        });
        self.crowds.iter().for_each(|crowd| self.expected[crowd.clone()].fill(0.0));
        let sums = dispatch!(Level::new(), _ => {
            let mut sums = [0.0; WIDTH];
            for first in (0..size).step_by(WIDTH) {
                let expected = lanes(&self.expected, first);
                (0..WIDTH).for_each(|lane| sums[lane] -= expected[lane]);
            }
            for filled in bins.filled.chunks(WIDTH) {
                let (mut counts, mut densities) = ([0.0; WIDTH], [0.0; WIDTH]);
                for (lane, &at) in filled.iter().enumerate() {
                    (counts[lane], densities[lane]) = (bins.counts[at], self.expected[at] / widths[at]);
                }
                for lane in 0..WIDTH {
                    sums[lane] += counts[lane] * ln(if densities[lane] > 0.0 { densities[lane] } else { 1.0 });
                }
            }
            sums
        });
        penalty + sums.iter().sum::<f64>()
    }

    /// Fisher's scoring, with steps that are halved until they gain.
    fn maximise(&mut self, bins: &Bins) {
        let mut likelihood = self.evaluate(bins);
        for _ in 0..40 {
            let (step, promise) = self.newton_step(bins);
            // Less than this changes no decision.
            if promise.is_nan() || promise < 0.05 {
                break;
            }
            let start = self.coefficients;
            let reached = (0..30).find_map(|halvings| {
                let share = 0.5f64.powi(halvings);
                self.coefficients = std::array::from_fn(|term| start[term] + share * step[term]);
                self.coefficients[SHARE] = self.coefficients[SHARE].max(start[SHARE] / 10.0);
                Some(self.evaluate(bins)).filter(|&reached| reached > likelihood)
            });
            let Some(reached) = reached else { break };
            likelihood = reached;
        }
        let of_crowd = |crowd: &Range<usize>| {
            let count: f64 = bins.counts[crowd.clone()].iter().sum();
            // An amount that hardly drifts is far narrower than its bin. The ends lie inside the range.
            let ((low, high), whole) =
                (bins.ends(crowd), bins.widths[crowd.clone()].iter().sum::<f64>());
            let width =
                (libm::log10(high / low) * (count + 3.0) / (count - 1.0)).clamp(whole / 8.0, whole);
            count * libm::log(count / width) - count - WIDTH_CHARGE * whole
        };
        self.likelihood = likelihood + self.crowds.iter().map(of_crowd).sum::<f64>();
    }

    /// The bins' part in the gradient, and in the upper triangle of the curvature.
    #[inline(always)]
    fn derivatives(&self, bins: &Bins) -> ([f64; TERMS], [[f64; TERMS]; TERMS]) {
        let (mut slopes, mut bends) = ([[0.0; WIDTH]; TERMS], [[[0.0; WIDTH]; TERMS]; TERMS]);
        for first in (0..bins.len()).step_by(WIDTH) {
            let (expected, invented) =
                (lanes(&self.expected, first), lanes(&self.term.counts, first));
            let (counts, places) = (lanes(&bins.counts, first), lanes(&bins.places, first));
            let (mut regressors, mut residuals) = ([[0.0; WIDTH]; TERMS], [0.0; WIDTH]);
            for lane in 0..WIDTH {
                // Nothing is expected in a crowd, which has no part in the regression.
                let (is_exposed, ratio) = (expected[lane] > 0.0, invented[lane] / expected[lane]);
                let ratio = if is_exposed { ratio } else { 0.0 };
                residuals[lane] = if is_exposed { counts[lane] - expected[lane] } else { 0.0 };
                let (honest, powers) =
                    (1.0 - self.coefficients[SHARE] * ratio, powers(places[lane]));
                (0..SHARE).for_each(|term| regressors[term][lane] = powers[term] * honest);
                regressors[SHARE][lane] = if ratio < 1e6 { ratio } else { 1e6 };
            }
            for row in 0..TERMS {
                for lane in 0..WIDTH {
                    slopes[row][lane] += residuals[lane] * regressors[row][lane];
                }
                for column in 0..TERMS {
                    for lane in 0..WIDTH * usize::from(column >= row) {
                        bends[row][column][lane] +=
                            expected[lane] * regressors[row][lane] * regressors[column][lane];
                    }
                }
            }
        }
        let total = |lanes: [f64; WIDTH]| lanes.iter().sum::<f64>();
        (slopes.map(total), bends.map(|row| row.map(total)))
    }

    /// The step, and the gain that it promises.
    fn newton_step(&self, bins: &Bins) -> ([f64; TERMS], f64) {
        let (mut gradient, mut curvature) = dispatch!(Level::new(), _ => self.derivatives(bins));
        (1..SHARE).for_each(|term| gradient[term] -= RIDGE * self.coefficients[term]);
        gradient[SHARE] -= self.term.unseen;
        // Gaussian elimination on the upper triangle of a positive definite matrix.
        let mut step = gradient;
        for pivot in 0..TERMS {
            curvature[pivot][pivot] += RIDGE;
            for row in pivot + 1..TERMS {
                let factor = curvature[pivot][row] / curvature[pivot][pivot];
                step[row] -= factor * step[pivot];
                for column in row..TERMS {
                    curvature[row][column] -= factor * curvature[pivot][column];
                }
            }
        }
        for row in (0..TERMS).rev() {
            let known: f64 = (row + 1..TERMS).map(|at| curvature[row][at] * step[at]).sum();
            step[row] = (step[row] - known) / curvature[row][row];
        }
        (step, (0..TERMS).map(|term| step[term] * gradient[term]).sum::<f64>() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_quick_logarithm_is_the_logarithm() {
        for power in (-3_000..7_000).map(|tenth| f64::from(tenth) / 10.0 + 0.037) {
            assert!((super::ln(libm::exp(power)) - power).abs() < 1e-11, "{power}");
        }
    }

    #[test]
    fn the_quick_exponential_is_the_exponential() {
        for power in (-3_000..7_000).map(|tenth| f64::from(tenth) / 10.0 + 0.037) {
            assert!((super::exp(power) / libm::exp(power) - 1.0).abs() < 2e-11, "{power}");
        }
    }
}
