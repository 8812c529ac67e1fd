//! One good: its rows, the estimate for each from the other traders, and the width of its ranges.

use std::sync::OnceLock;

use hashbrown::HashMap;
use rayon::prelude::*;

use super::appraisal::{
    Appraisal, Comparable, ERROR, Estimate, FEWEST_PEERS, Verdict, Weighed, left_out,
};
use super::entries::{Entries, log_price};
use super::search::{Entry, Features, Neighbour, Scratch, Search};
use super::{Item, Items};
use crate::by_trader::Buckets;
use crate::{Context, Result};

/// The rows that one task estimates.
const TASK: usize = 2048;
/// A good with few traders leans on this half-width per spread, as on that many traders.
const USUAL_STRETCH: f32 = 1.5;
const PRIOR_TRADERS: f32 = 10.0;
const REGULAR: usize = 10;
/// The least spread of wholly unlike comparables, in the good's usual misses.
const UNLIKE_SPREAD: f32 = 3.0;
const BINS: usize = 256;
const BINS_PER_UNIT: f32 = 32.0;

/// Whole weights in narrow bins from 0, which sum alike in any order.
struct Histogram([u64; BINS]);

impl Histogram {
    fn add(&mut self, at: f32, weight: u64) {
        self.0[((at * BINS_PER_UNIT) as usize).min(BINS - 1)] += weight;
    }

    fn joined(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] + other.0[at]))
    }

    fn quantile(&self, percent: u64) -> Option<f32> {
        let (total, mut reached) = (self.0.iter().sum::<u64>(), 0);
        let at = self.0.iter().position(|own| {
            reached += own;
            total > 0 && 100 * reached >= percent * total
        });
        at.map(|at| (at as f32 + 0.5) / BINS_PER_UNIT)
    }
}

/// What sets the width of a good's ranges. Learning it takes a search for every row.
#[derive(Debug, Clone, Copy)]
pub struct Widths {
    /// The median log distance of a price from its reference.
    pub usual_miss: f32,
    /// The half-width of a range per spread, for occasional and for regular traders.
    pub stretch: [f32; 2],
}

/// The rows of one product in one unit and currency.
pub struct Good {
    pub(super) search: Search,
    /// One for each entry, or none if the widths were known.
    pub(super) estimates: Vec<Estimate>,
    /// Each entry's value in whole units.
    pub(super) whole_values: Vec<i64>,
    /// The numbers of the entries of each trader.
    pub(super) by_trader: Buckets,
    /// The number of each trader, by its hash.
    traders: HashMap<u64, u32>,
    pub(super) widths: Widths,
    /// Every log price in order.
    prices: OnceLock<Vec<f32>>,
    /// Each trader's median log price.
    medians: Vec<OnceLock<f32>>,
}

impl Good {
    /// Index these rows. Unless their widths are `known`, estimate each from the other traders'.
    pub fn new(
        items: &dyn Items,
        rows: &[u32],
        known: Option<Widths>,
        context: &Context,
    ) -> Result<Self> {
        context.check()?;
        let Entries { entries, whole_values, traders, texts } = Entries::of(items, rows);
        let owners: Vec<u32> = entries.iter().map(|entry| entry.trader).collect();
        let by_trader = Buckets::new(&owners, traders.len())?;
        let mut good = Self {
            estimates: vec![Estimate::default(); if known.is_some() { 0 } else { entries.len() }],
            search: Search::new(entries, by_trader.all_rows(), texts, traders.len() as u32),
            whole_values,
            by_trader,
            medians: vec![OnceLock::new(); traders.len()],
            traders,
            widths: known.unwrap_or(Widths { usual_miss: 0.0, stretch: [USUAL_STRETCH; 2] }),
            prices: OnceLock::new(),
        };
        if known.is_none() && good.can_price() {
            let tasks =
                good.estimates.par_chunks_mut(TASK).zip(good.search.entries.par_chunks(TASK));
            tasks.with_max_len(4).try_for_each_init(
                Scratch::default,
                |scratch, (estimates, entries)| {
                    context
                        .check()
                        .map(|()| estimate_all(&good.search, entries, estimates, scratch))
                },
            )?;
            good.calibrate();
        }
        Ok(good)
    }

    /// Whether it has enough traders to price anyone's row.
    pub fn can_price(&self) -> bool {
        self.traders.len() >= FEWEST_PEERS
    }

