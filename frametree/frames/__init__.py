"""pandas, Polars and Arrow in and out, and the kinds of column."""
