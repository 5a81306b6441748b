"""Faults that a user can mend. They are reported as a message, never as a traceback."""


class OpverdictError(Exception):
    """The job could not be done; the message says why and what to do."""


class BrokenBackend(OpverdictError):
    """A fault of the host rather than of a case: the run is broken and has no verdicts."""


class NoRoom(OpverdictError):
    """A disk of this host is full. That says nothing of a runtime or a build, and it may pass."""


class Damaged(OpverdictError):
    """A pack, a wheel or an environment is not as it was stored, so what it gave is no verdict."""

    def __init__(self, message: str, *, is_silent: bool = False) -> None:
        super().__init__(message)
        self.is_silent = is_silent  # no timestamp showed it, so it may have swayed results that are recorded


NO_VERDICTS = "its results cannot be trusted"  # begins the reason of a run that damage has broken
