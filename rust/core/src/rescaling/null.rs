//! Replicates of one trader, moved value by value at first and looked up in tables later.
//!
//! Both ways give the same scores, so the switch is only a matter of cost.

use fearless_simd::{Level, Simd, dispatch, prelude::*};

use super::Grouping;
use super::bound::is_rarer_than;
use super::grid::{GRID, Grid, Group, PAIRS, SLOT_BITS, SLOTS};
use super::harmonics::uniform_weights;
use super::spike::{PADDED, Spike};
use super::tables::{Count, Table};
use crate::digits::Digits;
use crate::driver::{Comparison, Null, Sample};
use crate::nulls::peak;
use crate::sampling::{Seed, VectorRng};
use crate::{LANES, Lanes, Result};

const OVERALL: usize = 0;
const UNIFORM: usize = 1;
const SPIKE: usize = 2;

#[derive(Default)]
struct CountTables<T> {
    first_digits: Option<Table<[T; 16]>>,
    pairs: Option<Table<[T; PADDED]>>,
}

enum Width {
    Byte(CountTables<u8>),
    Short(CountTables<u16>),
    Long(CountTables<u32>),
}

impl<T: Count> CountTables<T> {
    #[inline(always)]
    fn first_digits(
        &mut self,
        grid: &Grid,
        groups: &[Group],
        shifts: &[Lanes<u16>],
    ) -> [Lanes<u32>; 9] {
        let edges: [u16; 9] = std::array::from_fn(|digit| grid.starts[10 * digit]);
        let table = built(&mut self.first_digits, groups, &edges);
        let (mut totals, mut first) = ([[T::default(); 16]; LANES], [[0; LANES]; 9]);
        for first in (0..LANES).step_by(4) {
            totals[first..first + 4].copy_from_slice(&table.four_totals(shifts, first));
        }
        for digit in 0..9 {
            for lane in 0..LANES {
                first[digit][lane] = totals[lane][digit].into();
            }
        }
        first
    }
}

/// Evaluates `$body` with `$tables` bound to the count tables, whatever their width.
macro_rules! with_tables {
    ($width:expr, |$tables:ident| $body:expr) => {
        match $width {
            Width::Byte($tables) => $body,
            Width::Short($tables) => $body,
            Width::Long($tables) => $body,
        }
    };
}

pub(super) struct RescalingNull {
    groups: Vec<Group>,
    size: u32,
    seed: Seed,
    level: Level,
    /// Each group's shift in each lane, in its own steps.
    shifts: Vec<Lanes<u16>>,
    /// Padded, so that no index of seven bits needs a bounds check.
    counts: Box<[Lanes<u32>; 128]>,
    spike: Spike,
    uniform_weights: [f64; PAIRS],
    uniform_table: Option<Table<f64>>,
    count_tables: Width,
}

impl RescalingNull {
    pub(super) fn new(grouping: &Grouping, seed: Seed, level: Level) -> Self {
        let groups = grouping.on_grid();
        let size = grouping.values.len() as u32;
        Self {
            shifts: vec![[0; LANES]; groups.len()],
            uniform_weights: uniform_weights(&groups, size),
            groups,
            size,
            seed,
            level,
            counts: Box::new([[0; LANES]; 128]),
            spike: Spike::new(size),
            uniform_table: None,
            count_tables: match size {
                ..=0xFF => Width::Byte(CountTables::default()),
                0x100..=0xFFFF => Width::Short(CountTables::default()),
                _ => Width::Long(CountTables::default()),
            },
        }
    }

    /// Score the trader itself, which is the replicate without any shift.
    pub(super) fn observe(&mut self) -> (Sample, Vec<Comparison>) {
        let grid = &*GRID;
        let mut counts = [0; PAIRS];
        for &(slot, weight) in self.groups.iter().flat_map(|group| &group.points) {
            counts[usize::from(grid.cell_of_slot[usize::from(slot)])] += weight;
        }
        (0..PAIRS).for_each(|cell| self.counts[cell][0] = counts[cell]);
        let (overall, uniform) =
            dispatch!(self.level, _ => (self.overall(&self.first_digits())[0], self.uniform()[0]));
        let (peak_cell, spike) = peak(&counts, &grid.benford);
        let first = Digits::First.fold(&counts);
        let first_ratio: f64 = (first.iter().zip(&grid.first_benford).filter(|cell| *cell.0 > 0))
            .map(|(&count, p)| {
                f64::from(count) * libm::log(f64::from(count) / (f64::from(self.size) * p))
            })
            .sum();
        let peak_first_cell = peak(&first, &grid.first_benford).0;
        let sample = Sample {
            tested: self.size,
            groups: self.groups.len() as u32,
            peak_cell,
            peak_first_cell,
            least_p: 0.0,
        };
        let [half, heavy] = [&grid.uniform_weights, &grid.heavy_uniform_weights].map(|weights| {
            counts
                .iter()
                .zip(weights)
                .map(|(&count, weight)| f64::from(count) * weight)
                .sum::<f64>()
        });
        // The charges are for eight free shares, and for the choice of one pair in 90.
        let comparisons = vec![
            Comparison::new(OVERALL, overall, first_ratio - 8.0),
            Comparison::new(UNIFORM, uniform, half.max(heavy)),
            Comparison::new(SPIKE, spike, spike - libm::log(PAIRS as f64)),
        ];
        (sample, comparisons)
    }

