"""Random graphs, for the suite `graphs` and for fuzzing."""
