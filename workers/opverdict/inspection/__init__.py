"""Reads a user's model without its weights: the type and sizes of each value, and whether it is valid."""
