//! From a row's neighbours to its reference, its range and its verdict.

use super::search::{Neighbour, PEERS};

/// A reference needs this many other traders.
pub(super) const FEWEST_PEERS: usize = 3;
/// How many comparables are shown.
pub const SHOWN: usize = 4;
/// Even identical goods differ in price by about this much.
const LEAST_SPREAD: f32 = 0.08;
/// A price is low or high from this many half-widths of the range, and at least a factor of 4/3.
const UNUSUAL: f32 = 1.75;
const LEAST_UNUSUAL: f32 = 0.288;
/// A factor of 16 is beyond what a trader dares, and within that of packs to pieces or kg to tonnes.
pub(super) const ERROR: f32 = 2.77;
/// A range wider than a thousandfold says nothing.
const WIDEST: f32 = 3.45;

/// What a row's price is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Verdict {
    /// Within reach of its comparables.
    Usual,
    /// Far under them.
    Low,
    /// Far over them.
    High,
    /// So far off that the unit or the quantity is probably wrong.
    Error,
    /// Too few other traders have the good.
    #[default]
    FewPeers,
    /// The comparables differ too much among themselves.
    Scattered,
    /// The row has no quantity.
    NoQuantity,
}

/// A row that a reference rests on.
#[derive(Debug, Clone, Copy, Default)]
pub struct Comparable {
    /// Its number in the indexed market.
    pub row: u32,
    /// The log price per unit of measure that it implies for the row that is appraised.
    pub price: f32,
}

impl Comparable {
    /// That price itself.
    pub fn unit_price(&self) -> f64 {
        libm::exp(self.price.into())
    }
}

/// The middle and the spread of some neighbours' log prices.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Estimate {
    pub(super) price: f32,
    pub(super) spread: f32,
    /// How unlike their descriptions are to the row's, from 0 to 1.
    pub(super) unlike: f32,
    pub(super) peers: u8,
}

/// Neighbours in order of price, each with its weight.
#[derive(Default)]
pub(super) struct Weighed(Vec<(Neighbour, f32)>);

impl Weighed {
    pub(super) fn set(&mut self, found: &[Neighbour]) {
        self.0.clear();
        // Distances are measured from the second nearest, since the nearest may be the trader's own.
        let near = found.get(1).or(found.first()).map_or(0.0, |own| own.distance);
        self.0.extend(
            found.iter().map(|own| (*own, libm::expf((near - own.distance).clamp(-30.0, 30.0)))),
        );
        self.0.sort_by(|a, b| a.0.price.total_cmp(&b.0.price));
    }

    /// Estimate without one trader. No trader gets over half of the weight.
    pub(super) fn estimate(&self, without: u32) -> Estimate {
        let peers = || self.0.iter().filter(|own| own.0.trader != without);
        let (count, total, heaviest) = peers()
            .fold((0, 0.0, 0.0f32), |(count, total, heaviest), own| {
                (count + 1, total + own.1, heaviest.max(own.1))
            });
        if count == 0 {
            return Estimate::default();
        }
        let rest: f32 = if 2.0 * heaviest > total {
            peers().map(|own| own.1).filter(|&own| own < heaviest).sum()
        } else {
            total
        };
        let most = if rest > 0.0 { rest.min(heaviest) } else { heaviest };
        let total: f32 = peers().map(|own| own.1.min(most)).sum();
        // The mean of the middle 30% of the weight is as robust as the median, and steadier.
        let (mut reached, mut price) = (0.0, 0.0);
        let middle = |weight: f32| (weight / total).clamp(0.35, 0.65);
        for (own, weight) in peers() {
            price += own.price * (middle(reached + weight.min(most)) - middle(reached)) / 0.3;
            reached += weight.min(most);
        }
        let deviation: f32 =
            peers().map(|(own, weight)| (own.price - price).abs() * weight.min(most)).sum();
        let spread = (deviation / total + LEAST_SPREAD) * (1.0 + 1.5 / count as f32);
        let unlike =
            peers().map(|(own, weight)| own.unlike * weight.min(most)).sum::<f32>() / total;
        Estimate { price, spread, unlike, peers: count as u8 }
    }
}

/// Whom an estimate leaves out: the row's own trader if it was found, or else the farthest.
pub(super) fn left_out(found: &[Neighbour], trader: u32) -> u32 {
    let is_own_found = found.iter().any(|own| own.trader == trader);
    found.get(PEERS).filter(|_| !is_own_found).map_or(trader, |farthest| farthest.trader)
}

/// A row against its comparables. Prices are logs, per unit of measure.
#[derive(Debug, Clone, Copy, Default)]
pub struct Appraisal {
    /// What the price is.
    pub verdict: Verdict,
    /// The number of other traders behind the reference.
    pub peers: u8,
    /// The reference price.
    pub price: f32,
    /// Half the width of the range that holds 80% of prices.
    pub half_width: f32,
    /// How far out the row is, which is negative if it is low.
    pub score: f32,
    /// The nearest of those traders' rows. Only the first `peers` count.
    pub comparables: [Comparable; SHOWN],
}

impl Appraisal {
    /// Judge a price.
    pub(super) fn of(price: f32, estimate: Estimate, half_width: f32) -> Self {
        let mut own =
            Self { peers: estimate.peers, price: estimate.price, half_width, ..Self::default() };
        let off = price - estimate.price;
        own.verdict = match off.abs() {
            _ if usize::from(estimate.peers) < FEWEST_PEERS => Verdict::FewPeers,
            _ if half_width > WIDEST => Verdict::Scattered,
            far if far < own.unusual_from() => Verdict::Usual,
            far if far >= ERROR => Verdict::Error,
            _ if off < 0.0 => Verdict::Low,
            _ => Verdict::High,
        };
        own
    }

    /// The log distance from the reference at which a price stops being usual.
    pub(super) fn unusual_from(&self) -> f32 {
        (UNUSUAL * self.half_width).max(LEAST_UNUSUAL)
    }

    /// The reference price per unit of measure.
    pub fn unit_price(&self) -> f64 {
        libm::exp(self.price.into())
    }

    /// The factor by which the range reaches over and under the reference.
    pub fn range_factor(&self) -> f64 {
        libm::exp(self.half_width.into())
    }

    /// Whether the row has a reference.
    pub fn is_priced(&self) -> bool {
        self.verdict as u8 <= Verdict::Error as u8
    }

    /// Whether a price this far off says anything of the trader, and not of a wrong unit.
    pub(super) fn is_telling(&self, off: f32) -> bool {
        self.is_priced() && off.abs() < ERROR
    }
}
