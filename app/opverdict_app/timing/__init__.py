"""Stored times: their history, their comparison, and the thresholds at which they count as slower."""
