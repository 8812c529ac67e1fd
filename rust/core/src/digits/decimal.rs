//! Exact conversions between floats and the decimals they were typed as.

/// The powers of ten that a float holds exactly.
pub(crate) const POWERS_OF_TEN: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};

/// Every decimal below this, that is of up to 15 digits, survives a trip through a float.
const FAITHFUL: u128 = 1_000_000_000_000_000;

/// The first `width` digits of a positive integer, padded with zeros.
pub(crate) fn leading(integer: u128, width: u32) -> usize {
    let length = integer.ilog10() + 1;
    (integer / 10u128.pow(length.saturating_sub(width))) as usize
        * 10usize.pow(width.saturating_sub(length))
}

/// The non-negative number `mantissa` x 10^`exponent`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Decimal {
    /// The digits.
    pub mantissa: u128,
    /// The place of the last digit.
    pub exponent: i32,
}

impl Decimal {
    /// A decimal equal to the shortest one that reads back as this finite float's magnitude.
    #[inline]
    pub fn of(value: f64) -> Self {
        let value = value.abs();
        // Most money is whole cents, which needs no formatting.
        for places in [2, 6] {
            let units = (value * POWERS_OF_TEN[places] + 0.5) as i64;
            if units < FAITHFUL as i64 && units as f64 / POWERS_OF_TEN[places] == value {
                return Self { mantissa: units as u128, exponent: -(places as i32) };
            }
        }
        Self::printed(value)
    }

    /// The decimal that a finite, non-negative float of either size prints as.
    pub fn printed(value: impl std::fmt::LowerExp) -> Self {
        let text = format!("{value:e}");
        let (significand, exponent) = text.split_once('e').expect("scientific notation");
        let digits = significand.bytes().filter(u8::is_ascii_digit);
        let (mantissa, length) = digits
            .fold((0, 0), |(sum, length), digit| (sum * 10 + u128::from(digit - b'0'), length + 1));
        Self { mantissa, exponent: exponent.parse::<i32>().expect("an exponent") + 1 - length }
    }

    /// The nearest float.
    #[inline(always)]
    pub fn nearest(self) -> f64 {
        match POWERS_OF_TEN.get(self.exponent.unsigned_abs() as usize) {
            // One operation on two exact floats is correctly rounded.
            Some(power) if self.mantissa <= 1 << 53 => {
                let mantissa = self.mantissa as i64 as f64;
                if self.exponent <= 0 { mantissa / power } else { mantissa * power }
            }
            _ => self.parsed(),
        }
    }

    #[cold]
    pub(crate) fn parsed<F: std::str::FromStr<Err: std::fmt::Debug>>(self) -> F {
        format!("{}e{}", self.mantissa, self.exponent).parse().expect("a well-formed number")
    }

    /// The nearest float with the same leading digits: 1999999999999999999 must not become 2e18.
    #[inline(always)]
    pub fn to_float(self) -> f64 {
        let nearest = self.nearest();
        if self.mantissa >= FAITHFUL && self.rounds_up_to(nearest) {
            nearest.next_down()
        } else {
            nearest
        }
    }

    #[cold]
    fn rounds_up_to(self, nearest: f64) -> bool {
        nearest.is_normal()
            && super::LeadTable::double(3).lead(nearest) != leading(self.mantissa, 3)
    }

    /// The number of significant digits, trailing zeros aside. The decimal must not be zero.
    pub fn significant_digits(self) -> u32 {
        let mut mantissa = self.mantissa;
        while mantissa.is_multiple_of(10) {
            mantissa /= 10;
        }
        mantissa.ilog10() + 1
    }
}