    /// Tables pay once the replicates moved one by one have cost about as much as building them.
    fn tables_pay(&self, block: u64) -> bool {
        let points: usize = self.groups.iter().map(|group| group.points.len()).sum();
        let moved = (block + 1).saturating_mul((LANES * points) as u64);
        let rows: usize = self.groups.iter().map(|group| 1 << group.shift_bits).sum();
        moved > (100 * points + 4 * rows) as u64
    }

    #[inline(always)]
    fn shift<S: Simd>(&mut self, simd: S, block: u64) {
        let mut rng = VectorRng::new(simd, self.seed.branch(block));
        for (shift, group) in self.shifts.iter_mut().zip(&self.groups) {
            *shift = (rng.next() >> 1 >> (15 - group.shift_bits)).to_array();
        }
    }

    #[inline(always)]
    fn move_values(&mut self, grid: &Grid) {
        let counts = &mut *self.counts;
        counts[..PAIRS].fill([0; LANES]);
        for (group, shift) in self.groups.iter().zip(&self.shifts) {
            // Eight lanes at a time keep their shifts in registers.
            for first in (0..LANES).step_by(8) {
                let mut turned = [&grid.cell_of_slot[..SLOTS]; 8];
                for lane in 0..8 {
                    let offset = usize::from(shift[first + lane]) << (SLOT_BITS - group.shift_bits);
                    turned[lane] = &grid.cell_of_slot[offset % SLOTS..][..SLOTS];
                }
                for &(slot, weight) in &group.points {
                    // Looking all cells up before counting any lets the lookups overlap.
                    let mut cells = [0usize; 8];
                    for lane in 0..8 {
                        cells[lane] = turned[lane][usize::from(slot) % SLOTS].into();
                    }
                    for lane in 0..8 {
                        counts[cells[lane] % 128][(first + lane) % LANES] += weight;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn first_digits(&self) -> [Lanes<u32>; 9] {
        let mut first = [[0; LANES]; 9];
        for cell in 0..PAIRS {
            for lane in 0..LANES {
                first[cell / 10][lane] += self.counts[cell][lane];
            }
        }
        first
    }

    fn overall(&self, first_digits: &[Lanes<u32>; 9]) -> Lanes<f64> {
        GRID.first_digit_scorer.score(self.level, first_digits, self.size)
    }

    #[inline(always)]
    fn uniform(&self) -> Lanes<f64> {
        let mut sums = [0.0; LANES];
        for cell in 0..PAIRS {
            for lane in 0..LANES {
                sums[lane] += f64::from(self.counts[cell][lane]) * self.uniform_weights[cell];
            }
        }
        sums
    }

    #[inline(always)]
    fn score_moved(&mut self, bars: &[Option<f64>], scores: &mut [Lanes<f64>]) {
        let grid = &*GRID;
        self.move_values(grid);
        if bars[OVERALL].is_some() {
            scores[OVERALL] = self.overall(&self.first_digits());
        }
        if bars[UNIFORM].is_some() {
            scores[UNIFORM] = self.uniform();
        }
        if bars[SPIKE].is_some() {
            scores[SPIKE] = self.spike.of_block(grid, &self.counts);
        }
    }

    #[inline(always)]
    fn score_tabulated(&mut self, bars: &[Option<f64>], scores: &mut [Lanes<f64>]) {
        let (grid, groups, shifts) = (&*GRID, &self.groups, &self.shifts);
        let edges = &grid.starts[..PAIRS];
        if bars[UNIFORM].is_some() {
            scores[UNIFORM] =
                summed(&mut self.uniform_table, groups, &self.uniform_weights).totals(shifts);
        }
        if bars[SPIKE].is_some() {
            scores[SPIKE] = with_tables!(&mut self.count_tables, |tables| self.spike.of_table(
                grid,
                built(&mut tables.pairs, groups, edges),
                shifts
            ));
        }
        if bars[OVERALL].is_some() {
            let first = with_tables!(&mut self.count_tables, |tables| tables
                .first_digits(grid, groups, shifts));
            scores[OVERALL] = self.overall(&first);
        }
    }
}

fn summed<'a>(
    table: &'a mut Option<Table<f64>>,
    groups: &[Group],
    weights: &[f64],
) -> &'a Table<f64> {
    table.get_or_insert_with(|| Table::of_sums(groups, &GRID.starts[..PAIRS], weights))
}

/// `get_or_insert_with`, without a closure that would be compiled for the baseline target.
#[inline(always)]
fn built<'a, T: Count, const WIDTH: usize>(
    table: &'a mut Option<Table<[T; WIDTH]>>,
    groups: &[Group],
    edges: &[u16],
) -> &'a Table<[T; WIDTH]> {
    match table {
        Some(table) => table,
        None => table.insert(Table::of_counts(groups, edges)),
    }
}

impl Null for RescalingNull {
    fn scores(&self) -> usize {
        3
    }

