"""Bind a statistic to columns, run it, and turn its result into Arrow."""
