"""Whose runs count as "the latest": main branches and hand-made runs, or a named project or branch."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Table, and_, func, or_, select

from opverdict_app.base.config import ProjectOptions
from opverdict_app.runs.rules.run import Run
from opverdict_app.runs.tables import runs, tested_branches

Name = str | ColumnElement[str]


@dataclass(frozen=True)
class Focus:
    """Main branches are looked up when runs are read, so a new `main_branch` applies to old runs too."""

    projects: Mapping[str, ProjectOptions] = field(default_factory=dict)
    project: str = ""
    branch: str = ""
    favoured: str | None = None  # the project that wins a backend which several have tested

    @property
    def is_named(self) -> bool:
        return bool(self.project or self.branch)

    @property
    def parameters(self) -> dict[str, str]:
        """For links and forms to carry along."""
        return {name: value for name, value in (("project", self.project), ("branch", self.branch)) if value}

    @property
    def place(self) -> str:
        """To end a sentence such as "There is no run"."""
        if not self.is_named:
            return "here"
        branch = f"on the branch {self.branch}" if self.branch else "on the main branch"
        return f"{branch} of {self.project}" if self.project else branch

    def main_branches(self, project: str) -> tuple[str, ...]:
        return self.projects.get(project, ProjectOptions()).main_branches

    def includes(self, project: str | None, branch: str | None) -> bool:
        if project is None:
            return not self.is_named
        branches = (self.branch,) if self.branch else self.main_branches(project)
        return self.project in ("", project) and branch in branches

    def includes_rows(self, table: Table) -> ColumnElement[bool]:
        """`includes`, for rows that have a project."""
        project, branch = table.c.project, table.c.branch
        if self.is_named:
            names = (self.branch,) if self.branch else self.main_branches(self.project)
            return and_(branch.in_(names), *([project == self.project] if self.project else []))
        usual = ProjectOptions().main_branches
        own = {name: each.main_branches for name, each in self.projects.items() if each.main_branch}
        if not own:
            return branch.in_(usual)
        return or_(
            branch.in_(usual) & project.not_in(own),
            *(branch.in_(names) & (project == name) for name, names in own.items()),
        )

    def follows(self, backend: Name, suite: Name | None) -> ColumnElement[bool]:
        """Which of a backend's runs count. Of several projects, the first to test it keeps it.

        Without a suite, one project speaks for all suites, so that their builds are never mixed.
        """
        checked = self.includes_rows(runs) & runs.c.pull_request.is_(None)
        if not self.project:
            tested = tested_branches.c
            first = select(tested.project).where(
                self.includes_rows(tested_branches), tested.backend == backend
            )
            if suite is not None:
                first = first.where(tested.suite == suite)
            if self.favoured:
                first = first.order_by(tested.project != self.favoured)
            first = first.order_by(tested.since, tested.project).limit(1).correlate_except(tested_branches)
            checked &= runs.c.project == func.coalesce(first.scalar_subquery(), runs.c.project)
        return checked if self.is_named else runs.c.project.is_(None) | checked

    def trunk_of(self, run: Run) -> ColumnElement[bool]:
        """The runs of its project's main branch or, for a hand-made run, those that the matrix follows."""
        return Focus(self.projects, run.project or "").follows(run.backend, run.suite)

    def line_of(self, run: Run) -> ColumnElement[bool]:
        """The runs that make up its history. A pull request's is that of the main branch."""
        if run.project is None or run.pull_request or run.branch in self.main_branches(run.project):
            return self.trunk_of(run)
        return (runs.c.project == run.project) & (runs.c.branch == run.branch)
