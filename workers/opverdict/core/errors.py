"""Faults that a user can mend. They are reported as a message, never as a traceback."""


class OpverdictError(Exception):
    """The job could not be done; the message says why and what to do."""


class BrokenBackend(OpverdictError):
    """A fault of the host rather than of a case: the run is broken and has no verdicts."""
