"""From a grid of conditions to a table of rates."""
