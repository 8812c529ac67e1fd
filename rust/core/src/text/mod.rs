//! Cells of text as codes and as numbers.

mod date;
mod labels;
mod number;

pub use date::without_time;
pub use labels::{Labels, ShortKey, ranks, stable_hash};
pub use number::{Cell, DecimalMark, Evidence, PLACEHOLDERS, read_number};
