//! A good's descriptions, and how unlike each is to a query's.

use hashbrown::HashMap;

/// Lists laid end to end.
#[derive(Default)]
pub(super) struct Lists<T> {
    pub(super) items: Vec<T>,
    pub(super) ends: Vec<u32>,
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
    /// The number of each word or trait, by its hash.
    pub(super) terms: HashMap<u32, u32>,
    pub(super) words: Lists<u32>,
}

impl Texts {
    pub(super) fn term(&mut self, hash: u32) -> u32 {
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

const BLOCK: usize = 4;

/// Where a term occurs. Most are serial numbers, and leaving those out keeps the rest in the cache.
#[derive(Clone, Copy)]
enum Occurs {
    Nowhere,
    InText(u32),
    /// In several descriptions, whose blocks have it under this number.
    Shared(u32),
}

/// A description's blocks of shared words, and one over the length of its vector.
#[derive(Clone, Copy)]
struct Vector {
    start: u32,
    end: u32,
    scale: f32,
}

/// The descriptions as weighted vectors.
pub(super) struct Vectors {
    /// For each term, the square of its weight and where it occurs.
    terms: Vec<(f32, Occurs)>,
    strange_weight: f32,
    shared_words: usize,
    /// Padded with word 0, which has no weight.
    blocks: Vec<[u32; BLOCK]>,
    vectors: Vec<Vector>,
}

/// One description, ready to be compared with many.
#[derive(Default)]
pub(super) struct Query {
    /// The weight of each shared word that it has, and 0 for the others.
    dense: Vec<f32>,
    shared: Vec<u32>,
    /// The weight of its other words, by the one description that has each.
    private: Vec<(u32, f32)>,
    scale: f32,
    fetched: Vec<Vector>,
}

impl Vectors {
    /// `users` says how many of the `traders` use each term.
    pub(super) fn new(words: &Lists<u32>, users: &[u32], traders: u32) -> Self {
        let weight = |users: u32| (libm::logf((traders + 1) as f32 / users as f32) + 0.3).powi(2);
        let mut terms: Vec<_> =
            users.iter().map(|&own| (weight(own.max(1)), Occurs::Nowhere)).collect();
        let (texts, mut shared_words) = (0..words.ends.len() as u32, 1);
        for text in texts.clone() {
            for &word in words.get(text) {
                let occurs = &mut terms[word as usize].1;
                match occurs {
                    Occurs::Nowhere => *occurs = Occurs::InText(text),
                    Occurs::InText(_) => {
                        (*occurs, shared_words) = (Occurs::Shared(shared_words), shared_words + 1)
                    }
                    Occurs::Shared(_) => {}
                }
            }
        }
        let (mut blocks, mut shared) =
            (Vec::with_capacity(words.items.len() / BLOCK + texts.len()), Vec::new());
        let vector = |text: u32| {
            let mut length = 0.0f32;
            shared.clear();
            for &word in words.get(text) {
                length += terms[word as usize].0;
                if let Occurs::Shared(number) = terms[word as usize].1 {
                    shared.push(number);
                }
            }
            shared.resize(shared.len().next_multiple_of(BLOCK), 0);
            let start = blocks.len() as u32;
            blocks.extend_from_slice(shared.as_chunks().0);
            Vector { start, end: blocks.len() as u32, scale: 1.0 / length.max(1e-9).sqrt() }
        };
        let vectors = texts.map(vector).collect();
        Self {
            terms,
            strange_weight: weight(1),
            shared_words: shared_words as usize,
            blocks,
            vectors,
        }
    }

    /// Make the query one of these words, and of some `strange` ones that the good does not know.
    pub(super) fn ask(&self, words: &[u32], strange: usize, query: &mut Query) {
        query.shared.drain(..).for_each(|word| query.dense[word as usize] = 0.0);
        query.dense.resize(query.dense.len().max(self.shared_words), 0.0);
        query.private.clear();
        let mut length = 0.0;
        for &word in words {
            let (weight, occurs) = self.terms[word as usize];
            length += weight;
            match (occurs, query.private.last_mut()) {
                (Occurs::Nowhere, _) => {}
                (Occurs::InText(text), Some(last)) if last.0 == text => last.1 += weight,
                (Occurs::InText(text), _) => query.private.push((text, weight)),
                (Occurs::Shared(number), _) => {
                    query.dense[number as usize] = weight;
                    query.shared.push(number);
                }
            }
        }
        length += strange as f32 * self.strange_weight;
        query.scale = if length > 0.0 { 1.0 / length.sqrt() } else { 0.0 };
    }

    /// Set how unlike the query each item's description is: 0 if it is the same or the query is empty,
    /// and 1 if they have no word in common.
    #[inline]
    pub(super) fn compare<T>(
        &self,
        query: &mut Query,
        items: &mut [(T, f32)],
        text: impl Fn(&T) -> u32,
    ) {
        if query.scale == 0.0 {
            return;
        }
        // The descriptions lie far apart. Loops that only fetch let the waits for them overlap.
        query.fetched.clear();
        query.fetched.extend(items.iter().map(|item| self.vectors[text(&item.0) as usize]));
        let ends = query.fetched.iter().flat_map(|own| [own.start, own.end.wrapping_sub(1)]);
        std::hint::black_box(
            ends.fold(0, |all, at| all ^ self.blocks.get(at as usize).map_or(0, |own| own[0])),
        );
        for ((item, unlike), vector) in items.iter_mut().zip(&query.fetched) {
            let mut sums = [0.0; BLOCK];
            for block in &self.blocks[vector.start as usize..vector.end as usize] {
                (0..BLOCK).for_each(|at| sums[at] += query.dense[block[at] as usize]);
            }
            for &(holder, weight) in &query.private {
                sums[0] += if holder == text(item) { weight } else { 0.0 };
            }
            *unlike = (1.0 - sums.iter().sum::<f32>() * query.scale * vector.scale).max(0.0);
        }
    }
}
