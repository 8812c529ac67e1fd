//! What can go wrong in the core.

/// A refused argument, or a job stopped from outside.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// [`crate::Context::cancel`] was called.
    #[error("the job was cancelled")]
    Cancelled,
    /// Probabilities are negative or do not sum to 1.
    #[error("a law's probabilities must be non-negative and sum to 1")]
    NotALaw,
    /// A null was asked of a trader whose values the test leaves out.
    #[error("the trader has no values to test")]
    NothingToTest,
    /// The data are more than the core can count.
    #[error("{0}")]
    TooLarge(&'static str),
    /// Code from outside the crate failed. See [`crate::outside`].
    #[error(transparent)]
    Outside(Box<dyn std::error::Error + Send + Sync>),
    /// An argument breaks the stated rule. That is the caller's fault, never the data's.
    #[error("{0}")]
    Invalid(&'static str),
}

/// The result of a fallible core call.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn require(condition: bool, rule: &'static str) -> Result<()> {
    condition.then_some(()).ok_or(Error::Invalid(rule))
}
