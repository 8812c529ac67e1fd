//! Screens a small synthetic market, in which trader 7 starts a third of its values with 49.
//!
//! Run it with `cargo run --release -p newcomb-core --example screen`.

use std::sync::Arc;

use newcomb_core::by_trader::{ByTrader, Columns};
use newcomb_core::driver::{StoppingRule, advance};
use newcomb_core::rescaling::RescalingTest;
use newcomb_core::sampling::Seed;
use newcomb_core::shape::Cut;
use newcomb_core::{Context, Result};
use rand::RngExt;

const TRADERS: usize = 50;
const ROWS: usize = 200;

fn main() -> Result<()> {
    let mut rng = Seed(1).rng();
    let traders: Vec<u32> = (0..TRADERS * ROWS).map(|row| (row / ROWS) as u32).collect();
    let quantities: Vec<f64> =
        traders.iter().map(|_| 10f64.powf(rng.random_range(0.0..3.0))).collect();
    let mut values: Vec<f64> =
        quantities.iter().map(|quantity| quantity * rng.random_range(20.0..200.0)).collect();
    for value in values[7 * ROWS..8 * ROWS].iter_mut().step_by(3) {
        *value = rng.random_range(4.9..5.0) * 10f64.powf(value.log10().floor());
    }

    let columns = Columns {
        traders: &traders,
        goods: &vec![0; values.len()],
        quantities: &quantities,
        values: &values,
    };
    let by_trader = Arc::new(ByTrader::new(columns, (0..TRADERS as u64).collect())?);
    let test = RescalingTest { by_trader, cut: Cut::default(), seed: Seed(0) };
    let rule = StoppingRule { until: 100_000, stop_at: 10, critical_rank: 0, open_ended: true };
    let everyone: Vec<usize> = (0..TRADERS).collect();
    let (samples, comparisons) = advance(&test, &everyone, &[], &rule, &Context::default())?;

    for (trader, scores) in comparisons.chunks(3).enumerate() {
        let p_value =
            3.0 * scores.iter().map(|comparison| comparison.p_value(&rule)).fold(1.0, f64::min);
        if p_value < 0.001 {
            println!(
                "trader {trader}: p = {p_value:.4}, too many values start with {}",
                samples[trader].peak_cell + 10
            );
        }
    }
    Ok(())
}
