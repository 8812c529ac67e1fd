//! Text as records, and its cells as codes and as numbers.

mod date;
mod labels;
mod number;
mod records;
mod spelling;

pub use date::without_time;
pub use labels::{Labels, SLICE, ShortKey, ranks, stable_hash};
pub use number::{Cell, DecimalMark, Evidence, NumberReader, PLACEHOLDERS, as_shown};
pub use records::{Shape, Span, Splitter, Stop};
pub use spelling::{spelling_key, tidy};
