//! Transactions arranged by trader.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use crate::context::{PIECE, added, fold_pieces};
use crate::digits::Digits;
use crate::error::require;
use crate::{Error, Result};

/// Split rows between the threads, unless each share would be small beside its `groups` counters.
fn shares(codes: &[u32], groups: usize) -> std::slice::Chunks<'_, u32> {
    let threads = if codes.len() > PIECE { rayon::current_num_threads() } else { 1 };
    codes.chunks(codes.len().div_ceil(threads).max(groups).max(PIECE))
}

/// Count each code in each share of the rows.
fn count_shares(codes: &[u32], groups: usize) -> Result<Vec<Vec<u32>>> {
    if codes.len() >= u32::MAX as usize {
        return Err(Error::TooLarge("one partition holds fewer than 2^32 rows"));
    }
    let count = |share: &[u32]| {
        let mut counts = vec![0; groups];
        // Sorted rows come in runs, and counting those whole avoids waiting on one counter.
        for piece in share.chunks(16) {
            let is_run = piece.iter().fold(true, |same, &code| same & (code == piece[0]));
            let (codes, weight) =
                if is_run { (&piece[..1], piece.len() as u32) } else { (piece, 1) };
            for &code in codes {
                *counts
                    .get_mut(code as usize)
                    .ok_or(Error::Invalid("a code is out of range"))? += weight;
            }
        }
        Ok(counts)
    };
    match shares(codes, groups).collect::<Vec<_>>()[..] {
        [] => Ok(vec![vec![0; groups]]),
        [only] => Ok(vec![count(only)?]),
        ref several => several.par_iter().map(|share| count(share)).collect(),
    }
}

/// How often each code below `groups` occurs.
pub fn count_codes(codes: &[u32], groups: usize) -> Result<Vec<u32>> {
    Ok(count_shares(codes, groups)?.into_iter().reduce(added).unwrap_or_default())
}

/// Replace each code by its entry in `table`, or by `u32::MAX` if it has none.
pub fn recode(codes: &[u32], table: &[u32]) -> Vec<u32> {
    let entry = |&code: &u32| table.get(code as usize).copied().unwrap_or(u32::MAX);
    if codes.len() > PIECE {
        codes.par_iter().with_min_len(PIECE).map(entry).collect()
    } else {
        codes.iter().map(entry).collect()
    }
}

/// A column's items, group after group, for a few hundred groups of these `sizes`.
///
/// Each block of rows is arranged inside the cache, and then goes to memory in whole runs.
pub fn arranged<T: Copy + Default>(column: &[T], codes: &[u32], sizes: &[u32]) -> Result<Vec<T>> {
    const BLOCK: usize = 1 << 15;
    require(column.len() == codes.len(), "every item needs a code")?;
    let (mut next, mut total) = (sizes.to_vec(), 0);
    next.iter_mut().for_each(|start| total += std::mem::replace(start, total));
    require(total as usize == codes.len(), "the sizes must be those of the codes")?;
    let mut items = vec![T::default(); column.len()];
    let (mut block, mut ends) = (vec![T::default(); BLOCK], vec![0u32; sizes.len()]);
    for (column, codes) in column.chunks(BLOCK).zip(codes.chunks(BLOCK)) {
        ends.fill(0);
        codes.iter().for_each(|&code| ends[code as usize] += 1);
        ends.iter_mut().fold(0, |total, size| total + std::mem::replace(size, total));
        for (&item, &code) in column.iter().zip(codes) {
            block[ends[code as usize] as usize] = item;
            ends[code as usize] += 1;
        }
        ends.iter().zip(&mut next).fold(0, |start, (&end, next)| {
            let own = &block[start as usize..end as usize];
            items[*next as usize..][..own.len()].copy_from_slice(own);
            *next += end - start;
            end
        });
    }
    Ok(items)
}