    pub(super) fn has_estimates(&self) -> bool {
        !self.estimates.is_empty()
    }

    /// Set the widths so that 80% of prices lie in their ranges, for occasional traders and for regular
    /// ones. A trader weighs the root of its rows.
    fn calibrate(&mut self) {
        let weighed = |trader: usize| {
            let rows = self.by_trader.rows(trader).len();
            (self.class(trader as u32), (65_536.0 / (rows as f32).sqrt()) as u64)
        };
        let weights: Vec<(usize, u64)> = (0..self.traders.len()).map(weighed).collect();
        let quantiles = |good: &Self, of: &dyn Fn(f32, Estimate) -> f32| {
            let mut classes = [Histogram([0; BINS]), Histogram([0; BINS])];
            for (entry, &estimate) in good.search.entries.iter().zip(&good.estimates) {
                if usize::from(estimate.peers) >= FEWEST_PEERS {
                    let (class, weight) = weights[entry.trader as usize];
                    classes[class].add(of((entry.price - estimate.price).abs(), estimate), weight);
                }
            }
            classes
        };
        if self.estimates.iter().any(|own| own.unlike > 0.0) {
            let [few, many] = quantiles(self, &|off, _| off);
            self.widths.usual_miss = few.joined(&many).quantile(50).unwrap_or(0.0);
        }
        let classes = quantiles(self, &|off, estimate| off / self.spread(estimate));
        let leaning = |own: &Histogram, traders: usize, prior: f32| {
            // Within what heavy tails make of the median, so that much fraud cannot widen the ranges.
            let own = own
                .quantile(80)
                .zip(own.quantile(50))
                .map_or(prior, |(wide, middle)| wide.min(3.2 * middle));
            (traders as f32 * own + PRIOR_TRADERS * prior) / (traders as f32 + PRIOR_TRADERS)
        };
        let regular =
            (0..self.traders.len() as u32).map(|trader| self.class(trader)).sum::<usize>();
        let overall = leaning(&classes[0].joined(&classes[1]), self.traders.len(), USUAL_STRETCH);
        self.widths.stretch = [
            leaning(&classes[0], self.traders.len() - regular, overall),
            leaning(&classes[1], 3 * regular, overall),
        ];
    }

    /// 1 for a trader with many rows of this good, and 0 for any other.
    fn class(&self, trader: u32) -> usize {
        usize::from(trader != u32::MAX && self.by_trader.rows(trader as usize).len() >= REGULAR)
    }

    /// Unlike goods can agree in price by chance, so their spread is at least the good's usual miss.
    fn spread(&self, estimate: Estimate) -> f32 {
        estimate
            .spread
            .max(UNLIKE_SPREAD * self.widths.usual_miss * estimate.unlike * estimate.unlike)
    }

    pub(super) fn judge(&self, price: f32, estimate: Estimate, trader: u32) -> Appraisal {
        Appraisal::of(
            price,
            estimate,
            self.spread(estimate) * self.widths.stretch[self.class(trader)],
        )
    }

    fn number_of(&self, trader: u64) -> u32 {
        self.traders.get(&trader).copied().unwrap_or(u32::MAX)
    }

    /// Appraise any item of this good, without its own trader's rows.
    pub fn appraise(&self, item: &Item<'_>) -> Appraisal {
        self.appraise_as(item, true)
    }

    /// The same, but an item with a usual price may come without its comparables.
    pub fn appraise_briefly(&self, item: &Item<'_>) -> Appraisal {
        self.appraise_as(item, false)
    }

