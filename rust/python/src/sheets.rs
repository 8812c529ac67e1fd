//! Reading workbooks cell by cell, so that a stray cell in a far corner costs nothing.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, StringViewBuilder};
use calamine::{Data, Reader, SheetType, SheetVisible, Sheets, Xlsx, open_workbook_auto_from_rs};
use newcomb_core::Context;
use newcomb_core::text::as_shown;
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arrow::Texts;
use crate::convert::Array1;
use crate::job::{FileError, LimitError, Watched, run_in};

type Bytes = Watched<Cursor<Arc<[u8]>>>;

/// The text of the rows and columns that have any.
#[derive(Default)]
struct Grid {
    rows: Vec<u32>,
    columns: BTreeMap<u32, StringViewBuilder>,
    is_out_of_order: bool,
}

impl Grid {
    fn add(&mut self, (row, column): (u32, u32), cell: &Data) {
        let text = match cell {
            Data::Float(number) => match as_shown(*number) {
                // Beyond 15 digits an id has lost its end, and is written as a spreadsheet shows it.
                long if long.abs() >= 1e15 => format!("{long:E}").replace('E', "E+"),
                whole if whole.fract() == 0.0 => whole.to_string(),
                // The exponent tells the reader that the point separates no thousands.
                fraction => format!("{fraction}e0"),
            },
            Data::DateTime(time) if time.is_datetime() => {
                let (year, month, day, ..) = time.to_ymd_hms_milli();
                format!("{year:04}-{month:02}-{day:02}")
            }
            // As a placeholder it would pass for a blank.
            Data::Error(error) => format!("{error} (error)"),
            other => other.to_string(),
        };
        if text.trim().is_empty() {
            return;
        }
        self.is_out_of_order |= self.rows.last().is_some_and(|&last| last > row);
        if self.rows.last() != Some(&row) {
            self.rows.push(row);
        }
        let cells = self.columns.entry(column).or_default();
        self.is_out_of_order |= cells.len() >= self.rows.len();
        (cells.len() + 1..self.rows.len()).for_each(|_| cells.append_value(""));
        cells.append_value(text);
    }

    fn size(&self) -> usize {
        self.rows.len() * self.columns.len()
    }
}

fn fill(
    book: &mut Sheets<Bytes>,
    name: &str,
    most_cells: usize,
) -> Result<(Grid, Vec<calamine::Dimensions>), calamine::Error> {
    let mut grid = Grid::default();
    macro_rules! streamed {
        ($book:expr) => {{
            let mut cells = $book.worksheet_cells_reader(name)?;
            while let Some(cell) = cells.next_cell()? {
                if grid.size() > most_cells {
                    return Ok((grid, Vec::new()));
                }
                grid.add(cell.get_position(), &cell.get_value().clone().into());
            }
        }};
    }
    let merges = match book {
        Sheets::Xlsx(book) => {
            streamed!(book);
            Vec::new()
        }
        Sheets::Xlsb(book) => {
            streamed!(book);
            book.merge_cells_by_sheet_name(name)?
        }
        _ => {
            let range = book.worksheet_range(name)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, cell) in range.used_cells() {
                grid.add((top + row as u32, left + column as u32), cell);
            }
            match book {
                Sheets::Xls(book) => book.merge_cells_by_sheet_name(name)?,
                _ => Vec::new(),
            }
        }
    };
    Ok((grid, merges))
}

#[derive(IntoPyObject)]
pub(crate) struct Merge {
    column: u32,
    top: u32,
    bottom: u32,
}

#[derive(IntoPyObject)]
pub(crate) struct Sheet<'py> {
    rows: Array1<'py, u32>,
    columns: BTreeMap<u32, Texts>,
    merges: Vec<Merge>,
}

fn damaged(cause: impl std::fmt::Display) -> PyErr {
    FileError::new_err(format!("it is damaged, locked by a password, or no workbook ({cause})"))
}

/// Run the reader, which may panic on a damaged file.
fn reading<T: Send>(
    py: Python<'_>,
    context: &Context,
    work: impl FnOnce() -> Result<T, calamine::Error> + Send,
) -> PyResult<T> {
    run_in(py, context, |context| {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        context.check().map(|()| outcome)
    })?
    .map_err(|_| damaged("its structure is broken"))?
    .map_err(damaged)
}

#[pyclass(module = "newcomb._core")]
pub(crate) struct Workbook {
    book: Sheets<Bytes>,
    /// The merged cells of an xlsx sheet take a whole pass of their own, which this makes meanwhile.
    twin: Option<Xlsx<Bytes>>,
    context: Arc<Context>,
}

#[pymethods]
impl Workbook {
    #[new]
    fn new(py: Python<'_>, content: &[u8]) -> PyResult<Self> {
        let context = Arc::new(Context::default());
        let bytes = Watched(Cursor::new(Arc::from(content)), context.clone());
        reading(py, &context, || {
            let (book, twin) = rayon::join(
                || open_workbook_auto_from_rs(bytes.clone()),
                || Xlsx::new(bytes.clone()),
            );
            let book = book?;
            let twin = if matches!(book, Sheets::Xlsx(_)) { Some(twin?) } else { None };
            Ok(Self { book, twin, context: context.clone() })
        })
    }

    fn visibility(&self) -> Vec<(&str, bool)> {
        let sheets =
            self.book.sheets_metadata().iter().filter(|own| own.typ == SheetType::WorkSheet);
        sheets.map(|own| (own.name.as_str(), own.visible == SheetVisible::Visible)).collect()
    }

    fn sheet<'py>(
        &mut self,
        py: Python<'py>,
        name: &str,
        most_cells: usize,
    ) -> PyResult<Sheet<'py>> {
        let Self { book, twin, context } = self;
        let (grid, merges) = reading(py, context, || {
            let merges =
                || twin.as_mut().map(|twin| twin.merge_cells_by_sheet_name(name)).transpose();
            let (filled, merges) = rayon::join(|| fill(book, name, most_cells), merges);
            let (grid, own) = filled?;
            Ok((grid, merges?.unwrap_or(own)))
        })?;
        if grid.size() > most_cells {
            let limit = format!("sheet {name:?} has over {most_cells} cells, which is the limit");
            return Err(LimitError::new_err(limit));
        }
        if grid.is_out_of_order {
            return Err(damaged("its cells are out of order"));
        }
        let finished = |(at, mut cells): (u32, StringViewBuilder)| {
            (cells.len()..grid.rows.len()).for_each(|_| cells.append_value(""));
            (at, Texts(cells.finish()))
        };
        let upright = merges.iter().filter(|merge| merge.end.0 > merge.start.0);
        Ok(Sheet {
            columns: grid.columns.into_iter().map(finished).collect(),
            merges: upright
                .map(|merge| Merge {
                    column: merge.start.1,
                    top: merge.start.0,
                    bottom: merge.end.0,
                })
                .collect(),
            rows: grid.rows.into_pyarray(py),
        })
    }
}
