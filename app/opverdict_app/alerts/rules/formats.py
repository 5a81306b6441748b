"""A notice as Markdown or as plain text."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from opverdict.core.text import plural
from opverdict_app.alerts.rules.schema import Notice, NoticeEntry, NoticeSection
from opverdict_app.base.markdown import code, fence_for, plain

_MARKDOWN_LIMIT = 60_000  # characters; a comment on GitHub may have 65,536
_CUT = "The check's page has the rest."


def as_markdown(notice: Notice, sharers: int = 1) -> str:
    """`sharers` is the number of notices in its comment."""
    blocks = [f"### Check {notice.check}: {notice.gist}", code(notice.title.partition(": ")[2], 700)]
    for section in notice.sections:
        blocks += [f"#### {section.title}", *map(_markdown_of, section.entries), *_rest(section)]
    kept, room = [], _MARKDOWN_LIMIT // sharers
    for block in blocks + notice.notes:
        if (room := room - len(block) - 2) < 0:
            kept.append(_CUT)
            break
        kept.append(block)
    return "\n\n".join([*kept, f"[The check](<{notice.url}>)"]) + "\n"


def as_text(notice: Notice) -> str:
    return "\n".join([*text_lines(notice), f"The check: {notice.url}"])


def cut_to_fit(lines: Sequence[str], link: str, fits: Callable[[list[str]], bool]) -> list[str]:
    """As many whole lines as fit, since half a command is a different command. The link is always kept."""
    if fits(whole := [*lines, link]):
        return whole
    too_many = bisect_left(range(len(lines)), True, key=lambda count: not fits([*lines[:count], _CUT, link]))
    return [*lines[: too_many - 1], _CUT, link] if too_many else [link]


def text_lines(notice: Notice) -> Iterator[str]:
    """No line starts with users' text, which a CI runner could take for a command."""
    for section in notice.sections:
        yield section.title
        for entry in section.entries:
            yield f"  {plain(entry.headline)}"
            yield from (f"      {plain(remark)}" for remark in _remarks(entry))
            if entry.url:
                yield f"      Details: {entry.url}"
            if entry.reproduce:
                yield f"      Reproduce: {entry.reproduce}"
        yield from (f"  {line}" for line in _rest(section))
    yield from map(plain, notice.notes)


def _markdown_of(entry: NoticeEntry) -> str:
    lines = [f"- {entry.headline}" + (f" ([details](<{entry.url}>))" if entry.url else "")]
    lines += [f"  - {remark}" for remark in _remarks(entry)]
    if entry.reproduce:
        fence = fence_for(entry.reproduce, 3)
        lines += ["", f"  {fence}sh", f"  {entry.reproduce}", f"  {fence}"]
    return "\n".join(lines)


def _remarks(entry: NoticeEntry) -> list[str]:
    return [*entry.remarks, *([f"Message: {code(entry.message, 500)}"] if entry.message else [])]


def _rest(section: NoticeSection) -> list[str]:
    return [f"And {plural(section.omitted, 'more cause')}."] if section.omitted else []
