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

/// A neighbour, with its weight.
#[derive(Clone, Copy, Default)]
struct Peer {
    price: f32,
    weight: f32,
    unlike: f32,
    trader: u32,
}

/// Neighbours in order of price.
#[derive(Default)]
pub(super) struct Weighed {
    peers: [Peer; PEERS + 1],
    count: usize,
}

impl Weighed {
    pub(super) fn set(&mut self, found: &[Neighbour]) {
        // Distances are measured from the second nearest, since the nearest may be the trader's own.
        let near = found.get(1).or(found.first()).map_or(0.0, |own| own.distance);
        let mut prices = [f32::INFINITY; 16];
        prices.iter_mut().zip(found).for_each(|(price, own)| *price = own.price);
        self.count = found.len();
        for (at, &Neighbour { distance, price, unlike, trader, .. }) in found.iter().enumerate() {
            // Counting those that come before it takes no branch, as sorting would.
            let is_before =
                |other: usize| (prices[other] < price) | (prices[other] == price) & (other < at);
            let rank: u32 = (0..prices.len()).map(|other| u32::from(is_before(other))).sum();
            let weight = libm::expf((near - distance).clamp(-30.0, 30.0));
            self.peers[rank as usize] = Peer { price, weight, unlike, trader };
        }
    }

    /// Estimate without one trader. No trader gets over half of the weight.
    pub(super) fn estimate(&self, without: u32) -> Estimate {
        let (mut peers, mut count) = (self.peers, 0);
        for own in &self.peers[..self.count] {
            peers[count] = *own;
            count += usize::from(own.trader != without);
        }
        if count == 0 {
            return Estimate::default();
        }
        let peers = &mut peers[..count];
        let sum = |peers: &[Peer], of: &dyn Fn(&Peer) -> f32| peers.iter().map(of).sum::<f32>();
        let mut total = sum(peers, &|own| own.weight);
        let heaviest =
            peers.iter().fold(0.0, |most, own| if own.weight > most { own.weight } else { most });
        if 2.0 * heaviest > total {
            let rest = sum(peers, &|own| if own.weight < heaviest { own.weight } else { 0.0 });
            if rest > 0.0 {
                peers.iter_mut().for_each(|own| own.weight = own.weight.min(rest));
                total = sum(peers, &|own| own.weight);
            }
        }
        // The mean of the middle 30% of the weight is as robust as the median, and steadier.
        let (mut reached, mut before, mut price) = (0.0, 0.35, 0.0);
        for own in &*peers {
            reached += own.weight;
            let middle = (reached / total).clamp(0.35, 0.65);
            price += own.price * (middle - std::mem::replace(&mut before, middle)) / 0.3;
        }
        let deviation = sum(peers, &|own| (own.price - price).abs() * own.weight);
        let spread = (deviation / total + LEAST_SPREAD) * (1.0 + 1.5 / count as f32);
        let unlike = sum(peers, &|own| own.unlike * own.weight) / total;
        Estimate { price, spread, unlike, peers: count as u8 }
    }
}

/// Whom an estimate leaves out: the row's own trader if it was found, or else the farthest.
pub(super) fn left_out(found: &[Neighbour], trader: u32) -> u32 {
    let is_own_found = found.iter().fold(false, |any, own| any | (own.trader == trader));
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