/// Row numbers grouped by an integer code, in their original order within each group.
#[derive(Debug)]
pub struct Buckets {
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Buckets {
    /// Group the rows by `codes`, which must all be below `groups`.
    pub fn new(codes: &[u32], groups: usize) -> Result<Self> {
        // Each share's counts become the places where its rows of each group begin.
        let mut places = count_shares(codes, groups)?;
        let (mut starts, mut total) = (vec![0; groups + 1], 0);
        for group in 0..groups {
            for share in &mut places {
                total += std::mem::replace(&mut share[group], total);
            }
            starts[group + 1] = total;
        }
        if codes.is_sorted() {
            return Ok(Self { starts, rows: (0..total).collect() });
        }
        // The shares write to different slots. Relaxed stores say so at no cost.
        let rows: Vec<_> = vec![0; total as usize].into_iter().map(AtomicU32::new).collect();
        let scatter = |(share, mut next): (&[u32], Vec<u32>)| {
            let first =
                share.first().and_then(|code| codes.element_offset(code)).unwrap_or(0) as u32;
            for (row, &code) in (first..).zip(share) {
                rows[next[code as usize] as usize].store(row, Relaxed);
                next[code as usize] += 1;
            }
        };
        if places.len() == 1 {
            scatter((codes, places.remove(0)));
        } else {
            shares(codes, groups).zip(places).collect::<Vec<_>>().into_par_iter().for_each(scatter);
        }
        Ok(Self { starts, rows: rows.into_iter().map(AtomicU32::into_inner).collect() })
    }

    /// The number of groups.
    pub fn groups(&self) -> usize {
        self.starts.len() - 1
    }

    /// The rows of one group.
    pub fn rows(&self, group: usize) -> &[u32] {
        &self.rows[self.span(group)]
    }

    /// The rows of all groups, one after another.
    pub fn all_rows(&self) -> &[u32] {
        &self.rows
    }

    /// Where a group lies in a column that has been through [`Self::arrange`].
    pub fn span(&self, group: usize) -> Range<usize> {
        self.starts[group] as usize..self.starts[group + 1] as usize
    }

    /// A column's items, group after group.
    pub fn arrange<T: Copy + Send + Sync>(&self, column: &[T]) -> Vec<T> {
        self.rows.par_iter().with_min_len(PIECE).map(|&row| column[row as usize]).collect()
    }

    /// Put each group's rows in the order of a positive column, and [`Self::arrange`] that.
    fn sort_by(&mut self, column: &[f64]) -> Vec<f64> {
        const GROUPS: usize = 64;
        let mut arranged = self.arrange(column);
        let (groups, starts) = (self.groups(), &self.starts);
        let (mut rows, mut values) = (&mut self.rows[..], &mut arranged[..]);
        let blocks = (0..groups).step_by(GROUPS).map(|first| {
            let starts = &starts[first..=groups.min(first + GROUPS)];
            let within = ..(starts[starts.len() - 1] - starts[0]) as usize;
            let own = rows.split_off_mut(within).zip(values.split_off_mut(within));
            (starts, own.expect("the groups end with their rows"))
        });
        blocks.collect::<Vec<_>>().into_par_iter().for_each(|(starts, (rows, values))| {
            let (mut keys, mut moved) = (Vec::new(), Vec::new());
            for ends in starts.windows(2) {
                let span = (ends[0] - starts[0]) as usize..(ends[1] - starts[0]) as usize;
                sort_together(&mut values[span.clone()], &mut rows[span], &mut keys, &mut moved);
            }
        });
        arranged
    }
}

/// Sort positive values, and their rows with them.
///
/// Such floats order as their bits do, and single words sort three times as fast as pairs. So the
/// last bits of each make way for its position.
fn sort_together(values: &mut [f64], rows: &mut [u32], keys: &mut Vec<u64>, moved: &mut Vec<u32>) {
    let position = (values.len() as u64).next_power_of_two() - 1;
    keys.clear();
    keys.extend((0..).zip(&*values).map(|(at, value)| value.to_bits() & !position | at));
    keys.sort_unstable();
    let exact = |key: &u64| values[(key & position) as usize].to_bits();
    if !keys.is_sorted_by_key(exact) {
        keys.sort_by_key(exact);
    }
    moved.clear();
    moved.extend(keys.iter().map(|key| rows[(key & position) as usize]));
    rows.copy_from_slice(moved);
    keys.iter_mut().for_each(|key| *key = exact(key));
    values.iter_mut().zip(keys).for_each(|(value, bits)| *value = f64::from_bits(*bits));
}

/// Columns of transactions, one entry per row.
#[derive(Debug, Clone, Copy)]
pub struct Columns<'a> {
    /// The trader's code.
    pub traders: &'a [u32],
    /// The good's code.
    pub goods: &'a [u32],
    /// A positive quantity, or NaN where there is none.
    pub quantities: &'a [f64],
    /// A positive, finite value.
    pub values: &'a [f64],
}

