"""Known failures: the expectations file, and how a run stands against it."""
