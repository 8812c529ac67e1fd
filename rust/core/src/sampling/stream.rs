//! Random streams derived from a seed and the names of a unit of work, never from a thread.

use fearless_simd::{prelude::*, u16x32, u64x8};
use rand::{Rng as _, SeedableRng};

use crate::Lanes;

/// The scalar generator. Its output is fixed by its specification, unlike `StdRng`'s.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// A point in the tree of streams: the user's seed, or a branch of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seed(pub u64);

const GOLDEN_GAMMA: u64 = 0x9E37_79B9_7F4A_7C15;

/// The SplitMix64 finaliser, a bijection that spreads every input bit over the output.
#[inline(always)]
fn scramble(mut word: u64) -> u64 {
    word = (word ^ (word >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    word ^ (word >> 31)
}

impl Seed {
    /// The independent branch called `name`: a trader's key, a sample size, a block of replicates.
    #[inline(always)]
    pub fn branch(self, name: u64) -> Self {
        Self(scramble(scramble(self.0.wrapping_add(GOLDEN_GAMMA)) ^ name))
    }

    /// The scalar stream at this point.
    pub fn rng(self) -> Rng {
        Rng::seed_from_u64(self.0)
    }
}

/// A uniform integer below `bound`, with a bias of at most `bound` / 2^64.
#[inline(always)]
pub(crate) fn below(rng: &mut Rng, bound: usize) -> usize {
    ((u128::from(rng.next_u64()) * bound as u128) >> 64) as usize
}

/// Eight xoshiro256++ generators side by side, giving 16 bits to each replicate of a block.
pub(crate) struct VectorRng<S: Simd>([u64x8<S>; 4]);

impl<S: Simd> VectorRng<S> {
    #[inline(always)]
    pub(crate) fn new(simd: S, seed: Seed) -> Self {
        // Inverted, so that the scalar stream of the same seed starts elsewhere.
        let mut words = [!seed.0; 32];
        for index in 0..32 {
            words[index] =
                scramble(words[index].wrapping_add(GOLDEN_GAMMA.wrapping_mul(index as u64)));
        }
        Self([
            u64x8::from_slice(simd, &words[..8]),
            u64x8::from_slice(simd, &words[8..16]),
            u64x8::from_slice(simd, &words[16..24]),
            u64x8::from_slice(simd, &words[24..]),
        ])
    }

    #[inline(always)]
    pub(crate) fn next(&mut self) -> u16x32<S> {
        let [a, b, c, d] = self.0;
        let sum = a + d;
        let output = ((sum << 23) | (sum >> 41)) + a;
        let (c, d) = (c ^ a, d ^ b);
        self.0 = [a ^ d, b ^ c, c ^ (b << 17), (d << 45) | (d >> 19)];
        output.bitcast()
    }

    /// Fill the start of `words` with at least `count` uniform words.
    #[inline(always)]
    pub(crate) fn fill(&mut self, words: &mut Lanes<u64>, count: usize) {
        for eight in words.as_chunks_mut::<8>().0.iter_mut().take(count.div_ceil(8)) {
            *eight = self.next().bitcast::<u64x8<S>>().to_array();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fearless_simd::{Level, dispatch};

    #[test]
    fn each_vector_lane_is_the_reference_xoshiro() {
        dispatch!(Level::new(), simd => {
            let mut vector = VectorRng::new(simd, Seed(7));
            let mut references: Vec<Rng> = (0..8)
                .map(|lane| {
                    let bytes: Vec<u8> = vector.0.iter().flat_map(|word| word[lane].to_le_bytes()).collect();
                    Rng::from_seed(bytes.try_into().unwrap())
                })
                .collect();
            for _ in 0..100 {
                let words: u64x8<_> = vector.next().bitcast();
                let expected: Vec<u64> = references.iter_mut().map(|rng| rng.next_u64()).collect();
                assert_eq!(words.as_slice(), expected);
            }
        });
    }
}
