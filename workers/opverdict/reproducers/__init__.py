"""The parts of a reproducer: a case's files, a script that needs only NumPy and the runtime, and its pins."""
