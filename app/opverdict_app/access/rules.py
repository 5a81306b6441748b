"""What each kind of token may do."""

from enum import StrEnum


class Scope(StrEnum):
    READ = "read"
    TRIGGER = "trigger"
    WORKER = "worker"
    ADMIN = "admin"

    def allows(self, needed: "Scope") -> bool:
        # A CI job waits for its check, so it reads too. A worker runs untrusted builds, so it only works.
        return self in (needed, Scope.ADMIN) or (self, needed) == (Scope.TRIGGER, Scope.READ)
