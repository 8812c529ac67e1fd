"""Digit laws, and the optimiser behind the Benford-like ones."""
