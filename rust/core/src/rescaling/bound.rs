//! Chernoff's bound on the share of replicates that reach a bar, which spares running them.
//!
//! A replicate adds one random row of each group's table. For any rate r > 0, the chance that a cell's
//! total reaches its bar is at most 2^(-r bar) times the product of the groups' means of 2^(r cell).

use super::tables::Table;

/// Rates times the bar's height over the mean total. They suit shares near one in a million.
const STEEPNESS: [f32; 2] = [48.0, 28.0];

/// 2^`power` or up to 7% more, for a power of at most 0. It is the chord between whole powers.
#[inline(always)]
fn chord(power: f32) -> f32 {
    // From 256 to 512, a float's mantissa holds the whole part in 8 bits and the fraction in 15.
    let shifted = if power > -100.0 { power } else { -100.0 } + (256.0 + 127.001);
    f32::from_bits(shifted.to_bits() << 9 >> 1)
}

/// Whether at most this `share` of the replicates have any cell at its bar or over it.
#[inline(always)]
pub(super) fn is_rarer_than<Row: Copy, const CELLS: usize>(
    share: f64,
    table: &Table<Row>,
    read: impl Fn(&Row, usize) -> f32,
    bars: [f32; CELLS],
) -> bool {
    let (groups, mut heights, mut tops) = (table.groups(), bars, Vec::new());
    for rows in &groups {
        let (mut top, mut sums) = ([f32::MIN; CELLS], [0.0; CELLS]);
        for row in *rows {
            for cell in 0..CELLS {
                let own = read(row, cell);
                top[cell] = if own > top[cell] { own } else { top[cell] };
                sums[cell] += own;
            }
        }
        (0..CELLS).for_each(|cell| heights[cell] -= sums[cell] / rows.len() as f32);
        tops.push(top);
    }
    if heights.iter().any(|&height| height < 1e-3) {
        return false;
    }
    let mut least = [1.0; CELLS];
    for steepness in STEEPNESS {
        let rates = heights.map(|height| steepness / height);
        let mut logs: [f32; CELLS] = std::array::from_fn(|cell| -rates[cell] * bars[cell]);
        for (rows, top) in groups.iter().zip(&tops) {
            let mut sums = [0.0; CELLS];
            for row in *rows {
                for cell in 0..CELLS {
                    sums[cell] += chord(rates[cell] * (read(row, cell) - top[cell]));
                }
            }
            for cell in 0..CELLS {
                logs[cell] += rates[cell] * top[cell] + libm::log2f(sums[cell] / rows.len() as f32);
            }
        }
        (0..CELLS).for_each(|cell| least[cell] = libm::exp2(logs[cell].into()).min(least[cell]));
        if least.iter().sum::<f64>() <= share {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_chord_lies_just_over_the_power() {
        for power in (0..9_000).map(|step| step as f32 / -91.0) {
            assert!((1.0..1.07).contains(&(super::chord(power) / libm::exp2f(power))), "{power}");
        }
    }
}
