"""Any program that reads a model and its inputs from files, and writes its outputs to files."""
