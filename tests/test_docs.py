"""The manual's links lead somewhere, and its reference pages leave nothing out."""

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
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SOURCES = [ROOT / "app/opverdict_app", ROOT / "workers/opverdict"]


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


def first_cells_of(name):
    return " ".join(re.findall(r"^\| (`.+?) \|", text_of(name), re.MULTILINE))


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
    first_cells = first_cells_of("cli.md")

    assert "token create" in commands
    assert [name for name in commands if not re.search(f"`{name}[ `]", first_cells)] == []


def test_every_variable_is_listed():
    source = "".join(file.read_text(encoding="utf-8") for folder in SOURCES for file in folder.rglob("*.py"))
    variable = re.compile(r"OPVERDICT_[A-Z_]+")

    assert set(variable.findall(source)) == set(variable.findall(text_of("cli.md")))


def test_every_route_is_listed():
    paths = create_app(SimpleNamespace(database=None, config=Config())).openapi()["paths"]
    routes = {re.sub(r"{\w+}", "ID", path.replace("{digest}", "DIGEST")) for path in paths}

    assert routes | {"/metrics"} == set(re.findall(r"/[\w/.]+", first_cells_of("api.md")))


def test_every_package_is_in_the_layout():
    packages = {file.parent.name for folder in SOURCES for file in folder.glob("*/__init__.py")}

    assert packages == set(re.findall(r"^  (\w+)/ ", text_of("architecture.md"), re.MULTILINE))
