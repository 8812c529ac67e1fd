//! What can go wrong in the core.

/// A refused argument, or a job stopped from outside.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// [`crate::Context::cancel`] was called.
    #[error("the job was cancelled")]
    Cancelled,
    /// An argument breaks the stated rule.
    #[error("{0}")]
    Invalid(&'static str),
}

/// The result of a fallible core call.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn require(condition: bool, rule: &'static str) -> Result<()> {
    condition.then_some(()).ok_or(Error::Invalid(rule))
}
