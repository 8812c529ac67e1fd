//! A good's rows as entries, in an order that the order of the rows cannot change.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::search::{Entry, Features};
use super::texts::Texts;
use super::{Item, Items, words};
use crate::context::PIECE;
use crate::text::stable_hash;

pub(super) fn log_price(item: &Item<'_>) -> f32 {
    libm::logf(((item.value / item.measure) as f32).clamp(f32::MIN_POSITIVE, f32::MAX))
}

/// An entry, and what else fixes its place among the others.
#[derive(Clone, Copy)]
struct Keyed {
    entry: Entry,
    trader: u64,
    text: u64,
    source_row: u32,
    whole_value: i64,
}

impl Keyed {
    fn all(items: &dyn Items, rows: &[u32]) -> Vec<Self> {
        let (mut all, mut gathered) = (Vec::with_capacity(rows.len()), Vec::new());
        for rows in rows.chunks(256) {
            items.gather(rows, &mut gathered);
            let measured = rows.iter().zip(&gathered).filter(|own| own.1.measure > 0.0);
            all.extend(measured.map(|(&row, item)| Self {
                entry: Entry {
                    features: Features::of(item),
                    text: 0,
                    trader: 0,
                    price: log_price(item),
                    row,
                },
                trader: item.trader,
                text: if item.description.is_empty() { 0 } else { stable_hash(item.description) },
                source_row: item.source_row,
                whole_value: item.value as i64,
            }));
        }
        all
    }

    /// Within a place, traders come in the order of their hashes, which is as good as random.
    fn turn(&self) -> u64 {
        self.trader.wrapping_mul(u64::from(self.entry.features.place) * 2 + 1)
    }
}

/// The rows that have a measure, in order.
fn in_order(items: &dyn Items, rows: &[u32]) -> (Vec<Entry>, Vec<(u64, u64)>, Vec<i64>) {
    let pieces: Vec<_> = rows.par_chunks(PIECE).map(|rows| Keyed::all(items, rows)).collect();
    // One word holds the place, which has 28 bits, the start of the turn, and the position.
    let position = (rows.len() as u64).next_power_of_two() - 1;
    let keyed = |word: &u64| {
        let at = (word & position) as usize;
        &pieces[at / PIECE][at % PIECE]
    };
    let mut order = Vec::with_capacity(rows.len());
    for (first, piece) in (0u64..).step_by(PIECE).zip(&pieces) {
        order.extend((first..).zip(piece).map(|(at, own)| {
            (u64::from(own.entry.features.place) << 36 | own.turn() >> 28) & !position | at
        }));
    }
    let are_tied = |a: &u64, b: &u64| a ^ b <= position;
    let untie = |keys: &mut Vec<u128>, run: &mut [u64]| {
        let kind = |own: &Keyed| (own.turn(), own.entry.features, own.text);
        let price = |own: &Keyed| (own.entry.price.to_bits().reverse_bits(), own.source_row);
        // Most runs are one trader's repeated shipment, whose rows differ in their price alone.
        let (first, mut is_uniform) = (kind(keyed(&run[0])), true);
        keys.clear();
        keys.extend(run.iter().map(|word| {
            let (own, (price, row)) = (keyed(word), price(keyed(word)));
            is_uniform &= kind(own) == first;
            u128::from(price) << 96 | u128::from(row) << 64 | u128::from(*word)
        }));
        if is_uniform {
            keys.sort_unstable();
            run.iter_mut().zip(keys).for_each(|(word, key)| *word = *key as u64);
        } else {
            run.sort_by_cached_key(|word| (kind(keyed(word)), price(keyed(word))));
        }
    };
    if order.len() > PIECE {
        order.par_sort_unstable();
        order.par_chunk_by_mut(are_tied).filter(|run| run.len() > 1).for_each_init(Vec::new, untie);
    } else {
        order.sort_unstable();
        let mut keys = Vec::new();
        order
            .chunk_by_mut(are_tied)
            .filter(|run| run.len() > 1)
            .for_each(|run| untie(&mut keys, run));
    }
    let each = order.par_iter().with_min_len(PIECE).map(keyed);
    let (entries, (hashes, values)) =
        each.map(|own| (own.entry, ((own.trader, own.text), own.whole_value))).collect();
    (entries, hashes, values)
}

/// A good's rows, with their traders and their descriptions numbered.
pub(super) struct Entries {
    pub(super) entries: Vec<Entry>,
    /// Each entry's value in whole units.
    pub(super) whole_values: Vec<i64>,
    /// The number of each trader, by its hash.
    pub(super) traders: HashMap<u64, u32>,
    pub(super) texts: Texts,
}

impl Entries {
    pub(super) fn of(items: &dyn Items, rows: &[u32]) -> Self {
        let (mut entries, hashes, whole_values) = in_order(items, rows);
        let (mut traders, mut known) = (HashMap::new(), HashMap::<u64, u32>::new());
        let (mut described, mut latest) = (Vec::new(), (None, 0));
        for (entry, (trader, text)) in entries.iter_mut().zip(hashes) {
            if latest.0 != Some(trader) {
                let next = traders.len() as u32;
                latest = (Some(trader), *traders.entry(trader).or_insert(next));
            }
            entry.trader = latest.1;
            if text != 0 {
                entry.text = *known.entry(text).or_insert_with(|| {
                    described.push(entry.row);
                    described.len() as u32
                });
            }
        }
        let split = |rows: &[u32]| {
            let (mut gathered, mut own, mut all, mut ends) =
                (Vec::new(), Vec::new(), Vec::new(), Vec::new());
            items.gather(rows, &mut gathered);
            for item in gathered {
                words::split(item.description, &mut own);
                all.extend_from_slice(&own);
                ends.push(all.len());
            }
            (all, ends)
        };
        let mut texts = Texts::default();
        texts.add(&[]);
        for (hashes, ends) in described.par_chunks(1024).map(split).collect::<Vec<_>>() {
            ends.into_iter().fold(0, |start, end| {
                texts.add(&hashes[start..end]);
                end
            });
        }
        Self { entries, whole_values, traders, texts }
    }
}
