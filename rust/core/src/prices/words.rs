//! Descriptions as sets of words, in any script.

use std::hint::select_unpredictable;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// What follows this many words is seldom about the goods.
const MOST_WORDS: usize = 48;
const START: u32 = 0x811c_9dc5;
/// Two kinds of character. Letters are 1 and digits are 2.
const GAP: u8 = 0;
const UNSPACED: u8 = 3;

#[inline]
fn extended(hash: u32, letter: u32) -> u32 {
    (hash.rotate_left(5) ^ letter).wrapping_mul(0x9e37_79b1)
}

/// Thai, Lao, Khmer, Chinese, Japanese and Korean do not set their words apart.
fn is_unspaced(letter: char) -> bool {
    matches!(u32::from(letter), 0xe00..=0xeff | 0x1780..=0x17ff | 0x3040..=0xd7af | 0x20000..)
}

/// A character's kind, and the character that stands for it in a word.
#[inline(always)]
fn classified(letter: char) -> Option<(u8, u32)> {
    static ASCII: [(u8, u8); 128] = {
        let (mut table, mut byte) = ([(GAP, 0); 128], 0u8);
        while byte < 128 {
            let kind = byte.is_ascii_alphanumeric() as u8 + byte.is_ascii_digit() as u8;
            table[byte as usize] = (kind, byte.to_ascii_lowercase());
            byte += 1;
        }
        table
    };
    if let Some(&(kind, base)) = ASCII.get(letter as usize) {
        return Some((kind, base.into()));
    }
    if is_unspaced(letter) {
        return Some((UNSPACED, letter.into()));
    }
    if is_combining_mark(letter) {
        return None;
    }
    let mut base = None;
    decompose_compatible(letter, |part| base = base.or(part.to_lowercase().next()));
    let base = base.unwrap_or(letter);
    Some((u8::from(base.is_alphanumeric()) + u8::from(base.is_numeric()), base.into()))
}

/// Replace `words` by the hashes of the distinct words of a text, in the order in which they come.
///
/// A word is a run of letters or of digits, so that `320D` matches `320 D`. In a script without
/// spaces, it is any two neighbouring characters.
pub(super) fn split(text: &str, words: &mut Vec<u32>) {
    words.resize(text.len() + 1, 0);
    let (mut hash, mut kind, mut previous, mut count) = (START, GAP, 0, 0);
    // No processor could predict where a word ends, so every hash is written and only some are kept.
    for (own, code) in text.chars().filter_map(classified) {
        words[count] = hash;
        count += usize::from((kind == UNSPACED) | (own != kind) & (kind != GAP));
        hash = select_unpredictable(own == kind, hash, START);
        if own & kind == UNSPACED {
            hash = extended(START, previous);
        }
        (hash, kind, previous) = (extended(hash, code), own, code);
    }
    words[count] = hash;
    words.truncate(count + usize::from(kind != GAP));
    keep_first_distinct(words);
}

fn keep_first_distinct(words: &mut Vec<u32>) {
    // A mark for each of 256 classes of hash spares most words the search for an earlier copy.
    let (mut is_seen, mut kept) = ([false; 256], 0);
    for at in 0..words.len() {
        let word = words[at];
        let may_repeat = std::mem::replace(&mut is_seen[(word >> 24) as usize], true);
        if kept < MOST_WORDS && !(may_repeat && words[..kept].contains(&word)) {
            words[kept] = word;
            kept += 1;
        }
    }
    words.truncate(kept);
}

#[cfg(test)]
mod tests {
    #[test]
    fn spellings_share_their_words() {
        let words = |text| {
            let mut words = Vec::new();
            super::split(text, &mut words);
            words
        };
        assert_eq!(words("Camión 320D, camion"), words("CAMION 320 d"));
        assert_eq!(words("ТРАКТОР"), words("трактор"));
        assert_eq!(
            words("液压挖掘机").iter().filter(|own| words("挖掘机").contains(own)).count(),
            2
        );
    }
}
