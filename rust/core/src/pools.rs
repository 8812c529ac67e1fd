//! Each good's unit prices and quantities, and the idealised transactions made of them (eq. 10).

use rayon::prelude::*;

use crate::by_trader::{Buckets, Columns};
use crate::digits::{Digits, LeadTable, POWERS_OF_TEN};
use crate::error::require;
use crate::gallop::point_near;
use crate::sampling::{GoodPicker, GoodWeights, Seed, below};
use crate::{Context, Result};

/// Rounds price times quantity to the market's precision. Unrounded, 0.29 x 100 has the digits 28.
#[derive(Debug, Clone, Copy)]
pub struct Precision {
    units_per_one: f64,
}

impl Precision {
    /// Values with this many decimals, from 0 to 9.
    pub fn new(decimals: usize) -> Result<Self> {
        require(decimals <= 9, "a market has from 0 to 9 decimals")?;
        Ok(Self { units_per_one: POWERS_OF_TEN[decimals] })
    }

    /// What [`Self::units`] rounds down.
    #[inline(always)]
    fn before_rounding(self, price: f64, quantity: f64) -> f64 {
        price * quantity * self.units_per_one + 0.5
    }

    /// The value as a whole number of the smallest unit. It is at least one, and so has digits.
    #[inline(always)]
    fn units(self, price: f64, quantity: f64) -> f64 {
        let units = self.before_rounding(price, quantity);
        // The cast rounds down without the library call that `floor` is on the baseline target.
        if units < 9e15 { (units as i64).max(1) as f64 } else { units.min(1e300) }
    }
}

/// The pools of a market. They are sorted, so that nothing depends on the order of its rows.
#[derive(Debug)]
pub struct Pools {
    prices: Vec<Vec<f64>>,
    quantities: Vec<Vec<f64>>,
}

/// Which goods an idealised trader deals in.
#[derive(Debug)]
pub enum Basket {
    /// So many distinct goods drawn by weight, with one row each and the rest spread at random.
    Random {
        /// The chance of each good.
        weights: GoodWeights,
        /// The paper's m.
        goods: usize,
        /// The paper's n.
        rows: usize,
    },
    /// The good of each row.
    Given(Vec<u32>),
}

/// Simulated rows, trader after trader.
#[derive(Debug, Default, PartialEq)]
pub struct Transactions {
    /// The good of each row.
    pub goods: Vec<u32>,
    /// Its quantity.
    pub quantities: Vec<f64>,
    /// Its value.
    pub values: Vec<f64>,
}

impl Pools {
    /// Pool the rows of `goods` goods, each of which needs a row. No quantity counts as 1.
    pub fn new(columns: Columns<'_>, goods: usize, context: &Context) -> Result<Self> {
        columns.validate()?;
        let buckets = Buckets::new(columns.goods, goods)?;
        let pools = |good: usize| {
            context.check()?;
            require(!buckets.rows(good).is_empty(), "every good needs a row")?;
            // A loop that does nothing but fetch lets many cache misses overlap.
            let fetched = |column: &[f64]| -> Vec<f64> {
                buckets.rows(good).iter().map(|&row| column[row as usize]).collect()
            };
            let (mut prices, mut quantities) =
                (fetched(columns.values), fetched(columns.quantities));
            for (price, quantity) in prices.iter_mut().zip(&mut quantities) {
                *quantity = if *quantity > 0.0 { *quantity } else { 1.0 };
                *price /= *quantity;
            }
            let sorted = |pool: Vec<f64>| -> Vec<f64> {
                let mut bits: Vec<u64> = pool.into_iter().map(f64::to_bits).collect();
                // The standard sort is the faster on one thread, and there are many goods to share.
                if 2 * rayon::current_num_threads() * bits.len() > columns.values.len() {
                    bits.par_sort_unstable();
                } else {
                    bits.sort_unstable();
                }
                bits.into_iter().map(f64::from_bits).collect()
            };
            Ok((sorted(prices), sorted(quantities)))
        };
        let (prices, quantities) = (0..goods).into_par_iter().map(pools).collect::<Result<_>>()?;
        Ok(Self { prices, quantities })
    }

    /// The exact digit law of price times quantity for every good, one law after another.
    pub fn laws(
        &self,
        digits: Digits,
        precision: Precision,
        context: &Context,
    ) -> Result<Vec<f64>> {
        let mut laws = vec![0.0; self.prices.len() * digits.cells()];
        laws.par_chunks_mut(digits.cells()).enumerate().try_for_each(|(good, law)| {
            let (prices, quantities) =
                (Distinct::of(&self.prices[good]), Distinct::of(&self.quantities[good]));
            let pairs = count_pairs(&prices, &quantities, digits, precision, context)?;
            let total = pairs.iter().sum::<u64>() as f64;
            law.iter_mut().zip(pairs).for_each(|(p, count)| *p = count as f64 / total);
            Ok(())
        })?;
        Ok(laws)
    }

