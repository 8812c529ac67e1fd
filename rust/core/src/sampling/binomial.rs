//! Binomial draws that are the same on every processor.
//!
//! Those of `rand_distr` are not, once any crate in the build turns on `num-traits/std`.

use rand::RngExt;

use super::Rng;

/// The number of successes in `trials`, each with this `chance` from 0 to 1.
pub fn binomial(rng: &mut Rng, trials: u32, chance: f64) -> u32 {
    if chance > 0.5 {
        return trials - binomial(rng, trials, 1.0 - chance);
    }
    let n = f64::from(trials);
    if n * chance < 10.0 { by_waiting(rng, n, chance) } else { by_rejection(rng, n, chance) }
}

/// Add up the geometric waits between successes.
fn by_waiting(rng: &mut Rng, n: f64, chance: f64) -> u32 {
    let (rate, mut used, mut successes) = (libm::log1p(-chance), 0.0, 0);
    loop {
        used += (libm::log1p(-rng.random::<f64>()) / rate).floor() + 1.0;
        if used > n || chance == 0.0 {
            return successes;
        }
        successes += 1;
    }
}

/// Transformed rejection with a squeeze (Hörmann 1993, algorithm BTRS).
fn by_rejection(rng: &mut Rng, n: f64, chance: f64) -> u32 {
    let deviation = (n * chance * (1.0 - chance)).sqrt();
    let b = 1.15 + 2.53 * deviation;
    let a = -0.0873 + 0.0248 * b + 0.01 * chance;
    let mode = ((n + 1.0) * chance).floor();
    let log_ways = |k: f64| -libm::lgamma(k + 1.0) - libm::lgamma(n - k + 1.0);
    loop {
        let (across, up) = (rng.random::<f64>() - 0.5, rng.random::<f64>());
        let margin = 0.5 - across.abs();
        let k = ((2.0 * a / margin + b) * across + n * chance + 0.5).floor();
        if !(0.0..=n).contains(&k) {
            continue;
        }
        let height = up * (2.83 + 5.1 / b) * deviation / (a / (margin * margin) + b);
        let is_under = || {
            let odds = libm::log(chance / (1.0 - chance));
            libm::log(height) <= log_ways(k) - log_ways(mode) + (k - mode) * odds
        };
        if (margin >= 0.07 && up <= 0.92 - 4.2 / b) || is_under() {
            return k as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Seed;
    use super::*;

    /// Kolmogorov's distance passes 1.95 by chance once in a thousand.
    #[test]
    fn draws_follow_the_exact_law() {
        const DRAWS: usize = 400_000;
        for (trials, chance) in
            [(1, 0.3), (25, 0.4), (40, 0.2), (5_000, 0.001), (5_000, 0.97), (900_000, 0.3)]
        {
            let (mut rng, mut seen) = (Seed(trials.into()).rng(), vec![0; trials as usize + 1]);
            (0..DRAWS).for_each(|_| seen[binomial(&mut rng, trials, chance) as usize] += 1);
            let (n, mut gap) = (f64::from(trials), 0.0f64);
            for (k, count) in (0..).map(f64::from).zip(seen) {
                let ways =
                    libm::lgamma(n + 1.0) - libm::lgamma(k + 1.0) - libm::lgamma(n - k + 1.0);
                let exact = (ways + k * chance.ln() + (n - k) * (1.0 - chance).ln()).exp();
                gap += f64::from(count) / DRAWS as f64 - exact;
                assert!(gap.abs() * (DRAWS as f64).sqrt() < 1.95, "{trials} trials at {chance}");
            }
        }
        assert_eq!([0.0, 1.0].map(|chance| binomial(&mut Seed(0).rng(), 7, chance)), [0, 7]);
    }
}
