"""What is known of a project's history."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence


class Ancestry:
    """The parents of each commit, as CI jobs told them. It may have gaps and, from a bad client, cycles."""

    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        self._parents = parents
        self._children: dict[str, list[str]] = {}
        for commit, its_parents in parents.items():
            for parent in its_parents:
                self._children.setdefault(parent, []).append(commit)

    def ancestors(self, commit: str) -> list[str]:
        """The nearest first and, among equals, along first parents."""
        return [found for found, _ in _walk(commit, self._parents)]

    def descendants(self, commit: str) -> list[str]:
        return [found for found, _ in _walk(commit, self._children)]

    def reach(self, commits: Iterable[str]) -> set[str]:
        """The commits, and all their ancestors."""
        return _closure(commits, self._parents)

    def with_tested_ancestor(self, tested: Iterable[str]) -> set[str]:
        return _closure((child for each in tested for child in self._children.get(each, ())), self._children)

    def parents(self, commit: str) -> Sequence[str]:
        return self._parents.get(commit, ())

    def bridged(self, parents: Mapping[str, str]) -> "Ancestry":
        """With one more parent for some commits."""
        added = {commit: [*self.parents(commit), parent] for commit, parent in parents.items()}
        return Ancestry({**self._parents, **added}) if added else self

    def between(self, ancestor: str, commit: str) -> list[str]:
        """The commits on the shortest way from one to the other, the oldest first, without the two."""
        reached_from = dict(_walk(commit, self._parents))
        way = []
        step = reached_from.get(ancestor, commit)
        while step != commit:
            way.append(step)
            step = reached_from[step]
        return way

    def in_order(self, commits: Sequence[str]) -> list[str]:
        """Each commit once, after its ancestors, and otherwise as given."""
        wanted, seen, ordered = set(commits), set(), []
        waiting = [(commit, False) for commit in reversed(commits)]
        while waiting:
            commit, is_ready = waiting.pop()
            if is_ready:
                ordered.append(commit)
            elif commit not in seen:
                seen.add(commit)
                waiting.append((commit, True))
                waiting += [(parent, False) for parent in reversed(self._parents.get(commit, ()))]
        return [commit for commit in ordered if commit in wanted]


def _walk(start: str, neighbours: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, str]]:
    """Breadth first: each commit, and the one that it was reached from."""
    seen, waiting = {start}, deque([start])
    while waiting:
        commit = waiting.popleft()
        for neighbour in neighbours.get(commit, ()):
            if neighbour not in seen:
                seen.add(neighbour)
                waiting.append(neighbour)
                yield neighbour, commit


def _closure(starts: Iterable[str], neighbours: Mapping[str, Sequence[str]]) -> set[str]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        unseen = set(neighbours.get(waiting.pop(), ())) - found
        found |= unseen
        waiting += unseen
    return found
