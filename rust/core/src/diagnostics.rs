//! The auditor's single-column diagnostics. All take positive, finite values.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::f64::consts::{LN_10, TAU};
use std::sync::LazyLock;

use crate::context::{added, fold_pieces};
use crate::digits::{Decimal, Digits, LeadTable, leading};

/// The sum of the values in each digit cell.
pub fn summation(values: &[f64], digits: Digits) -> Vec<f64> {
    let table = LeadTable::double(digits.width());
    let sum = |piece: &[f64]| {
        let mut sums = vec![0.0; digits.cells()];
        piece.iter().for_each(|&value| sums[digits.cell(table.lead(value))] += value);
        sums
    };
    fold_pieces(values, sum, added)
}

/// The fewest decimals, up to `most`, that write the values exactly, but for strays: one value,
/// or one in twenty.
pub fn usual_decimals(values: &[f64], most: u32) -> u32 {
    let strays = (values.len() / 20).max(usize::from(values.len() > 2));
    let suffice = |&places: &u32| {
        let scale = 10f64.powi(places as i32);
        let is_finer = |&&value: &&f64| {
            value < 9e15 / scale && (value * scale + 0.5) as i64 as f64 / scale != value
        };
        values.iter().filter(is_finer).nth(strays).is_none()
    };
    (0..most).find(suffice).unwrap_or(most)
}

/// Counts of the two digits that end at decimal place `decimals`; later digits are dropped.
///
/// The first 100 counts are of values under `fewest_units` of that place, whose last digits also
/// lead them, and the next 100 are of the others.
pub fn last_two(values: &[f64], decimals: u32, fewest_units: u64) -> Vec<u64> {
    let scale = 10f64.powi(decimals as i32);
    let units = |value: f64| {
        let rounded = (value * scale + 0.5) as i64;
        if rounded < 100_000_000_000_000 {
            return (rounded - i64::from(rounded as f64 / scale > value)) as u64;
        }
        let Decimal { mantissa, exponent } = Decimal::printed(value);
        let shift = exponent + decimals as i32;
        (if shift < 0 {
            mantissa / 10u128.pow(shift.unsigned_abs())
        } else {
            mantissa * 10u128.pow(shift.min(2) as u32)
        }) as u64
    };
    let count = |piece: &[f64]| {
        let mut counts = vec![0; 200];
        for units in piece.iter().map(|&value| units(value)) {
            counts[(units % 100) as usize + 100 * usize::from(units >= fewest_units)] += 1;
        }
        counts
    };
    fold_pieces(values, count, added)
}

/// The digits of the non-zero gaps between `sorted` values, taken as exact decimals.
pub fn second_order(sorted: &[f64], digits: Digits) -> Vec<u64> {
    let table = LeadTable::double(digits.width());
    let gap_lead = |low: f64, high: f64| {
        // The gap between the decimals is this close to that between the floats.
        let (gap, doubt) = (high - low, 4.0 * f64::EPSILON * high);
        let lead = table.lead(gap + doubt);
        if gap > 4.0 * doubt && lead == table.lead(gap - doubt) {
            return lead;
        }
        let (low, high) = (Decimal::of(low), Decimal::of(high));
        // A value more than 20 places down only borrows from the other, as any tiny one would.
        let exponent = low.exponent.min(high.exponent).max(high.exponent - 20);
        let aligned = |decimal: Decimal| match decimal.exponent - exponent {
            shift @ 0.. => decimal.mantissa * 10u128.pow(shift as u32),
            shift => decimal.mantissa.div_ceil(10u128.pow(shift.unsigned_abs().min(30))),
        };
        match aligned(high) - aligned(low) {
            small @ ..1_000_000_000_000_000 => table.lead(small as i64 as f64),
            large => leading(large, digits.width()),
        }
    };
    let count = |highs: &[f64]| {
        let start = highs.first().and_then(|first| sorted.element_offset(first)).unwrap_or(1);
        let mut counts = vec![0; digits.cells()];
        let gaps = sorted[start - 1..].iter().zip(highs).filter(|(low, high)| low < high);
        gaps.for_each(|(&low, &high)| counts[digits.cell(gap_lead(low, high))] += 1);
        counts
    };
    fold_pieces(sorted.get(1..).unwrap_or_default(), count, added)
}

