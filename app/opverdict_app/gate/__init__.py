"""Judging a check: its baseline, confirmation and conclusion, and the regressions and slowdowns it leaves."""