    fn draw(&mut self, block: u64, bars: &[Option<f64>], scores: &mut [Lanes<f64>]) -> Result<()> {
        if let Some(bar) = bars[SPIKE] {
            self.spike.set_bar(bar);
        }
        dispatch!(self.level, simd => self.shift(simd, block));
        if self.tables_pay(block) {
            dispatch!(self.level, _ => self.score_tabulated(bars, scores));
        } else {
            dispatch!(self.level, _ => self.score_moved(bars, scores));
        }
        Ok(())
    }

    fn settle_for_bars(&mut self) {
        self.spike.is_measured = false;
    }

    fn is_rarer_than(&mut self, share: f64, score: usize, bar: f64) -> bool {
        let (groups, edges) = (&self.groups, &GRID.starts[..PAIRS]);
        match score {
            UNIFORM => {
                let table = summed(&mut self.uniform_table, groups, &self.uniform_weights);
                is_rarer_than(share, table, |&sum, _| sum as f32, [bar as f32])
            }
            SPIKE if bar > 0.0 => {
                self.spike.set_bar(bar);
                let bars = self.spike.harmless.map(|count| count as f32 + 1.0);
                dispatch!(self.level, _ => with_tables!(&mut self.count_tables, |tables| {
                    let table = built(&mut tables.pairs, groups, edges);
                    is_rarer_than(share, table, |row, cell| row[cell] as i32 as f32, bars)
                }))
            }
            _ => false,
        }
    }

    fn counts(&mut self, block: u64) -> &[Lanes<u32>] {
        dispatch!(self.level, simd => self.shift(simd, block));
        self.move_values(&GRID);
        &self.counts[..PAIRS]
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    /// A trader of whose values the first `invented` start with 47.
    fn null_of(size: u64, invented: u64) -> RescalingNull {
        let mut rng = Seed(size).rng();
        let row = |at| {
            let quantity = libm::exp(rng.random_range(0.0..7.0));
            let honest: f64 = quantity * rng.random_range(1.0..40.0);
            let decade = libm::exp10(libm::log10(honest).floor());
            (if at < invented { decade * rng.random_range(4.7..4.8) } else { honest }, quantity)
        };
        let mut rows: Vec<(f64, f64)> = (0..size).map(row).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (values, quantities): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        RescalingNull::new(&Grouping::new(&values, &quantities), Seed(1), Level::new())
    }

    #[test]
    fn no_score_is_shown_to_be_rarer_than_it_is() {
        const BLOCKS: usize = 10_000;
        for (size, invented) in [(12, 0), (60, 20), (300, 0), (300, 100), (4_000, 100)] {
            let (mut null, mut all) =
                (null_of(size, invented), [Vec::new(), Vec::new(), Vec::new()]);
            for block in 0..BLOCKS as u64 {
                let mut scores = [[0.0; LANES]; 3];
                null.draw(block, &[None, Some(f64::MIN), Some(6.0)], &mut scores).unwrap();
                all.iter_mut().zip(scores).for_each(|(all, own)| all.extend(own));
            }
            for score in [UNIFORM, SPIKE] {
                all[score].sort_by(|a, b| b.total_cmp(a));
                // The 20th highest is reached by over half of its share, but for a chance of 0.4%.
                let (bar, share) = (all[score][19], 10.0 / (BLOCKS * LANES) as f64);
                assert!(!null.is_rarer_than(share, score, bar), "{size} values, score {score}");
            }
        }
    }

    #[test]
    fn a_gross_spike_is_shown_to_be_rare() {
        let mut null = null_of(300, 100);
        let observed = null.observe().1[SPIKE].observed;
        assert!(null.is_rarer_than(1e-6, SPIKE, observed));
    }

    #[test]
    fn settling_for_bars_keeps_which_replicates_reach_them() {
        let (mut measured, mut brief) = (null_of(200, 0), null_of(200, 0));
        brief.settle_for_bars();
        for block in 0..50 {
            let [exact, quick] = [&mut measured, &mut brief].map(|null| {
                let mut scores = [[0.0; LANES]; 3];
                null.draw(block, &[None, None, Some(3.0)], &mut scores).unwrap();
                scores[SPIKE].map(|score| score >= 3.0)
            });
            assert_eq!(exact, quick);
        }
    }

    #[test]
    fn tables_give_the_scores_of_moving_each_value() {
        for size in [1, 7, 200, 300, 5_000, 80_000] {
            let mut null = null_of(size, 0);
            let bars = [Some(f64::NEG_INFINITY); 3];
            for block in 0..20 {
                let (mut moved, mut tabulated) = ([[0.0; LANES]; 3], [[1.0; LANES]; 3]);
                dispatch!(null.level, simd => null.shift(simd, block));
                null.score_moved(&bars, &mut moved);
                null.score_tabulated(&bars, &mut tabulated);
                assert_eq!(moved, tabulated, "{size} values, block {block}");
            }
        }
    }
}
