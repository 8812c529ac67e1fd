"""Bytes to frames and back. The row rules are in `newcomb.market`."""
