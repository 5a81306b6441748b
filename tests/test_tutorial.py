"""Follows docs/tutorial.md in one real shell, as a reader would."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
import pytest
from markdown_it import MarkdownIt

from support.command import OPVERDICT, clean_environment, end
from support.faults import wait_until
from support.ports import free_port, is_listening

pytestmark = pytest.mark.slow

TUTORIAL = Path(__file__).parent.parent / "docs/tutorial.md"
PORT_ON_THE_PAGE = "8000"
LEFT_OUT = "..."
END_OF_COMMAND = "the command exited with"


@dataclass
class Command:
    line: str
    shown: list[str] = field(default_factory=list)
    status: int = 0  # unless the page follows it with `echo $?`


@dataclass
class File:
    name: str
    content: str


@dataclass
class Link:
    url: str


def commands_in(block):
    commands = []
    lines = iter(block.splitlines())
    for line in lines:
        if line == "$ echo $?":
            commands[-1].status = int(next(lines))
        elif line.startswith("$ "):
            commands.append(Command(line.removeprefix("$ ")))
        else:
            commands[-1].shown.append(line)
    return commands


def steps_of(page):
    """Any block but a console's is a file, which the paragraph before it must name."""
    paragraph = ""
    for token in MarkdownIt().parse(page):
        if token.type == "inline":
            paragraph = token.content
            yield from map(Link, re.findall(r"<(http://127\.0\.0\.1:.+?)>", paragraph))
        elif token.type == "fence" and token.info == "console":
            yield from commands_in(token.content)
        elif token.type == "fence":
            yield File(re.search(r"Save this as `(.+)`:$", paragraph)[1], token.content)


def lines_missing_from(output, shown):
    """The shown lines must be printed in their order. Progress may be printed between them."""
    printed = iter(output.splitlines())
    missing = []
    for line in shown:
        pattern = ".*".join(map(re.escape, line.split(LEFT_OUT)))
        if line != LEFT_OUT and not any(re.fullmatch(pattern, candidate) for candidate in printed):
            missing.append(line)
    return missing


class Shell:
    def __init__(self, folder):
        # In a CI job, opverdict would take the commit from the job and not from the tutorial's repository.
        own = ("CI", "GITHUB_", "GITLAB_", "GIT_")
        variables = {name: value for name, value in clean_environment().items() if not name.startswith(own)}
        git_config = folder / "gitconfig"
        git_config.write_text("[user]\nname = test\nemail = test@example.com\n")
        variables["GIT_CONFIG_GLOBAL"] = str(git_config)
        variables["PATH"] = f"{OPVERDICT.parent}{os.pathsep}{variables['PATH']}"
        self.process = subprocess.Popen(
            ["bash"],
            cwd=folder,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )

    def run(self, line):
        """The command's exit status and output."""
        print(f"{{ {line}\n}} < /dev/null\necho {END_OF_COMMAND} $?", file=self.process.stdin, flush=True)
        output = ""
        for printed in self.process.stdout:
            if printed.startswith(END_OF_COMMAND):
                return int(printed.removeprefix(END_OF_COMMAND)), output
            output += printed
        pytest.fail(f"the shell ended at: {line}\n{output}")

    def save(self, file):
        _, folder = self.run("pwd")
        Path(folder.strip(), file.name).write_text(file.content, encoding="utf-8")


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path)
    yield shell
    end(shell.process)


def test_the_tutorial_goes_from_green_to_red_and_back(shell):
    port = free_port()
    page = TUTORIAL.read_text(encoding="utf-8").replace(PORT_ON_THE_PAGE, str(port))
    conclusions, browser = [], httpx2.Client(timeout=60, trust_env=False)

    for step in steps_of(page):
        if isinstance(step, File):
            shell.save(step)
        elif isinstance(step, Link):
            assert "tiny" in browser.get(step.url).raise_for_status().text, step.url
        else:
            status, output = shell.run(step.line)
            assert status == step.status, f"$ {step.line}\n{output}"
            assert lines_missing_from(output, step.shown) == [], f"$ {step.line}\n{output}"
            if step.line.endswith("&"):  # the service is up before a reader has typed the next line
                wait_until(lambda: is_listening(port), seconds=300)
            for link in re.findall(r"http://\S+/sign-in#\w+", output):
                assert browser.post(link.partition("#")[0], data={"token": link}).status_code == 303
            conclusions += re.findall(r"^Check \d+ of .+: (\w+)$", output, re.MULTILINE)

    browser.close()
    assert conclusions == ["success", "failure", "success"]
