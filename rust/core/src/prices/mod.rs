//! Each row's value against those of other traders' most similar rows of the same good.

mod appraisal;
mod entries;
mod good;
mod search;
mod texts;
mod traders;
mod words;

use std::sync::OnceLock;

use rayon::prelude::*;

pub use appraisal::{Appraisal, Comparable, SHOWN, Verdict};
pub use good::{Good, Widths};
pub use traders::{Fall, Tallies};

use crate::by_trader::Buckets;
use crate::{Context, Result};

/// One declared item. A number that is missing is NaN, and a missing trait is 0.
#[derive(Debug, Clone, Copy, Default)]
pub struct Item<'a> {
    /// A hash of the trader's id.
    pub trader: u64,
    /// The declared value, which is positive.
    pub value: f64,
    /// The weight or else the quantity, in the unit of the good.
    pub measure: f64,
    /// The counted quantity, beside a weight.
    pub count: f64,
    /// Days since 1970.
    pub day: f64,
    /// Hashes of the count's unit, the origin, the condition and the supplier.
    pub traits: [u32; 4],
    /// What the goods are, in any script.
    pub description: &'a str,
    /// Its number in its source, which orders rows that are otherwise the same.
    pub source_row: u32,
}

/// Rows that can be looked up by their number.
pub trait Items: Sync {
    /// The row with this number.
    fn item(&self, row: usize) -> Item<'_>;

    /// Put these rows in `items`. A good's rows lie far apart, and fetching them one column at a
    /// time lets the waits for memory overlap.
    fn gather<'a>(&'a self, rows: &[u32], items: &mut Vec<Item<'a>>);
}

/// Work on some goods. The largest start first, so that the others fill their serial stretches.
fn each_good<T: Send>(
    goods: &Buckets,
    mut codes: Vec<usize>,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    codes.sort_by_key(|&code| std::cmp::Reverse(goods.rows(code).len()));
    let each = codes.into_iter().par_bridge().map(|code| Ok((code, work(code)?)));
    let mut outcomes = each.collect::<Result<Vec<_>>>()?;
    outcomes.sort_unstable_by_key(|own| own.0);
    Ok(outcomes.into_iter().map(|own| own.1).collect())
}

/// The goods of a market, indexed as they are needed, for scoring rows that come later.
pub struct Index {
    rows: Buckets,
    known: Vec<Option<Widths>>,
    goods: Vec<OnceLock<Good>>,
}

impl Index {
    /// Take the rows of each good, and any of their widths that are `known` already.
    pub fn new(rows: Buckets, mut known: Vec<Option<Widths>>) -> Self {
        known.resize(rows.groups(), None);
        Self { goods: known.iter().map(|_| OnceLock::new()).collect(), rows, known }
    }

    /// Whether there is a good with this code that has yet to be indexed.
    pub fn lacks(&self, code: u32) -> bool {
        self.goods.get(code as usize).is_some_and(|good| good.get().is_none())
    }

    /// Index those of these goods that it lacks. `items` must be the same in every call.
    pub fn add(&self, items: &dyn Items, codes: &[u32], context: &Context) -> Result<()> {
        let lacking = codes.iter().filter(|&&code| self.lacks(code));
        let mut codes: Vec<usize> = lacking.map(|&code| code as usize).collect();
        codes.par_sort_unstable();
        codes.dedup();
        // Two callers may both index a good, since a thread of the pool must not wait for another.
        let add = |code: usize| {
            let good = Good::new(items, self.rows.rows(code), self.known[code], context)?;
            self.goods[code].get_or_init(|| good);
            Ok(())
        };
        each_good(&self.rows, codes, add).map(drop)
    }

    /// The good with this code, if it has been indexed.
    pub fn good(&self, code: u32) -> Option<&Good> {
        self.goods.get(code as usize)?.get()
    }

    /// The widths of each good, as far as they have been given or learnt.
    pub fn widths(&self) -> impl Iterator<Item = Option<Widths>> {
        let learnt = self.goods.iter().map(|good| good.get().map(|good| good.widths));
        learnt.zip(&self.known).map(|(learnt, &known)| learnt.or(known))
    }
}

/// Where a market's goods find their comparables.
#[derive(Clone, Copy, Default)]
pub struct Sources<'a> {
    /// The market's own index, if it has been made already.
    pub own: Option<&'a Index>,
    /// A reference market, with the code there of each of the goods. It comes first.
    pub reference: Option<(&'a Index, &'a [u32])>,
}

/// What a screen keeps of a market's prices.
#[derive(Default)]
pub struct Screened {
    /// The rows that are low, and whether the reference priced each.
    pub low: Vec<(u32, Appraisal, bool)>,
    /// The falls from a trader's own earlier prices.
    pub falls: Vec<Fall>,
}

impl FromIterator<Self> for Screened {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for mut own in parts {
            all.low.append(&mut own.low);
            all.falls.append(&mut own.falls);
        }
        all
    }
}

/// Appraise every row, add it to its trader's tallies, and keep the low ones.
pub fn screen(
    items: &dyn Items,
    goods: &Buckets,
    traders: &[u32],
    sources: Sources<'_>,
    tallies: &Tallies,
    context: &Context,
) -> Result<Screened> {
    let of_good = |code: usize| {
        let made;
        let indexed = sources.own.and_then(|index| index.good(code as u32));
        let own = match indexed.filter(|good| good.has_estimates()) {
            Some(good) => good,
            None => {
                made = Good::new(items, goods.rows(code), None, context)?;
                &made
            }
        };
        let reference = sources.reference.and_then(|(index, codes)| index.good(codes[code]));
        let reference = reference.filter(|good| good.can_price());
        traders::tally(own, reference, items, traders, tallies, context)
    };
    Ok(each_good(goods, (0..goods.groups()).collect(), of_good)?.into_iter().collect())
}
