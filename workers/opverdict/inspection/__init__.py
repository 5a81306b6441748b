"""Reads which operators, versions and dtypes a user's model needs. Runs in a child, under limits."""
