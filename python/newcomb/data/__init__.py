"""The validated market, the account of its rows, and the table of column roles."""
