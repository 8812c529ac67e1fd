//! Exact leading digits, digit statistics and Monte Carlo nulls for screening customs declarations.
//!
//! The tests follow Cerioli, Barabesi, Cerasa, Menegatti and Perrotta (2019), "Newcomb-Benford law
//! and the detection of frauds in international trade", PNAS 116(1), and add the rescaling test.
//! A seed fixes every result, whatever the thread count, row order or instruction set.
//!
//! ```
//! use newcomb_core::digits::{Digits, Tally};
//!
//! let tally = Tally::of(&[0.29, 0.3, 1999.0], Digits::First);
//! assert_eq!(tally.positive[..3], [1, 1, 1]);
//! ```
//!
//! `examples/screen.rs` screens a small market from end to end.

pub mod by_trader;
pub mod context;
pub mod diagnostics;
pub mod digits;
pub mod driver;
pub mod error;
mod gallop;
pub mod nulls;
pub mod outside;
pub mod pools;
pub mod portable;
pub mod prices;
pub mod profile;
pub mod rescaling;
pub mod sampling;
pub mod scorer;
pub mod shape;
pub mod significand;
pub mod statistic;
pub mod text;
pub mod thresholds;

pub use context::Context;
pub use error::{Error, Result};

/// Replicates drawn side by side. Part of what a seed means, so it never follows the hardware.
pub const LANES: usize = 32;

/// One number for each replicate of a block.
pub type Lanes<T> = [T; LANES];
