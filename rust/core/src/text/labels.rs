//! Ids as small integers, so that rows are bucketed and never sorted by text.

use compact_str::CompactString;
use hashbrown::HashMap;
use rayon::prelude::*;

use crate::{Context, Result};

/// A hash of an id that is the same on every machine and in every version.
pub fn stable_hash(text: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes())
}

/// The distinct texts seen so far, numbered in order of appearance.
#[derive(Debug, Default)]
pub struct Labels {
    codes: HashMap<CompactString, u32>,
    texts: Vec<CompactString>,
}

impl Labels {
    /// The text of each code from `start` on.
    pub fn texts(&self, start: usize) -> impl Iterator<Item = &str> {
        self.texts.iter().skip(start).map(CompactString::as_str)
    }

    /// Write the code of `cell(row)` for each row of `codes`.
    pub fn encode<'a>(
        &mut self,
        cell: impl Fn(usize) -> &'a str + Sync,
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
                    *code = self.codes.get(cell(row)).copied().unwrap_or(NEW);
                }
            });
            for (row, code) in (round * ROUND..).zip(codes).filter(|(_, code)| **code == NEW) {
                *code = *self.codes.entry(cell(row).into()).or_insert_with(|| {
                    self.texts.push(cell(row).into());
                    self.texts.len() as u32 - 1
                });
            }
        }
        Ok(())
    }
}
