"""Where a user's model will run correctly, from stored results or node by node."""
