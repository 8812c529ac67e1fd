//! Delimited text as records, with what a reader must know to distrust one.

use std::borrow::Cow;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use fearless_simd::{Level, dispatch, prelude::*, u8x64};
use memchr::{memchr2, memchr3};

/// How many fields a record has, and up to which of them any holds more than white space.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Shape {
    /// All its fields, the empty ones included.
    pub fields: u32,
    /// The number of its last field that is not blank, or 0.
    pub filled: u32,
}

/// Why splitting ended before the text did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// The next record goes on in the text that follows.
    Unfinished,
    /// The next record opens a quote that swallows the rows after it.
    OpenQuote,
    /// The next record has a field that is longer than allowed.
    LongField,
}

/// Splits one file's text.
#[derive(Debug, Clone, Copy)]
pub struct Splitter {
    /// The ASCII character between fields.
    pub separator: u8,
    /// The number of fields in the header, or 0 while that is not known.
    pub width: usize,
    /// The most characters in a field.
    pub longest_field: usize,
}

/// Where a field starts and ends in its text.
pub type Span = (usize, usize);

/// The places of a text's separators, quotes and line ends, as one bit for each byte.
struct Marks {
    words: Vec<u64>,
    word: usize,
    unread: u64,
}

impl Marks {
    fn of(bytes: &[u8], separator: u8) -> Self {
        let (whole, rest) = bytes.as_chunks::<64>();
        let mut last = [b'x'; 64];
        last[..rest.len()].copy_from_slice(rest);
        let mut words = vec![0; whole.len() + 1];
        dispatch!(Level::new(), simd => {
            for (word, bytes) in words.iter_mut().zip(whole.iter().chain([&last])) {
                let bytes = u8x64::from_slice(simd, bytes);
                let ends = bytes.simd_eq(b'\n') | bytes.simd_eq(b'\r');
                *word = (ends | bytes.simd_eq(b'"') | bytes.simd_eq(separator)).to_bitmask();
            }
        });
        Self { unread: words[0], words, word: 0 }
    }

    fn seek(&mut self, at: usize) {
        self.word = at / 64;
        self.unread = self.words[self.word] & (u64::MAX << (at % 64));
    }

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.unread == 0 {
            self.word += 1;
            self.unread = *self.words.get(self.word)?;
        }
        let at = 64 * self.word + self.unread.trailing_zeros() as usize;
        self.unread &= self.unread - 1;
        Some(at)
    }
}

impl Splitter {
    /// Pass each whole record to `take`, as spans of a text, and say how many bytes they cover.
    ///
    /// `is_last` says that no text follows, so that a record may lack its line end.
    pub fn split(
        &self,
        text: &str,
        is_last: bool,
        mut take: impl FnMut(&str, &[Span], Shape),
    ) -> (usize, Option<Stop>) {
        let mut quoted = ReaderBuilder::new().delimiter(self.separator).build();
        let mut marks = Marks::of(text.as_bytes(), self.separator);
        let (mut start, mut spans, mut fields, mut joined) =
            (0, Vec::new(), Vec::new(), String::new());
        while start < text.len() {
            let mut own_text = text;
            if let Some(end) = self.plain_record(text.as_bytes(), start, &mut marks, &mut spans) {
                start = end;
            } else {
                match self.record(&text[start..], is_last, &mut quoted, &mut fields) {
                    Ok(length) => start += length,
                    Err(stop) => return (start, Some(stop)),
                }
                marks.seek(start);
                joined.clear();
                spans.clear();
                for field in &fields {
                    spans.push((joined.len(), joined.len() + field.len()));
                    joined.push_str(field);
                }
                own_text = &joined;
            }
            let is_filled = |&(from, to): &Span| {
                from < to
                    && (own_text.as_bytes()[from].is_ascii_graphic()
                        || !own_text[from..to].trim_start().is_empty())
            };
            let filled = spans.iter().rposition(is_filled).map_or(0, |last| last as u32 + 1);
            take(own_text, &spans, Shape { fields: spans.len() as u32, filled });
        }
        (start, None)
    }

    /// Read a record that is one whole line, with no quotes but those around whole fields, and give
    /// its end. That is nearly every record, and [`Self::record`] would read it alike.
    #[inline(always)]
    fn plain_record(
        &self,
        bytes: &[u8],
        start: usize,
        marks: &mut Marks,
        spans: &mut Vec<Span>,
    ) -> Option<usize> {
        if self.separator == b' ' {
            return None;
        }
        spans.clear();
        let mut from = start;
        loop {
            let mut at = marks.next()?;
            let mut span = (from, at);
            if bytes[at] == b'"' {
                let mut close = marks.next()?;
                while bytes[close] == self.separator {
                    close = marks.next()?;
                }
                let is_whole = at == from && bytes[close] == b'"';
                (at, span) = (marks.next()?, (from + 1, close));
                if !is_whole || at != close + 1 || bytes[at] == b'"' {
                    return None;
                }
            }
            spans.push(span);
            from = at + 1;
            if bytes[at] != self.separator {
                if bytes[at] == b'\r' && *bytes.get(from)? == b'\n' {
                    from = marks.next()? + 1;
                }
                return (from - start <= self.longest_field).then_some(from);
            }
        }
    }

