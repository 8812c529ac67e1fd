//! Amounts as offices write them: `20.837,50`, `$1,028.31`, `(12.50)`, `1 234 EUR`.

use std::hint::select_unpredictable;

use crate::digits::Decimal;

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
    /// Cells that are a different number with each, as `1.234` is.
    pub ambiguous: u64,
}

impl Evidence {
    /// The evidence of one cell.
    pub fn of(text: &str) -> Self {
        let mut evidence = Self::default();
        match (read_number(text, DecimalMark::Point), read_number(text, DecimalMark::Comma)) {
            (Cell::Number(a, _), Cell::Number(b, _)) => evidence.ambiguous = u64::from(a != b),
            (Cell::Number(..), _) => evidence.point = 1,
            (_, Cell::Number(..)) => evidence.comma = 1,
            _ => {}
        }
        evidence
    }

    /// Both pieces of evidence together.
    pub fn merged(self, other: Self) -> Self {
        Self {
            point: self.point + other.point,
            comma: self.comma + other.comma,
            ambiguous: self.ambiguous + other.ambiguous,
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
    "no disponible",
    "\\n",
];
const SIGNS: &str = "$€£¥₹₩₽₴₺₪₫₱₦฿¢¤";
/// Other words could be multipliers, as in `5k` or `1.2 MIO`, so they make a cell unreadable.
const WORDS: &[&str] = &[
    "kr", "zł", "Kč", "Ft", "Fr", "lei", "Rs", "S/", "грн", "руб", "лв", "eur", "euro", "usd", "kg",
];
const MULTIPLIERS: [&str; 6] = ["MIO", "MLN", "MIL", "MRD", "BLN", "TSD"];

/// Read a cell. The float has the same leading digits as the text.
#[inline]
pub fn read_number(text: &str, mark: DecimalMark) -> Cell<'_> {
    match read_plain(text.as_bytes(), mark) {
        Some(value) => Cell::Number(value, ""),
        None => read_decorated(text, mark),
    }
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

fn read_decorated(text: &str, mark: DecimalMark) -> Cell<'_> {
    let text = text.trim().trim_start_matches('\'');
    let is_digit = |c: char| c.is_ascii_digit();
    let (Some(mut start), Some(last)) = (text.find(is_digit), text.rfind(is_digit)) else {
        // An accountant's zero is a dash beside the currency sign.
        let rest = text.trim_matches(|c: char| SIGNS.contains(c) || c.is_whitespace());
        return if PLACEHOLDERS.iter().any(|word| word.eq_ignore_ascii_case(rest)) {
            Cell::Empty
        } else {
            Cell::Unreadable
        };
    };
    let point = if mark == DecimalMark::Point { '.' } else { ',' };
    if text[..start]
        .strip_suffix(point)
        .is_some_and(|before| !before.ends_with(char::is_alphabetic))
    {
        start -= 1;
    }
    let (before, after) = (&text[..start], &text[last + 1..]);
    let after =
        after.strip_prefix(point).map_or(after, |rest| rest.strip_prefix('-').unwrap_or(rest));
    let is_punctuation = |c: char| matches!(c, '-' | '−' | '+' | '(' | ')') || c.is_whitespace();
    let count = |signs: &[char]| before.matches(signs).count() + after.matches(signs).count();
    let (minuses, opened) = (count(&['-', '−']), before.matches('(').count());
    let unit = match (before.trim_matches(is_punctuation), after.trim_matches(is_punctuation)) {
        (unit, "") | ("", unit) if is_unit(unit) => unit,
        (sign, code) if is_unit(sign) && is_unit(code) => code,
        _ => return Cell::Unreadable,
    };
    let balanced = after.matches(')').count() == opened && count(&['(', ')']) == 2 * opened;
    match read_body(&text[start..=last], point as u8) {
        Some(value) if balanced && minuses + opened + count(&['+']) <= 1 => {
            Cell::Number(if minuses + opened == 1 { -value } else { value }, unit)
        }
        _ => Cell::Unreadable,
    }
}

fn is_unit(text: &str) -> bool {
    let capitals = |text: &str| text.bytes().all(|byte| byte.is_ascii_uppercase());
    let country = text.strip_suffix(|c| SIGNS.contains(c));
    text.is_empty()
        || country.is_some_and(|country| country.len() <= 2 && capitals(country))
        || (text.len() == 3 && capitals(text) && !MULTIPLIERS.contains(&text))
        || WORDS.iter().any(|word| word.eq_ignore_ascii_case(text.trim_end_matches('.')))
}

/// Read digits with thousands separators, decimals and an exponent.
fn read_body(text: &str, point: u8) -> Option<f64> {
    let (text, mut exponent) = match text.bytes().position(|byte| byte | 0x20 == b'e') {
        Some(at) => (&text[..at], i32::from(text[at + 1..].parse::<i16>().ok()?)),
        None => (text, 0),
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
