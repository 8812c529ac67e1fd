"""Validated transactions, their pools, idealised traders and planted fraud."""
