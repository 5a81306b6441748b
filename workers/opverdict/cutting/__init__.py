"""Cuts a model into cases of one node each, with the values that really pass through it."""
