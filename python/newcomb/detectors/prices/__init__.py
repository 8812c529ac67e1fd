"""Prices against those of other traders' most similar rows."""
