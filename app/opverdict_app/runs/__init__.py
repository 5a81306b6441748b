"""Runs: planning them, executing them on this host, recording their results and summarising them."""
