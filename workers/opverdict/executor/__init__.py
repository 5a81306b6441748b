"""The child process that loads a runtime. Needs only Python 3.9, NumPy and that runtime."""
