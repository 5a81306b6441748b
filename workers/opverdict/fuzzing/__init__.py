"""Runs fresh graphs until time is up, and keeps one small case for each cause of failure."""
