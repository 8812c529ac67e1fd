//! A text file's bytes as UTF-8, and as columns.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, Encoding};
use newcomb_core::text::{Shape, Splitter, Stop};
use numpy::IntoPyArray;
use pyo3::exceptions::{PyUnicodeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use rayon::prelude::*;

use crate::arrow::{Texts, TextsBuilder};
use crate::convert::Array1;
use crate::job::{FileError, run};

/// Text is split in pieces of about this many bytes, which fit a core's cache.
const PIECE: usize = 1 << 20;

/// Name the encoding that a file's first text outside ASCII shows.
#[pyfunction]
pub(crate) fn guess_encoding(sample: &[u8]) -> &'static str {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, false);
    detector.guess(None, Utf8Detection::Allow).name()
}

/// Decodes a file in such an encoding, unless a byte order mark names another.
#[pyclass(module = "newcomb._core")]
pub(crate) struct Decoder(encoding_rs::Decoder, Vec<u8>);

#[pymethods]
impl Decoder {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        let encoding = Encoding::for_label(name.as_bytes());
        let encoding = encoding.ok_or_else(|| PyValueError::new_err("no such encoding"))?;
        Ok(Self(encoding.new_decoder(), Vec::new()))
    }

    #[getter]
    fn name(&self) -> &'static str {
        Encoding::name(self.0.encoding())
    }

    /// Give UTF-8, or raise a `UnicodeError` with the text before the first malformed byte.
    fn decode<'py>(
        &mut self,
        py: Python<'py>,
        bytes: &[u8],
        is_last: bool,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let room = self.0.max_utf8_buffer_length_without_replacement(bytes.len());
        // The room is for three times the text. Fresh memory costs nothing until it is written to.
        if let Some(room) = room.filter(|&room| room > self.1.len()) {
            self.1 = vec![0; room + 64];
        }
        let Self(decoder, text) = self;
        let (outcome, _, written) =
            py.detach(|| decoder.decode_to_utf8_without_replacement(bytes, text, is_last));
        let text = PyBytes::new(py, &text[..written]);
        match outcome {
            DecoderResult::InputEmpty => Ok(text),
            _ => Err(PyUnicodeError::new_err((text.unbind(),))),
        }
    }
}

/// The wanted columns of some records, and the shape of each record.
struct Piece {
    columns: Vec<Texts>,
    shapes: Vec<Shape>,
    length: usize,
    stop: Option<Stop>,
}

#[derive(IntoPyObject)]
pub(crate) struct Records<'py> {
    pieces: Vec<Vec<Texts>>,
    fields: Array1<'py, u32>,
    filled: Array1<'py, u32>,
    length: usize,
    fault: Option<&'static str>,
}

#[pyclass(name = "Splitter", module = "newcomb._core", frozen)]
pub(crate) struct PySplitter(Splitter);

fn as_text(bytes: &[u8]) -> PyResult<&str> {
    match str::from_utf8(bytes) {
        // A block may end inside a character, which the next one finishes.
        Err(cut) if cut.error_len().is_none() => as_text(&bytes[..cut.valid_up_to()]),
        outcome => outcome.map_err(|_| FileError::new_err("it is not text")),
    }
}

impl PySplitter {
    fn piece(&self, text: &str, wanted: &[usize], is_last: bool) -> Piece {
        let rows = memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1;
        let mut builders: Vec<_> =
            wanted.iter().map(|_| TextsBuilder::with_capacity(rows)).collect();
        let mut shapes = Vec::with_capacity(rows);
        let (length, stop) = self.0.split(text, is_last, |text, fields, shape| {
            shapes.push(shape);
            for (builder, &at) in builders.iter_mut().zip(wanted).filter(|_| shape.filled > 0) {
                builder.push(text, fields.get(at).copied().unwrap_or_default());
            }
        });
        let columns = builders.into_iter().map(TextsBuilder::finish).collect();
        Piece { columns, shapes, length, stop }
    }

    /// Split in parallel, on the guess that a line end at each cut is the end of a record.
    fn pieces(&self, text: &str, wanted: &[usize], is_last: bool) -> Vec<Piece> {
        let mut cuts = vec![0];
        while let Some(from) = cuts.last().map(|cut| cut + PIECE)
            && let Some(rest) = text.as_bytes().get(from..text.len().saturating_sub(1))
            && let Some(at) = rest.iter().position(|&byte| byte == b'\n')
        {
            cuts.push(from + at + 1);
        }
        cuts.push(text.len());
        let piece =
            |start, end| self.piece(&text[start..end], wanted, is_last && end == text.len());
        let guesses: Vec<_> = cuts.par_windows(2).map(|cut| piece(cut[0], cut[1])).collect();
        let (mut pieces, mut start) = (Vec::new(), 0);
        for (guess, cut) in guesses.into_iter().zip(cuts.windows(2)) {
            let right = if start == cut[0] { guess } else { piece(start, cut[1]) };
            let has_failed = right.stop.is_some_and(|stop| stop != Stop::Unfinished);
            start += right.length;
            pieces.push(right);
            if has_failed {
                break;
            }
        }
        pieces
    }
}

#[pymethods]
impl PySplitter {
    #[new]
    fn new(separator: u8, width: usize, longest_field: usize) -> Self {
        Self(Splitter { separator, width, longest_field })
    }

    fn head(&self, bytes: &[u8], count: usize) -> PyResult<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        self.0.split(as_text(bytes)?, true, |text, fields, _| {
            if rows.len() < count {
                rows.push(fields.iter().map(|&(from, to)| text[from..to].to_string()).collect());
            }
        });
        Ok(rows)
    }

    fn split<'py>(
        &self,
        py: Python<'py>,
        bytes: &[u8],
        wanted: Vec<usize>,
        is_last: bool,
    ) -> PyResult<Records<'py>> {
        let pieces =
            run(py, |_| Ok(as_text(bytes).map(|text| self.pieces(text, &wanted, is_last))))??;
        let shapes = |part: fn(&Shape) -> u32| {
            let mut column =
                Vec::with_capacity(pieces.iter().map(|piece| piece.shapes.len()).sum());
            pieces.iter().for_each(|piece| column.extend(piece.shapes.iter().map(part)));
            column.into_pyarray(py)
        };
        Ok(Records {
            fields: shapes(|shape| shape.fields),
            filled: shapes(|shape| shape.filled),
            length: pieces.iter().map(|piece| piece.length).sum(),
            fault: match pieces.last().and_then(|piece| piece.stop) {
                Some(Stop::OpenQuote) => Some("open quote"),
                Some(Stop::LongField) => Some("long field"),
                _ => None,
            },
            pieces: pieces.into_iter().map(|piece| piece.columns).collect(),
        })
    }
}
