//! Values counted in narrow bins of their logarithm, whose edges include those of the digit pairs.

use std::ops::Range;
use std::sync::LazyLock;

use super::{Cut, strays};

/// No bin is wider than this in log10, which is about 1%.
const WIDEST: f64 = 0.004;
/// A wider range holds only a few values in its far decades.
const MOST_DECADES: f64 = 12.0;

/// The bins of one decade.
pub(super) struct Decade {
    /// Each bin's lower edge, and then 1.
    pub(super) edges: Vec<f64>,
    /// Each bin's digit pair, from 0.
    pub(super) pairs: Vec<usize>,
    /// Each bin's share of its pair.
    pub(super) shares: Vec<f64>,
}

pub(super) static DECADE: LazyLock<Decade> = LazyLock::new(|| {
    let mut decade = Decade { edges: Vec::new(), pairs: Vec::new(), shares: Vec::new() };
    for pair in 0..90 {
        let [low, high] = [pair, pair + 1].map(|own| libm::log10(1.0 + own as f64 / 10.0));
        let count = ((high - low) / WIDEST).ceil() as usize;
        decade.edges.extend((0..count).map(|at| low + (high - low) * at as f64 / count as f64));
        decade.shares.extend(std::iter::repeat_n(1.0 / count as f64, count));
        decade.pairs.extend(std::iter::repeat_n(pair, count));
    }
    decade.edges.push(1.0);
    decade
});

/// The bins between a trader's lowest and highest values, strays aside.
pub(super) struct Bins {
    /// The number of the first bin, counted from the value 1.
    first: i64,
    values: Vec<f64>,
    /// The number of each value's bin.
    numbers: Vec<i64>,
    pub(super) counts: Vec<f64>,
    /// The bins that hold any value.
    pub(super) filled: Vec<usize>,
    pub(super) widths: Vec<f64>,
    /// Each bin's middle, from -1 to 1.
    pub(super) places: Vec<f64>,
}

fn number(value: f64) -> i64 {
    let log = libm::log10(value);
    let within = DECADE.edges.partition_point(|&edge| edge <= log - log.floor()) - 1;
    log.floor() as i64 * DECADE.pairs.len() as i64 + within as i64
}

impl Bins {
    pub(super) fn new(values: &[f64], own: Cut) -> Option<Self> {
        let (size, strays) = (values.len(), strays(values.len()));
        let reach = |at: usize, factor: f64| values.get(at).map(|value| value * factor);
        let middle = *values.get(size / 2)?;
        let half = libm::exp10(MOST_DECADES / 2.0);
        let low = own.floor.or(reach(strays, 0.1))?.max(middle / half);
        let high = own.cap.or(reach(size - 1 - strays, 10.0))?.min(middle * half);
        let kept = &values
            [values.partition_point(|&own| own < low)..values.partition_point(|&own| own <= high)];
        let numbers: Vec<i64> = kept.iter().map(|&own| number(own)).collect();
        let (first, last) = (*numbers.first()?, *numbers.last()?);
        let mut bins = Self {
            first,
            values: kept.to_vec(),
            filled: numbers.chunk_by(|a, b| a == b).map(|run| (run[0] - first) as usize).collect(),
            numbers,
            counts: vec![0.0; (last - first + 1) as usize],
            widths: Vec::new(),
            places: Vec::new(),
        };
        bins.numbers.iter().for_each(|&own| bins.counts[(own - first) as usize] += 1.0);
        let widths = DECADE.edges.windows(2).map(|ends| ends[1] - ends[0]).cycle();
        bins.widths = widths.skip(bins.within(0)).take(bins.len()).collect();
        let (span, mut edge) = (bins.widths.iter().sum::<f64>(), 0.0);
        for width in &bins.widths {
            bins.places.push((2.0 * edge + width) / span - 1.0);
            edge += width;
        }
        Some(bins)
    }

    pub(super) fn len(&self) -> usize {
        self.counts.len()
    }

    /// A bin's place in its decade.
    pub(super) fn within(&self, at: usize) -> usize {
        (self.first + at as i64).rem_euclid(DECADE.pairs.len() as i64) as usize
    }

    /// Sum a quantity of each bin over the decades.
    pub(super) fn folded(&self, each: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; DECADE.pairs.len()];
        let places = (0..sums.len()).cycle().skip(self.within(0));
        places.zip(each).for_each(|(place, own)| sums[place] += own);
        sums
    }

    /// Spread each decade's values over its bins in these shares, as inventing their digits would.
    ///
    /// Also count those that would then lie beyond the trader's values, but within the file's cut.
    pub(super) fn spread(&self, shares: &[f64], file: Cut) -> (Vec<f64>, f64) {
        let (mut spread, mut unseen, mut rest) =
            (Vec::with_capacity(self.len()), 0.0, &self.counts[..]);
        let allowed = file.floor.map_or(i64::MIN, number)..=file.cap.map_or(i64::MAX, number);
        while !rest.is_empty() {
            let start = self.within(spread.len());
            let zero = self.first + spread.len() as i64 - start as i64;
            let (own, later) = rest.split_at(rest.len().min(shares.len() - start));
            let (total, seen) = (own.iter().sum::<f64>(), start..start + own.len());
            let beyond = (0..start).chain(seen.end..shares.len());
            unseen += total
                * beyond
                    .filter(|&at| allowed.contains(&(zero + at as i64)))
                    .map(|at| shares[at])
                    .sum::<f64>();
            spread.extend(shares[seen].iter().map(|share| total * share));
            rest = later;
        }
        (spread, unseen)
    }

    /// The lowest and the highest of the values in some bins, of which the end ones are not empty.
    pub(super) fn ends(&self, bins: &Range<usize>) -> (f64, f64) {
        let [start, end] = [bins.start, bins.end]
            .map(|at| self.numbers.partition_point(|&own| own < self.first + at as i64));
        (self.values[start], self.values[end - 1])
    }
}
