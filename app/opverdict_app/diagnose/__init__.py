"""Chasing one failure: the case page, bisecting and reproducers."""