    /// Read the first record of `text`, and give its length with its line end.
    #[inline]
    fn record<'a>(
        &self,
        text: &'a str,
        is_last: bool,
        quoted: &mut Reader,
        fields: &mut Vec<Cow<'a, str>>,
    ) -> Result<usize, Stop> {
        let (bytes, mut at, mut spans_lines) = (text.as_bytes(), 0, false);
        fields.clear();
        let end = loop {
            let padding = bytes[at..].iter().take_while(|&&byte| byte == b' ').count();
            let is_quoted = bytes.get(at + padding) == Some(&b'"');
            // Runs of spaces are one separator.
            at += if is_quoted || self.separator == b' ' { padding } else { 0 };
            let (field, end) = if is_quoted {
                let (field, length) = self.unquote(&text[at..], quoted);
                if length.is_none() || memchr2(b'\n', b'\r', field.as_bytes()).is_some() {
                    if !spans_lines && let Some(length) = self.as_one_line(text, fields) {
                        return Ok(length);
                    }
                    spans_lines = true;
                }
                match length {
                    Some(length) => (field, at + length),
                    None if self.is_too_long(&field) => return Err(Stop::LongField),
                    None if is_last => return Err(Stop::OpenQuote),
                    None => return Err(Stop::Unfinished),
                }
            } else {
                let found = memchr3(self.separator, b'\n', b'\r', &bytes[at..]);
                let end = found.map_or(bytes.len(), |length| at + length);
                (Cow::Borrowed(&text[at..end]), end)
            };
            if self.is_too_long(&field) {
                return Err(Stop::LongField);
            }
            fields.push(field);
            if bytes.get(end) != Some(&self.separator) {
                break end;
            }
            at = end + 1;
        };
        let length = match bytes[end..] {
            [] | [b'\r'] if !is_last => return Err(Stop::Unfinished),
            _ => end + line_end(&bytes[end..]),
        };
        let is_row = fields.len() == 1 || self.width == 0 || fields.len() == self.width;
        if spans_lines && !is_row && self.has_swallowed_a_row(fields) {
            return Err(Stop::OpenQuote);
        }
        Ok(length)
    }

    #[inline]
    fn is_too_long(&self, field: &str) -> bool {
        field.len() > self.longest_field && field.chars().count() > self.longest_field
    }

    /// Read the quoted field that `text` starts with. It has a length if its quote is closed.
    fn unquote<'a>(&self, text: &'a str, reader: &mut Reader) -> (Cow<'a, str>, Option<usize>) {
        let bytes = text.as_bytes();
        if let Some(close) = memchr::memchr(b'"', &bytes[1..]).map(|length| length + 1)
            && bytes
                .get(close + 1)
                .is_none_or(|&next| b"\r\n".contains(&next) || next == self.separator)
        {
            return (Cow::Borrowed(&text[1..close]), Some(close + 1));
        }
        reader.reset();
        let (mut field, mut read, mut piece) = (Vec::new(), 0, [0; 256]);
        let length = loop {
            // The line end that is added ends any field whose quote is closed.
            let input = if read < bytes.len() { &bytes[read..] } else { b"\n" };
            let (outcome, taken, written) = reader.read_field(input, &mut piece);
            field.extend_from_slice(&piece[..written]);
            read += taken;
            match outcome {
                ReadFieldResult::Field { .. } => break Some(read - 1),
                _ if read > bytes.len() || field.len() > 4 * self.longest_field + 4 => break None,
                _ => {}
            }
        };
        (Cow::Owned(String::from_utf8_lossy(&field).into_owned()), length)
    }

    /// Take the first line as a record if it and the next are rows of the same kind by themselves.
    ///
    /// The quote that is open at its end is then a stray one, as in `"urgent` or `12"`.
    fn as_one_line<'a>(&self, text: &'a str, fields: &mut Vec<Cow<'a, str>>) -> Option<usize> {
        let end = memchr2(b'\n', b'\r', text.as_bytes())?;
        let length = end + line_end(&text.as_bytes()[end..]);
        let next = text[length..].split(['\n', '\r']).next()?;
        let cells = |line: &'a str| line.split(char::from(self.separator)).collect::<Vec<_>>();
        let (own, following) = (cells(&text[..end]), cells(next));
        let is_number = |cell: &str| {
            cell.bytes().any(|byte| byte.is_ascii_digit()) && !cell.contains(char::is_alphabetic)
        };
        let numbers = |row: &[&str]| row.iter().map(|cell| is_number(cell)).collect::<Vec<_>>();
        let kinds = numbers(&own);
        let fits = own.len() > 1 && (self.width == 0 || own.len() == self.width);
        (fits && kinds.contains(&true) && kinds == numbers(&following)).then(|| {
            *fields = own.into_iter().map(|cell| Cow::Borrowed(cell.trim_matches('"'))).collect();
            length
        })
    }

    fn has_swallowed_a_row(&self, fields: &[Cow<'_, str>]) -> bool {
        fields
            .iter()
            .any(|field| field.contains(['\n', '\r']) && field.as_bytes().contains(&self.separator))
    }
}

fn line_end(bytes: &[u8]) -> usize {
    if bytes.starts_with(b"\r\n") { 2 } else { bytes.len().min(1) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5_000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_quick_way_reads_a_record_as_the_careful_one(text in "([a1é ,,\"]|\"a,b\"|\r|\n){0,90}") {
            let splitter = Splitter { separator: b',', width: 3, longest_field: 50 };
            let (mut spans, mut fields) = (Vec::new(), Vec::new());
            let mut marks = Marks::of(text.as_bytes(), b',');
            if let Some(end) = splitter.plain_record(text.as_bytes(), 0, &mut marks, &mut spans) {
                prop_assert_eq!(splitter.record(&text, false, &mut Reader::new(), &mut fields), Ok(end));
                let quick: Vec<&str> = spans.iter().map(|&(from, to)| &text[from..to]).collect();
                prop_assert_eq!(quick, fields);
            }
        }
    }
}