    /// The rows of the idealised traders numbered `traders`, each from a stream of its own.
    pub fn simulate(
        &self,
        basket: &Basket,
        traders: std::ops::Range<u64>,
        precision: Precision,
        seed: Seed,
        context: &Context,
    ) -> Result<Transactions> {
        let (size, possible) = match basket {
            Basket::Random { weights, goods, rows } => (
                *rows,
                weights.len() == self.prices.len()
                    && (1..=weights.available().min(*rows)).contains(goods),
            ),
            Basket::Given(goods) => (
                goods.len(),
                goods.iter().max().is_some_and(|&good| (good as usize) < self.prices.len()),
            ),
        };
        require(possible, "the market cannot fill this basket")?;
        let total = size * traders.clone().count();
        let mut rows = Transactions {
            goods: vec![0; total],
            quantities: vec![0.0; total],
            values: vec![0.0; total],
        };
        let each = (
            rows.goods.par_chunks_mut(size),
            rows.quantities.par_chunks_mut(size),
            rows.values.par_chunks_mut(size),
        );
        each.into_par_iter().enumerate().try_for_each_init(
            || None,
            |picker, (index, (held, quantities, values))| {
                context.check()?;
                let mut rng = seed.branch(traders.start + index as u64).rng();
                match basket {
                    Basket::Given(goods) => held.copy_from_slice(goods),
                    Basket::Random { weights, goods, .. } => {
                        let picker = picker.get_or_insert_with(|| GoodPicker::new(weights));
                        picker.clear();
                        (0..*goods).for_each(|row| held[row] = picker.pick(0, &mut rng) as u32);
                        (*goods..size).for_each(|row| held[row] = held[below(&mut rng, *goods)]);
                    }
                }
                // A loop that does nothing but fetch lets many cache misses overlap.
                for (pools, column) in
                    [(&self.prices, &mut *values), (&self.quantities, &mut *quantities)]
                {
                    for (goods, column) in held.chunks(64).zip(column.chunks_mut(64)) {
                        let mut drawn = [&0.0; 64];
                        for (item, &good) in drawn.iter_mut().zip(goods) {
                            let pool = &pools[good as usize];
                            *item = &pool[below(&mut rng, pool.len())];
                        }
                        column.iter_mut().zip(drawn).for_each(|(cell, item)| *cell = *item);
                    }
                }
                for row in 0..size {
                    values[row] =
                        precision.units(values[row], quantities[row]) / precision.units_per_one;
                }
                Ok(())
            },
        )?;
        Ok(rows)
    }
}

/// The distinct items of a sorted pool.
struct Distinct {
    items: Vec<f64>,
    /// How many of the pool lie before each item, and then its length.
    before: Vec<u64>,
}

impl Distinct {
    fn of(pool: &[f64]) -> Self {
        let (mut items, mut before) = (Vec::new(), vec![0]);
        for run in pool.chunk_by(|a, b| a == b) {
            before.push(before[items.len()] + run.len() as u64);
            items.push(run[0]);
        }
        Self { items, before }
    }

    fn weight(&self, index: usize) -> u64 {
        self.before[index + 1] - self.before[index]
    }
}

/// How many pairs of a price and a quantity fall in each digit cell.
fn count_pairs(
    a: &Distinct,
    b: &Distinct,
    digits: Digits,
    precision: Precision,
    context: &Context,
) -> Result<Vec<u64>> {
    let (few, many) = if a.items.len() < b.items.len() { (a, b) } else { (b, a) };
    let table = LeadTable::double(digits.width());
    let mut pairs = vec![0; digits.cells()];
    let boundaries = if digits == Digits::First { 9 } else { 9 * 10usize.pow(digits.width() - 1) };
    if many.items.len() <= 8 * boundaries {
        for (i, &x) in few.items.iter().enumerate() {
            for (j, &y) in many.items.iter().enumerate() {
                pairs[digits.cell(table.lead(precision.units(x, y)))] +=
                    few.weight(i) * many.weight(j);
            }
        }
        context.check()?;
        return Ok(pairs);
    }
    // Too many pairs to visit: count those under each decimal boundary with two moving pointers.
    let smallest = precision.units(few.items[0], many.items[0]);
    let largest = precision.units(few.items[few.items.len() - 1], many.items[many.items.len() - 1]);
    let step = if digits == Digits::First { 10 } else { 1 };
    let first = 10usize.pow(digits.width() - 1);
    let edges = (1 - digits.width() as i32..)
        .flat_map(|exponent| (first..10 * first).step_by(step).map(move |lead| (lead, exponent)))
        .map(|(lead, exponent)| {
            (lead, crate::digits::Decimal { mantissa: lead as u128, exponent }.nearest())
        });
    let edges: Vec<(usize, f64)> =
        edges.skip_while(|edge| edge.1 <= smallest).take_while(|edge| edge.1 <= largest).collect();
    let pairs_under = |&(_, edge): &(usize, f64)| {
        context.check()?;
        let (mut end, mut under, whole) = (many.items.len(), 0, edge.ceil());
        for (i, &x) in few.items.iter().enumerate() {
            end = point_near(&many.items[..end], end, |&y| precision.before_rounding(x, y) < whole);
            under += few.weight(i) * many.before[end];
        }
        Ok(under)
    };
    let mut under = edges
        .par_iter()
        .with_min_len(1 + (1 << 16) / few.items.len())
        .map(pairs_under)
        .collect::<Result<Vec<u64>>>()?;
    under.push(few.before[few.items.len()] * many.before[many.items.len()]);
    let leads = std::iter::once(table.lead(smallest)).chain(edges.iter().map(|edge| edge.0));
    let mut counted = 0;
    for (lead, under) in leads.zip(under) {
        pairs[digits.cell(lead)] += under - counted;
        counted = under;
    }
    Ok(pairs)
}
