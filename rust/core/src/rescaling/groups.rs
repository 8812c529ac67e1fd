//! Which of a trader's values are tested, and which of them move together.
//!
//! All widths are in log10 of the value.

use std::ops::Range;

use super::grid::{GRID, Group};
use crate::by_trader::Buckets;
use crate::digits::LeadTable;

/// Groups narrower than this, or closer than this, are taken to share their digits.
const NEAR: f64 = 0.15;

/// A value is dense if the `a` values `near` it stand out from the `b` others within `wide`:
/// a >= fewest and a >= contrast (b + 3) + caution sqrt(a).
struct Crowding {
    near: f64,
    wide: f64,
    fewest: f64,
    contrast: f64,
    caution: f64,
}

/// The first finds an amount that drifts by a few percent. The second finds one that drifts by up
/// to 15%, but not a whole first digit, since it compares with the immediate flanks.
const CROWDINGS: [Crowding; 2] = [
    Crowding { near: 0.03, wide: 0.3, fewest: 5.0, contrast: 1.0 / 3.0, caution: 2.0 },
    Crowding { near: 0.06, wide: 0.15, fewest: 10.0, contrast: 1.25, caution: 1.5 },
];

/// A trader's tested values and their groups.
#[derive(Debug)]
pub struct Grouping {
    /// The distinct values that do not know the decimal grid, in increasing order.
    pub values: Vec<f64>,
    /// The group of each value. Not every number up to `groups` need be in use.
    pub labels: Vec<u32>,
    /// The ranges of `values` that are a recurring amount.
    pub bands: Vec<Range<usize>>,
    quantities: Vec<f64>,
    logs: Vec<f64>,
    groups: usize,
}

/// A group's quartiles.
struct Outline {
    group: usize,
    lower: f64,
    median: f64,
    upper: f64,
    /// The quantity of its middle value.
    quantity: f64,
}

impl Grouping {
    /// Thin and group a trader's rows, in increasing order of value. Quantities are positive, or
    /// NaN where there is none.
    pub fn new(values: &[f64], quantities: &[f64]) -> Self {
        let mut grouping = Self::by_quantity(values, quantities);
        grouping.merge_tight();
        grouping.split_off_bands();
        grouping
    }

    fn by_quantity(values: &[f64], quantities: &[f64]) -> Self {
        let mut rows: Vec<(f64, f64)> =
            values.iter().copied().zip(quantities.iter().map(|own| own.abs())).collect();
        // Of equal values, the one with the least quantity stays.
        rows.dedup_by(|later, kept| {
            let is_repeat = later.0 == kept.0;
            kept.1 = if is_repeat { kept.1.min(later.1) } else { kept.1 };
            is_repeat
        });
        let table = LeadTable::double(2);
        // Whole cents under 1.00 are round too, but a trader of mostly such goods has nothing else.
        let is_few_cents = |price: f64| {
            price < 0.995 && (100.0 * price - (100.0 * price + 0.5) as i64 as f64).abs() < 1e-6
        };
        let cheap = rows.iter().filter(|row| is_few_cents(row.0 / row.1)).count();
        let has_others = 2 * cheap < rows.len();
        let knows_the_grid = |&(value, quantity): &(f64, f64)| {
            let price = value / quantity;
            table.is_list_price(value)
                || table.is_cent_under_round(price)
                || (cheap > 0 && has_others && is_few_cents(price))
        };
        rows.retain(|row| !knows_the_grid(row));
        let (values, quantities): (Vec<f64>, Vec<f64>) = rows.into_iter().unzip();
        let octaves: Vec<u32> = quantities.iter().map(|own| (own.to_bits() >> 52) as u32).collect();
        const NO_QUANTITY: u32 = 0x7FF;
        let lowest = octaves.iter().copied().min().unwrap_or(0);
        let labels: Vec<u32> = octaves
            .into_iter()
            .map(|octave| if octave == NO_QUANTITY { 0 } else { octave - lowest + 1 })
            .collect();
        let groups = labels.iter().fold(0, |most, &label| most.max(label + 1)) as usize;
        Self {
            logs: values.iter().map(|&value| libm::log10(value)).collect(),
            values,
            labels,
            bands: Vec::new(),
            groups,
            quantities,
        }
    }

    fn members(&self) -> Buckets {
        Buckets::new(&self.labels, self.groups).expect("labels are below the number of groups")
    }

