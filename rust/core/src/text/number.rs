//! Amounts as offices write them: `20.837,50`, `$1,028.31`, `(12.50)`, `1 234 EUR`.

use std::hint::select_unpredictable;

use hashbrown::HashSet;

use super::ShortKey;
use crate::digits::{Decimal, POWERS_OF_TEN};

/// The character before the decimals. The other one may separate thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.50`
    Point,
    /// `1.234,50`
    Comma,
}

/// What a cell holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    /// Nothing, or a word for nothing.
    Empty,
    /// Something that is no number with this decimal mark.
    Unreadable,
    /// A number, and the currency or unit written beside it, which may be empty.
    Number(f64, &'a str),
}

/// What some cells say about their decimal mark.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Evidence {
    /// Cells that are numbers only with a decimal point.
    pub point: u64,
    /// Cells that are numbers only with a decimal comma.
    pub comma: u64,
    /// Cells such as `1.234`, which are a different number with each mark.
    pub point_or_thousands: u64,
    /// The same for cells such as `1,234`.
    pub comma_or_thousands: u64,
}

impl Evidence {
    /// Both pieces of evidence together.
    pub fn merged(self, other: Self) -> Self {
        Self {
            point: self.point + other.point,
            comma: self.comma + other.comma,
            point_or_thousands: self.point_or_thousands + other.point_or_thousands,
            comma_or_thousands: self.comma_or_thousands + other.comma_or_thousands,
        }
    }
}

/// What people and programs write in a cell to say that it is empty, in lower case.
pub const PLACEHOLDERS: &[&str] = &[
    "",
    "-",
    "--",
    "---",
    "–",
    "—",
    ".",
    "?",
    "n/a",
    "n.a.",
    "n/d",
    "n.d.",
    "#n/a",
    "na",
    "<na>",
    "nan",
    "null",
    "(null)",
    "none",
    "nil",
    "unknown",
    "(blank)",
    "not available",
    "not applicable",
    "(empty)",
    "(vide)",
    "(leer)",
    "(en blanco)",
    "no disponible",
    "\\n",
];

/// Round to the 15 digits that a spreadsheet shows, which drops the noise of float arithmetic.
pub fn as_shown(value: f64) -> f64 {
    let cents = (value * 100.0).round();
    if cents.abs() < 1e15 && cents / 100.0 == value {
        return value;
    }
    format!("{value:.14e}").parse().unwrap_or(value)
}

/// Reads amounts that may have one of some known units or currencies beside them.
///
/// Any other word could be a multiplier, as in `5k` or `1.2 MIO`, so it makes a cell unreadable.
#[derive(Debug, Default)]
pub struct NumberReader {
    units: HashSet<String>,
}