/// The value scaled into [1, 10), on the same side of every three-digit boundary as its decimal.
#[inline]
pub fn significand(value: f64) -> f64 {
    static POWERS: LazyLock<Vec<f64>> = LazyLock::new(|| {
        (-308..=308).map(|exponent| Decimal { mantissa: 1, exponent }.nearest()).collect()
    });
    if value < 1e-300 {
        return significand(value * 1e100);
    }
    let binade = (value.to_bits() >> 52) as i32 - 1023;
    // The factor is log10(2) in fixed point, so this is the value's decade or the one before.
    let decade = (((binade * 78_913) >> 18) + 308) as usize;
    let scaled = value / POWERS[decade + usize::from(value >= POWERS[decade + 1])];
    let lead = LeadTable::double(3).lead(value) as f64;
    scaled.max(lead / 100.0).min(f64::from_bits(((lead + 1.0) / 100.0).to_bits() - 1))
}

/// The centre of gravity of the mantissas, placed on the unit circle.
pub fn mantissa_centre(values: &[f64]) -> [f64; 2] {
    // The angle of each cell's centre is tabulated, and the small rest follows from short series.
    static CENTRES: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| {
        (0..1000).map(|lead| libm::sincos(TAU * libm::log10(f64::from(lead) + 0.5))).collect()
    });
    let sum = |piece: &[f64]| {
        let (mut x, mut y) = (0.0, 0.0);
        for &value in piece {
            let scaled = 100.0 * significand(value);
            let lead = (scaled as i32).min(999);
            let centre = f64::from(lead) + 0.5;
            let z = (scaled - centre) / (scaled + centre);
            let angle = 2.0 * TAU / LN_10 * z * (1.0 + z * z * (1.0 / 3.0 + z * z * 0.2));
            let square = angle * angle;
            let sin = angle * (1.0 - square * (1.0 / 6.0 - square * (1.0 / 120.0)));
            let cos = 1.0 - square * (0.5 - square * (1.0 / 24.0 - square * (1.0 / 720.0)));
            let (centre_sin, centre_cos) = CENTRES[lead as usize];
            x += centre_cos * cos - centre_sin * sin;
            y += centre_sin * cos + centre_cos * sin;
        }
        vec![x, y]
    };
    let sums = fold_pieces(values, sum, added);
    [sums[0] / values.len() as f64, sums[1] / values.len() as f64]
}

/// How many values are 10 or more, and their sum once each is collapsed to [10, 100).
pub fn collapsed_sum(values: &[f64]) -> (u64, f64) {
    let sum = |piece: &[f64]| {
        let large = piece.iter().filter(|&&value| value >= 10.0);
        large.fold((0, 0.0), |(count, sum), &value| (count + 1, sum + 10.0 * significand(value)))
    };
    fold_pieces(values, sum, |a, b| (a.0 + b.0, a.1 + b.1))
}

/// The counts and amounts of the `top` most repeated of `sorted` values, the larger first in a tie.
pub fn most_repeated(sorted: &[f64], top: usize) -> Vec<(usize, f64)> {
    let mut leading = BinaryHeap::new();
    let mut end = sorted.len();
    while end > 0 && top > 0 {
        // From the largest down, a value must beat the last of the leaders outright, so that
        // most can be passed over with one comparison.
        let needed =
            leading.peek().filter(|_| leading.len() == top).map_or(1, |Reverse((count, _))| *count);
        let Some(last) = (needed..end).rfind(|&at| sorted[at] == sorted[at - needed]) else {
            break;
        };
        end = sorted[..last].partition_point(|&value| value < sorted[last]);
        leading.push(Reverse((last + 1 - end, sorted[last].to_bits())));
        if leading.len() > top {
            leading.pop();
        }
    }
    leading
        .into_sorted_vec()
        .into_iter()
        .map(|Reverse((count, bits))| (count, f64::from_bits(bits)))
        .collect()
}
