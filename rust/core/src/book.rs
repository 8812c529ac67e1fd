//! Transactions arranged by trader.

use std::ops::Range;

use rayon::prelude::*;

use crate::Result;
use crate::digits::Digits;
use crate::error::require;

/// Row numbers grouped by an integer code, in their original order within each group.
#[derive(Debug)]
pub struct Buckets {
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Buckets {
    /// Group the rows by `codes`, which must all be below `groups`.
    pub fn new(codes: &[u32], groups: usize) -> Result<Self> {
        require(codes.len() < u32::MAX as usize, "too many rows for one partition")?;
        require(
            codes.iter().max().is_none_or(|&code| (code as usize) < groups),
            "a code is out of range",
        )?;
        // Runs of one code are common, and counting them whole avoids waiting on one counter.
        let runs = || codes.chunk_by(|a, b| a == b).map(|run| (run[0] as usize, run.len() as u32));
        let mut starts = vec![0u32; groups + 1];
        runs().for_each(|(code, length)| starts[code + 1] += length);
        (0..groups).for_each(|group| starts[group + 1] += starts[group]);
        let (mut next, mut rows, mut row) = (starts.clone(), vec![0; codes.len()], 0);
        for (code, length) in runs() {
            rows[next[code] as usize..][..length as usize]
                .iter_mut()
                .zip(row..)
                .for_each(|(slot, row)| *slot = row);
            next[code] += length;
            row += length;
        }
        Ok(Self { starts, rows })
    }

    /// The number of groups.
    pub fn groups(&self) -> usize {
        self.starts.len() - 1
    }

    /// The rows of one group.
    pub fn rows(&self, group: usize) -> &[u32] {
        &self.rows[self.span(group)]
    }

    /// Where a group lies in a column that has been through [`Self::arrange`].
    pub fn span(&self, group: usize) -> Range<usize> {
        self.starts[group] as usize..self.starts[group + 1] as usize
    }

    /// One item per row, group after group.
    pub fn arrange<T: Send>(&self, item: impl Fn(usize) -> T + Sync) -> Vec<T> {
        self.rows.par_iter().with_min_len(1 << 14).map(|&row| item(row as usize)).collect()
    }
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
        let usable = self
            .values
            .iter()
            .fold(true, |all, &value| all & (value > 0.0) & (value < f64::INFINITY));
        require(usable, "values must be positive and finite")
    }
}

/// A market's transactions, each trader's side by side.
#[derive(Debug)]
pub struct Book {
    /// Each trader's original rows.
    pub buckets: Buckets,
    keys: Vec<u64>,
    goods: Vec<u32>,
    quantities: Vec<f64>,
    values: Vec<f64>,
    good_count: usize,
}

impl Book {
    /// Arrange the columns. `keys` names each trader's random stream: a hash of its id.
    pub fn new(columns: Columns<'_>, keys: Vec<u64>) -> Result<Self> {
        columns.validate()?;
        let buckets = Buckets::new(columns.traders, keys.len())?;
        Ok(Self {
            goods: buckets.arrange(|row| columns.goods[row]),
            quantities: buckets.arrange(|row| columns.quantities[row]),
            values: buckets.arrange(|row| columns.values[row]),
            good_count: columns.goods.iter().max().map_or(0, |&good| good as usize + 1),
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
