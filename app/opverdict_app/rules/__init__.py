"""Pure functions over results: summaries, the matrix, diffs and causes."""
