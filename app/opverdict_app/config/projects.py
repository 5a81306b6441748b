"""A `[projects.NAME]` table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ProjectOptions:
    fail_on_new: bool = False
    main_branch: str | None = None
    patience_minutes: float = 30  # after a check's runs, for its baseline and for confirming and bisecting

    def __post_init__(self) -> None:
        if not 0 <= self.patience_minutes <= 10_080:
            raise ValueError("patience_minutes must be from 0 to 10,080")

    @property
    def main_branches(self) -> tuple[str, ...]:
        return (self.main_branch,) if self.main_branch else ("main", "master")
