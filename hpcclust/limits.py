"""The sizes past which input is refused. docs/input.md states them."""

MOST_ROWS = 10**12
MOST_COLUMNS = 100_000
MOST_CLUSTERS = 10_000_000
LONGEST_LINE = 16 * 2**20
"""Bytes in one row of a text file."""
MOST_MATRIX_ROWS = 2_000_000
MOST_TABLE_MATRIX_ROWS = 5_000
"""For a distance matrix in text or Parquet, which every rank must hold whole."""
