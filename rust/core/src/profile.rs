//! What describes a trader beside its digits. None of it decides a flag.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::by_trader::{ByTrader, Columns};
use crate::context::{PIECE, added};
use crate::digits::LeadTable;
use crate::sampling::Seed;
use crate::{Context, Result};

/// How a trader's values repeat.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Habits {
    /// Rows whose value an earlier row already had.
    pub repeated: u32,
    /// Rows whose value has at most two significant digits.
    pub round: u32,
    /// Values that occur with more than one quantity or good.
    pub reused: u32,
}

/// The habits of every trader.
pub fn habits(by_trader: &ByTrader, context: &Context) -> Result<Vec<Habits>> {
    let table = LeadTable::double(2);
    let habits = |trader: usize| {
        context.check()?;
        let (values, quantities, goods) =
            (by_trader.values(trader), by_trader.quantities(trader), by_trader.goods(trader));
        let (mut habits, mut is_reused) = (Habits::default(), false);
        let kind = |row: usize| (quantities[row].to_bits(), goods[row]);
        habits.round = values.iter().filter(|&&value| table.is_round(value)).count() as u32;
        for row in 1..values.len() {
            let is_repeat = values[row] == values[row - 1];
            let differs = is_repeat && kind(row) != kind(row - 1);
            habits.repeated += u32::from(is_repeat);
            habits.reused += u32::from(differs & !is_reused);
            is_reused = is_repeat & (is_reused | differs);
        }
        Ok(habits)
    };
    (0..by_trader.traders()).into_par_iter().map(habits).collect()
}

/// The weight of the values in each of 2^20 bins, which are the top bits of their floats.
///
/// A row weighs 1024, but a trader at most as much as 20 rows, so that no one trader shapes it.
pub fn spread(traders: &[u32], sizes: &[i64], values: &[f64]) -> Vec<u64> {
    let weight =
        |&size: &i64| (1024 * size.clamp(1, 20) as u64).div_ceil(size.max(1) as u64) as u16;
    let of_trader: Vec<u16> = sizes.iter().map(weight).collect();
    let add = |(traders, values): (&[u32], &[f64])| {
        let mut weights = vec![0; 1 << 20];
        for (&trader, value) in traders.iter().zip(values) {
            weights[(value.to_bits() >> 43) as usize] += u64::from(of_trader[trader as usize]);
        }
        weights
    };
    let share = values.len().div_ceil(rayon::current_num_threads()).max(1 << 20);
    traders
        .par_chunks(share)
        .zip(values.par_chunks(share))
        .map(add)
        .reduce_with(added)
        .unwrap_or_default()
}

/// The total value of every trader.
pub fn total_values(by_trader: &ByTrader) -> Vec<f64> {
    (0..by_trader.traders())
        .into_par_iter()
        .map(|trader| fixed_point_sum(by_trader.values(trader)))
        .collect()
}

/// Sums increasing positive values in fixed point, which is all but exact.
fn fixed_point_sum(values: &[f64]) -> f64 {
    let largest = values.last().map_or(1.0, |largest| largest.max(1e-280));
    let step = f64::from_bits(largest.to_bits() >> 52 << 52) / (1u64 << 61) as f64;
    let steps_in_one = 1.0 / step;
    values.iter().map(|value| i128::from((value * steps_in_one) as i64)).sum::<i128>() as f64 * step
}

/// A hash of all rows that ignores their order. Those of a market's parts add up, wrapping, to its own.
///
/// With `cells`, a hash of one more column, it covers that column too, and leaves out the rows
/// whose cell is 0. An empty column then counts as an absent one.
pub fn checksum(
    columns: Columns<'_>,
    trader_keys: &[u64],
    good_keys: &[u64],
    cells: Option<&[u64]>,
) -> u64 {
    const RUN: usize = 256;
    let of_run = |start: usize| {
        let run = start..columns.values.len().min(start + RUN);
        // With the keys fetched first, the misses overlap and the hashing is done in vectors.
        let keys = |keys: &[u64], codes: &[u32]| {
            let mut fetched = [0; RUN];
            fetched.iter_mut().zip(codes).for_each(|(key, &code)| *key = keys[code as usize]);
            fetched
        };
        let mut hashes = keys(trader_keys, &columns.traders[run.clone()]);
        let goods = keys(good_keys, &columns.goods[run.clone()]);
        let hashes = &mut hashes[..run.len()];
        let (quantities, values) = (&columns.quantities[run.clone()], &columns.values[run.clone()]);
        dispatch!(Level::new(), _ => {
            for (((hash, good), quantity), value) in hashes.iter_mut().zip(goods).zip(quantities).zip(values) {
                let quantity = if quantity.is_nan() { 0 } else { quantity.to_bits() };
                *hash = Seed(*hash ^ quantity).branch(good ^ value.to_bits()).0;
            }
            for (hash, &cell) in hashes.iter_mut().zip(cells.map_or(&[][..], |cells| &cells[run])) {
                *hash = if cell == 0 { 0 } else { Seed(*hash).branch(cell).0 };
            }
            hashes.iter().copied().fold(0, u64::wrapping_add)
        })
    };
    let starts = (0..columns.values.len()).into_par_iter().step_by(RUN).with_min_len(PIECE / RUN);
    starts.map(of_run).reduce(|| 0, u64::wrapping_add)
}
