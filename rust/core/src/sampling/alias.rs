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
        let mut heights: Vec<f64> = weights.iter().map(|weight| weight * scale).collect();
        let mut columns: Vec<(u32, u32)> =
            (0..weights.len() as u32).map(|index| (0, index)).collect();
        let (mut short, mut tall): (Vec<usize>, Vec<usize>) =
            (0..weights.len()).partition(|&index| heights[index] < 1.0);
        while let (Some(low), Some(&high)) = (short.pop(), tall.last()) {
            columns[low] = ((heights[low] * 4_294_967_296.0) as u32, high as u32);
            heights[high] -= 1.0 - heights[low];
            if heights[high] < 1.0 {
                short.extend(tall.pop());
            }
        }
        Self { columns }
    }

    /// Draw an index.
    #[inline(always)]
    pub fn sample(&self, rng: &mut Rng) -> usize {
        let spread = u128::from(rng.next_u64()) * self.columns.len() as u128;
        let (column, height) = ((spread >> 64) as usize, (spread >> 32) as u32);
        let (kept, other) = self.columns[column];
        std::hint::select_unpredictable(height < kept, column, other as usize)
    }
}
