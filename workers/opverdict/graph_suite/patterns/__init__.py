"""What optimisers match. Every module here is found without being listed."""
