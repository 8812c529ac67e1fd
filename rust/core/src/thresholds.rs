//! Distinct values that bunch just under a threshold.

use std::f64::consts::SQRT_2;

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

/// The edges of all thresholds' bands, in one increasing list.
struct Edges {
    /// Infinity comes last.
    all: Vec<f64>,
    /// The places in that list of each threshold's edges.
    places: Vec<[usize; 6]>,
    /// For each slot of floats from `first_slot` on, how many edges lie under it.
    guide: Vec<u32>,
    first_slot: u64,
}

/// Floats in one slot are within 0.4% of one another, so few slots hold an edge.
fn slot(value: f64) -> u64 {
    value.to_bits() >> 44
}

impl Edges {
    fn new(thresholds: &[f64], powers: [f64; 6]) -> Self {
        let own = |threshold: &f64| powers.map(|power| threshold * power);
        let mut all: Vec<f64> = thresholds.iter().flat_map(own).collect();
        all.sort_by(f64::total_cmp);
        let place = |edge: f64| all.partition_point(|&other| other < edge);
        let [first_slot, last_slot] =
            [all.first(), all.last()].map(|own| own.map_or(0, |&edge| slot(edge)));
        let guide = (first_slot..=last_slot)
            .map(|at| all.partition_point(|&edge| slot(edge) < at) as u32)
            .collect();
        let places = thresholds.iter().map(|threshold| own(threshold).map(place)).collect();
        all.push(f64::INFINITY);
        Self { all, places, guide, first_slot }
    }

    fn under(&self, value: f64) -> usize {
        let at = (slot(value).saturating_sub(self.first_slot) as usize).min(self.guide.len() - 1);
        let first = self.guide[at] as usize;
        first + self.all[first..].iter().take_while(|&&edge| edge < value).count()
    }

    /// Count the increasing `values` up to each edge that they span, after a 0 for the edges under
    /// them all, whose number this gives.
    fn rank(&self, values: &[f64], ranks: &mut Vec<u32>) -> usize {
        let skipped = self.under(values[0]);
        ranks.clear();
        ranks.resize(self.under(values[values.len() - 1]) - skipped + 2, 0);
        (1..).zip(values).for_each(|(rank, &value)| ranks[self.under(value) - skipped + 1] = rank);
        let mut reached = 0u32;
        for rank in ranks.iter_mut() {
            reached = reached.max(*rank);
            *rank = reached;
        }
        skipped
    }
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
    // Beside the upper flank, a value is in the band with a chance of one in five. The tail of such a
    // binomial is at least the normal one (Slud 1977), so under this score it cannot reach the level.
    let scores = (0..400).map(|step| f64::from(step) / 20.0);
    let harmless =
        scores.take_while(|z| libm::erfc(z / SQRT_2) > 2.0 * level).last().unwrap_or(0.0);
    let edges = Edges::new(thresholds, powers);
    let empty = || Search { tested: vec![0; thresholds.len()], found: Vec::new() };
    let of_trader = |(mut search, mut values, mut ranks): (Search, Vec<f64>, Vec<u32>),
                     trader: usize| {
        context.check()?;
        values.clear();
        values.extend(by_trader.values(trader).iter().filter(|&&own| !table.is_list_price(own)));
        values.dedup();
        let (Some(&lowest), Some(&highest)) = (values.get(1), values.last()) else {
            return Ok((search, values, ranks));
        };
        let first = thresholds.partition_point(|&own| own * powers[5] < lowest);
        let skipped = edges.rank(&values, &mut ranks);
        for (at, &threshold) in thresholds.iter().enumerate().skip(first) {
            if threshold * powers[0] > highest {
                break;
            }
            let ends = edges.places[at].map(|place| {
                ranks[(place + 1).saturating_sub(skipped).min(ranks.len() - 1)] as usize
            });
            // The band next to the one under test is left out, since the fraud may reach into it.
            let (below, under, above) = (ends[1] - ends[0], ends[3] - ends[2], ends[5] - ends[3]);
            if under + below.min(above) < FEWEST {
                continue;
            }
            search.tested[at] += 1;
            let (excess, variance) = (
                f64::from(FLANK) * under as f64 - above as f64,
                f64::from(FLANK) * (under + above) as f64,
            );
            if under < 3 || 2 * under < below.max(above) || excess < harmless * variance.sqrt() {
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
        Ok((search, values, ranks))
    };
    (0..by_trader.traders())
        .into_par_iter()
        .try_fold(|| (empty(), Vec::new(), Vec::new()), of_trader)
        .map(|outcome| outcome.map(|(search, ..)| search))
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
