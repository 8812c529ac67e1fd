//! The search for each other trader's most similar row.
//!
//! Rows are ordered by weight per unit and by lot size. A query looks at its neighbours in that order,
//! among all rows and among those that share each of its rarest words and traits. So its cost does not
//! grow with the good. Each list holds a trader at most once for each size and year, so that a
//! prolific trader cannot fill it.

use super::texts::{Lists, Query, Texts, Vectors};
use super::{Item, words};
use crate::gallop::point_near;

/// How many traders a reference rests on. One more is found, in case the row's own is among them.
pub(super) const PEERS: usize = 12;
const RAREST_TERMS: usize = 6;
const REACH: usize = 7;
const FARTHEST_REACH: usize = 400;
const CURSORS: usize = 1 << 14;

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
    #[inline]
    fn terms(&self) -> impl Iterator<Item = u32> + use<> {
        let year = if self.month == MISSING { 0 } else { (self.month / 12) as u32 | 1 << 30 };
        let all = [self.traits[1], self.traits[2], self.traits[3], year];
        let kinds = if all == [0; 4] { 0..0 } else { 1..5u32 };
        kinds.filter_map(move |kind| {
            let own = all[kind as usize - 1];
            (own != 0).then(|| own.rotate_left(kind) ^ kind)
        })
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

/// A good's rows, ready to be searched.
pub(super) struct Search {
    pub(super) entries: Vec<Entry>,
    texts: Texts,
    /// How many traders use each term.
    users: Vec<u32>,
    vectors: Vectors,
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
    query: Query,
    /// Where each list was last entered. Queries mostly come in order, so the next is near.
    cursors: Vec<[u32; 2]>,
    /// Each candidate's entry, and how unlike its description is.
    seen: Vec<(u32, f32)>,
    /// For each trader, the distance and the number of its nearest candidate, as one ordered key.
    best: Vec<u64>,
    /// The traders who have a candidate, and then their keys.
    met: Vec<u64>,
    /// The nearest first.
    pub(super) found: Vec<Neighbour>,
}

/// A term of one trader is mostly a serial number, and one of all traders says nothing.
fn is_telling(users: u32, traders: u32) -> bool {
    users > 1 && users < traders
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
            for hash in entry.features.terms() {
                terms.push(texts.term(hash));
            }
        };
        // For each term: the traders who use it, the length of its list, and its last slot.
        let (mut uses, mut terms) = (Vec::<(u32, u32, (u32, u32, i16))>::new(), Vec::new());
        // For each entry, a bit for each of its terms in whose list it goes, and one for that of all.
        const IN_ALL: u64 = 1 << 63;
        let (mut listed, mut last_of_all) = (vec![0; entries.len()], (u32::MAX, 0, 0));
        for &at in by_trader {
            let entry = &entries[at as usize];
            let slot = (entry.trader, entry.features.place >> 2, entry.features.month / 12);
            let mut bits = IN_ALL * u64::from(std::mem::replace(&mut last_of_all, slot) != slot);
            own_terms(&mut texts, entry, &mut terms);
            uses.resize(texts.terms.len(), (0, 0, (u32::MAX, 0, 0)));
            for (bit, &term) in terms.iter().enumerate() {
                let (users, length, last) = &mut uses[term as usize];
                *users += u32::from(last.0 != slot.0);
                *length += u32::from(*last != slot);
                bits |= u64::from(std::mem::replace(last, slot) != slot) << bit;
            }
            listed[at as usize] = bits;
        }
        let users: Vec<u32> = uses.iter().map(|own| own.0).collect();
        let (mut lists, mut next, mut total) = (Lists::default(), Vec::new(), 0);
        for (users, length, _) in uses {
            let is_wanted = is_telling(users, traders);
            next.push(if is_wanted { total } else { u32::MAX });
            total += length * u32::from(is_wanted);
            lists.ends.push(total);
        }
        let mut last = total as usize;
        total += listed.iter().filter(|&bits| bits & IN_ALL > 0).count() as u32;
        lists.ends.push(total);
        lists.items = vec![(0, 0); total as usize];
        for ((at, entry), bits) in (0..).zip(&entries).zip(listed).filter(|own| own.1 > 0) {
            terms.clear();
            if bits != IN_ALL {
                own_terms(&mut texts, entry, &mut terms);
            }
            for (bit, &term) in terms.iter().enumerate() {
                let next = &mut next[term as usize];
                if bits >> bit & 1 > 0 && *next != u32::MAX {
                    lists.items[*next as usize] = (entry.features.place, at);
                    *next += 1;
                }
            }
            if bits & IN_ALL > 0 {
                lists.items[last] = (entry.features.place, at);
                last += 1;
            }
        }
        let vectors = Vectors::new(&texts.words, &users, traders);
        Self { entries, texts, users, vectors, lists, traders }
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
        let Scratch { words, strange, rarest, query, cursors, seen, best, met, found, .. } =
            scratch;
        self.vectors.ask(words, *strange, query);
        let traits = features.terms().filter_map(|hash| self.texts.terms.get(&hash).copied());
        rarest.clear();
        rarest.extend(
            words.iter().copied().chain(traits).map(|term| (self.users[term as usize], term)),
        );
        rarest.retain(|own| is_telling(own.0, self.traders));
        rarest.sort_by_key(|own| own.0);
        rarest.truncate(RAREST_TERMS);
        best.resize(best.len().max(self.traders as usize), u64::MAX);
        met.resize(RAREST_TERMS * 2 * REACH + FARTHEST_REACH, 0);
        cursors.resize(cursors.len().max(CURSORS.min(self.users.len() + 1)), [0; 2]);
        seen.clear();
        let (everything, mut low, mut high) = (self.users.len() as u32, 0, 0);
        for term in rarest.iter().map(|own| own.1).chain([everything]) {
            let (list, cursor) = (self.lists.get(term), &mut cursors[term as usize % CURSORS]);
            let first = point_near(list, cursor[0] as usize, |own| own.0 < features.place);
            let last =
                point_near(list, first.max(cursor[1] as usize), |own| own.0 <= features.place);
            *cursor = [first as u32, last as u32];
            low = ((first + last) / 2)
                .saturating_sub(REACH)
                .min(list.len().saturating_sub(2 * REACH));
            high = list.len().min(low + 2 * REACH);
            seen.extend(list[low..high].iter().map(|own| (own.1, 0.0)));
        }
        let (list, mut traders, mut considered) = (self.lists.get(everything), 0, 0);
        loop {
            self.vectors
                .compare(query, &mut seen[considered..], |&at| self.entries[at as usize].text);
            // Nothing here branches on a distance, which no processor could predict.
            for &(at, unlike) in &seen[considered..] {
                let entry = &self.entries[at as usize];
                let distance = features.distance(&entry.features) + DESCRIPTION * unlike;
                let best = &mut best[entry.trader as usize];
                met[traders] = entry.trader.into();
                traders += usize::from(*best == u64::MAX);
                *best = (*best).min(u64::from(distance.to_bits()) << 32 | considered as u64);
                considered += 1;
            }
            // Among all rows, the search goes on until it has its traders.
            let room = list.len().min(FARTHEST_REACH).saturating_sub(high - low);
            let lacking = (PEERS + 1).saturating_sub(traders).min(room);
            if lacking == 0 {
                break;
            }
            for _ in 0..lacking {
                let is_down = high == list.len() || (low > 0 && (high - low) % 2 == 1);
                (low, high) = if is_down { (low - 1, high) } else { (low, high + 1) };
                seen.push((list[if is_down { low } else { high - 1 }].1, 0.0));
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
    }
}
