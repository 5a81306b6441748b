"""Shrinks a failing model while it stays the same failure. `search.Search` is the way in for other code."""
