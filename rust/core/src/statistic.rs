//! Statistics of digit counts. Each is written once, for observed and simulated samples alike.

use crate::Lanes;

/// A measure of how far digit counts are from a law. Large values speak against the law.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Statistic {
    /// Pearson's chi-square, the V of Cerioli et al. (eq. 9).
    ChiSquare,
    /// The Cressie-Read statistic with this index: 0 is the G test and 1 is chi-square.
    PowerDivergence(f64),
    /// Kuiper's V with Stephens's factor.
    Kuiper,
    /// The Kolmogorov-Smirnov distance, times the root of n.
    KolmogorovSmirnov,
    /// The largest gap in one cell, times the root of n.
    Chebyshev,
    /// The Euclidean distance, times the root of n.
    Euclidean,
    /// Freedman's U-squared.
    Freedman,
    /// The gap between the mean digits, as a share of the largest possible upward gap.
    MeanDigit,
    /// One minus J2, the signed square of the correlation between the shares.
    Decorrelation,
    /// The mean absolute deviation of the shares.
    MeanAbsoluteDeviation,
    /// The sum of squared differences of the shares.
    SquaredDifferences,
    /// The log Bayes factor of a flat Dirichlet-multinomial over the law.
    LogBayesFactor,
}

/// A cell's probability in each lane, and its reciprocal, since dividing is slow.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Expected {
    share: Lanes<f64>,
    inverse: Lanes<f64>,
}

impl Expected {
    pub(crate) fn new(share: Lanes<f64>) -> Self {
        // Finite, so that an impossible cell that stays empty adds zero and not NaN.
        Self { share, inverse: share.map(|p| (1.0 / p).min(1e280)) }
    }
}

/// One cell of one replicate.
#[derive(Clone, Copy)]
struct Cell {
    index: f64,
    count: f64,
    observed: f64,
    expected: f64,
    inverse: f64,
    gap: f64,
}

impl Statistic {
    /// The factor that gives the statistic of `size` values a limiting law as the size grows.
    pub fn limit_scale(self, size: u32) -> f64 {
        let n = f64::from(size);
        match self {
            Self::MeanDigit | Self::MeanAbsoluteDeviation => n.sqrt(),
            Self::Decorrelation | Self::SquaredDifferences => n,
            _ => 1.0,
        }
    }

    /// Score up to [`crate::LANES`] samples of `size` values each.
    #[inline(always)]
    pub(crate) fn score<const WIDTH: usize>(
        self,
        counts: &[[u32; WIDTH]],
        size: u32,
        law: &[Expected],
    ) -> [f64; WIDTH] {
        let (n, cells) = (f64::from(size), counts.len() as f64);
        let root = n.sqrt();
        // Runs `$step` over the cells with some running values, then `$finish`, in every lane.
        macro_rules! fold {
            (|$cell:ident, $($state:ident),+| $step:block => $finish:expr) => {{
                $(let mut $state = [0.0f64; WIDTH];)+
                for (index, (count, law)) in counts.iter().zip(law).enumerate() {
                    for lane in 0..WIDTH {
                        let (count, expected) = (f64::from(count[lane]), law.share[lane]);
                        let observed = count * (1.0 / n);
                        let (index, inverse, gap) = (index as f64, law.inverse[lane], observed - expected);
                        let $cell = Cell { index, count, observed, expected, inverse, gap };
                        $(let $state = &mut $state[lane];)+
                        $step
                    }
                }
                let mut scores = [0.0; WIDTH];
                for lane in 0..WIDTH {
                    $(#[allow(unused_variables)] let $state = $state[lane];)+
                    scores[lane] = $finish;
                }
                scores
            }};
        }
        match self {
            Self::ChiSquare => {
                fold!(|cell, sum| { *sum += cell.gap * cell.gap * cell.inverse } => n * sum)
            }
            Self::PowerDivergence(index) => {
                fold!(|cell, sum| { *sum += divergence_term(cell, index) } => larger(2.0 * n * sum, 0.0))
            }
            Self::Kuiper => fold!(|cell, run, over, under| {
                *run += cell.gap;
                (*over, *under) = (larger(*over, *run), larger(*under, -*run));
            } => (over + under) * (root + 0.155 + 0.24 / root)),
            Self::KolmogorovSmirnov => fold!(|cell, run, most| {
                *run += cell.gap;
                *most = larger(*most, run.abs());
            } => root * most),
            Self::Chebyshev => {
                fold!(|cell, most| { *most = larger(*most, cell.gap.abs()) } => root * most)
            }
            Self::Euclidean => {
                fold!(|cell, sum| { *sum += cell.gap * cell.gap } => root * sum.sqrt())
            }
            Self::Freedman => fold!(|cell, run, sum, squares| {
                *run += cell.gap;
                *sum += *run;
                *squares += *run * *run;
            } => n / cells * (squares - sum * sum / cells)),
            Self::MeanDigit => fold!(|cell, shift, mean| {
                *shift += cell.index * cell.gap;
                *mean += cell.index * cell.expected;
            } => shift.abs() / larger(cells - 1.0 - mean, f64::MIN_POSITIVE)),
            Self::Decorrelation => fold!(|cell, cross, observed, expected| {
                let (f, p) = (cell.observed - 1.0 / cells, cell.expected - 1.0 / cells);
                *cross += f * p;
                *observed += f * f;
                *expected += p * p;
            } => 1.0 - cross * cross.abs() / larger(observed * expected, 1e-30)),
            Self::MeanAbsoluteDeviation => {
                fold!(|cell, sum| { *sum += cell.gap.abs() } => sum / cells)
            }
            Self::SquaredDifferences => fold!(|cell, sum| { *sum += cell.gap * cell.gap } => sum),
            Self::LogBayesFactor => {
                let shared = libm::lgamma(cells) - libm::lgamma(n + cells);
                fold!(|cell, sum| {
                    *sum += libm::lgamma(cell.count + 1.0) + cell.count * libm::log(cell.inverse);
                } => shared + sum)
            }
        }
    }
}

/// Unlike `f64::max`, this is one vector instruction.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

fn divergence_term(cell: Cell, index: f64) -> f64 {
    let log_ratio = || libm::log(cell.observed * cell.inverse);
    if cell.count == 0.0 {
        if index > -1.0 || cell.expected == 0.0 { 0.0 } else { f64::INFINITY }
    } else if index == 0.0 {
        cell.observed * log_ratio()
    } else if index == -1.0 {
        -cell.expected * log_ratio()
    } else {
        cell.observed * libm::expm1(index * log_ratio()) / (index * (index + 1.0))
    }
}
