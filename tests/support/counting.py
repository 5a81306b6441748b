"""Crawls the pages as a reader would, and follows every number of cases to its list."""

import csv
import io
import re
from collections import Counter, deque
from html.parser import HTMLParser
from typing import get_args
from urllib.parse import parse_qsl, unquote, urlencode, urljoin, urlsplit
from xml.etree.ElementTree import TreeBuilder

from opverdict.core.result import Outcome
from opverdict_app.explore.rules.diff import KINDS, Shared

_VOID = {"br", "col", "hr", "img", "input", "link", "meta", "source", "wbr"}
_INLINE = {"a", "b", "i", "span", "strong", "small", "em"}
_QUOTED = {"pre", "code", "select", "svg", "time"}  # not the page's own words
_QUOTED_CLASSES = {"message", "case", "pager", "note", "as-sent"}  # the last: an alert's stored footnotes
_LISTS = {"section", "details", "article", "tbody", "table", "main"}
_NOUNS = "|".join(
    [
        *Outcome,
        "(?:more |direct |expanded |disputed |supporting |graph )?cases?",
        "(?:new )?failures?|failing|disputed|flaky|not run",
        "regressions?|slowdowns?|regressed|unfixed|slower|slowed",
        "fixed|changed|unchanged|added|removed|edited|less accurate|inherited|accepted|environmental",
    ]
)
_NUMBER = r"(?<![\w#.@,:/–-])(?<!run )(?<!Run )(?<!check )(?<!Check )(?<!opset )\d+(?:,\d{3})*"
COUNT = re.compile(rf"({_NUMBER})(?= (?:{_NOUNS})\b)|{_NUMBER}/(\d+)")
_HEADINGS = re.compile(rf"\W*({_NOUNS})", re.IGNORECASE)  # of a column or row of bare numbers
# Bounds on a crawl, since filters combine without end.
_PLAIN_PAGES = 3  # of each route
_CHOICES = {"wrong", "disputed", "direct", "float32", "generated", "failing", "differing", "cuda"}  # of forms
_SCOPE = {"suite", "project", "branch", "backend", "run", "base", "head"}  # which choose runs, and no cases


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.builder.start(tag, {name: value or "" for name, value in attrs})
        if tag in _VOID:
            self.builder.end(tag)

    def handle_endtag(self, tag):
        if tag not in _VOID:
            self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)


def classes(element):
    return element.get("class", "").split()


def words(element):
    return " ".join("".join(element.itertext()).split())


class Page:
    def __init__(self, address, html):
        parser = _Parser()
        parser.feed(html[html.index("<html") : html.rindex("</html>") + 7])
        self.address, self.root = address, parser.builder.close()
        self.main = self.root.find(".//main")
        self.parents = {child: parent for parent in self.root.iter() for child in parent}
        self.ids = {each.get("id"): each for each in self.root.iter() if each.get("id")}

    def around(self, element):
        while element is not None:
            yield element
            element = self.parents.get(element)

    def target(self, link):
        return urljoin(self.address, link.get("href"))

    def counts(self):
        """Each number of cases with its element, whether or not a macro has marked it."""
        for element in self.main.iter():
            if size := element.get("data-cases") or element.get("data-listed"):
                yield element, int(size)
        yield from self._unmarked(self.main)

    def _unmarked(self, block):
        pieces, blocks = [], []

        def read(element):
            pieces.append((element, element.text or ""))
            for child in element:
                is_marked = {"data-cases", "data-listed"} & set(child.attrib)
                is_quoted = child.tag in _QUOTED or _QUOTED_CLASSES & set(classes(child))
                if is_marked or is_quoted or child.tag not in _INLINE:
                    pieces.append((child, " | "))
                    blocks.extend([] if is_marked or is_quoted else [child])
                else:
                    read(child)
                pieces.append((element, child.tail or ""))

        read(block)
        pieces = [(element, re.sub(r"\s+", " ", text)) for element, text in pieces]
        text, owners = "".join(text for _, text in pieces), [each for each, text in pieces for _ in text]
        if block.tag == "td" and re.fullmatch(r"[\d,]+", text.strip()) and self._is_under_cases(block):
            yield owners[len(text.rstrip()) - 1], int(text.replace(",", ""))
        for found in COUNT.finditer(text):
            yield owners[found.end() - 1], int((found[1] or found[2]).replace(",", ""))
        for each in blocks:
            yield from self._unmarked(each)

    def _is_under_cases(self, cell):
        row = self.parents[cell]
        table = next(each for each in self.around(row) if each.tag == "table")
        column = table.findall("thead/tr[1]/th")[list(row).index(cell) :][:1]
        return any(_HEADINGS.fullmatch(words(heading)) for heading in [*column, row[0]])


