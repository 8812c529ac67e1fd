//! The search for each other trader's most similar row.
//!
//! Rows are ordered by weight per unit and by lot size. A query looks at its neighbours in that order,
//! among all rows and among those that share each of its rarest words and traits. So its cost does not
//! grow with the good. Each list holds a trader at most once for each size and year, so that a
//! prolific trader cannot fill it.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::{Item, words};

/// How many traders a reference rests on. One more is found, in case the row's own is among them.
pub(super) const PEERS: usize = 12;
const RAREST_TERMS: usize = 6;
const REACH: usize = 7;
const FARTHEST_REACH: usize = 400;

/// The distance for descriptions with no word in common.
const DESCRIPTION: f32 = 5.0;
/// The same for a factor of e in the weight per unit, for one in the lot size, and for a year.
const HEFT: f32 = 2.0;
const SIZE: f32 = 0.6;
const YEAR: f32 = 0.2;
/// The same for another unit, origin, condition and supplier.
const TRAITS: [f32; 4] = [0.5, 0.3, 1.0, 0.7];
/// A machine that is twice as heavy costs less than twice as much.
const HEFT_DISCOUNT: f32 = 0.2;
const SIZE_STEP: f32 = 0.1;
const HEFT_STEP: f32 = 0.02;
const MISSING: i16 = i16::MIN;

/// What a row is compared by, rounded so that rows which are alike can share one search.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Features {
    /// The coarse weight per unit, and then the size, which order the lists.
    pub(super) place: u32,
    heft: i16,
    pub(super) month: i16,
    pub(super) traits: [u32; 4],
}

impl Features {
    pub(super) fn of(item: &Item<'_>) -> Self {
        let steps = |amount: f64, step: f32| {
            (libm::logf(amount as f32) / step + 8192.5).clamp(0.0, 16383.0) as i16
        };
        let is_counted = item.count > 0.0;
        let heft = if is_counted { steps(item.measure / item.count, HEFT_STEP) } else { MISSING };
        let size = steps(if is_counted { item.count } else { item.measure }, SIZE_STEP);
        let mut traits = item.traits;
        traits[0] *= u32::from(is_counted);
        let month = if item.day.is_nan() { MISSING } else { (item.day / 30.4375) as i16 };
        Self { place: ((heft.max(0) / 4) as u32) << 16 | size as u32, heft, month, traits }
    }

    /// The log of the weight per unit over another row's, if both count the same unit.
    #[inline]
    fn heavier_than(&self, other: &Self) -> Option<f32> {
        let is_alike =
            self.heft != MISSING && other.heft != MISSING && self.traits[0] == other.traits[0];
        is_alike.then(|| f32::from(self.heft - other.heft) * HEFT_STEP)
    }

    pub(super) fn is_dated(&self) -> bool {
        self.month != MISSING
    }

    fn log_measure(&self) -> f32 {
        let size = (f32::from(self.place as u16) - 8192.0) * SIZE_STEP;
        if self.heft == MISSING { size } else { size + (f32::from(self.heft) - 8192.0) * HEFT_STEP }
    }

    #[inline]
    fn distance(&self, other: &Self) -> f32 {
        let mut distance = match self.heavier_than(other) {
            Some(heft) => {
                HEFT * heft.abs()
                    + SIZE * SIZE_STEP * f32::from((self.place as u16).abs_diff(other.place as u16))
            }
            None => SIZE * (self.log_measure() - other.log_measure()).abs(),
        };
        if self.month != MISSING && other.month != MISSING {
            distance += YEAR / 12.0 * f32::from(self.month.abs_diff(other.month));
        }
        for at in 0..TRAITS.len() {
            distance += if self.traits[at] == other.traits[at] { 0.0 } else { TRAITS[at] };
        }
        distance
    }

