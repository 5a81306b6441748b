"""Supervises executors: deadlines, memory caps, restarts and confirmation."""
