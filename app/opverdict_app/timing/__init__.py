"""Stored times: their history, their comparison, and the one definition of slower."""
