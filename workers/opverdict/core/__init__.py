"""Cases, outcomes, results and the comparison of outputs. No I/O; runs on Python 3.9."""
