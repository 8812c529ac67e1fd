//! Rows against their comparables.

use arrow_array::StringViewArray;
use newcomb_core::by_trader::Buckets;
use newcomb_core::prices::{
    self, Appraisal, Good, Index, Item, Items, SHOWN, Sources, Tallies, Widths,
};
use newcomb_core::text::spelling_key;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arrow::{cell, text_chunks};
use crate::convert::{Array1, Array2, in_rows};
use crate::job::{pass, run};

/// Each row's code, and the hash of each code's name.
type Coded<'py> = (PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u64>);

/// A market's rows, column by column. One that the market lacks is None.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct PyItems<'py> {
    traders: Coded<'py>,
    values: PyReadonlyArray1<'py, f64>,
    measures: PyReadonlyArray1<'py, f64>,
    counts: Option<PyReadonlyArray1<'py, f64>>,
    days: Option<PyReadonlyArray1<'py, f64>>,
    traits: [Option<Coded<'py>>; 4],
    descriptions: Option<Bound<'py, PyAny>>,
    source_rows: PyReadonlyArray1<'py, u32>,
}

struct Borrowed<'a> {
    traders: (&'a [u32], &'a [u64]),
    values: &'a [f64],
    measures: &'a [f64],
    counts: &'a [f64],
    days: &'a [f64],
    traits: [(&'a [u32], Vec<u32>); 4],
    /// Each chunk with the number of its first row.
    descriptions: Vec<(usize, StringViewArray)>,
    /// Empty if the rows are in that order already.
    source_rows: &'a [u32],
}

/// A trait that is missing is 0.
fn trait_of(key: u64) -> u32 {
    static EMPTY: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| spelling_key(""));
    if key == *EMPTY { 0 } else { key as u32 | 1 }
}

impl PyItems<'_> {
    fn borrowed(&self) -> PyResult<Borrowed<'_>> {
        fn coded<'a>(own: &'a Coded<'_>) -> PyResult<(&'a [u32], &'a [u64])> {
            Ok((own.0.as_slice()?, own.1.as_slice()?))
        }
        fn numbers<'a>(own: &'a Option<PyReadonlyArray1<'_, f64>>) -> PyResult<&'a [f64]> {
            Ok(own.as_ref().map(|own| own.as_slice()).transpose()?.unwrap_or_default())
        }
        let mut traits: [(&[u32], Vec<u32>); 4] = Default::default();
        for (slot, own) in traits.iter_mut().zip(&self.traits) {
            let (codes, keys) = own.as_ref().map(coded).transpose()?.unwrap_or_default();
            *slot = (codes, keys.iter().copied().map(trait_of).collect());
        }
        let chunks = self.descriptions.as_ref().map(text_chunks).transpose()?.unwrap_or_default();
        let numbered = |next: &mut usize, chunk: StringViewArray| {
            Some((std::mem::replace(next, *next + chunk.views().len()), chunk))
        };
        Ok(Borrowed {
            traders: coded(&self.traders)?,
            values: self.values.as_slice()?,
            measures: self.measures.as_slice()?,
            counts: numbers(&self.counts)?,
            days: numbers(&self.days)?,
            traits,
            descriptions: chunks.into_iter().scan(0, numbered).collect(),
            source_rows: Some(self.source_rows.as_slice()?)
                .filter(|own| !own.is_sorted())
                .unwrap_or_default(),
        })
    }
}

const BLANK: Item<'static> = Item {
    trader: 0,
    value: f64::NAN,
    measure: f64::NAN,
    count: f64::NAN,
    day: f64::NAN,
    traits: [0; 4],
    description: "",
    source_row: 0,
};

impl Borrowed<'_> {
    #[inline(always)]
    fn fill<'a>(&'a self, rows: &[u32], items: &mut [Item<'a>]) {
        macro_rules! fetch {
            ($column:expr, |$item:ident, $cell:ident| $store:expr) => {
                if !$column.is_empty() {
                    for (&row, $item) in rows.iter().zip(&mut *items) {
                        let $cell = $column[row as usize];
                        $store;
                    }
                }
            };
        }
        fetch!(self.traders.0, |item, code| item.trader = code.into());
        fetch!(self.values, |item, cell| item.value = cell);
        fetch!(self.measures, |item, cell| item.measure = cell);
        fetch!(self.counts, |item, cell| item.count = cell);
        fetch!(self.days, |item, cell| item.day = cell);
        fetch!(self.source_rows, |item, cell| item.source_row = cell);
        for (at, (codes, keys)) in self.traits.iter().enumerate() {
            fetch!(codes, |item, code| item.traits[at] = keys[code as usize]);
        }
        for (&row, item) in rows.iter().zip(items) {
            item.trader = self.traders.1[item.trader as usize];
            let row = row as usize;
            if self.source_rows.is_empty() {
                item.source_row = row as u32;
            }
            let chunks =
                &self.descriptions[..self.descriptions.partition_point(|own| own.0 <= row)];
            item.description = chunks.last().map_or("", |(first, chunk)| cell(chunk, row - first));
        }
    }
}

