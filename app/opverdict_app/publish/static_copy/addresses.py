"""Which pages the copy has, and their files. All lie in one folder, so a link is a file's name."""

import hashlib
import re
from collections import Counter, deque
from collections.abc import Collection, Sequence
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from opverdict_app.web.rendering import link, operator_path

_MOST_PAGES = 5  # of one list, at 100 cases each
_MOST_OF_KIND = {"operator": 1000, "cell": 3000}
_LONGEST_NAME = 100


class StaticPage(NamedTuple):
    address: str  # on the service
    file: str
    subject: str = ""  # the operator, run or case that it is about

    @property
    def kind(self) -> str:
        return self.file.partition("-")[0]


class Addresses:
    """A page is queued when the first link to it is met."""

    def __init__(self, runs: Sequence[int], cases: Collection[tuple[int, str]]) -> None:
        self._runs, self._cases = runs, {(str(run), name) for run, name in cases}
        self.files: dict[str, str] = {}  # by address
        self.kinds: Counter[str] = Counter()
        self.queue: deque[StaticPage] = deque()
        self._add(StaticPage(link("/", run=runs), "index.html"))
        self._add(StaticPage("/static/css/published.css", "published.css"))

    def locate(self, address: str, origin: StaticPage) -> str | None:
        parts = urlsplit(address)
        if parts.scheme or parts.netloc or address.startswith("#"):
            return address
        query = {name: values[-1] for name, values in parse_qs(parts.query).items()}
        query = {name: query[name] for name in query.keys() - {"project", "branch"}}  # a copy has one focus
        wanted = self._wanted(parts.path or urlsplit(origin.address).path, query, origin)
        if wanted is None or (wanted.address not in self.files and self._is_full(wanted.kind)):
            return None
        self._add(wanted)
        return f"{wanted.file}#{parts.fragment}" if parts.fragment else wanted.file

    def _is_full(self, kind: str) -> bool:
        return kind in _MOST_OF_KIND and self.kinds[kind] >= _MOST_OF_KIND[kind]

    def _add(self, wanted: StaticPage) -> None:
        if wanted.address not in self.files:
            self.files[wanted.address] = wanted.file
            self.kinds[wanted.kind] += 1
            self.queue.append(wanted)

    def _wanted(self, path: str, query: dict[str, str], origin: StaticPage) -> StaticPage | None:
        if path.startswith("/static/"):
            return None if "/vendor/" in path else StaticPage(path, path.rpartition("/")[2])
        if path == "/":
            is_whole = not query or (origin.file != "index.html" and query.keys() <= {"suite", "run"})
            return StaticPage(link("/", run=self._runs), "index.html") if is_whole else None
        if path.startswith("/operators/"):
            return self._operator(unquote(path.removeprefix("/operators/")), query, origin)
        if match := re.fullmatch(r"/runs/(\d+)", path):
            return self._run(int(match[1]), query)
        if path == "/case" and query.keys() == {"run", "name"}:
            run, name = query["run"], query["name"]
            if (run, name) in self._cases:
                return StaticPage(link(path, run=run, name=name), _file(f"case-{run}", name))
        return None

    def _operator(self, name: str, query: dict[str, str], origin: StaticPage) -> StaticPage | None:
        """One page serves all links but the matrix's numbers. On it, a filter would seem to do nothing."""
        page = int(query.get("page", 1))
        if page > _MOST_PAGES:
            return None
        if {"run", "suite", "kind"} <= query.keys() <= {"run", "suite", "kind", "outcome", "page"}:
            cell = {key: query.get(key, "") for key in ("run", "suite", "kind", "outcome")}
            words = "_".join(filter(None, (cell["run"], cell["kind"], cell["outcome"])))
            address = link(operator_path(name), **cell, page=page > 1 and page)
            return StaticPage(address, _file(f"cell-{words}", name, page), name)
        if origin.subject == name and query.keys() - {"run"} != (
            {"page"} if origin.kind != "cell" else set()
        ):
            return None
        address = link(operator_path(name), run=self._runs, page=page > 1 and page)
        return StaticPage(address, _file("operator", name, page), name)

    def _run(self, run: int, query: dict[str, str]) -> StaticPage | None:
        """Only the lists of failures go beyond their first page."""
        outcome, page = query.get("outcome", ""), int(query.get("page", 1))
        last = _MOST_PAGES if outcome == "failing" else 1
        if run not in self._runs or query.keys() - {"outcome", "kind", "page"} or page > last:
            return None
        kind = query.get("kind")
        address = link(f"/runs/{run}", outcome=outcome, kind=kind, page=page > 1 and page)
        name = "_".join(filter(None, (outcome or "all", kind)))
        return StaticPage(address, _file(f"run-{run}", name, page))


def _file(kind: str, name: str, page: int = 1) -> str:
    """The hash keeps apart names that differ only in letter case, or in what a file's name cannot have."""
    safe = re.sub(r"[^A-Za-z0-9_]+", "_", name)[:_LONGEST_NAME]
    mark = "" if safe == name.lower() == name else f"-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return f"{kind}-{safe}{mark}{f'.{page}' if page > 1 else ''}.html"
