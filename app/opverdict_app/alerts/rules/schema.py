"""The shape of what is said about a check. Webhooks get it as it is; every other form is made from it."""

from typing import Literal, Self

from pydantic import BaseModel, Field

from opverdict_app.checks.rules.check import Conclusion
from opverdict_app.checks.rules.findings import Blame

Kind = Literal["regression", "recovery", "broken", "summary"]
_PROSE = "Markdown, with users' text in code spans."


class NoticeEntry(BaseModel):
    """One cause."""

    headline: str = Field(description=_PROSE)
    remarks: list[str] = Field(default=[], description=_PROSE)
    message: str = Field(default="", description="The runtime's words, for one of the cases.")
    cases: list[str] = Field(default=[], description="The first 100.")
    case_count: int = 0
    backends: list[str] = []
    blame: Blame | None = None
    first_bad: str | None = None
    url: str | None = Field(default=None, description="The diff, the run or the case.")
    reproduce: str | None = Field(default=None, description="A command, quoted for a POSIX shell.")


class NoticeSection(BaseModel):
    name: str
    title: str
    entries: list[NoticeEntry] = Field(description="The 10 gravest.")
    omitted: int = Field(description="Further causes.")


class Notice(BaseModel):
    kind: Kind
    gist: str = Field(description="What was found, as counts.")
    title: str
    check: int
    project: str
    commit: str
    branch: str | None
    pull_request: int | None
    conclusion: Conclusion | None
    url: str
    sections: list[NoticeSection]
    notes: list[str] = Field(description=_PROSE)

    def at(self, address: str) -> Self:
        """With whole links. They are stored as paths, since the service may move."""
        copy, address = self.model_copy(deep=True), address.rstrip("/")
        copy.url = address + copy.url
        for entry in (entry for section in copy.sections for entry in section.entries):
            entry.url = entry.url and address + entry.url
        return copy
