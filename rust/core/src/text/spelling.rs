//! What is left of an id when the accidents of typing and saving are taken away.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::{PLACEHOLDERS, stable_hash};

/// Strip a cell of what is no part of the id. A placeholder, such as `N/A`, becomes empty.
pub fn tidy(cell: &str) -> Cow<'_, str> {
    let cell =
        cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
    // Spreadsheets keep text as text by writing ="00417" or '00417.
    let is_guarded = |rest: &&str| {
        rest.starts_with(['-', '=', '+', '@']) || rest.bytes().all(|byte| byte.is_ascii_digit())
    };
    let cell = (cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')))
        .or_else(|| cell.strip_prefix('\'').filter(is_guarded))
        .unwrap_or(cell);
    if PLACEHOLDERS.iter().any(|word| word.eq_ignore_ascii_case(cell)) {
        Cow::Borrowed("")
    } else if cell.is_ascii() && !cell.contains('\x1f') {
        Cow::Borrowed(cell)
    } else {
        // The unit separator joins the parts of a good's name.
        cell.nfc().map(|c| if matches!(c, '\u{a0}' | '\x1f') { ' ' } else { c }).collect()
    }
}

/// A hash that the spellings of one name share: in any case, spacing and Unicode form, with or
/// without the dots of `S.A.`, and with or without the `.0` that a number gains in a spreadsheet.
pub fn spelling_key(name: &str) -> u64 {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let name = name.strip_suffix(".0").filter(|whole| is_digits(whole)).unwrap_or(name);
    if name.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase()) {
        return stable_hash(name);
    }
    let mut key = String::with_capacity(name.len());
    // Upper case, since Turkish has two small letters i.
    for letter in name.nfkd().flat_map(char::to_uppercase) {
        let is_noise = match letter {
            '.' | ',' => key.ends_with(char::is_alphabetic),
            '\u{307}' => key.ends_with('I'),
            _ => letter.is_whitespace(),
        };
        key.extend((!is_noise).then_some(letter));
    }
    stable_hash(&key)
}