    /// The traits and the year as terms to search by.
    fn terms(&self) -> impl Iterator<Item = u32> {
        let year = if self.month == MISSING { 0 } else { (self.month / 12) as u32 | 1 << 30 };
        let all = [self.traits[1], self.traits[2], self.traits[3], year];
        (1..)
            .zip(all)
            .filter(|own| own.1 != 0)
            .map(|(kind, own): (u32, u32)| own.rotate_left(kind) ^ kind)
    }
}

/// One row of a good.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub(super) features: Features,
    /// Its description's number, or 0 for none.
    pub(super) text: u32,
    /// Its trader's number within the good.
    pub(super) trader: u32,
    /// The log of its value per unit of measure.
    pub(super) price: f32,
    pub(super) row: u32,
}

/// Lists laid end to end.
#[derive(Default)]
pub(super) struct Lists<T> {
    items: Vec<T>,
    ends: Vec<u32>,
}

impl<T> Lists<T> {
    #[inline]
    pub(super) fn get(&self, at: u32) -> &[T] {
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.items[start as usize..self.ends[at as usize] as usize]
    }
}

/// The words of a good's distinct descriptions.
#[derive(Default)]
pub(super) struct Texts {
    terms: HashMap<u32, u32>,
    words: Lists<u32>,
}

impl Texts {
    fn term(&mut self, hash: u32) -> u32 {
        let next = self.terms.len() as u32;
        *self.terms.entry(hash).or_insert(next)
    }

    /// Add a description, as the hashes of its words.
    pub(super) fn add(&mut self, hashes: &[u32]) {
        for &hash in hashes {
            let term = self.term(hash);
            self.words.items.push(term);
        }
        self.words.ends.push(self.words.items.len() as u32);
    }
}

/// A good's rows, ready to be searched.
pub(super) struct Search {
    pub(super) entries: Vec<Entry>,
    texts: Texts,
    /// How many traders use each term, and the square of its weight.
    users: Vec<u32>,
    weights: Vec<f32>,
    strange_weight: f32,
    /// One over the length of each description's vector.
    scales: Vec<f32>,
    /// The place and the number of some entries, for each term and then for all.
    lists: Lists<(u32, u32)>,
    traders: u32,
}

/// Another trader's row, as it bears on a query.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Neighbour {
    pub(super) distance: f32,
    /// From 0 for the same description, or none, to 1 for no word in common.
    pub(super) unlike: f32,
    /// Its log price, adjusted to the query's weight per unit.
    pub(super) price: f32,
    pub(super) trader: u32,
    pub(super) row: u32,
}

/// Room for one thread's searches.
#[derive(Default)]
pub(super) struct Scratch {
    /// The known words of the query.
    words: Vec<u32>,
    strange: usize,
    hashes: Vec<u32>,
    rarest: Vec<(u32, u32)>,
    /// The weight of each of the query's words, and 0 for the other terms.
    dense: Vec<f32>,
    /// Each candidate's entry, and how unlike its description is.
    seen: Vec<(u32, f32)>,
    /// For each trader, the distance and the number of its nearest candidate, as one ordered key.
    best: Vec<u64>,
    /// The traders who have a candidate, and then their keys.
    met: Vec<u64>,
    /// The nearest first.
    pub(super) found: Vec<Neighbour>,
}

