//! What a good's rows say of each of its traders.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::appraisal::{Appraisal, Verdict};
use super::good::Good;
use super::{Items, Screened};
use crate::{Context, Result};

/// A fall is to at most 60% of the earlier price, over at least this many days on either side.
const LEAST_FALL: f32 = 0.51;
const FEWEST_DAYS: usize = 3;
/// Beyond a factor of three, unlike goods are as likely as false prices.
const FARTHEST: f32 = 1.1;

/// The traders that one task goes through.
const TASK: usize = 512;

/// Sums for each trader, in whole numbers, so that the order of the goods cannot change them.
pub struct Tallies(Mutex<Vec<Sums>>);

type Sums = [i64; Tallies::NAMES.len()];

impl Tallies {
    /// The rows with a reference, those under their range, the probable errors, and the value of
    /// the first.
    /// Then, in units of 1/[`Self::SCALE`]: the sum of the shares of the reference at which a row
    /// would be low, and the precision of the trader's price level, alone, times that level, and
    /// times that level within its bounds.
    pub const NAMES: [&str; 8] = [
        "compared",
        "under",
        "errors",
        "priced_value",
        "low_from",
        "precision",
        "level",
        "bounded",
    ];
    /// See [`Self::NAMES`].
    pub const SCALE: f32 = 65_536.0;

    /// Tallies of zero.
    pub fn new(traders: usize) -> Self {
        Self(Mutex::new(vec![Sums::default(); traders]))
    }

    /// One of the sums, for every trader.
    pub fn column(&self, at: usize) -> Vec<i64> {
        self.locked().iter().map(|own| own[at]).collect()
    }

    fn locked(&self) -> MutexGuard<'_, Vec<Sums>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Add to many traders at once, so that the waits for memory overlap.
    fn add(&self, codes: &[u32], sums: &[Sums]) {
        let mut totals = self.locked();
        for (&code, own) in codes.iter().zip(sums) {
            let totals = totals[code as usize].iter_mut();
            totals.zip(own).for_each(|(total, own)| *total = total.wrapping_add(*own));
        }
    }
}

/// A lasting fall in one trader's price of one good.
#[derive(Debug, Clone, Copy)]
pub struct Fall {
    /// The first row after it.
    pub after: u32,
    /// The later prices as a share of the earlier ones.
    pub ratio: f32,
}

/// One row, as its trader's history sees it.
#[derive(Clone, Copy)]
struct Step {
    row: u32,
    price: f32,
    /// The log of the price over the reference.
    off: f32,
    width: f32,
    /// Without a reference, only rows with the same description are compared. 0 stands for all.
    series: u32,
}

pub(super) fn tally(
    good: &Good,
    reference: Option<&Good>,
    items: &dyn Items,
    traders: &[u32],
    tallies: &Tallies,
    context: &Context,
) -> Result<Screened> {
    let code =
        |trader| traders[good.search.entries[good.by_trader.rows(trader)[0] as usize].row as usize];
    let of_trader = |trader: usize, screened: &mut Screened, steps: &mut Vec<Step>| {
        let (own, mut sums) = (good.by_trader.rows(trader), Sums::default());
        steps.clear();
        // A trader's repeated rows are neighbours, and have the same range.
        let mut latest = (f32::NAN, 0);
        for at in own.iter().map(|&at| at as usize) {
            let (entry, estimate) = (&good.search.entries[at], good.estimates[at]);
            let item = || items.item(entry.row as usize);
            let borrowed =
                reference.map(|other| other.appraise(&item())).filter(Appraisal::is_priced);
            let appraisal =
                borrowed.unwrap_or_else(|| good.judge(entry.price, estimate, entry.trader));
            let off = entry.price - appraisal.price;
            if appraisal.is_priced() {
                sums[0] += 1;
                sums[1] +=
                    i64::from(off < -appraisal.half_width && appraisal.verdict != Verdict::Error);
                sums[2] += i64::from(appraisal.verdict == Verdict::Error);
                sums[3] = sums[3].saturating_add(good.whole_values[at]);
                let from = appraisal.unusual_from();
                if from != latest.0 {
                    latest = (from, (Tallies::SCALE * libm::expf(-from)) as i64);
                }
                sums[4] += latest.1;
                if appraisal.verdict == Verdict::Low {
                    let whole = borrowed.unwrap_or_else(|| good.appraise(&item()));
                    screened.low.push((entry.row, whole, borrowed.is_some()));
                }
            }
            let step = Step {
                row: entry.row,
                price: entry.price,
                off,
                width: appraisal.half_width,
                series: 0,
            };
            if appraisal.is_telling(off) {
                steps.push(step);
            } else if !appraisal.is_priced() {
                steps.push(Step { off: entry.price, series: entry.text + 1, ..step });
            }
        }
        if let Some((level, precision)) = price_level(steps) {
            let weighted = [1.0, level, level.clamp(-FARTHEST, FARTHEST)];
            sums[5..]
                .copy_from_slice(&weighted.map(|own| (Tallies::SCALE * precision * own) as i64));
        }
        let first = &good.search.entries[own[0] as usize];
        if steps.len() >= 2 * FEWEST_DAYS && first.features.is_dated() {
            screened.falls.extend(falls(steps, items));
        }
        sums
    };
    let count = good.by_trader.groups();
    let task = |first: usize| {
        context.check()?;
        let (mut screened, mut steps) = (Screened::default(), Vec::new());
        let each = first..count.min(first + TASK);
        let codes: Vec<u32> = each.clone().map(code).collect();
        let sums: Vec<Sums> = each.map(|own| of_trader(own, &mut screened, &mut steps)).collect();
        tallies.add(&codes, &sums);
        Ok(screened)
    };
    (0..count)
        .into_par_iter()
        .step_by(TASK)
        .with_max_len(1)
        .map(task)
        .collect::<Result<Vec<_>>>()
        .map(Screened::from_iter)
}

