//! Descriptions as sets of words, in any script.

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// What follows this many words is seldom about the goods.
const MOST_WORDS: usize = 48;
const START: u32 = 0x811c_9dc5;

#[inline]
fn extended(hash: u32, letter: u32) -> u32 {
    (hash.rotate_left(5) ^ letter).wrapping_mul(0x9e37_79b1)
}

/// Thai, Lao, Khmer, Chinese, Japanese and Korean do not set their words apart.
fn is_unspaced(letter: char) -> bool {
    matches!(u32::from(letter), 0xe00..=0xeff | 0x1780..=0x17ff | 0x3040..=0xd7af | 0x20000..)
}

/// Replace `words` by the hashes of the distinct words of a text, in the order in which they come.
///
/// A word is a run of letters or of digits, so that `320D` matches `320 D`. In a script without
/// spaces, it is any two neighbouring characters.
pub(super) fn split(text: &str, words: &mut Vec<u32>) {
    const GAP: u8 = 0;
    words.clear();
    // One bit for each of 128 classes of hash spares most words the search for an earlier copy.
    let mut classes = 0u128;
    let mut add = |word: u32| {
        let class = 1 << (word >> 25);
        if words.len() < MOST_WORDS && (classes & class == 0 || !words.contains(&word)) {
            classes |= class;
            words.push(word);
        }
    };
    let (mut hash, mut kind, mut previous) = (START, GAP, 0);
    for letter in text.chars() {
        let (own, code) = match letter {
            'a'..='z' | 'A'..='Z' => (1, u32::from(letter) | 0x20),
            '0'..='9' => (2, u32::from(letter)),
            _ if letter.is_ascii() => (GAP, 0),
            _ if is_unspaced(letter) => (3, u32::from(letter)),
            _ if is_combining_mark(letter) => continue,
            _ => {
                let mut base = None;
                decompose_compatible(letter, |part| base = base.or(part.to_lowercase().next()));
                let base = base.unwrap_or(letter);
                (u8::from(base.is_alphanumeric()) + u8::from(base.is_numeric()), u32::from(base))
            }
        };
        if own != kind {
            if kind != GAP {
                add(hash);
            }
            hash = START;
        } else if own == 3 {
            add(hash);
            hash = extended(START, previous);
        }
        (hash, kind, previous) = (extended(hash, code), own, code);
    }
    if kind != GAP {
        add(hash);
    }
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
