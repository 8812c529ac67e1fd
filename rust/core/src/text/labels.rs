//! Ids as small integers, so that rows are bucketed and never sorted by text.

use compact_str::CompactString;
use hashbrown::HashMap;
use rayon::prelude::*;

use crate::{Context, Result};

/// A hash of an id that is the same on every machine and in every version.
pub fn stable_hash(text: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes())
}

/// Sixteen bytes that stand for one text only, such as Arrow's view of a short string.
pub type ShortKey = [u32; 4];

/// The distinct texts seen so far, numbered in order of appearance.
#[derive(Debug, Default)]
pub struct Labels {
    codes: HashMap<CompactString, u32>,
    texts: Vec<CompactString>,
    /// The codes of short texts again, in a table that is smaller and quicker to search.
    short: HashMap<ShortKey, u32>,
}

impl Labels {
    /// The text of each code from `start` on.
    pub fn texts(&self, start: usize) -> impl Iterator<Item = &str> {
        self.texts.iter().skip(start).map(CompactString::as_str)
    }

    /// Write the code of `cell(row)` for each row of `codes`. Rows may have a `key` as well.
    pub fn encode<'a>(
        &mut self,
        cell: impl Fn(usize) -> &'a str + Sync,
        key: impl Fn(usize) -> Option<ShortKey> + Sync,
        codes: &mut [u32],
        context: &Context,
    ) -> Result<()> {
        const NEW: u32 = u32::MAX;
        const SLICE: usize = 1 << 12;
        const ROUND: usize = 32 * SLICE;
        // Most cells are known already, so all threads look them up, and one adds the rest.
        for (round, codes) in codes.chunks_mut(ROUND).enumerate() {
            context.check()?;
            codes.par_chunks_mut(SLICE).enumerate().for_each(|(slice, codes)| {
                for (row, code) in (round * ROUND + slice * SLICE..).zip(codes) {
                    let known = key(row)
                        .map_or_else(|| self.codes.get(cell(row)), |key| self.short.get(&key));
                    *code = known.copied().unwrap_or(NEW);
                }
            });
            // In sorted rows, a new text is followed by all its repeats.
            let mut latest = (None, NEW);
            for (row, code) in (round * ROUND..).zip(codes).filter(|(_, code)| **code == NEW) {
                if key(row).is_none() || key(row) != latest.0 {
                    latest = (key(row), self.add(cell(row)));
                    self.short.extend(latest.0.map(|key| (key, latest.1)));
                }
                *code = latest.1;
            }
        }
        Ok(())
    }

    fn add(&mut self, text: &str) -> u32 {
        if let Some(&code) = self.codes.get(text) {
            return code;
        }
        self.codes.insert(text.into(), self.texts.len() as u32);
        self.texts.push(text.into());
        self.texts.len() as u32 - 1
    }
}
