//! Exact significant digits of floats, integers and decimals.
//!
//! A float's digits are those of its shortest round-trip decimal, which is what was typed. Short
//! values are padded with zeros, so the first two digits of 5 are 50.

mod decimal;
mod table;

use std::ops::RangeInclusive;

pub use decimal::Decimal;
pub(crate) use decimal::{POWERS_OF_TEN, leading};
pub use table::LeadTable;

use crate::context::{added, fold_pieces};

/// Which significant digits are counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Digits {
    /// 1 to 9.
    First,
    /// 0 to 9.
    Second,
    /// 0 to 9.
    Third,
    /// 10 to 99.
    FirstTwo,
    /// 100 to 999.
    FirstThree,
}

impl Digits {
    /// The digit values, in the order of the cells.
    pub fn labels(self) -> RangeInclusive<usize> {
        match self {
            Self::First => 1..=9,
            Self::Second | Self::Third => 0..=9,
            Self::FirstTwo => 10..=99,
            Self::FirstThree => 100..=999,
        }
    }

    /// The number of cells.
    pub fn cells(self) -> usize {
        self.labels().count()
    }

    /// How many leading digits must be read to know the cell: two or three.
    pub fn width(self) -> u32 {
        if matches!(self, Self::Third | Self::FirstThree) { 3 } else { 2 }
    }

    /// The cell of a value whose first [`Self::width`] digits are `lead`.
    #[inline]
    pub fn cell(self, lead: usize) -> usize {
        match self {
            Self::First => lead / 10 - 1,
            Self::Second | Self::Third => lead % 10,
            Self::FirstTwo => lead - 10,
            Self::FirstThree => lead - 100,
        }
    }

    /// How many of a few finite, non-zero values fall in each cell. [`Tally`] takes any column.
    pub fn count(self, values: &[f64]) -> Vec<u32> {
        let table = LeadTable::double(self.width());
        let (all, mut by_lead) = (leads(self.width()), [0; 1000]);
        values.iter().for_each(|&value| by_lead[table.lead(value)] += 1);
        self.fold(&by_lead[all])
    }

    /// Sum what is listed for every lead, from 10 or 100 up, into the cells.
    pub(crate) fn fold<T: Copy + std::iter::Sum>(self, by_lead: &[T]) -> Vec<T> {
        match self {
            Self::First => by_lead.chunks_exact(10).map(|ten| ten.iter().copied().sum()).collect(),
            Self::Second | Self::Third => {
                (0..10).map(|digit| by_lead[digit..].iter().step_by(10).copied().sum()).collect()
            }
            Self::FirstTwo | Self::FirstThree => by_lead.to_vec(),
        }
    }

    /// Benford's probability of each cell.
    pub fn benford(self) -> Vec<f64> {
        self.fold(
            &leads(self.width())
                .map(|lead| libm::log10(1.0 + 1.0 / lead as f64))
                .collect::<Vec<_>>(),
        )
    }
}

fn leads(width: u32) -> std::ops::Range<usize> {
    10usize.pow(width - 1)..10usize.pow(width)
}

/// A number whose leading digits can be read exactly.
pub trait Number: Copy + Sync {
    /// A function giving the first `width` (two or three) digits of the magnitude, or 0 for none.
    fn reader(width: u32) -> impl Fn(Self) -> usize;
    /// These values, if they are 64-bit floats.
    fn as_floats(_: &[Self]) -> Option<&[f64]> {
        None
    }
    /// Whether the sign is a minus.
    fn is_negative(self) -> bool;
    /// The 64-bit float with the same leading digits, for an integer that has `scale` decimals.
    fn to_float(self, scale: i32) -> f64;
}

impl Number for f64 {
    fn reader(width: u32) -> impl Fn(Self) -> usize {
        let table = LeadTable::double(width);
        move |value| table.lead(value)
    }

    fn as_floats(values: &[Self]) -> Option<&[f64]> {
        Some(values)
    }

    fn is_negative(self) -> bool {
        self.is_sign_negative()
    }

    fn to_float(self, _: i32) -> f64 {
        self
    }
}

impl Number for f32 {
    fn reader(width: u32) -> impl Fn(Self) -> usize {
        let table = LeadTable::single(width);
        move |value| table.lead(value.into())
    }

    fn is_negative(self) -> bool {
        self.is_sign_negative()
    }

    fn to_float(self, _: i32) -> f64 {
        let typed =
            if self.is_finite() { Decimal::printed(self.abs()).nearest() } else { self.into() };
        typed.copysign(self.into())
    }
}

macro_rules! integer_digits {
    ($($integer:ty),*) => {$(
        impl Number for $integer {
            fn reader(width: u32) -> impl Fn(Self) -> usize {
                let table = LeadTable::double(width);
                move |value| match i128::from(value).unsigned_abs() {
                    // Up to here the float is the integer itself, and the table beats dividing.
                    small @ ..=9_007_199_254_740_992 => table.lead(small as i64 as f64),
                    large => leading(large, width),
                }
            }

            fn is_negative(self) -> bool {
                i128::from(self) < 0
            }

            fn to_float(self, scale: i32) -> f64 {
                let magnitude = Decimal { mantissa: i128::from(self).unsigned_abs(), exponent: -scale }.to_float();
                if Number::is_negative(self) { -magnitude } else { magnitude }
            }
        }
    )*};
}
integer_digits!(i64, u64, i128);

/// How many values fall in each cell. Zero, NaN and infinity have no digits and are in neither.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tally {
    /// Counts of the positive values.
    pub positive: Vec<u64>,
    /// Counts of the negative values.
    pub negative: Vec<u64>,
}

impl Tally {
    /// Count the digits of `values`. For decimals, pass their unscaled integers.
    pub fn of<T: Number>(values: &[T], digits: Digits) -> Self {
        fold_pieces(values, |piece| Self::of_piece(piece, digits), Self::merged)
    }

    /// The counts of both tallies together.
    pub fn merged(self, other: Self) -> Self {
        Self {
            positive: added(self.positive, other.positive),
            negative: added(self.negative, other.negative),
        }
    }

    fn of_piece<T: Number>(values: &[T], digits: Digits) -> Self {
        const SIGN: usize = 1024;
        let read = T::reader(digits.width());
        // Two histograms in turn, so that a run of equal digits does not wait on one counter.
        let mut seen = [[0u32; 2 * SIGN]; 2];
        let slot = |value: T| read(value) % SIGN + SIGN * usize::from(value.is_negative());
        if let (Some(floats), 2) = (T::as_floats(values), digits.width()) {
            let table = LeadTable::double(2);
            let other = |own: f64| seen[1][table.lead(own) + SIGN * usize::from(own < 0.0)] += 1;
            let usual = table.count_pairs(floats, other);
            seen[0][..100].copy_from_slice(&usual);
        } else {
            let (pairs, rest) = values.as_chunks::<2>();
            for &[first, second] in pairs {
                seen[0][slot(first)] += 1;
                seen[1][slot(second)] += 1;
            }
            rest.iter().for_each(|&value| seen[0][slot(value)] += 1);
        }
        let [positive, negative] = [0, SIGN].map(|sign| {
            let both = leads(digits.width())
                .map(|lead| u64::from(seen[0][sign + lead] + seen[1][sign + lead]));
            digits.fold(&both.collect::<Vec<_>>())
        });
        Self { positive, negative }
    }
}

/// The first `width` digits of each value's magnitude, or 0 where it has none.
pub fn leads_of<T: Number>(values: &[T], width: u32) -> Vec<u16> {
    let read = T::reader(width);
    values.iter().map(|&value| read(value) as u16).collect()
}
