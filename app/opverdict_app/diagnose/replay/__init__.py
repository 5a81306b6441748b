"""`opverdict replay`: repeats what a check found, on another machine."""
