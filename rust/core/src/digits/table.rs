//! Leading digits of a float from one table lookup, with no logarithm and no formatting.

use std::sync::OnceLock;

use fearless_simd::{Level, dispatch};

use super::decimal::{Decimal, leading};

const MANTISSA_BITS: u32 = 52;
/// The bits of the mantissa that choose a slot, for two digits.
const PAIR_BITS: u32 = 7;
/// The table covers magnitudes from 2^-64 to 2^64. Others are printed, which is slow but exact.
const BINADES: u64 = 128;
const SMALLEST: u64 = (1023 - BINADES / 2) << MANTISSA_BITS;

/// Maps a float's exponent and top mantissa bits to its leading digits.
///
/// A slot is narrower than any digit cell, so it holds at most one decimal boundary. Its entry is
/// the lead at the slot's start, above the distance from that boundary to the slot's end: adding
/// the float's remaining bits carries into the lead exactly when the float reaches the boundary.
/// The slot's own bits are taken off beforehand, so that the whole float can be added.
#[derive(Debug)]
pub struct LeadTable {
    /// By the last bits of each slot's number.
    entries: Vec<u64>,
    low_bits: u32,
    width: u32,
    /// The lead after 99 or 999, which stands for the start of the next decade.
    overflow: usize,
    single: bool,
}

/// Zero for the bits of a positive float that the tables cover.
#[inline(always)]
fn outside(bits: u64) -> u64 {
    bits.wrapping_sub(SMALLEST) / (BINADES << MANTISSA_BITS)
}

/// The lead of such a float, which may be a table's `overflow`.
#[inline(always)]
fn look_up(entries: &[u64], low_bits: u32, bits: u64) -> usize {
    (entries[(bits >> low_bits) as usize & (entries.len() - 1)].wrapping_add(bits) >> low_bits)
        as usize
}

