//! Seeded streams, and the samplers that every null is built from.

mod alias;
mod binomial;
mod goods;
mod ladder;
mod multinomial;
mod stream;
pub(crate) mod thresholds;

pub use alias::Alias;
pub use binomial::binomial;
pub use goods::{GoodPicker, GoodWeights};
pub use multinomial::{CellLaw, MultinomialSum};
pub use stream::{Rng, Seed};
pub(crate) use stream::{VectorRng, below};
