"""Synthetic markets, simulated traders and planted fraud."""
