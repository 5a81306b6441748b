"""The plain model check's cases: one for each distinct signature of a node, with made-up values."""
