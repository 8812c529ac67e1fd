//! Each group's counts at each of its shifts, for the few traders that need many replicates.

use std::ops::Add;

use num_traits::{AsPrimitive, WrappingAdd, WrappingSub};

use super::grid::{Group, SLOT_BITS, SLOTS};
use crate::{LANES, Lanes};

/// What a table holds. The narrowest type that fits keeps the table in the cache.
pub(super) trait Count:
    Copy + Default + Ord + Add<Output = Self> + WrappingAdd + WrappingSub + Into<u32> + 'static
{
    fn narrow(count: u32) -> Self;
}

impl<T> Count for T
where
    T: Copy + Default + Ord + WrappingAdd + WrappingSub + Into<u32> + 'static,
    u32: AsPrimitive<T>,
{
    fn narrow(count: u32) -> Self {
        count.as_()
    }
}

/// One row per group and shift.
pub(super) struct Table<Row> {
    rows: Vec<Row>,
    /// Each group's first row.
    starts: Vec<usize>,
}

impl<Row: Copy> Table<Row> {
    /// The rows of each group.
    pub(super) fn groups(&self) -> Vec<&[Row]> {
        let ends = self.starts.iter().skip(1).copied().chain([self.rows.len()]);
        self.starts.iter().zip(ends).map(|(&start, end)| &self.rows[start..end - 1]).collect()
    }

    /// Tabulate from the few moments at which a value crosses into the next cell.
    ///
    /// `edges` holds each cell's first slot. `enter` adds values to a cell of a row, `leave` takes
    /// them away, and `add` adds a row to another.
    #[inline(always)]
    fn build(
        groups: &[Group],
        edges: &[u16],
        empty: Row,
        enter: impl Fn(&mut Row, usize, u32),
        leave: impl Fn(&mut Row, usize, u32),
        add: impl Fn(&mut Row, &Row),
    ) -> Self {
        let mut table = Self {
            rows: Vec::with_capacity(groups.iter().map(|group| (1 << group.shift_bits) + 1).sum()),
            starts: Vec::new(),
        };
        for group in groups {
            let (start, shifts, stride_bits) =
                (table.rows.len(), 1 << group.shift_bits, SLOT_BITS - group.shift_bits);
            // The spare last row takes the crossings that only a whole turn would make.
            table.rows.resize(start + shifts + 1, empty);
            table.starts.push(start);
            let rows = &mut table.rows[start..];
            for &(slot, weight) in &group.points {
                enter(&mut rows[0], edges.partition_point(|&edge| edge <= slot) - 1, weight);
            }
            for (cell, &edge) in edges.iter().enumerate() {
                let previous = cell.checked_sub(1).unwrap_or(edges.len() - 1);
                for &(slot, weight) in &group.points {
                    let row = &mut rows
                        [((usize::from(edge.wrapping_sub(slot + 1)) % SLOTS) >> stride_bits) + 1];
                    enter(row, cell, weight);
                    leave(row, previous, weight);
                }
            }
            let mut running = rows[0];
            for row in &mut rows[1..shifts] {
                add(&mut running, row);
                *row = running;
            }
        }
        table
    }
}

impl Table<f64> {
    /// The sum over a group's values of their cells' `weights`.
    pub(super) fn of_sums(groups: &[Group], edges: &[u16], weights: &[f64]) -> Self {
        let enter = |sum: &mut f64, cell: usize, count| *sum += weights[cell] * f64::from(count);
        let leave = |sum: &mut f64, cell: usize, count| *sum -= weights[cell] * f64::from(count);
        Self::build(groups, edges, 0.0, enter, leave, |sum, other| *sum += other)
    }

    /// The sum of each replicate.
    #[inline(always)]
    pub(super) fn totals(&self, shifts: &[Lanes<u16>]) -> Lanes<f64> {
        let (mut totals, rows) = ([0.0; LANES], &self.rows[..]);
        // Eight sums at a time stay in registers.
        for first in (0..LANES).step_by(8) {
            let mut sums = [0.0; 8];
            for (start, shift) in self.starts.iter().zip(shifts) {
                for lane in 0..8 {
                    sums[lane] += rows[start + usize::from(shift[first + lane])];
                }
            }
            totals[first..first + 8].copy_from_slice(&sums);
        }
        totals
    }
}

impl<T: Count, const WIDTH: usize> Table<[T; WIDTH]> {
    /// The count in each cell, padded with zeros to `WIDTH`.
    #[inline(always)]
    pub(super) fn of_counts(groups: &[Group], edges: &[u16]) -> Self {
        let enter = |row: &mut [T; WIDTH], cell: usize, count| {
            row[cell] = row[cell].wrapping_add(&T::narrow(count))
        };
        let leave = |row: &mut [T; WIDTH], cell: usize, count| {
            row[cell] = row[cell].wrapping_sub(&T::narrow(count))
        };
        Self::build(groups, edges, [T::default(); WIDTH], enter, leave, add_row)
    }

    /// The counts of four replicates from `first` on, whose lookups overlap.
    #[inline(always)]
    pub(super) fn four_totals(&self, shifts: &[Lanes<u16>], first: usize) -> [[T; WIDTH]; 4] {
        let ([mut a, mut b, mut c, mut d], rows) = ([[T::default(); WIDTH]; 4], &self.rows[..]);
        for (start, shift) in self.starts.iter().zip(shifts) {
            let row = |lane: usize| &rows[start + usize::from(shift[(first + lane) % LANES])];
            let four = [row(0), row(1), row(2), row(3)];
            add_row(&mut a, four[0]);
            add_row(&mut b, four[1]);
            add_row(&mut c, four[2]);
            add_row(&mut d, four[3]);
        }
        [a, b, c, d]
    }
}

#[inline(always)]
fn add_row<T: Count, const WIDTH: usize>(sum: &mut [T; WIDTH], row: &[T; WIDTH]) {
    for cell in 0..WIDTH {
        sum[cell] = sum[cell].wrapping_add(&row[cell]);
    }
}
