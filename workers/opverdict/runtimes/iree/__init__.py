"""The IREE compiler and its runtime."""
