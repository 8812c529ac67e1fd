//! Which of a trader's values are tested, and which of them move together.
//!
//! All widths are in log10 of the value.

use std::ops::Range;

use super::grid::{GRID, Group};
use crate::by_trader::Buckets;
use crate::digits::LeadTable;

/// Groups narrower than this, or closer than this, are taken to share their digits.
const NEAR: f64 = 0.15;
/// Values this close to a cut, a factor of two, feel its edge.
const EDGE: f64 = 0.3;
/// With more than this share of a trader's values at the edge, they may not move at all.
const PILED: f64 = 0.2;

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
    pub bands: Vec<Range<usize>>,
    /// The groups that no replicate moves.
    pub pinned: Vec<usize>,
    logs: Vec<f64>,
    groups: usize,
}

/// A group's quartiles.
struct Outline {
    group: usize,
    lower: f64,
    median: f64,
    upper: f64,
}

impl Grouping {
    /// Thin and group a trader's rows. Quantities are positive, or NaN where there is none.
    pub fn new(values: &[f64], quantities: &[f64], cut: Cut) -> Self {
        let mut grouping = Self::by_quantity(values, quantities);
        grouping.merge_tight();
        grouping.split_off_bands();
        if let Some(floor) = cut.floor {
            grouping.gather_at_cut(floor, |outline| outline.lower);
        }
        if let Some(ceiling) = cut.ceiling {
            grouping.gather_at_cut(ceiling, |outline| outline.upper);
        }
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
            pinned: Vec::new(),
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
            Outline { group, lower: quantile(0.25), median: quantile(0.5), upper: quantile(0.75) }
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
        let tight =
            self.outlines().into_iter().filter(|outline| outline.upper - outline.lower < NEAR);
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

    /// The groups that reach a threshold share its edge, so they move as one. The edge also has a
    /// fixed place in the decimal grid, so where it shapes the trader's digits, they stay put.
    fn gather_at_cut(&mut self, threshold: f64, nearer_quartile: fn(&Outline) -> f64) {
        let threshold = libm::log10(threshold);
        let is_at_edge = |log: f64| (log - threshold).abs() < EDGE;
        let mut reaching = self.outlines();
        reaching.retain(|outline| is_at_edge(nearer_quartile(outline)));
        let Some(pile) = reaching.first().map(|outline| outline.group) else { return };
        let at_edge = self.logs.iter().filter(|&&log| is_at_edge(log)).count();
        let was_pinned = reaching.iter().any(|outline| self.pinned.contains(&outline.group));
        self.relabel(reaching.iter().map(|outline| (outline.group, pile)));
        if was_pinned || at_edge as f64 > PILED * self.logs.len() as f64 {
            self.pinned.push(pile);
        }
    }

    /// Whether more than `count` consecutive values fit in `width`.
    fn has_run(&self, count: usize, width: f64) -> bool {
        let ends = self.logs.iter().skip(count);
        self.logs
            .iter()
            .zip(ends)
            .fold(false, |found, (first, last)| found | (last - first <= width))
    }

    /// How many values lie within `width` of the one at `at`, itself included.
    fn neighbours(&self, at: usize, width: f64, window: &mut Range<usize>) -> f64 {
        let log = self.logs[at];
        while self.logs[window.start] < log - width {
            window.start += 1;
        }
        while self.logs.get(window.end).is_some_and(|&other| other <= log + width) {
            window.end += 1;
        }
        window.len() as f64
    }

    fn dense_values(&self) -> Vec<usize> {
        let mut is_dense = vec![false; self.logs.len()];
        for rule in CROWDINGS
            .iter()
            .filter(|rule| self.has_run(rule.fewest as usize - 1, 2.0 * rule.near + 1e-9))
        {
            let (mut near_window, mut wide_window) = (0..0, 0..0);
            for at in 0..self.logs.len() {
                let near = self.neighbours(at, rule.near, &mut near_window);
                if near >= rule.fewest {
                    let others = self.neighbours(at, rule.wide, &mut wide_window) - near;
                    is_dense[at] |=
                        near >= rule.contrast * (others + 3.0) + rule.caution * near.sqrt();
                }
            }
        }
        (0..is_dense.len()).filter(|&at| is_dense[at]).collect()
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
            Group::new(&mut slots, self.values.len(), self.pinned.contains(&group))
        };
        (0..self.groups).filter(|&group| !members.rows(group).is_empty()).map(on_grid).collect()
    }
}

/// Whether a price was set with the decimal grid in view: 500, 12,000 or 24.99.
fn knows_the_grid(table: &LeadTable, value: f64, quantity: f64) -> bool {
    let is_cent_under_round = |amount: f64| {
        let cents = amount * 100.0;
        let whole = (cents + 0.5) as i64;
        (cents - whole as f64).abs() < 1e-6 + 1e-14 * cents && table.is_round(whole as f64 + 1.0)
    };
    table.is_round(value) || is_cent_under_round(value) || is_cent_under_round(value / quantity)
}
