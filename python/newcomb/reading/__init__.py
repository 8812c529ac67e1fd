"""From files and foreign tables to a market."""