/// A trader's typical log price over the reference in one good, and the precision of that.
///
/// Rows with narrow ranges weigh most, and outlying ones little. More rows help only so far, since
/// they share the trader's own kind of the good.
fn price_level(steps: &[Step]) -> Option<(f32, f32)> {
    let priced =
        || steps.iter().filter(|step| step.series == 0).map(|step| (step, step.width.powi(-2)));
    let (total, squares, widths, sum) =
        priced().fold((0.0, 0.0, 0.0, 0.0), |all, (step, weight)| {
            (
                all.0 + weight,
                all.1 + weight * weight,
                all.2 + weight * step.width,
                all.3 + weight * step.off,
            )
        });
    if total == 0.0 {
        return None;
    }
    let mut level = sum / total;
    for _ in 0..4 * usize::from(steps.len() > 2) {
        let (sum, total) = priced().fold((0.0, 0.0), |all, (step, weight)| {
            let weight = weight / (1.0 + weight * (step.off - level).powi(2) / 2.0);
            (all.0 + weight * step.off, all.1 + weight)
        });
        level = sum / total;
    }
    let width = widths / total;
    Some((level, 1.0 / (width * width * (0.4 + 0.5 * squares / (total * total)))))
}

/// Find, in each series, the day from which the prices stay well under those before.
fn falls(steps: &[Step], items: &dyn Items) -> Vec<Fall> {
    let dated = steps.iter().map(|step| (items.item(step.row as usize).day, *step));
    let mut days: Vec<(f64, Step)> = dated.filter(|own| !own.0.is_nan()).collect();
    days.sort_by(|a, b| {
        a.1.series.cmp(&b.1.series).then(a.0.total_cmp(&b.0)).then(a.1.off.total_cmp(&b.1.off))
    });
    let of_series = |series: &[(f64, Step)]| {
        // The middle row stands for its day, since one invoice's items are no independent evidence.
        let steps: Vec<Step> =
            series.chunk_by(|a, b| a.0 == b.0).map(|day| day[day.len() / 2].1).collect();
        let (count, total) = (steps.len(), steps.iter().map(|step| step.off).sum::<f32>());
        let mut before = 0.0;
        let splits = steps.iter().zip(1..count).map(|(step, at)| {
            before += step.off;
            let fall = before / at as f32 - (total - before) / (count - at) as f32;
            (fall * ((at * (count - at)) as f32 / count as f32).sqrt(), fall, at)
        });
        let splits = splits.filter(|own| own.2 >= FEWEST_DAYS && count - own.2 >= FEWEST_DAYS);
        let (evidence, fall, at) = splits.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let squares: f32 = steps.iter().map(|step| (step.off - total / count as f32).powi(2)).sum();
        let spread = ((squares - evidence * evidence).max(0.0) / (count - 2) as f32).sqrt();
        let mean_price =
            |own: &[Step]| own.iter().map(|step| step.price).sum::<f32>() / own.len() as f32;
        // The price itself must fall, and by more than the market's.
        let own_fall = mean_price(&steps[..at]) - mean_price(&steps[at..]);
        let is_fall =
            fall.min(own_fall) >= LEAST_FALL && fall >= 3.0 * spread && evidence >= 7.0 * spread;
        is_fall.then(|| Fall { after: steps[at].row, ratio: libm::expf(-own_fall) })
    };
    days.chunk_by(|a, b| a.1.series == b.1.series).filter_map(of_series).collect()
}
