//! Distinct values that bunch just under a threshold.

use rayon::prelude::*;

use crate::by_trader::ByTrader;
use crate::digits::LeadTable;
use crate::{Context, Result};

/// The band under a threshold starts at this share of it. The bands beside it are as wide in logs.
const BAND: f64 = 0.95;
/// Each flank has this many bands.
const FLANK: i32 = 4;
/// With fewer values in a band and its flanks, no bunching could be told from chance.
const FEWEST: usize = 5;
/// The level of the sign test between the bands under and over the threshold.
const EDGE_LEVEL: f64 = 0.04;

/// One trader's values around one threshold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bunching {
    /// The trader's code.
    pub trader: u32,
    /// The threshold's place in the list.
    pub threshold: u32,
    /// The values in the band under it.
    pub under: u32,
    /// Those in as wide a band over it.
    pub over: u32,
    /// The chance of so many under it, beside either flank.
    pub p_value: f64,
    /// How far they stay short of it. This is about 1 if they are spread evenly up to it.
    pub gap: f64,
}

/// What some traders show.
#[derive(Debug, Default)]
pub struct Search {
    /// For each threshold, how many traders have enough values around it for a test.
    pub tested: Vec<u32>,
    /// The tests whose p-value is small enough to matter.
    pub found: Vec<Bunching>,
}

/// The chance of `count` or more successes in `trials`, or 1 if that many are to be expected.
fn binomial_tail(count: usize, trials: usize, chance: f64) -> f64 {
    let (k, n) = (count as f64, trials as f64);
    if k <= n * chance {
        return 1.0;
    }
    let ways = libm::lgamma(n + 1.0) - libm::lgamma(k + 1.0) - libm::lgamma(n - k + 1.0);
    let mut term = libm::exp(ways + k * libm::log(chance) + (n - k) * libm::log1p(-chance));
    let mut tail = term;
    for next in count + 1..=trials {
        term *= (trials + 1 - next) as f64 / next as f64 * chance / (1.0 - chance);
        tail += term;
    }
    tail.max(1e-300)
}

/// Test each trader at each of the increasing `thresholds`, keeping p-values up to `level`.
pub fn search(
    by_trader: &ByTrader,
    thresholds: &[f64],
    level: f64,
    context: &Context,
) -> Result<Search> {
    let table = LeadTable::double(2);
    let powers = [FLANK + 2, 2, 1, 0, -1, -FLANK].map(|power| libm::pow(BAND, power.into()));
    let empty = || Search { tested: vec![0; thresholds.len()], found: Vec::new() };
    let of_trader = |(mut search, mut values): (Search, Vec<f64>), trader: usize| {
        context.check()?;
        values.clear();
        values.extend(by_trader.values(trader).iter().filter(|&&own| !table.is_list_price(own)));
        values.sort_unstable_by_key(|own| own.to_bits());
        values.dedup();
        let (Some(&lowest), Some(&highest)) = (values.get(1), values.last()) else {
            return Ok((search, values));
        };
        let first = thresholds.partition_point(|&own| own * powers[5] < lowest);
        // The thresholds increase, so each edge only moves on.
        let mut ends = [0; 6];
        for (at, &threshold) in thresholds.iter().enumerate().skip(first) {
            if threshold * powers[0] > highest {
                break;
            }
            for (end, power) in ends.iter_mut().zip(powers) {
                *end += values[*end..].iter().take_while(|&&own| own <= threshold * power).count();
            }
            // The band next to the one under test is left out, since the fraud may reach into it.
            let (below, under, above) = (ends[1] - ends[0], ends[3] - ends[2], ends[5] - ends[3]);
            if under + below.min(above) < FEWEST {
                continue;
            }
            search.tested[at] += 1;
            if under < 3 || 2 * under < below.max(above) {
                continue;
            }
            // Values that rise towards a cap may be twice as dense under it without any bunching.
            let slope = if 4 * above < below + 4 { 2.0 } else { 1.0 };
            let beside = |flank, density: f64| {
                binomial_tail(under, under + flank, density / (density + f64::from(FLANK)))
            };
            let p_value = beside(below, slope).max(beside(above, 1.0));
            // A crowd that straddles the threshold has no edge there.
            let over = ends[4] - ends[3];
            if p_value <= level && binomial_tail(under, under + over, 0.5) <= EDGE_LEVEL {
                let band = &values[ends[2]..ends[3]];
                let short_of =
                    |from: usize, to: usize| (threshold - band[to]) / (band[to] - band[from]);
                let quarter = under / 4;
                search.found.push(Bunching {
                    trader: trader as u32,
                    threshold: at as u32,
                    under: under as u32,
                    over: over as u32,
                    p_value,
                    gap: (short_of(0, under - 1) * (under - 1) as f64)
                        .max(2.0 * short_of(quarter, under - 1 - quarter)),
                });
            }
        }
        Ok((search, values))
    };
    (0..by_trader.traders())
        .into_par_iter()
        .try_fold(|| (empty(), Vec::new()), of_trader)
        .map(|outcome| outcome.map(|(search, _)| search))
        .try_reduce(empty, |mut all, mut own| {
            all.tested.iter_mut().zip(own.tested).for_each(|(sum, count)| *sum += count);
            all.found.append(&mut own.found);
            Ok(all)
        })
}

#[cfg(test)]
mod tests {
    use super::binomial_tail;

    #[test]
    fn tails_of_a_fair_coin() {
        assert!((binomial_tail(9, 10, 0.5) - 11.0 / 1024.0).abs() < 1e-14);
        assert!((binomial_tail(10, 10, 0.2) - 0.2f64.powi(10)).abs() < 1e-20);
    }
}