impl NumberReader {
    /// Allow these units, in any letter case.
    pub fn new<'a>(units: impl IntoIterator<Item = &'a str>) -> Self {
        Self { units: units.into_iter().map(str::to_lowercase).collect() }
    }

    /// Read a cell. The float has the same leading digits as the text.
    #[inline]
    pub fn read<'a>(&self, text: &'a str, mark: DecimalMark) -> Cell<'a> {
        match read_plain(text.as_bytes(), mark) {
            Some(value) => Cell::Number(value, ""),
            None => self.read_decorated(text, mark),
        }
    }

    /// Read a short cell of digits and at most one decimal mark, all its bytes at once.
    #[inline(always)]
    pub fn read_short(key: ShortKey, mark: DecimalMark) -> Option<f64> {
        const EACH: u128 = u128::MAX / 255;
        let mark = if mark == DecimalMark::Point { b'.' } else { b',' };
        let (length, text) = (key as u32, key >> 32);
        // The last digit goes to the top byte, and those before the first are zeros.
        let bytes = (text ^ (EACH * 0x30)).checked_shl(8 * (16 - length))?;
        let others = bytes ^ (EACH * u128::from(mark ^ 0x30));
        let marks = !(((others & (EACH * 0x7F)) + EACH * 0x7F) | others) & (EACH * 0x80);
        let up_to_mark = select_unpredictable(marks == 0, 0, marks ^ marks.wrapping_sub(1));
        let digits = (bytes & !up_to_mark) | (bytes << 8 & up_to_mark);
        let is_plain = (digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80) == 0;
        let eight = |digits: u64| {
            let twos = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
            let fours = (twos.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
            fours.wrapping_mul(10_000 << 32 | 1) >> 32
        };
        let mantissa = eight(digits as u64) * 100_000_000 + eight((digits >> 64) as u64);
        let decimals = marks.leading_zeros() as usize / 8 % 16;
        (is_plain && length > u32::from(marks != 0))
            .then(|| mantissa as i64 as f64 / POWERS_OF_TEN[decimals])
    }

    /// What one cell says about the decimal mark.
    pub fn evidence(&self, text: &str) -> Evidence {
        let mut evidence = Evidence::default();
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return evidence;
        }
        match (self.read(text, DecimalMark::Point), self.read(text, DecimalMark::Comma)) {
            (Cell::Number(a, _), Cell::Number(b, _)) => {
                evidence.point_or_thousands = u64::from(a.abs() < b.abs());
                evidence.comma_or_thousands = u64::from(a.abs() > b.abs());
            }
            (Cell::Number(..), _) => evidence.point = 1,
            (_, Cell::Number(..)) => evidence.comma = 1,
            _ => {}
        }
        evidence
    }

    fn is_unit(&self, text: &str) -> bool {
        text.is_empty() || self.units.contains(&text.trim_end_matches('.').to_lowercase())
    }

    fn read_decorated<'a>(&self, text: &'a str, mark: DecimalMark) -> Cell<'a> {
        let text = text.trim().trim_start_matches('\'');
        // A ledger marks a credit where others write a minus.
        let side = ["CR", "Cr", "DR", "Dr"].into_iter().find(|side| text.ends_with(side));
        let bare = side.map(|side| &text[..text.len() - side.len()]);
        let bare = bare.filter(|bare| !bare.ends_with(char::is_alphabetic));
        let credits =
            usize::from(bare.is_some() && text[bare.map_or(0, str::len)..].starts_with('C'));
        let text = bare.unwrap_or(text);
        let is_digit = |c: char| narrow(c).is_ascii_digit();
        let (Some(mut start), Some((last, digit))) =
            (text.find(is_digit), text.char_indices().rfind(|&(_, c)| is_digit(c)))
        else {
            // An accountant's zero is a dash beside the currency sign.
            let is_dash = text.contains('-') && self.is_unit(text.replace('-', "").trim());
            let is_empty =
                is_dash || PLACEHOLDERS.iter().any(|word| word.eq_ignore_ascii_case(text));
            return if is_empty { Cell::Empty } else { Cell::Unreadable };
        };
        let point = if mark == DecimalMark::Point { '.' } else { ',' };
        let stem = text[..start].strip_suffix(point);
        if stem.is_some_and(|before| !before.ends_with(|c: char| c.is_alphabetic() || c == '/')) {
            start -= 1;
        }
        let (number, after) = text.split_at(last + digit.len_utf8());
        let (before, body) = number.split_at(start);
        let after =
            after.strip_prefix(point).map_or(after, |rest| rest.strip_prefix('-').unwrap_or(rest));
        let is_punctuation =
            |c: char| matches!(c, '-' | '−' | '+' | '(' | ')') || c.is_whitespace();
        let count = |signs: &[char]| before.matches(signs).count() + after.matches(signs).count();
        let (minuses, opened) = (count(&['-', '−']) + credits, before.matches('(').count());
        let unit = match (before.trim_matches(is_punctuation), after.trim_matches(is_punctuation)) {
            (unit, "") | ("", unit) if self.is_unit(unit) => unit,
            (sign, code) if self.is_unit(sign) && self.is_unit(code) => code,
            _ => return Cell::Unreadable,
        };
        let balanced = after.matches(')').count() == opened && count(&['(', ')']) == 2 * opened;
        let value = if body.is_ascii() {
            read_body(body, point as u8)
        } else {
            read_body(&body.chars().map(narrow).collect::<String>(), point as u8)
        };
        match value {
            Some(value) if balanced && minuses + opened + count(&['+']) <= 1 => {
                Cell::Number(if minuses + opened == 1 { -value } else { value }, unit)
            }
            _ => Cell::Unreadable,
        }
    }
}