    fn appraise_as(&self, item: &Item<'_>, needs_comparables: bool) -> Appraisal {
        thread_local!(static ROOM: std::cell::RefCell<(Scratch, Weighed)> = std::cell::RefCell::default());
        if item.measure.is_nan() {
            return Appraisal { verdict: Verdict::NoQuantity, ..Appraisal::default() };
        }
        let (trader, price) = (self.number_of(item.trader), log_price(item));
        ROOM.with_borrow_mut(|(scratch, weighed)| {
            self.search.ask(item.description, scratch);
            let features = Features::of(item);
            // A trader's repeated shipment has been searched for already.
            if !needs_comparables
                && self.has_estimates()
                && trader != u32::MAX
                && let Some(at) =
                    self.search.twin(self.by_trader.rows(trader as usize), &features, scratch)
                && let known @ Appraisal { verdict: Verdict::Usual, .. } =
                    self.judge(price, self.estimates[at], trader)
            {
                return Appraisal { score: self.score(price, self.estimates[at], trader), ..known };
            }
            self.search.nearest(&features, scratch);
            weighed.set(&scratch.found);
            let estimate = weighed.estimate(left_out(&scratch.found, trader));
            let mut appraisal = self.judge(price, estimate, trader);
            let others = scratch.found.iter().filter(|own| own.trader != trader);
            for (shown, &Neighbour { row, price, .. }) in
                appraisal.comparables.iter_mut().zip(others)
            {
                *shown = Comparable { row, price };
            }
            // One or two traders cannot call a price low, but they can show a gross slip.
            let is_gross = |from: f32| (price - from).abs() >= ERROR;
            if appraisal.verdict == Verdict::FewPeers
                && estimate.peers > 0
                && is_gross(estimate.price)
            {
                let prices = self.prices();
                if is_gross(prices[prices.len() / 2]) {
                    appraisal.verdict = Verdict::Error;
                }
            }
            appraisal.score = self.score(price, estimate, trader);
            appraisal
        })
    }

    /// On one thread, since one that took up other work here could wait for itself.
    fn prices(&self) -> &[f32] {
        self.prices.get_or_init(|| sorted(self.search.entries.iter().map(|entry| entry.price)))
    }

    /// A trader's median log price, if it has several rows.
    fn median(&self, trader: usize) -> Option<f32> {
        let (median, rows) = (self.medians.get(trader)?, self.by_trader.rows(trader));
        let find = || {
            let own = sorted(rows.iter().map(|&at| self.search.entries[at as usize].price));
            (own[(own.len() - 1) / 2] + own[own.len() / 2]) / 2.0
        };
        (rows.len() > 1).then(|| *median.get_or_init(find))
    }

    /// A price is the odder the farther it is from the reference, from the trader's own usual
    /// price, and from any other prices at all. A wide spread tempers that, but only gently.
    fn score(&self, price: f32, estimate: Estimate, trader: u32) -> f32 {
        let (prices, off) = (self.prices(), price - estimate.price);
        let blended = self.median(trader as usize).map_or(off, |own| (off + price - own) / 2.0);
        // The fourth nearest price, since one of them may be this very row's.
        let at = prices.partition_point(|&other| other < price);
        let reach = |four: &[f32]| (price - four[0]).abs().max((four[3] - price).abs());
        let around = prices[at.saturating_sub(4)..prices.len().min(at + 4)].windows(4);
        let lonely = around.map(reach).reduce(f32::min).unwrap_or(0.0);
        (4.0 * (blended.abs() + lonely) / (1.0 + self.spread(estimate))).copysign(off)
    }
}

/// Estimate entries in their order, in which those that are alike share one search.
fn estimate_all(
    search: &Search,
    entries: &[Entry],
    estimates: &mut [Estimate],
    scratch: &mut Scratch,
) {
    let (mut weighed, mut asked) = (Weighed::default(), None);
    // The estimate for any trader who was not found, and that for the entry before.
    let (mut for_others, mut latest) = (None, (u32::MAX, Estimate::default()));
    for (entry, estimate) in entries.iter().zip(estimates) {
        if asked.replace((entry.features, entry.text)) != Some((entry.features, entry.text)) {
            search.ask_known(entry.text, scratch);
            search.nearest(&entry.features, scratch);
            weighed.set(&scratch.found);
            (for_others, latest.0) = (None, u32::MAX);
        }
        if latest.0 != entry.trader {
            let without = left_out(&scratch.found, entry.trader);
            let own = if without == entry.trader {
                weighed.estimate(without)
            } else {
                *for_others.get_or_insert_with(|| weighed.estimate(without))
            };
            latest = (entry.trader, own);
        }
        *estimate = latest.1;
    }
}

/// Sort floats as integers, which is three times as fast as `total_cmp`.
fn sorted(prices: impl Iterator<Item = f32>) -> Vec<f32> {
    let flipped = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
    let mut keys: Vec<i32> = prices.map(|own| flipped(own.to_bits() as i32)).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| f32::from_bits(flipped(key) as u32)).collect()
}
