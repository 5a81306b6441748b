"""Reading results: the matrix, support tables, search and diffs."""