/// The ASCII form of a full-width character, or of an Arabic, Persian, Devanagari or Thai digit.
fn narrow(c: char) -> char {
    let (code, zeros) = (u32::from(c), [0x660, 0x6f0, 0x966, 0xe50]);
    let digit = zeros.into_iter().find(|zero| (*zero..zero + 10).contains(&code));
    let ascii = match code {
        0xff01..=0xff5e => code - 0xfee0,
        _ => digit.map_or(code, |zero| code - zero + 0x30),
    };
    char::from_u32(ascii).unwrap_or(c)
}

/// Digits and at most one decimal mark, which is nearly every cell of a large file.
#[inline(always)]
fn read_plain(text: &[u8], mark: DecimalMark) -> Option<f64> {
    let mark = if mark == DecimalMark::Point { b'.' } else { b',' };
    let (mut mantissa, mut marks, mut mark_at) =
        (0u64, 0, text.len().checked_sub(1).filter(|&last| last < 19)?);
    let mut is_plain = true;
    // No branch on the byte, since the place of the mark cannot be predicted.
    for (at, &byte) in text.iter().enumerate() {
        let (digit, is_mark) = (byte.wrapping_sub(b'0'), byte == mark);
        is_plain &= (digit < 10) | is_mark;
        mantissa = select_unpredictable(
            is_mark,
            mantissa,
            mantissa.wrapping_mul(10).wrapping_add(digit.into()),
        );
        mark_at = select_unpredictable(is_mark, at, mark_at);
        marks += usize::from(is_mark);
    }
    let exponent = mark_at as i32 + 1 - text.len() as i32;
    (is_plain && marks <= 1 && text.len() > marks)
        .then(|| Decimal { mantissa: mantissa.into(), exponent }.to_float())
}

/// Read digits with thousands separators, decimals and an exponent.
fn read_body(text: &str, point: u8) -> Option<f64> {
    let (text, mut exponent, point) = match text.split_once(['e', 'E']) {
        // Nobody groups thousands before an exponent, so either mark is the decimal one.
        Some((digits, power)) => {
            let point = if digits.contains(',') { b',' } else { b'.' };
            (digits, i32::from(power.parse::<i16>().ok()?), point)
        }
        None => (text, 0, point),
    };
    let (whole, decimals) = text
        .bytes()
        .position(|byte| byte == point)
        .map_or((text, ""), |at| (&text[..at], &text[at + 1..]));
    if !is_grouped(whole) || !decimals.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    exponent -= i32::try_from(decimals.len()).ok()?;
    let mut mantissa = 0u128;
    for digit in whole.bytes().chain(decimals.bytes()).filter(u8::is_ascii_digit) {
        if mantissa < u128::MAX / 16 {
            mantissa = mantissa * 10 + u128::from(digit - b'0');
        } else {
            exponent += 1;
        }
    }
    Some(Decimal { mantissa, exponent }.to_float())
}

/// Whether the digits are bare, or in threes (`1,234,567`) or in lakhs (`12,34,567`).
fn is_grouped(whole: &str) -> bool {
    let Some(separator) = whole.chars().find(|c| !c.is_ascii_digit()) else {
        return true;
    };
    let mut groups = whole.split(separator);
    let (first, last) = (groups.next().unwrap_or(""), groups.next_back().unwrap_or(""));
    let middle = groups.clone().next().map_or(3, str::len);
    (matches!(separator, '.' | ',' | '\'' | '’') || separator.is_whitespace())
        && whole.chars().all(|c| c == separator || c.is_ascii_digit())
        && (1..=middle).contains(&first.len())
        && !first.starts_with('0')
        && (2..=3).contains(&middle)
        && groups.all(|group| group.len() == middle)
        && last.len() == 3
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::labels::short_key;
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 20_000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn short_cells_read_as_any_other(text in "[0-9]{0,7}[.,:/é\\x00]{0,2}[0-9]{0,7}") {
            for mark in [DecimalMark::Point, DecimalMark::Comma] {
                if let Some(key) = short_key(&text) {
                    prop_assert_eq!(NumberReader::read_short(key, mark), read_plain(text.as_bytes(), mark));
                }
            }
        }
    }
}
