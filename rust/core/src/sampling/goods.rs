//! Drawing an idealised trader's goods: by weight, without replacement.

use rand::RngExt;

use super::{Alias, Rng};
use crate::error::require;
use crate::{LANES, Result};

/// How likely each good is to be drawn. Goods of weight zero never are.
#[derive(Debug)]
pub struct GoodWeights {
    weights: Vec<f64>,
    alias: Alias,
    available: usize,
}

impl GoodWeights {
    /// The weights must be finite and non-negative, and not all zero.
    pub fn new(weights: Vec<f64>) -> Result<Self> {
        let available = weights.iter().filter(|&&weight| weight > 0.0).count();
        let valid =
            available > 0 && weights.iter().all(|weight| weight.is_finite() && *weight >= 0.0);
        require(valid, "weights must be finite and non-negative, and not all zero")?;
        Ok(Self { alias: Alias::new(&weights), weights, available })
    }

    /// The number of goods that can be drawn.
    pub fn available(&self) -> usize {
        self.available
    }

    pub(crate) fn len(&self) -> usize {
        self.weights.len()
    }
}

/// Fills the baskets of up to [`LANES`] traders at once, one good at a time.
#[derive(Debug)]
pub struct GoodPicker<'a> {
    weights: &'a GoodWeights,
    /// For each good, a bit for each lane that holds it.
    held: Vec<u32>,
    picked: Vec<u32>,
    /// The goods that a lane will take next, last first, once redrawing has become too slow.
    queues: [Vec<u32>; LANES],
}

impl<'a> GoodPicker<'a> {
    /// A picker with empty baskets.
    pub fn new(weights: &'a GoodWeights) -> Self {
        Self {
            weights,
            held: vec![0; weights.len()],
            picked: Vec::new(),
            queues: Default::default(),
        }
    }

    /// Empty every basket.
    pub fn clear(&mut self) {
        self.picked.drain(..).for_each(|good| self.held[good as usize] = 0);
        self.queues.iter_mut().for_each(Vec::clear);
    }

    /// All goods picked since the baskets were emptied, in order.
    pub fn picked(&self) -> &[u32] {
        &self.picked
    }

    /// Add a good that this lane lacks. It must hold fewer than [`GoodWeights::available`].
    #[inline]
    pub fn pick(&mut self, lane: usize, rng: &mut Rng) -> usize {
        let attempts = if self.queues[lane].is_empty() { self.held.len() + 16 } else { 0 };
        let redrawn = (0..attempts)
            .map(|_| self.weights.alias.sample(rng))
            .find(|&good| self.held[good] >> lane & 1 == 0);
        let good = redrawn.unwrap_or_else(|| self.next_in_queue(lane, rng));
        self.held[good] |= 1 << lane;
        self.picked.push(good as u32);
        good
    }

    /// Ordering by exponential waiting times is the same law as drawing one good after another.
    #[cold]
    fn next_in_queue(&mut self, lane: usize, rng: &mut Rng) -> usize {
        if self.queues[lane].is_empty() {
            let mut waits: Vec<(f64, u32)> = (self.weights.weights.iter().enumerate())
                .filter(|&(good, &weight)| weight > 0.0 && self.held[good] >> lane & 1 == 0)
                .map(|(good, weight)| (-libm::log1p(-rng.random::<f64>()) / weight, good as u32))
                .collect();
            waits.sort_by(|a, b| b.0.total_cmp(&a.0));
            self.queues[lane] = waits.into_iter().map(|(_, good)| good).collect();
        }
        self.queues[lane].pop().expect("a good is still available") as usize
    }
}