    fn outlines(&self) -> Vec<Outline> {
        let members = self.members();
        let outline = |group: usize| {
            let rows = members.rows(group);
            let quantile = |level: f64| {
                let place = level * (rows.len() - 1) as f64;
                let (low, high) = (place as usize, (place as usize + 1).min(rows.len() - 1));
                let (a, b) = (self.logs[rows[low] as usize], self.logs[rows[high] as usize]);
                a + (b - a) * (place - low as f64)
            };
            Outline {
                group,
                lower: quantile(0.25),
                median: quantile(0.5),
                upper: quantile(0.75),
                quantity: self.quantities[rows[rows.len() / 2] as usize],
            }
        };
        (0..self.groups).filter(|&group| !members.rows(group).is_empty()).map(outline).collect()
    }

    /// One invoice amount at varying weights, or lots of 100, 1,000 and 10,000 at one price.
    fn merge_tight(&mut self) {
        let mut tight = self.outlines();
        tight.retain(|outline| outline.upper - outline.lower < NEAR);
        let off_decade = |gap: f64| (gap - gap.round()).abs();
        let mut heads: Vec<usize> = (0..self.groups).collect();
        for (at, one) in tight.iter().enumerate() {
            for other in &tight[..at] {
                let gap = one.median - other.median;
                let lots = || libm::log10(one.quantity / other.quantity);
                // Across decades, only a tenfold lot explains the same digits.
                if gap.abs() < NEAR || (off_decade(gap) < NEAR && (lots() - gap).abs() < NEAR) {
                    let (from, to) = (heads[one.group], heads[other.group]);
                    heads.iter_mut().filter(|head| **head == from).for_each(|head| *head = to);
                }
            }
        }
        self.labels.iter_mut().for_each(|label| *label = heads[*label as usize] as u32);
    }

    /// For each value, how many lie within each of the widths, itself included.
    fn neighbours(&self, widths: [f64; 4]) -> impl Iterator<Item = [u32; 4]> {
        let size = self.logs.len();
        let mut logs = self.logs.clone();
        logs.resize(2 * size + 1, f64::NAN);
        let (mut ends, mut places) = (vec![[0u32; 8]; 2 * size + 1], [0; 8]);
        // Eight merges of the logs with their shifted selves, side by side and without a branch.
        for step in 0..2 * size {
            for lane in 0..8 {
                let (at, width) = (places[lane], widths[lane / 2]);
                let (log, other) = (logs[at], logs[step - at]);
                ends[at][lane] = (step - at) as u32;
                let is_passed =
                    if lane % 2 == 0 { other < log - width } else { other <= log + width };
                places[lane] += usize::from(!is_passed);
            }
        }
        ends.into_iter()
            .take(size)
            .map(|own| std::array::from_fn(|at| own[2 * at + 1] - own[2 * at]))
    }

    fn dense_values(&self) -> Vec<usize> {
        let [first, second] = &CROWDINGS;
        let is_dense = |rule: &Crowding, near: u32, wide: u32| {
            let (near, others) = (f64::from(near), f64::from(wide - near));
            (near >= rule.fewest)
                & (near >= rule.contrast * (others + 3.0) + rule.caution * near.sqrt())
        };
        self.neighbours([first.near, first.wide, second.near, second.wide])
            .enumerate()
            .filter(|&(_, [a, b, c, d])| is_dense(first, a, b) | is_dense(second, c, d))
            .map(|(at, _)| at)
            .collect()
    }

    /// A recurring invoice at a drifting exchange rate, whatever it weighs.
    fn split_off_bands(&mut self) {
        let dense = self.dense_values();
        let mut dense_surplus = vec![0i64; self.groups];
        self.labels.iter().for_each(|&label| dense_surplus[label as usize] -= 1);
        dense.iter().for_each(|&at| dense_surplus[self.labels[at] as usize] += 2);
        for band in dense.chunk_by(|&a, &b| self.logs[b] - self.logs[a] <= CROWDINGS[0].near) {
            for &at in band {
                if dense_surplus[self.labels[at] as usize] < 0 {
                    self.labels[at] = self.groups as u32;
                }
            }
            self.groups += 1;
            self.bands.push(band[0]..band[band.len() - 1] + 1);
        }
    }

    pub(super) fn on_grid(&self) -> Vec<Group> {
        let (members, table, grid) = (self.members(), LeadTable::double(2), &*GRID);
        let slot = |&at: &u32| {
            grid.slot(self.logs[at as usize], table.lead(self.values[at as usize]) - 10)
        };
        let on_grid = |group: usize| {
            let mut slots: Vec<u16> = members.rows(group).iter().map(slot).collect();
            Group::new(&mut slots, self.values.len())
        };
        (0..self.groups).filter(|&group| !members.rows(group).is_empty()).map(on_grid).collect()
    }
}
