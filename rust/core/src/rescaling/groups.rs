//! Which of a trader's values are tested, and which of them move together.
//!
//! All widths are in log10 of the value.

use super::grid::{GRID, Group};
use crate::book::Buckets;
use crate::digits::LeadTable;

/// Groups narrower than this, or closer than this, are taken to share their digits.
const NEAR: f64 = 0.15;
/// A value is dense if many more lie within the first width of it than the second would suggest.
const DENSE_WIDTHS: (f64, f64) = (0.03, 0.3);

/// The thresholds at which a file's values were cut off, if any.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Cut {
    /// Nothing below this was recorded.
    pub floor: Option<f64>,
    /// Nothing above this was recorded.
    pub ceiling: Option<f64>,
}

/// A trader's tested values and their groups.
#[derive(Debug)]
pub struct Grouping {
    /// The distinct values that do not know the decimal grid, in increasing order.
    pub values: Vec<f64>,
    /// The group of each value. Not every number up to `groups` need be in use.
    pub labels: Vec<u32>,
    /// The ranges of `values` that are a recurring amount.
    pub bands: Vec<std::ops::Range<usize>>,
    logs: Vec<f64>,
    groups: usize,
}

/// What the merging rules need to know of a group.
struct Outline {
    group: usize,
    median: f64,
    spread: f64,
}

impl Grouping {
    /// Thin and group a trader's rows. Quantities are positive, or NaN where there is none.
    pub fn new(values: &[f64], quantities: &[f64], cut: Cut) -> Self {
        let mut grouping = Self::by_quantity(values, quantities);
        grouping.merge_tight();
        if cut != Cut::default() {
            grouping.merge_at_cut();
        }
        grouping.split_off_bands();
        grouping
    }

    fn by_quantity(values: &[f64], quantities: &[f64]) -> Self {
        // Positive floats order as their bits do, with NaN last.
        let mut rows: Vec<u128> = values
            .iter()
            .zip(quantities)
            .map(|(v, q)| u128::from(v.to_bits()) << 64 | u128::from(q.abs().to_bits()))
            .collect();
        rows.sort_unstable();
        rows.dedup_by_key(|row| *row >> 64);
        let table = LeadTable::double(2);
        let rows = rows
            .iter()
            .map(|&row| (f64::from_bits((row >> 64) as u64), f64::from_bits(row as u64)));
        let (values, octaves): (Vec<f64>, Vec<u32>) = rows
            .filter(|&(value, quantity)| !knows_the_grid(table, value, quantity))
            .map(|(value, quantity)| (value, (quantity.to_bits() >> 52) as u32))
            .unzip();
        const NO_QUANTITY: u32 = 0x7FF;
        let lowest = octaves.iter().copied().min().unwrap_or(0);
        let labels: Vec<u32> = octaves
            .iter()
            .map(|&octave| if octave == NO_QUANTITY { 0 } else { octave - lowest + 1 })
            .collect();
        let groups = labels.iter().max().map_or(0, |&label| label as usize + 1);
        Self {
            logs: values.iter().map(|&value| libm::log10(value)).collect(),
            values,
            labels,
            bands: Vec::new(),
            groups,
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
            Outline { group, median: quantile(0.5), spread: quantile(0.75) - quantile(0.25) }
        };
        (0..self.groups).filter(|&group| !members.rows(group).is_empty()).map(outline).collect()
    }

    /// Move the values of each pair's first group to its second.
    fn relabel(&mut self, moves: impl Iterator<Item = (usize, usize)>) {
        let mut target: Vec<u32> = (0..self.groups as u32).collect();
        moves.for_each(|(from, to)| target[from] = to as u32);
        self.labels.iter_mut().for_each(|label| *label = target[*label as usize]);
    }

    /// One invoice amount at varying weights, or lots of 100, 1,000 and 10,000 at one price.
    fn merge_tight(&mut self) {
        let tight = self.outlines().into_iter().filter(|outline| outline.spread < NEAR);
        let mut around: Vec<(f64, usize)> =
            tight.map(|outline| (outline.median.rem_euclid(1.0), outline.group)).collect();
        if around.len() < 2 {
            return;
        }
        around.sort_by(|a, b| a.0.total_cmp(&b.0));
        let wraps = around[0].0 + 1.0 - around[around.len() - 1].0 < NEAR;
        let runs: Vec<&[(f64, usize)]> = around.chunk_by(|a, b| b.0 - a.0 < NEAR).collect();
        let head = |run: usize| runs[if wraps && run == runs.len() - 1 { 0 } else { run }][0].1;
        self.relabel(
            (0..runs.len())
                .flat_map(|run| runs[run].iter().map(move |member| (member.1, head(run)))),
        );
    }

    /// A threshold piles the small lots of every size up against it.
    fn merge_at_cut(&mut self) {
        let mut outlines = self.outlines();
        outlines.sort_by(|a, b| a.median.total_cmp(&b.median));
        let mut head = 0;
        self.relabel((0..outlines.len()).map(|at| {
            if outlines[at].median - outlines[head].median >= NEAR {
                head = at;
            }
            (outlines[at].group, outlines[head].group)
        }));
    }

    /// How many values lie within `width` of each value, itself included.
    fn neighbours(&self, width: f64) -> impl Iterator<Item = f64> {
        let (mut start, mut end) = (0, 0);
        self.logs.iter().map(move |log| {
            while self.logs[start] < log - width {
                start += 1;
            }
            while end < self.logs.len() && self.logs[end] <= log + width {
                end += 1;
            }
            (end - start) as f64
        })
    }

    /// A recurring invoice at a drifting exchange rate, whatever it weighs.
    fn split_off_bands(&mut self) {
        let crowds = self.neighbours(DENSE_WIDTHS.0).zip(self.neighbours(DENSE_WIDTHS.1));
        let is_dense = |(near, wide): (f64, f64)| {
            near >= 5.0 && near >= (wide - near + 3.0) / 3.0 + 2.0 * near.sqrt()
        };
        let dense: Vec<usize> =
            (0..).zip(crowds).filter(|&(_, crowd)| is_dense(crowd)).map(|(at, _)| at).collect();
        let mut dense_surplus = vec![0i64; self.groups];
        self.labels.iter().for_each(|&label| dense_surplus[label as usize] -= 1);
        dense.iter().for_each(|&at| dense_surplus[self.labels[at] as usize] += 2);
        for band in dense.chunk_by(|&a, &b| self.logs[b] - self.logs[a] <= DENSE_WIDTHS.0) {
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
        let used =
            (0..self.groups).map(|group| members.rows(group)).filter(|rows| !rows.is_empty());
        used.map(|rows| {
            Group::new(&mut rows.iter().map(slot).collect::<Vec<_>>(), self.values.len())
        })
        .collect()
    }
}

/// Whether a price was set with the decimal grid in view: 500, 12,000 or 24.99.
fn knows_the_grid(table: &LeadTable, value: f64, quantity: f64) -> bool {
    let is_cent_under_round = |amount: f64| {
        let cents = amount * 100.0;
        let whole = (cents + 0.5) as i64;
        whole % 10 == 9
            && (cents - whole as f64).abs() < 1e-6 + 1e-14 * cents
            && table.is_round(whole as f64 + 1.0)
    };
    table.is_round(value) || is_cent_under_round(value) || is_cent_under_round(value / quantity)
}
