"""From many traders to a ranked list with evidence."""
