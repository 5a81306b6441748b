"""Takes out of a page whatever needs a server, and points its links at files."""

from collections.abc import Callable
from html import escape
from html.parser import HTMLParser

Locate = Callable[[str], str | None]  # from an address to a file's, if the copy has it
Attributes = dict[str, str | None]

_VOID = {"br", "col", "hr", "img", "input", "link", "meta", "source", "wbr"}
_CONTROLS = {"form", "input", "select", "textarea"}
_NEED_A_SERVER = {"live", "account", "needs-server"}  # classes
_ONLY_LINKS = {"button", "clear"}  # classes of links that are nothing without their target


class _Rewriter(HTMLParser):
    def __init__(self, locate: Locate, footer: str) -> None:
        super().__init__(convert_charrefs=True)
        self.parts: list[str] = []
        self._locate, self._footer = locate, footer
        self._dropping: list[str] = []  # the element being left out, once for each level of its nesting
        self._navs = 0
        self._is_dated = False

    def handle_decl(self, decl: str) -> None:
        self.parts.append(f"<!{decl}>")

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if not self._dropping and (kept := self._rewritten(tag, dict(attrs))) is not None:
            self.parts.append(_tag(tag, kept, "/>"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        kept = None if self._dropping else self._rewritten(tag, dict(attrs))
        if kept is None:
            if tag not in _VOID and tag in (self._dropping or [tag]):
                self._dropping.append(tag)
            return
        self._navs += tag == "nav"
        self.parts.append(_tag(tag, kept, ">"))
        if tag == "time" and (moment := kept.get("datetime")):  # "just now" would not stay true
            self.parts.append(escape(moment[:10]))
            self._is_dated = True

    def handle_endtag(self, tag: str) -> None:
        if self._dropping:
            if tag == self._dropping[-1]:
                self._dropping.pop()
            return
        self._navs -= tag == "nav"
        self._is_dated = False
        self.parts.append({"head": _SHEET, "main": self._footer}.get(tag, "") + f"</{tag}>")

    def handle_data(self, data: str) -> None:
        if not self._dropping and not self._is_dated:
            self.parts.append(escape(data, quote=False))

    def _rewritten(self, tag: str, attributes: Attributes) -> Attributes | None:
        """None leaves the element out."""
        classes = set((attributes.get("class") or "").split())
        if tag in _CONTROLS or classes & _NEED_A_SERVER or attributes.get("name") == "htmx-config":
            return None
        if (tag == "button" and "needs-script" not in classes) or attributes.get("id") == "poll":
            return None
        kept = {name: value for name, value in attributes.items() if not name.startswith("hx-")}
        for name in kept.keys() & {"href", "src"}:
            if (target := self._locate(kept[name] or "")) is not None:
                kept[name] = target
            elif tag != "a" or classes & _ONLY_LINKS or (self._navs and "aria-current" not in kept):
                return None
            else:
                del kept[name]  # which HTML takes for a place where a link might have been
        return kept


_SHEET = '<link rel="stylesheet" href="published.css">\n'


def _tag(name: str, attributes: Attributes, end: str) -> str:
    words = (key if value is None else f'{key}="{escape(value)}"' for key, value in attributes.items())
    return f"<{' '.join([name, *words])}{end}"


def rewrite(page: str, locate: Locate, footer: str) -> str:
    rewriter = _Rewriter(locate, f'<p class="muted" id="published">{escape(footer)}</p>\n')
    rewriter.feed(page)
    rewriter.close()
    return "".join(rewriter.parts)
