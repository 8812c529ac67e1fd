"""Sizes beyond which input is refused. Each is well above what real use brings."""

COLUMNS = 5_000
FIELD_CHARACTERS = 100_000
LINE_BYTES = 8 * 2**20
TITLE_ROWS = 200
HEADER_ROW = 10_000
HEADERS = 500
SHEET_CELLS = 100_000_000
DECOMPRESSED_BYTES = 256 * 2**30
WORKBOOK_BYTES = 2 * 2**30
# Ordinary tables shrink about tenfold, and one of a single repeated row several hundredfold.
COMPRESSION_RATIO = 600
REPLICATES = 10_000_000
# Where a screen gives up settling a trader: about 1 in 30 million, after Bonferroni's factor.
SEQUENTIAL_REPLICATES = 1_000_000_000
STUDY_CELLS = 10_000
STUDY_TRADERS = 100_000_000
SIMULATED_ROWS = 100_000_000
STRATA = 1_000
THREADS = 1_024
