//! Unit prices far under those of the other traders in the same good.

use rayon::prelude::*;

use crate::by_trader::{Columns, count_codes};
use crate::{Context, Result};

/// A reference price needs this many other traders.
const FEWEST_PEERS: usize = 5;
/// A low price is at least this many robust standard deviations below the reference.
const LOW_DEVIATIONS: f64 = 2.5;
/// Makes the median absolute deviation estimate a normal standard deviation.
const MAD_TO_DEVIATION: f64 = 1.4826;

/// The traders' median log unit prices for one good.
#[derive(Debug)]
struct Quotes {
    /// In order of trader.
    by_trader: Vec<(u32, f64)>,
    sorted: Vec<f64>,
    /// The log distance under the reference at which a price becomes low.
    margin: f64,
    /// No price from this one up is low for anyone, which spares most rows the search.
    safe_price: f64,
}

impl Quotes {
    fn new(mut prices: Vec<(u32, f64)>, least_margin: f64) -> Option<Box<Self>> {
        prices.retain(|(_, price)| price.is_normal());
        // The standard sort is the quicker on one thread, and there are usually goods for all.
        if prices.len() > 1 << 20 {
            prices.par_sort_unstable_by_key(|&(trader, _)| trader);
        } else {
            prices.sort_unstable_by_key(|&(trader, _)| trader);
        }
        let own_median = |own: &mut [(u32, f64)]| {
            own.sort_unstable_by_key(|(_, price)| price.to_bits());
            (own[0].0, median(own.len(), |at| libm::log(own[at].1)))
        };
        let by_trader: Vec<(u32, f64)> =
            prices.chunk_by_mut(|a, b| a.0 == b.0).map(own_median).collect();
        if by_trader.len() < FEWEST_PEERS {
            return None;
        }
        let mut sorted: Vec<f64> = by_trader.iter().map(|quote| quote.1).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let centre = median(sorted.len(), |at| sorted[at]);
        let mut deviations: Vec<f64> = sorted.iter().map(|quote| (quote - centre).abs()).collect();
        deviations.sort_unstable_by_key(|deviation| deviation.to_bits());
        let spread = MAD_TO_DEVIATION * median(deviations.len(), |at| deviations[at]);
        let margin = (LOW_DEVIATIONS * spread).max(least_margin);
        let safe_price = libm::exp(sorted[sorted.len() / 2 + 1] - margin);
        Some(Box::new(Self { by_trader, sorted, margin, safe_price }))
    }

    /// The median of the other traders' medians, if there are enough of them.
    fn reference(&self, trader: u32) -> Option<f64> {
        let own = self.by_trader.binary_search_by_key(&trader, |quote| quote.0).ok();
        let skipped = own.map_or(usize::MAX, |own| {
            self.sorted.partition_point(|&quote| quote < self.by_trader[own].1)
        });
        let others = self.sorted.len() - usize::from(own.is_some());
        (others >= FEWEST_PEERS)
            .then(|| median(others, |at| self.sorted[at + usize::from(at >= skipped)]))
    }
}

fn median(length: usize, item: impl Fn(usize) -> f64) -> f64 {
    if length % 2 == 1 { item(length / 2) } else { (item(length / 2 - 1) + item(length / 2)) / 2.0 }
}

/// The outcome of [`low_prices`].
#[derive(Debug)]
pub struct LowPrices {
    /// The reference price of a low row, 0 for another, and NaN for one that has too few peers.
    pub references: Vec<f64>,
    /// For each good, the log distance under the reference at which a price becomes low.
    pub margins: Vec<f64>,
}

/// Compare each row's unit price with what other traders among `peers` pay for the same good.
///
/// Both tables code traders and goods alike. `least_margins` holds, for each good, the log
/// distance under the reference within which no price is low.
pub fn low_prices(
    rows: Columns<'_>,
    peers: Columns<'_>,
    least_margins: &[f64],
    context: &Context,
) -> Result<LowPrices> {
    rows.validate()?;
    peers.validate()?;
    // Appending to each good's list reads the columns in order, which beats gathering from them.
    let sizes = count_codes(peers.goods, least_margins.len())?;
    let mut prices: Vec<Vec<(u32, f64)>> =
        sizes.iter().map(|&size| Vec::with_capacity(size as usize)).collect();
    for (row, &good) in peers.goods.iter().enumerate() {
        prices[good as usize].push((peers.traders[row], peers.values[row] / peers.quantities[row]));
    }
    let quotes = (prices, least_margins)
        .into_par_iter()
        .map(|(prices, &least)| context.check().map(|()| Quotes::new(prices, least)));
    let quotes: Vec<Option<Box<Quotes>>> = quotes.collect::<Result<_>>()?;
    let compare = |row: usize| {
        let quotes = quotes.get(rows.goods[row] as usize)?.as_ref()?;
        let price =
            Some(rows.values[row] / rows.quantities[row]).filter(|price| price.is_normal())?;
        if price >= quotes.safe_price && quotes.sorted.len() > FEWEST_PEERS {
            return Some(0.0);
        }
        let reference = quotes.reference(rows.traders[row])?;
        // The allowance keeps a price of exactly half on the safe side of rounding error.
        Some(if libm::log(price) < reference - quotes.margin - 1e-12 {
            libm::exp(reference)
        } else {
            0.0
        })
    };
    let every_row = (0..rows.values.len()).into_par_iter().with_min_len(1 << 12);
    Ok(LowPrices {
        references: every_row.map(|row| compare(row).unwrap_or(f64::NAN)).collect(),
        margins: quotes
            .iter()
            .map(|quotes| quotes.as_ref().map_or(0.0, |quotes| quotes.margin))
            .collect(),
    })
}