impl Items for Borrowed<'_> {
    fn item(&self, row: usize) -> Item<'_> {
        let mut item = [BLANK];
        self.fill(&[row as u32], &mut item);
        item[0]
    }

    fn gather<'a>(&'a self, rows: &[u32], items: &mut Vec<Item<'a>>) {
        items.clear();
        items.resize(rows.len(), BLANK);
        self.fill(rows, items);
    }
}

/// One entry per row. Prices are per unit of measure, and NaN where there is no reference.
#[derive(IntoPyObject)]
struct Appraisals<'py> {
    verdict: Array1<'py, u8>,
    peers: Array1<'py, u8>,
    price: Array1<'py, f64>,
    width: Array1<'py, f64>,
    score: Array1<'py, f64>,
    comparable_rows: Array2<'py, u32>,
    comparable_prices: Array2<'py, f64>,
}

/// The same for one row.
#[derive(IntoPyObject)]
struct Single {
    verdict: u8,
    peers: u8,
    price: f64,
    width: f64,
    score: f64,
    comparable_rows: [u32; SHOWN],
    comparable_prices: [f64; SHOWN],
}

impl From<&Appraisal> for Single {
    fn from(own: &Appraisal) -> Self {
        let priced = |number: f64| if own.is_priced() { number } else { f64::NAN };
        let shown = |at: usize| {
            if at < own.peers.into() { priced(own.comparables[at].unit_price()) } else { f64::NAN }
        };
        Self {
            verdict: own.verdict as u8,
            peers: own.peers,
            price: priced(own.unit_price()),
            width: priced(own.range_factor()),
            score: priced(own.score.into()),
            comparable_rows: own.comparables.map(|one| one.row),
            comparable_prices: std::array::from_fn(shown),
        }
    }
}

impl<'py> Appraisals<'py> {
    fn new(py: Python<'py>, all: &[Single]) -> PyResult<Self> {
        let numbers = |of: fn(&Single) -> f64| PyArray1::from_iter(py, all.iter().map(of));
        Ok(Self {
            verdict: PyArray1::from_iter(py, all.iter().map(|own| own.verdict)),
            peers: PyArray1::from_iter(py, all.iter().map(|own| own.peers)),
            price: numbers(|own| own.price),
            width: numbers(|own| own.width),
            score: numbers(|own| own.score),
            comparable_rows: in_rows(
                py,
                all.iter().flat_map(|own| own.comparable_rows).collect(),
                SHOWN,
            )?,
            comparable_prices: in_rows(
                py,
                all.iter().flat_map(|own| own.comparable_prices).collect(),
                SHOWN,
            )?,
        })
    }
}

#[pyclass(module = "newcomb._core", frozen)]
pub(crate) struct PriceIndex {
    index: Index,
    items: Py<PyAny>,
}

impl PriceIndex {
    fn with_goods(&self, py: Python<'_>, goods: &[u32]) -> PyResult<&Index> {
        if goods.iter().any(|&good| self.index.lacks(good)) {
            let items: PyItems<'_> = self.items.extract(py)?;
            let items = items.borrowed()?;
            run(py, |context| self.index.add(&items, goods, context))?;
        }
        Ok(&self.index)
    }

    fn appraised(&self, good: u32, appraise: impl Fn(&Good) -> Appraisal) -> Single {
        Single::from(&self.index.good(good).map(appraise).unwrap_or_default())
    }
}

#[pymethods]
impl PriceIndex {
    #[new]
    fn new(
        items: Py<PyAny>,
        goods: PyReadonlyArray1<'_, u32>,
        count: usize,
        widths: PyReadonlyArray2<'_, f32>,
    ) -> PyResult<Self> {
        let (py, goods, widths) = (goods.py(), goods.as_slice()?, widths.as_array());
        let known = widths.outer_iter().map(|row| match row.to_vec()[..] {
            [usual_miss, occasional, regular] if !usual_miss.is_nan() => {
                Some(Widths { usual_miss, stretch: [occasional, regular] })
            }
            _ => None,
        });
        let rows = run(py, |_| Buckets::new(goods, count))?;
        Ok(Self { index: Index::new(rows, known.collect()), items })
    }