impl Search {
    /// `entries` are in order of their features, and `by_trader` lists their numbers by trader.
    pub(super) fn new(
        entries: Vec<Entry>,
        by_trader: &[u32],
        mut texts: Texts,
        traders: u32,
    ) -> Self {
        let own_terms = |texts: &mut Texts, entry: &Entry, terms: &mut Vec<u32>| {
            terms.clear();
            terms.extend_from_slice(texts.words.get(entry.text));
            terms.extend(entry.features.terms().map(|hash| texts.term(hash)));
        };
        // For each term and for all rows: the traders who use it, the last of them, and its last slot.
        let (mut users, mut last) = (Vec::new(), Vec::<(u32, u32, i16)>::new());
        let (mut terms, mut postings, mut is_listed) =
            (Vec::new(), Vec::new(), vec![false; entries.len()]);
        let mut last_of_all = (u32::MAX, 0, 0);
        for &at in by_trader {
            let entry = &entries[at as usize];
            let slot = (entry.trader, entry.features.place >> 2, entry.features.month / 12);
            is_listed[at as usize] = std::mem::replace(&mut last_of_all, slot) != slot;
            own_terms(&mut texts, entry, &mut terms);
            users.resize(texts.terms.len(), 0u32);
            last.resize(texts.terms.len(), (u32::MAX, 0, 0));
            for &term in &terms {
                let before = std::mem::replace(&mut last[term as usize], slot);
                users[term as usize] += u32::from(before.0 != slot.0);
                if before != slot {
                    postings.push((at, term));
                }
            }
        }
        let weight = |users: u32| (libm::logf((traders + 1) as f32 / users as f32) + 0.3).powi(2);
        let weights: Vec<f32> = users.iter().map(|&own| weight(own.max(1))).collect();
        let scale = |text: u32| {
            let words = texts.words.get(text).iter();
            1.0 / words.map(|&word| weights[word as usize]).sum::<f32>().max(1e-9).sqrt()
        };
        let scales = (0..texts.words.ends.len() as u32).map(scale).collect();
        let mut lists = Lists::<(u32, u32)>::default();
        let mut next = vec![0; users.len()];
        postings.iter().for_each(|&(_, term)| next[term as usize] += 1);
        let mut total = 0;
        for start in &mut next {
            total += std::mem::replace(start, total);
            lists.ends.push(total);
        }
        lists.items = vec![(0, 0); postings.len()];
        for (at, term) in postings {
            lists.items[next[term as usize] as usize] = (entries[at as usize].features.place, at);
            next[term as usize] += 1;
        }
        let (mut rest, mut start) = (&mut lists.items[..], 0);
        let each = lists.ends.iter().map(|&end| {
            let length = end - std::mem::replace(&mut start, end);
            rest.split_off_mut(..length as usize).expect("the lists end with their items")
        });
        let each: Vec<_> = each.filter(|list| list.len() > 1).collect();
        each.into_par_iter()
            .with_min_len(64)
            .for_each(|list| list.sort_unstable_by_key(|own| own.1));
        let listed = (0..).zip(&entries).filter(|own| is_listed[own.0 as usize]);
        lists.items.extend(listed.map(|(at, entry)| (entry.features.place, at)));
        lists.ends.push(lists.items.len() as u32);
        Self { entries, texts, users, weights, strange_weight: weight(1), scales, lists, traders }
    }

    /// Make one of the good's own descriptions the query's.
    pub(super) fn ask_known(&self, text: u32, scratch: &mut Scratch) {
        scratch.words.clear();
        scratch.words.extend_from_slice(self.texts.words.get(text));
        scratch.strange = 0;
    }

    /// Make any description the query's.
    pub(super) fn ask(&self, description: &str, scratch: &mut Scratch) {
        words::split(description, &mut scratch.hashes);
        scratch.words.clear();
        scratch.words.extend(scratch.hashes.iter().filter_map(|hash| self.texts.terms.get(hash)));
        scratch.strange = scratch.hashes.len() - scratch.words.len();
    }

    /// Which of these entries, in order of their features, would make the same query.
    pub(super) fn twin(
        &self,
        among: &[u32],
        features: &Features,
        scratch: &Scratch,
    ) -> Option<usize> {
        let entry = |at: &u32| &self.entries[*at as usize];
        let first = among.partition_point(|at| entry(at).features < *features);
        let alike = among[first..]
            .iter()
            .take(FARTHEST_REACH)
            .take_while(|at| entry(at).features == *features);
        let mut same = alike.filter(|at| self.texts.words.get(entry(at).text) == scratch.words);
        same.next().filter(|_| scratch.strange == 0).map(|&at| at as usize)
    }

