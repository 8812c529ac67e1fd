//! Ids as small integers, so that rows are bucketed and never sorted by text.

use std::hash::BuildHasher;

use compact_str::CompactString;
use hashbrown::HashMap;
use rayon::prelude::*;

use crate::{Context, Result};

/// Columns of text up to this long are handled on the calling thread.
pub const SLICE: usize = 1 << 12;

const RUN: usize = 256;
const NEW: u32 = u32::MAX;

/// A hash of an id that is the same on every machine and in every version.
pub fn stable_hash(text: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes())
}

/// A text of up to 12 bytes as Arrow views it: the length, then the bytes and zeros, little-endian.
pub type ShortKey = u128;

pub(super) fn short_key(text: &str) -> Option<ShortKey> {
    let mut bytes = [0; 16];
    bytes[4..].get_mut(..text.len())?.copy_from_slice(text.as_bytes());
    Some(u128::from_le_bytes(bytes) | text.len() as u128)
}

/// A key as two words, which pack more closely in a table than the key would.
#[inline]
fn halves(key: ShortKey) -> (u64, u64) {
    (key as u64, (key >> 64) as u64)
}

/// The distinct texts seen so far, numbered in order of appearance.
#[derive(Debug, Default)]
pub struct Labels {
    /// Most ids are short, and a table of those alone is smaller and quicker to search.
    short: HashMap<(u64, u64), u32>,
    long: HashMap<CompactString, u32>,
    texts: Vec<CompactString>,
}

impl Labels {
    /// The text of each code from `start` on.
    pub fn texts(&self, start: usize) -> impl Iterator<Item = &str> {
        self.texts.iter().skip(start).map(CompactString::as_str)
    }

    /// The code of a text, if it has been seen.
    #[inline]
    pub fn find(&self, text: &str) -> Option<u32> {
        short_key(text)
            .map_or_else(|| self.long.get(text), |key| self.short.get(&halves(key)))
            .copied()
    }

    /// Write the code of `cell(row)` for each row of `codes`. `key` gives keys that are at hand.
    pub fn encode<'a>(
        &mut self,
        cell: impl Fn(usize) -> &'a str + Sync,
        key: impl Fn(usize) -> Option<ShortKey> + Sync,
        codes: &mut [u32],
        context: &Context,
    ) -> Result<()> {
        const ROUND: usize = 32 * SLICE;
        // Most cells are known already, so all threads look them up, and one adds the rest.
        for (round, codes) in codes.chunks_mut(ROUND).enumerate() {
            context.check()?;
            let look_up = |(slice, codes): (usize, &mut [u32])| {
                for (run, codes) in codes.chunks_mut(RUN).enumerate() {
                    self.find_all(round * ROUND + slice * SLICE + run * RUN, &cell, &key, codes);
                }
            };
            if codes.len() <= SLICE {
                look_up((0, codes));
            } else {
                codes.par_chunks_mut(SLICE).enumerate().for_each(look_up);
            }
            // In sorted rows, a new text is followed by all its repeats.
            let mut latest = (None, NEW);
            for (row, code) in (round * ROUND..).zip(codes).filter(|(_, code)| **code == NEW) {
                if key(row).is_none() || key(row) != latest.0 {
                    latest = (key(row), self.add(cell(row)));
                }
                *code = latest.1;
            }
        }
        Ok(())
    }

    /// Write the codes of up to [`RUN`] rows from `first` on, or [`NEW`].
    #[inline]
    fn find_all<'a>(
        &self,
        first: usize,
        cell: impl Fn(usize) -> &'a str,
        key: impl Fn(usize) -> Option<ShortKey>,
        codes: &mut [u32],
    ) {
        // A large table lies beyond the cache. Its likely entries are first found without being read,
        // so that the waits for them overlap.
        let mut likely = [None; RUN];
        for (row, likely) in (first..first + codes.len()).zip(&mut likely) {
            let hash = |key| self.short.hasher().hash_one(halves(key));
            *likely =
                key(row).and_then(|key| self.short.raw_entry().from_hash(hash(key), |_| true));
        }
        for ((row, code), likely) in (first..).zip(codes).zip(likely) {
            *code = match (key(row).map(halves), likely) {
                (Some(key), Some((&own, &code))) if own == key => code,
                (Some(_), None) => NEW,
                (Some(key), _) => self.short.get(&key).copied().unwrap_or(NEW),
                (None, _) => self.find(cell(row)).unwrap_or(NEW),
            };
        }
    }

    fn add(&mut self, text: &str) -> u32 {
        let next = self.texts.len() as u32;
        let code = match short_key(text) {
            Some(key) => *self.short.entry(halves(key)).or_insert(next),
            None => *self.long.entry(text.into()).or_insert(next),
        };
        if code == next {
            self.texts.push(text.into());
        }
        code
    }
}

/// For each text, how many distinct texts sort before it.
pub fn ranks(texts: &[&str]) -> Vec<u32> {
    let mut sorted: Vec<(&str, usize)> = texts.iter().copied().zip(0..).collect();
    sorted.par_sort_unstable_by_key(|&(text, _)| text);
    let mut ranks = vec![0; texts.len()];
    for (rank, equals) in (0..).zip(sorted.chunk_by(|a, b| a.0 == b.0)) {
        equals.iter().for_each(|&(_, at)| ranks[at] = rank);
    }
    ranks
}
