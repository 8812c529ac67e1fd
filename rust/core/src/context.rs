//! What a running job shares with its caller.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use fearless_simd::Level;

use crate::{Error, Result};

/// The instruction set a job uses, its progress, and a way to stop it from another thread.
#[derive(Debug)]
pub struct Context {
    /// The vector instructions to run on. Results do not depend on it.
    pub level: Level,
    cancelled: AtomicBool,
    done: AtomicU64,
}

impl Default for Context {
    fn default() -> Self {
        Self::with_level(Level::new())
    }
}

impl Context {
    /// A context on the given instruction set rather than the best one available.
    pub fn with_level(level: Level) -> Self {
        Self { level, cancelled: AtomicBool::new(false), done: AtomicU64::new(0) }
    }

    /// Make the job return [`Error::Cancelled`] at its next check.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Units of work finished so far: traders, for a screen.
    pub fn done(&self) -> u64 {
        self.done.load(Relaxed)
    }

    pub(crate) fn finished(&self, units: usize) {
        self.done.fetch_add(units as u64, Relaxed);
    }

    /// Fail if the job has been cancelled.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// Map pieces of `items` in parallel and merge the results in order.
///
/// The pieces have a fixed length, so that float sums do not depend on the thread count, and a
/// single piece never wakes the thread pool.
pub(crate) fn fold_pieces<T: Sync, R: Send>(
    items: &[T],
    map: impl Fn(&[T]) -> R + Sync + Send,
    merge: impl FnMut(R, R) -> R,
) -> R {
    use rayon::prelude::*;
    if items.len() <= PIECE {
        return map(items);
    }
    let pieces: Vec<R> = items.par_chunks(PIECE).map(map).collect();
    pieces.into_iter().reduce(merge).expect("there is more than one piece")
}

/// Columns up to this long are handled on the calling thread.
pub const PIECE: usize = 1 << 16;

/// Merge two lists of sums.
pub(crate) fn added<T: Copy + std::ops::AddAssign>(mut sums: Vec<T>, more: Vec<T>) -> Vec<T> {
    sums.iter_mut().zip(more).for_each(|(sum, item)| *sum += item);
    sums
}
