"""Writes the files of a case for a script that has only NumPy to read them with."""
