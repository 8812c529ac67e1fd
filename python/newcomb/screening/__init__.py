"""A screen: partitions, the loop over detectors, and the ranking."""
