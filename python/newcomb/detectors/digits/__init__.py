"""The detector of invented digits."""