    fn add(&self, goods: PyReadonlyArray1<'_, u32>) -> PyResult<()> {
        self.with_goods(goods.py(), goods.as_slice()?).map(drop)
    }

    fn widths<'py>(&self, py: Python<'py>) -> PyResult<Array2<'py, f32>> {
        let row = |own: Widths| [own.usual_miss, own.stretch[0], own.stretch[1]];
        in_rows(py, self.index.widths().flat_map(|own| own.map_or([f32::NAN; 3], row)).collect(), 3)
    }

    fn appraise<'py>(
        &self,
        items: PyItems<'py>,
        goods: PyReadonlyArray1<'py, u32>,
    ) -> PyResult<Appraisals<'py>> {
        let (py, items, goods) = (goods.py(), items.borrowed()?, goods.as_slice()?);
        self.with_goods(py, goods)?;
        let all: Vec<Single> = run(py, |context| {
            // Good by good, each one's lists stay in the cache.
            let mut order: Vec<(u32, usize)> = goods.iter().copied().zip(0..).collect();
            order.par_sort_unstable();
            let one = |&(good, row): &(u32, usize)| {
                context.check().map(|()| {
                    (row, self.appraised(good, |good| good.appraise_briefly(&items.item(row))))
                })
            };
            let mut all = order.par_iter().map(one).collect::<newcomb_core::Result<Vec<_>>>()?;
            all.par_sort_unstable_by_key(|own| own.0);
            Ok(all.into_iter().map(|own| own.1).collect())
        })?;
        Appraisals::new(py, &all)
    }

    fn appraise_one(
        &self,
        py: Python<'_>,
        good: u32,
        texts: [String; 6],
        numbers: [f64; 4],
    ) -> PyResult<Single> {
        let ([trader, description, traits @ ..], [value, measure, count, day]) = (&texts, numbers);
        let traits = traits.each_ref().map(|own| trait_of(spelling_key(own)));
        let item = Item {
            trader: spelling_key(trader),
            value,
            measure,
            count,
            day,
            traits,
            description,
            source_row: 0,
        };
        self.with_goods(py, &[good])?;
        pass(py, 0, || self.appraised(good, |good| good.appraise(&item)))
    }
}

#[derive(IntoPyObject)]
pub(crate) struct Falls {
    after: Vec<u32>,
    ratio: Vec<f32>,
}

#[derive(IntoPyObject)]
pub(crate) struct Screened<'py> {
    tallies: std::collections::BTreeMap<&'static str, Array1<'py, i64>>,
    scale: f32,
    rows: Array1<'py, u32>,
    is_borrowed: Array1<'py, bool>,
    appraisals: Appraisals<'py>,
    falls: Falls,
}

#[pyfunction]
#[pyo3(signature = (items, goods, count, own, reference))]
pub(crate) fn screen_prices<'py>(
    items: PyItems<'py>,
    goods: PyReadonlyArray1<'py, u32>,
    count: usize,
    own: Option<PyRef<'py, PriceIndex>>,
    reference: Option<(PyRef<'py, PriceIndex>, Vec<u32>)>,
) -> PyResult<Screened<'py>> {
    let (py, items, goods) = (goods.py(), items.borrowed()?, goods.as_slice()?);
    let reference = match &reference {
        Some((index, codes)) => Some((index.with_goods(py, codes)?, &codes[..])),
        None => None,
    };
    let sources = Sources { own: own.as_ref().map(|own| &own.index), reference };
    let tallies = Tallies::new(items.traders.1.len());
    let (found, singles) = run(py, |context| {
        let goods = Buckets::new(goods, count)?;
        let found = prices::screen(&items, &goods, items.traders.0, sources, &tallies, context)?;
        let singles: Vec<Single> = found.low.par_iter().map(|own| Single::from(&own.1)).collect();
        Ok((found, singles))
    })?;
    Ok(Screened {
        tallies: (0..)
            .zip(Tallies::NAMES)
            .map(|(at, name)| (name, tallies.column(at).into_pyarray(py)))
            .collect(),
        scale: Tallies::SCALE,
        rows: found.low.iter().map(|own| own.0).collect::<Vec<_>>().into_pyarray(py),
        is_borrowed: PyArray1::from_iter(py, found.low.iter().map(|own| own.2)),
        appraisals: Appraisals::new(py, &singles)?,
        falls: Falls {
            after: found.falls.iter().map(|own| own.after).collect(),
            ratio: found.falls.iter().map(|own| own.ratio).collect(),
        },
    })
}
