//! Whether a trader's digit pattern survives the best honest explanation.
//!
//! Invented digits repeat from one power of ten to the next. A cap, a budget or a recurring invoice
//! happens once. So the trader's values are fitted twice on the log scale: by a smooth curve with a
//! few narrow crowds, and by the same with a pattern that repeats in every decade.

mod bins;
mod fit;
mod patterns;

use std::ops::Range;

use bins::Bins;
use fit::{Fit, Term};
use patterns::{CHOICES, Folded, even_over};

const UNIFORM: usize = 1;
const SPIKE: usize = 2;
/// By how much each pattern must beat the honest explanation, beyond the charge for choosing it.
/// The first two are then tests at 2% to 4%. A crowd more often looks like one pair by chance.
const MARGINS: [f64; 3] = [1.5, 2.0, 3.5];
/// Values that rise to a cap look like a decade of high digits, so there the level is under 0.1%.
const CAP_MARGIN: f64 = 3.3;

/// The limits at which values were cut off, if any.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Cut {
    /// Hardly anything below this was recorded.
    pub floor: Option<f64>,
    /// Hardly anything above this was recorded.
    pub cap: Option<f64>,
}

/// Values within this factor of an edge are at it.
const NEAR: f64 = 1.25;

impl Cut {
    /// Find where increasing, distinct `values` stop abruptly, whatever strays lie beyond.
    pub fn of(values: &[f64]) -> Self {
        let (size, strays) = (values.len(), strays(values.len()));
        let crowd = (size / 25).max(4);
        if size <= crowd + strays {
            return Self::default();
        }
        let floor = (0..=strays).find(|&at| values[at + crowd] <= values[at] * NEAR);
        let cap = (size - 1 - strays..size).rfind(|&at| values[at - crowd] * NEAR >= values[at]);
        Self { floor: floor.map(|at| values[at]), cap: cap.map(|at| values[at]) }
    }

    /// Whether enough of these values lie at the cut for it to shape their digits.
    pub fn shapes(&self, values: &[f64]) -> bool {
        let is_near = |value: &&f64| {
            self.floor.is_some_and(|floor| **value < 2.0 * floor)
                || self.cap.is_some_and(|cap| **value > cap / 2.0)
        };
        *self != Self::default() && 6 * values.iter().filter(is_near).count() > values.len()
    }
}

/// How many values at either end may be strays: about one in a hundred.
fn strays(size: usize) -> usize {
    (size + 70) / 100
}

/// One way in which digits may have been invented.
#[derive(Debug, Clone, Default)]
pub struct Pattern {
    /// How much better it fits than the best honest explanation, as a log likelihood ratio.
    pub gain: f64,
    /// The same less a charge for what was chosen to fit.
    pub support: f64,
    /// The digit pairs in excess, from 0 for 10. It may wrap around past 99.
    pub pairs: Range<usize>,
}

/// The honest explanation that fits best, and how the three patterns compare with it.
#[derive(Debug, Clone, Default)]
pub struct Shape {
    /// Some first digits, uniform pairs and one pair, in the order of the rescaling test's scores.
    pub patterns: [Pattern; 3],
    /// The ends of the most telling crowd of values, if there is one.
    pub crowd: Option<(f64, f64)>,
    /// The rate at which round amounts seem to have been converted, from 1 to 10.
    pub rate: Option<f64>,
    /// The trader's own cap and floor.
    pub cut: Cut,
}

impl Shape {
    /// Fit increasing, distinct `values`, within the file's cut, by the `wanted` patterns.
    pub fn of(values: &[f64], file: Cut, wanted: [bool; 3]) -> Self {
        let start = values.partition_point(|&value| value < file.floor.unwrap_or(0.0));
        let end = values.partition_point(|&value| value <= file.cap.unwrap_or(f64::INFINITY));
        let values = &values[start..end.max(start)];
        let cut = Cut::of(values);
        let Some(bins) = Bins::new(values, cut) else {
            return Self { cut, ..Self::default() };
        };
        let smooth = Fit::smooth(&bins);
        let folded = Folded::new(&bins, &smooth);
        let (suspects, honest) = (folded.suspect_pairs(), smooth.clone().with_crowds(&bins));
        let rate = folded.conversion_rate(&suspects);
        let pattern = |kind: usize| {
            let pairs = suspects[kind].clone();
            let charge = libm::log(CHOICES[kind]) + MARGINS[kind];
            // A pattern that the curve alone leaves so little of is not worth fitting.
            if rate.is_some()
                || !wanted[kind]
                || folded.excess(&pairs) < libm::log(CHOICES[kind]) / 2.0
            {
                return Pattern { gain: 0.0, support: -charge, pairs };
            }
            let shares = even_over(if kind == UNIFORM { &(0..90) } else { &pairs });
            let (counts, unseen) = bins.spread(&shares, file);
            let gain = smooth.with(&bins, Term { counts, unseen }).merit() - honest.merit();
            let at_cap =
                if kind != SPIKE && pairs.end > 80 && cut.cap.is_some() { CAP_MARGIN } else { 0.0 };
            Pattern { gain, support: gain - charge - at_cap, pairs }
        };
        let crowd = honest.crowds.first().map(|own| bins.ends(own));
        Self { patterns: std::array::from_fn(pattern), crowd, rate, cut }
    }

    /// The chance of a pattern this strong under the honest explanation, for any of the three.
    pub fn p_value(&self) -> f64 {
        // The invented share of each decade follows the data, which gains about 1 by itself.
        let each = self.patterns.iter().zip(CHOICES).map(|(pattern, choices)| {
            choices * 0.5 * libm::erfc((pattern.gain - 1.0).max(0.0).sqrt())
        });
        (3.0 * each.fold(1.0, f64::min)).clamp(1e-300, 1.0)
    }
}
