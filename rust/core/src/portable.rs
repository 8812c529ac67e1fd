//! Functions of floats whose last bits are the same on every processor and system.

/// An elementary function by its name.
pub fn function(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "exp" => libm::exp,
        "expm1" => libm::expm1,
        "log" => libm::log,
        "log1p" => libm::log1p,
        "log10" => libm::log10,
        "sin" => libm::sin,
        "erfc" => libm::erfc,
        _ => return None,
    })
}

/// One float to the power of another.
pub fn power(base: f64, exponent: f64) -> f64 {
    libm::pow(base, exponent)
}

/// The chance that chi-square with this many degrees of freedom, at least 1, is over `score`.
///
/// With whole degrees of freedom it is a finite sum, of which no term cancels another.
pub fn chi_square_tail(freedom: u32, score: f64) -> f64 {
    if score.is_nan() || score <= 0.0 || score == f64::INFINITY {
        return if score.is_nan() { score } else { f64::from(score <= 0.0) };
    }
    let (half, odd) = (score / 2.0, f64::from(freedom % 2) / 2.0);
    let (log, mut tail) = (libm::log(half), if odd > 0.0 { libm::erfc(half.sqrt()) } else { 0.0 });
    for power in (0..freedom / 2).map(|whole| f64::from(whole) + odd) {
        tail += libm::exp(power * log - half - libm::lgamma(power + 1.0));
    }
    tail.min(1.0)
}
