"""The manual's links lead somewhere, its reference is complete, and the messages that it quotes are real."""

import ast
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
from markdown_it import MarkdownIt

from opverdict_app.base.config import Config
from opverdict_app.cli.main import app
from opverdict_app.server.app import create_app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SOURCES = [ROOT / "app/opverdict_app", ROOT / "workers/opverdict"]
VARIES = "…"


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    inline = [child for token in parse(page) for child in token.children or []]
    targets = [child.attrGet("href") or child.attrGet("src") for child in inline]
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = parse(page)
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def reference_section(heading):
    return text_of("reference.md").split(f"\n## {heading}\n")[1].split("\n## ")[0]


def first_cells_of(text):
    return re.findall(r"^\| (`.+?) \|", text, re.MULTILINE)


def source_texts():
    return [file.read_text(encoding="utf-8") for folder in SOURCES for file in folder.rglob("*.py")]


def wording_of(node):
    """A string's text as the troubleshooting page writes it, with VARIES for each field of an f-string."""
    if isinstance(node, ast.JoinedStr):
        return "".join(part.value if isinstance(part, ast.Constant) else VARIES for part in node.values)
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return ""


def is_quoted_from(quote, wording):
    """A quote may leave out the start or the end of a message, or any part of it where it has VARIES."""
    return bool(re.search(".*".join(map(re.escape, quote.strip(VARIES).split(VARIES))), wording, re.DOTALL))


@pytest.fixture(scope="module")
def source_nodes():
    return [node for text in source_texts() for node in ast.walk(ast.parse(text))]


@pytest.fixture
def quotes():
    return [cell.strip("`") for cell in first_cells_of(text_of("troubleshooting.md"))]


def commands_of(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from (f"{name} {inner}" for inner in commands_of(command))
        else:
            yield name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


def test_the_readme_reaches_every_page():
    reached = {ROOT / link.partition("#")[0] for link in links(PAGES[0])}

    assert set(PAGES[1:]) - reached == set()


def test_every_command_is_listed():
    commands = list(commands_of(typer.main.get_command(app)))
    first_cells = " ".join(first_cells_of(reference_section("Commands")))

    assert "token create" in commands
    assert [name for name in commands if not re.search(f"`{name}[ `]", first_cells)] == []


def test_every_variable_is_listed():
    source = "".join(source_texts())
    variable = re.compile(r"OPVERDICT_[A-Z_]+")

    assert set(variable.findall(source)) == set(variable.findall(reference_section("Environment variables")))


def test_every_route_is_listed():
    paths = create_app(SimpleNamespace(database=None, config=Config())).openapi()["paths"]
    routes = {re.sub(r"{\w+}", "ID", path.replace("{digest}", "DIGEST")) for path in paths}
    first_cells = " ".join(first_cells_of(reference_section("The JSON API")))

    assert routes | {"/metrics"} == set(re.findall(r"/[\w/.]+", first_cells))


def test_every_message_that_troubleshooting_quotes_is_in_the_source(source_nodes, quotes):
    wordings = {wording_of(node) for node in source_nodes}

    assert "no case is selected" in quotes
    assert [quote for quote in quotes if not any(is_quoted_from(quote, text) for text in wordings)] == []


def test_troubleshooting_explains_every_way_for_a_backend_to_be_broken(source_nodes, quotes):
    calls = [node for node in source_nodes if isinstance(node, ast.Call) and node.args]
    reasons = {wording_of(call.args[0]) for call in calls if ast.unparse(call.func) == "BrokenBackend"} - {""}

    assert "the driver finds no device" in reasons
    assert [text for text in reasons if not any(is_quoted_from(quote, text) for quote in quotes)] == []


def test_every_package_is_in_the_layout():
    packages = {file.parent.name for folder in SOURCES for file in folder.glob("*/__init__.py")}

    assert packages == set(re.findall(r"^  (\w+)/ ", text_of("architecture.md"), re.MULTILINE))