impl LeadTable {
    /// The table of the first `width` (two or three) digits of 64-bit floats.
    pub fn double(width: u32) -> &'static Self {
        Self::shared(width, false)
    }

    /// The same for 32-bit floats that were widened, whose decimal boundaries round differently.
    pub fn single(width: u32) -> &'static Self {
        Self::shared(width, true)
    }

    fn shared(width: u32, single: bool) -> &'static Self {
        static TABLES: [[OnceLock<LeadTable>; 2]; 2] =
            [const { [const { OnceLock::new() }; 2] }; 2];
        TABLES[usize::from(single)][width as usize - 2].get_or_init(|| Self::build(width, single))
    }

    fn build(width: u32, single: bool) -> Self {
        let low_bits = MANTISSA_BITS - if width == 2 { PAIR_BITS } else { 10 };
        let mut boundaries = (-23..)
            .flat_map(|exponent| super::leads(width).map(move |lead| (lead as u64, exponent)))
            .map(|(lead, exponent)| {
                let boundary = Decimal { mantissa: lead.into(), exponent };
                let float =
                    if single { boundary.parsed::<f32>().into() } else { boundary.nearest() };
                (lead, float.to_bits())
            })
            .peekable();
        let (slot_width, mut lead) = (1u64 << low_bits, 0);
        let mut entries: Vec<u64> = (0..BINADES << (MANTISSA_BITS - low_bits))
            .map(|slot| {
                let start = SMALLEST + slot * slot_width;
                while let Some((reached, _)) = boundaries.next_if(|&(_, bits)| bits <= start) {
                    lead = reached;
                }
                let next = boundaries.peek().expect("the decades do not end").1;
                ((lead << low_bits) + (start + slot_width).saturating_sub(next)).wrapping_sub(start)
            })
            .collect();
        let first = (SMALLEST >> low_bits) as usize % entries.len();
        entries.rotate_right(first);
        Self { entries, low_bits, width, overflow: 10usize.pow(width), single }
    }

    /// The leading digits of the magnitude, or 0 for zero, NaN and infinity.
    #[inline(always)]
    pub fn lead(&self, value: f64) -> usize {
        let bits = value.abs().to_bits();
        match look_up(&self.entries, self.low_bits, bits) {
            _ if outside(bits) != 0 => self.printed_lead(value.abs()),
            lead if lead == self.overflow => self.overflow / 10,
            lead => lead,
        }
    }

    /// Count the pairs of ordinary positive floats, which nearly all are, and pass on the `others`.
    pub(super) fn count_pairs(&self, values: &[f64], mut others: impl FnMut(f64)) -> [u32; 100] {
        let (runs, rest) = values.as_chunks::<16>();
        // Four histograms in turn, so that a run of equal digits does not wait on one counter.
        let seen = dispatch!(Level::new(), _ => {
            let (mut seen, entries) = ([[0u32; 256]; 4], &self.entries[..(BINADES << PAIR_BITS) as usize]);
            for run in runs {
                let lead = |value: f64| look_up(entries, MANTISSA_BITS - PAIR_BITS, value.to_bits()) % 256;
                if run.iter().fold(0, |any, value| any | outside(value.to_bits())) == 0 {
                    (0..run.len()).for_each(|at| seen[at % 4][lead(run[at])] += 1);
                    continue;
                }
                for &value in run {
                    if outside(value.to_bits()) == 0 { seen[0][lead(value)] += 1 } else { others(value) }
                }
            }
            seen
        });
        rest.iter().copied().for_each(others);
        let total = |lead: usize| seen.iter().map(|own| own[lead]).sum::<u32>();
        std::array::from_fn(|lead| total(lead) + if lead == 10 { total(100) } else { 0 })
    }

    /// Whether a positive float may be under `steps` floats above a decimal boundary. Few are.
    #[inline(always)]
    fn may_follow_boundary(&self, value: f64, steps: u64) -> bool {
        let bits = value.to_bits();
        let entry = self.entries[(bits >> self.low_bits) as usize & (self.entries.len() - 1)];
        (entry.wrapping_add(bits) & ((1 << self.low_bits) - 1) < steps) | (outside(bits) != 0)
    }

    /// Whether a positive 64-bit float has no significant digits beyond those of this table.
    #[inline(always)]
    pub fn is_round(&self, value: f64) -> bool {
        self.may_follow_boundary(value, 1) && self.starts_cell(value)
    }

    fn starts_cell(&self, value: f64) -> bool {
        self.lead(value) != self.lead(f64::from_bits(value.to_bits().wrapping_sub(1)))
    }

    /// Whether an amount of 0.99 or more is one cent under a round one, as 24.99 is.
    #[inline(always)]
    pub fn is_cent_under_round(&self, amount: f64) -> bool {
        // The factor outweighs the rounding error that is allowed for, and adds under 2^29 steps.
        let just_over = (amount + 0.01) * (1.0 + 3e-8);
        (amount > 0.98) & self.may_follow_boundary(just_over, 1 << 29) && self.ends_in_nines(amount)
    }

    fn ends_in_nines(&self, amount: f64) -> bool {
        let cents = amount * 100.0;
        let whole = (cents + 0.5) as i64;
        let is_whole = (cents - whole as f64).abs() < 1e-6 + 1e-14 * cents;
        let has_nines = whole % 100 == 99 || (whole < 999 && whole % 10 == 9);
        has_nines && whole >= 99 && is_whole && self.starts_cell(whole as f64 + 1.0)
    }

    /// Whether an amount was set with the decimal grid in view: 500, 12,000 or 24.99.
    #[inline(always)]
    pub fn is_list_price(&self, amount: f64) -> bool {
        self.is_round(amount) || self.is_cent_under_round(amount)
    }

    #[cold]
    fn printed_lead(&self, magnitude: f64) -> usize {
        if magnitude == 0.0 || !magnitude.is_finite() {
            return 0;
        }
        let printed = if self.single {
            Decimal::printed(magnitude as f32)
        } else {
            Decimal::printed(magnitude)
        };
        leading(printed.mantissa, self.width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_look_misses_no_round_amount_and_none_a_cent_under() {
        for table in [LeadTable::double(2), LeadTable::double(3)] {
            let mut seen = [0, 0];
            for (lead, power) in (100..1000).flat_map(|lead| (-25..25).map(move |at| (lead, at))) {
                let round: f64 = format!("{lead}e{power}").parse().unwrap();
                for error in [0.0, 1e-16, 9e-15, 9e-9 / round, 1e-7] {
                    for near in [round * (1.0 - error), round * (1.0 + error)] {
                        let under = (near - 0.01).abs();
                        assert_eq!(table.is_round(near), table.starts_cell(near));
                        assert_eq!(table.is_cent_under_round(under), table.ends_in_nines(under));
                        seen[0] += u32::from(table.is_round(near));
                        seen[1] += u32::from(table.is_cent_under_round(under));
                    }
                }
            }
            assert!(seen[0] > 9_000 && seen[1] > 5_000, "{seen:?}");
        }
    }
}