    /// Find the nearest row of each of the nearest traders, the query's own perhaps among them.
    pub(super) fn nearest(&self, features: &Features, scratch: &mut Scratch) {
        let Scratch { words, strange, rarest, dense, seen, best, met, found, .. } = scratch;
        dense.resize(dense.len().max(self.weights.len()), 0.0);
        words.iter().for_each(|&word| dense[word as usize] = self.weights[word as usize]);
        let length = words.iter().map(|&word| dense[word as usize]).sum::<f32>()
            + *strange as f32 * self.strange_weight;
        let scale = if length > 0.0 { 1.0 / length.sqrt() } else { 0.0 };
        let traits = features.terms().filter_map(|hash| self.texts.terms.get(&hash).copied());
        rarest.clear();
        rarest.extend(
            words.iter().copied().chain(traits).map(|term| (self.users[term as usize], term)),
        );
        // A term of one trader is mostly a serial number, and one of all traders says nothing.
        rarest.retain(|own| own.0 > 1 && own.0 < self.traders);
        rarest.sort_by_key(|own| own.0);
        rarest.truncate(RAREST_TERMS);
        best.resize(best.len().max(self.traders as usize), u64::MAX);
        met.resize(RAREST_TERMS * 2 * REACH + FARTHEST_REACH, 0);
        seen.clear();
        let mut traders = 0;
        // Nothing here branches on a distance, which no processor could predict.
        let mut consider = |&(_, at): &(u32, u32)| {
            let entry = &self.entries[at as usize];
            let mut unlike = 0.0;
            if scale > 0.0 {
                let theirs = self.texts.words.get(entry.text).iter();
                let shared: f32 = theirs.map(|&word| dense[word as usize]).sum();
                unlike = (1.0 - shared * scale * self.scales[entry.text as usize]).max(0.0);
            }
            let distance = features.distance(&entry.features) + DESCRIPTION * unlike;
            let best = &mut best[entry.trader as usize];
            met[traders] = entry.trader.into();
            traders += usize::from(*best == u64::MAX);
            *best = (*best).min(u64::from(distance.to_bits()) << 32 | seen.len() as u64);
            seen.push((at, unlike));
            traders
        };
        let everything = self.users.len() as u32;
        for term in rarest.iter().map(|own| own.1).chain([everything]) {
            let list = self.lists.get(term);
            let [first, last] =
                [0, 1].map(|step| list.partition_point(|own| own.0 < features.place + step));
            let mut low = ((first + last) / 2)
                .saturating_sub(REACH)
                .min(list.len().saturating_sub(2 * REACH));
            let mut high = list.len().min(low + 2 * REACH);
            let mut traders = list[low..high].iter().fold(0, |_, own| consider(own));
            // Among all rows, the search goes on until it has its traders.
            while term == everything
                && traders <= PEERS
                && high - low < list.len().min(FARTHEST_REACH)
            {
                let is_down = high == list.len() || (low > 0 && (high - low) % 2 == 1);
                (low, high) = if is_down { (low - 1, high) } else { (low, high + 1) };
                traders = consider(&list[if is_down { low } else { high - 1 }]);
            }
        }
        let mut keys = &mut met[..traders];
        keys.iter_mut()
            .for_each(|own| *own = std::mem::replace(&mut best[*own as usize], u64::MAX));
        if traders > PEERS + 1 {
            keys = keys.select_nth_unstable(PEERS + 1).0;
        }
        keys.sort_unstable();
        found.clear();
        found.extend(keys.iter().map(|&key| {
            let (at, unlike) = seen[key as u32 as usize];
            let Entry { price, trader, row, features: theirs, .. } = self.entries[at as usize];
            let price = price - HEFT_DISCOUNT * features.heavier_than(&theirs).unwrap_or(0.0);
            Neighbour { distance: f32::from_bits((key >> 32) as u32), unlike, price, trader, row }
        }));
        words.iter().for_each(|&word| dense[word as usize] = 0.0);
    }
}