class Reader:
    """`faults` has a line for each count or download that disagrees with its list."""

    def __init__(self, client, searches=()):
        self.client, self.searches = client, searches
        self.pages, self.faults, self.followed, self.downloads = {}, set(), Counter(), set()

    def open(self, address):
        address = address.partition("#")[0]
        if address not in self.pages:
            answer = self.client.get(address, follow_redirects=True)
            if answer.status_code != 200:
                self.faults.add(f"{address}: answers {answer.status_code}")
            self.pages[address] = Page(address, answer.text)
        return self.pages[address]

    def cases(self, address, scope=None):
        """The names that an address lists, on all its pages."""
        page = self.open(address)
        if scope is None:
            scope = page.ids.get(unquote(urlsplit(address).fragment), page.main)
        names = [words(each) for each in scope.iter() if "case" in classes(each)]
        following = page.main.find(".//a[@rel='next']")
        if following is None or not _is_paged(page, scope, following):
            return names
        later = page.target(following).partition("#")[0]
        name = next(each.get("id") for each in page.around(scope) if each.get("id"))
        return names + (self.cases(f"{later}#{name}") if name in self.open(later).ids else [])

    def crawl(self, *starts):
        """For each route: a few plain pages, its form's choices, and each set of filters in a link."""
        queue, seen, shapes = deque(starts), set(starts), Counter()
        while queue:
            page = self.open(queue.popleft())
            self.examine(page)
            route = _route(page.address)
            shapes[route, "form"] += (form := page.ids.get("filter")) is not None
            filtered = (
                list(self._filters(page, form)) if form is not None and shapes[route, "form"] == 1 else []
            )
            for address in [*filtered, *(page.target(each) for each in page.root.iterfind(".//a[@href]"))]:
                address = address.partition("#")[0]
                parts = urlsplit(address)
                if address in seen or parts.netloc or re.search(r"^/api/|^/docs|^/case/|\.\w+$", parts.path):
                    continue
                names = frozenset(name for name, _ in parse_qsl(parts.query)) - _SCOPE
                shapes[shape := (_route(address), names)] += 1
                seen.add(address)
                if address in filtered or shapes[shape] <= (1 if names else _PLAIN_PAGES):
                    queue.append(address)
        return self

    def _filters(self, page, form):
        action = urljoin(page.address, form.get("action")).partition("#")[0]
        kept = [(each.get("name"), each.get("value")) for each in form.iterfind(".//input[@type='hidden']")]
        choices = [(each.get("name"), each.get("value")) for each in form.iterfind(".//input[@type='radio']")]
        for menu in form.iter("select"):
            choices += [(menu.get("name"), each.get("value", words(each))) for each in menu.iter("option")]
        asked = [[choice] for choice in choices if choice[1] in _CHOICES]
        asked += [[("q", search)] for search in self.searches]
        asked += [[*asked[-1], *asked[0], ("opset", 13)]] if asked else []
        for pairs in asked:
            yield f"{action}?{urlencode([*kept, *pairs])}"

    def examine(self, page):
        for element, size in page.counts():
            if fault := size and self._check(page, element, size):
                self.faults.add(f"{page.address}: “{words(element)[:80]}” counts {size}, {fault}")
        for link in page.main.iterfind(".//a[@download]"):
            if urlsplit(address := page.target(link)).path.endswith(".csv"):
                self.downloads.add(_route(address))
                if fault := self._check_download(page, address):
                    self.faults.add(f"{page.address}: {address} {fault}")

    def _check(self, page, element, size):
        around = list(page.around(element))
        link = next((each for each in around if each.tag == "a" and each.get("href")), None)
        if link is not None:
            self.followed[_route(page.address)] += 1
            shown = [int(each.replace(",", "")) for each in re.findall(r"\d[\d,]*", words(element))]
            if shown and size not in shown:
                return "which it does not say"
            names = self.cases(page.target(link))
            return len(names) != size and f"but {page.target(link)} lists {len(names)}"
        if "data-listed" not in element.attrib:
            return "and is not a link"
        scope = next(each for each in around if each.tag in _LISTS)
        if re.search(r"[?&]page=", page.address) and page.main.find(".//a[@rel='prev']") is not None:
            return None  # its first page has answered for it
        names = self.cases(page.address, scope)
        is_cut_short = scope.find(f".//a[@data-cases='{size}']") is not None
        return size not in (len(names), len(set(names))) and not is_cut_short and f"but heads {len(names)}"

    def _check_download(self, page, address):
        rows = list(csv.DictReader(io.StringIO(self.client.get(address).content.decode("utf-8-sig"))))
        if _route(address) == "/api/v1/matrix.csv":
            held = {(row["operator"], row["run"]): [row["pass"], row["cases"]] for row in rows}
            shown = dict(_cells(page))
            held = {key: held[key] if shown.get(key) else [] for key in held}
        elif _route(address) == "/api/v1/support.csv":
            held = [f"{row['pass']}/{row['cases']}" for row in rows if row["cases"] != "0"]
            shown = re.findall(r"\d+/\d+", " ".join(map(words, page.ids["support"].iter("td"))))
        else:
            held = sorted(row["case"] for row in rows)
            first = re.sub(r"&?\bpage=\d+", "", page.address)
            lists = [
                name
                for name in ("results", "cases", "found", "slowdowns", "speed", *KINDS, *get_args(Shared))
                if name in page.ids
            ]
            shown = sorted(name for anchor in lists for name in self.cases(f"{first}#{anchor}"))
        return held != shown and f"holds {len(held)} entries, which are not the page's {len(shown)}"


def _is_paged(page, scope, following):
    """Whether the pager is that of this list, rather than of one beside it."""
    owner = next(each for each in page.around(following) if each.tag in ("section", "main"))
    return owner in page.around(scope) or scope in page.around(owner)


def _cells(page):
    runs = [each.get("id").removeprefix("column-") for each in page.main.iterfind(".//th[@class='backend']")]
    for row in page.ids["operators"]:
        for run, cell in zip(runs, row[1:], strict=True):
            figures = re.search(r"(\d+)/(\d+)", words(cell.find(".//a")))
            yield (words(row[0]), run), list(figures.groups()) if figures else []


def _route(address):
    return re.sub(r"(?<=s/)(?!\w+\.csv)[^/]+", "X", urlsplit(address).path)
