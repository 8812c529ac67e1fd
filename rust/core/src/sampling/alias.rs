//! Walker's alias method: one draw from any finite law in constant time.

use rand::Rng as _;

use super::Rng;

/// A sampler of the indices of a list of weights, accurate to 2^-32 of a column.
#[derive(Debug, Clone)]
pub struct Alias {
    /// For each column, the share that it keeps and the index that takes the rest.
    columns: Vec<(u32, u32)>,
}

impl Alias {
    /// The weights must be non-negative with a positive sum, which callers have checked.
    pub(crate) fn new(weights: &[f64]) -> Self {
        let scale = weights.len() as f64 / weights.iter().sum::<f64>();
        let mut columns: Vec<(u32, u32)> =
            (0..weights.len() as u32).map(|index| (0, index)).collect();
        let heights = || weights.iter().map(|weight| weight * scale).enumerate();
        let mut fill = |short: usize, height: f64, from: usize| {
            columns[short] = ((height * 4_294_967_296.0) as u32, from as u32)
        };
        // One sweep fills each short column from the current tall one, and that, once it has
        // become short itself, from the next.
        let mut talls = heights().filter(|&(_, height)| height >= 1.0);
        if let Some((mut tall, mut left)) = talls.next() {
            for (short, height) in heights().filter(|&(_, height)| height < 1.0) {
                fill(short, height, tall);
                left -= 1.0 - height;
                while left < 1.0 {
                    let Some((next, next_height)) = talls.next() else { break };
                    fill(tall, left, next);
                    (tall, left) = (next, next_height - (1.0 - left));
                }
            }
        }
        Self { columns }
    }

    /// Draw an index.
    #[inline(always)]
    pub fn sample(&self, rng: &mut Rng) -> usize {
        self.choose(rng.next_u64())
    }

    /// The index that a uniform word stands for.
    #[inline(always)]
    pub(crate) fn choose(&self, word: u64) -> usize {
        let spread = u128::from(word) * self.columns.len() as u128;
        let (column, height) = ((spread >> 64) as usize, (spread >> 32) as u32);
        let (kept, other) = self.columns[column];
        std::hint::select_unpredictable(height < kept, column, other as usize)
    }
}
