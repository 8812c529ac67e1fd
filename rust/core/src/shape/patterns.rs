//! The patterns that repeat in every decade: three of invented digits, and one that is honest.

use std::ops::Range;

use super::bins::{Bins, DECADE};
use super::fit::{Fit, could_gain, excess_gain};

/// Among how many each pattern is chosen: runs of up to five first digits, one, and the pairs.
pub(super) const CHOICES: [f64; 3] = [45.0, 1.0, 90.0];
/// The amounts that people quote, within one decade.
const ROUND_AMOUNTS: [f64; 15] =
    [1.0, 1.2, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 7.5, 8.0, 9.0];
/// The choice of a rate and of its drift, and of each amount's share.
const RATE_CHARGE: f64 = 6.0;
const AMOUNT_CHARGE: f64 = 2.0;

/// Running sums over two decades, so that a run of bins may wrap around.
pub(super) struct Folded {
    counts: Vec<f64>,
    expected: Vec<f64>,
    total: f64,
}

impl Folded {
    pub(super) fn new(bins: &Bins, smooth: &Fit) -> Self {
        let running = |each: &[f64]| {
            let folded = bins.folded(each);
            let twice = [0.0].iter().chain(&folded).chain(&folded);
            twice.scan(0.0, |sum, own| Some(std::mem::replace(sum, *sum + own) + own)).collect()
        };
        let total = bins.counts.iter().sum();
        Self { counts: running(&bins.counts), expected: running(&smooth.expected), total }
    }

    fn of(&self, run: &Range<usize>) -> (f64, f64) {
        let within = |sums: &[f64]| sums[run.end] - sums[run.start];
        (within(&self.counts), within(&self.expected))
    }

    fn gain(&self, run: &Range<usize>) -> f64 {
        let (count, expected) = self.of(run);
        excess_gain(count, expected, self.total)
    }
}

fn bins_of(pairs: &Range<usize>) -> Range<usize> {
    let first_bin = |pair: usize| {
        pair / 90 * DECADE.pairs.len() + DECADE.pairs.partition_point(|&own| own < pair % 90)
    };
    first_bin(pairs.start)..first_bin(pairs.end)
}

impl Folded {
    /// The run of first digits that is most in excess, the excess of uniform pairs, and the pair.
    pub(super) fn suspect_pairs(&self) -> [Range<usize>; 3] {
        let best = |runs: &mut dyn Iterator<Item = Range<usize>>| {
            let gains = runs.map(|pairs| (self.gain(&bins_of(&pairs)), pairs));
            gains.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are runs").1
        };
        let mut digits =
            (0..9).flat_map(|first| (1..=5).map(move |run| 10 * first..10 * (first + run)));
        [best(&mut digits), 29..90, best(&mut (0..90).map(|pair| pair..pair + 1))]
    }

    /// The log likelihood ratio for an excess in these pairs.
    pub(super) fn excess(&self, pairs: &Range<usize>) -> f64 {
        self.gain(&bins_of(pairs))
    }

    /// The rate at which round amounts were converted, if that beats these runs of pairs.
    ///
    /// Any two peaks are some round amounts at some rate, so the peaks must show without the highest.
    pub(super) fn conversion_rate(&self, rivals: &[Range<usize>]) -> Option<f64> {
        let size = DECADE.pairs.len();
        let rival = rivals.iter().map(|pairs| self.gain(&bins_of(pairs))).fold(0.0, f64::max);
        let (mut bar, mut rate) = (rival / 2.0 + RATE_CHARGE, None);
        for width in [3, 5, 9, 14, 20] {
            // A peak stands out from the curve, and from the bins on either side of it.
            let worth = |start: usize| {
                let (count, expected) = self.of(&(start..start + width));
                let sides = [start + size - width / 2, start + width].map(|at| at % size);
                let beside: f64 = sides.iter().map(|&at| self.of(&(at..at + width / 2)).0).sum();
                let expected = expected.max(beside * width as f64 / (width / 2 * 2) as f64);
                let is_peak = count > 2.0 * expected
                    && could_gain(count, expected, self.total, 2.0 * AMOUNT_CHARGE);
                (
                    if is_peak {
                        excess_gain(count, expected, self.total) - AMOUNT_CHARGE
                    } else {
                        0.0
                    },
                    count,
                )
            };
            let (worths, counts): (Vec<f64>, Vec<f64>) = (0..size).map(worth).unzip();
            if worths.iter().all(|&worth| worth <= 0.0) {
                continue;
            }
            for (shift, starts) in TEETH.iter().enumerate() {
                let (mut sum, mut held, mut highest, mut teeth, mut free) =
                    (0.0, 0.0, (0.0, 0.0), 0, 0);
                for &start in starts {
                    let at = if start < size { start } else { start - size };
                    if worths[at] > 0.0 && start >= free && start + width <= starts[0] + size {
                        (sum, held, teeth, free) =
                            (sum + worths[at], held + counts[at], teeth + 1, start + width);
                        highest =
                            if worths[at] > highest.0 { (worths[at], counts[at]) } else { highest };
                    }
                }
                let holds_the_rest = 3.0 * (held - highest.1) > self.total - highest.1;
                if teeth > 2
                    && sum > bar
                    && sum - highest.0 > RATE_CHARGE.max(highest.0 * 0.75)
                    && holds_the_rest
                {
                    (bar, rate) =
                        (sum, Some(libm::exp10(DECADE.edges[(shift + width / 2) % size])));
                }
            }
        }
        rate
    }
}

/// The share of each bin of a decade, if the significands are even over these pairs.
pub(super) fn even_over(pairs: &Range<usize>) -> Vec<f64> {
    let mut shares = vec![0.0; DECADE.pairs.len()];
    for at in bins_of(pairs).map(|at| at % DECADE.pairs.len()) {
        shares[at] = DECADE.shares[at] / pairs.len() as f64;
    }
    shares
}

/// For a rate at each bin, the bin of each round amount, counted on into the next decade.
static TEETH: std::sync::LazyLock<Vec<[usize; 15]>> = std::sync::LazyLock::new(|| {
    let size = DECADE.pairs.len();
    let bin = |log: f64| {
        log as usize * size + DECADE.edges.partition_point(|&edge| edge <= log.fract()) - 1
    };
    let teeth = |edge: &f64| ROUND_AMOUNTS.map(|amount| bin(edge + libm::log10(amount) + 1e-9));
    DECADE.edges[..size].iter().map(teeth).collect()
});
