//! Cells of text as codes and as numbers.

mod labels;
mod number;

pub use labels::{Labels, ShortKey, ranks, stable_hash};
pub use number::{Cell, DecimalMark, Evidence, read_number};
