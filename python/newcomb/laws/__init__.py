"""Digit laws, and the optimiser behind the Benford-like ones."""

# The built-in laws join their family as they load.
from newcomb.laws import composite  # noqa: F401
