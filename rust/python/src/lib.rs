//! `newcomb._core`: arrays in and out, the GIL released, Ctrl-C polled. It holds no statistics.

mod arrow;
mod codes;
mod columns;
mod convert;
mod delimited;
mod inference;
mod job;
mod market;
mod numbers;
mod outside;
mod portable;
mod prices;
mod scorer;
mod sheets;
mod text;
mod workbook;

use pyo3::prelude::*;

/// It reuses freed memory and asks for huge pages, which spares large jobs many page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// The pools' lock, and arrays that are borrowed while Python runs, count on the GIL.
#[pymodule(gil_used = true)]
mod _core {
    #[pymodule_export]
    use crate::arrow::Texts;
    #[pymodule_export]
    use crate::codes::{arranged, count_codes, recode};
    #[pymodule_export]
    use crate::columns::{
        collapsed_sum, floats, last_two, leads, mantissa_centre, most_repeated, second_order,
        significand_statistics, summation, tally, usual_decimals,
    };
    #[pymodule_export]
    use crate::delimited::{Decoder, PySplitter, guess_encoding};
    #[pymodule_export]
    use crate::inference::{PyGoodLaws, PyStoppingRule, PyTest, PyTwoStage};
    #[pymodule_export]
    use crate::job::{configure, release_memory, thread_count};
    #[pymodule_export]
    use crate::market::{PyByTrader, PyPools, checksum, spread};
    #[pymodule_export]
    use crate::numbers::{PyNumberReader, currencies, without_noise};
    #[pymodule_export]
    use crate::portable::{chi_square_tails, elementwise, powers};
    #[pymodule_export]
    use crate::prices::{PriceIndex, screen_prices};
    #[pymodule_export]
    use crate::scorer::PyScorer;
    #[pymodule_export]
    use crate::sheets::Workbook;
    #[pymodule_export]
    use crate::text::{
        Pattern, PyLabels, one_spelling_key, spelling_keys, text_hashes, text_lengths, text_ranks,
        tidied,
    };
    #[pymodule_export]
    use crate::workbook::workbook;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