impl Columns<'_> {
    pub(crate) fn validate(&self) -> Result<()> {
        let lengths = [self.traders.len(), self.goods.len(), self.quantities.len()];
        require(lengths == [self.values.len(); 3], "the columns differ in length")?;
        let all_usable = |values: &[f64]| {
            values.iter().fold(true, |all, &value| all & (value > 0.0) & (value < f64::INFINITY))
        };
        let usable = fold_pieces(self.values, all_usable, |a, b| a && b);
        require(usable, "values must be positive and finite")
    }
}

/// A market's transactions, each trader's side by side and in increasing order of value.
#[derive(Debug)]
pub struct ByTrader {
    /// Each trader's original rows.
    pub buckets: Buckets,
    keys: Vec<u64>,
    goods: Vec<u32>,
    quantities: Vec<f64>,
    values: Vec<f64>,
    good_count: usize,
}

impl ByTrader {
    /// Arrange the columns. `keys` names each trader's random stream: a hash of its id.
    pub fn new(columns: Columns<'_>, keys: Vec<u64>) -> Result<Self> {
        columns.validate()?;
        let mut buckets = Buckets::new(columns.traders, keys.len())?;
        let values = buckets.sort_by(columns.values);
        Ok(Self {
            goods: buckets.arrange(columns.goods),
            quantities: buckets.arrange(columns.quantities),
            good_count: fold_pieces(
                columns.goods,
                |own| own.iter().fold(0, |most, &good| good.max(most)),
                u32::max,
            ) as usize
                + usize::from(!values.is_empty()),
            values,
            buckets,
            keys,
        })
    }

    /// The number of traders.
    pub fn traders(&self) -> usize {
        self.keys.len()
    }

    /// One more than the largest code of a good.
    pub fn good_count(&self) -> usize {
        self.good_count
    }

    /// The name of a trader's random stream.
    pub fn key(&self, trader: usize) -> u64 {
        self.keys[trader]
    }

    /// A trader's values.
    pub fn values(&self, trader: usize) -> &[f64] {
        &self.values[self.buckets.span(trader)]
    }

    /// A trader's quantities.
    pub fn quantities(&self, trader: usize) -> &[f64] {
        &self.quantities[self.buckets.span(trader)]
    }

    /// A trader's goods.
    pub fn goods(&self, trader: usize) -> &[u32] {
        &self.goods[self.buckets.span(trader)]
    }

    /// Refuse a list that names a trader who is not here or has no rows.
    pub fn check(&self, traders: &[usize]) -> Result<()> {
        let present = traders
            .iter()
            .all(|&trader| trader < self.traders() && !self.values(trader).is_empty());
        require(present, "a trader is unknown or has no rows")
    }

    /// How many of a trader's values fall in each cell.
    pub fn counts(&self, trader: usize, digits: Digits) -> Vec<u32> {
        digits.count(self.values(trader))
    }

    /// For every trader, how many distinct classes its goods fall in.
    pub fn distinct(&self, class_of_good: &[u32]) -> Result<Vec<u32>> {
        require(class_of_good.len() >= self.good_count, "every good needs a class")?;
        let classes = class_of_good.iter().max().map_or(0, |&class| class as usize + 1);
        let count = |last_holder: &mut Vec<usize>, trader: usize| {
            let goods =
                self.goods(trader).iter().map(|&good| class_of_good[good as usize] as usize);
            goods
                .filter(|&class| {
                    std::mem::replace(&mut last_holder[class], trader + 1) != trader + 1
                })
                .count() as u32
        };
        let traders = (0..self.traders()).into_par_iter().with_min_len(self.traders() / 64 + 1);
        Ok(traders.map_init(|| vec![0; classes], count).collect())
    }
}
