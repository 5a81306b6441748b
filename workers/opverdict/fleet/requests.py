"""What a CI job asks of the service."""

from typing import Annotated

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from opverdict.core.text import printable

MAX_HISTORY = 1000  # commits in one request


def _plain(text: str) -> str:
    if printable(text) != text or "\n" in text or text != text.strip():
        raise ValueError("must be one line of printable text, without spaces around it")
    return text


def _requirement(text: str) -> str:
    """A name and versions from the worker's own index. A URL would let a token fetch code from anywhere."""
    try:
        parsed = Requirement(text)
    except (InvalidRequirement, RecursionError):
        raise ValueError("must be a requirement, such as onnxruntime==1.26.0") from None
    if parsed.url or parsed.marker or parsed.name.lower().endswith((".whl", ".zip", ".gz", ".tgz", ".tar")):
        raise ValueError("may have only a name, extras and versions; upload a wheel instead of naming one")
    return str(parsed)


Label = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_plain)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Package = Annotated[str, Field(max_length=200), AfterValidator(_requirement)]
Parents = Annotated[list[Label], Field(max_length=32)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Build(Message):
    """What to install in place of a backend's own runtime."""

    packages: list[Package] = Field([], max_length=20, description="Such as `onnxruntime==1.26.0`.")
    wheels: list[Digest] = Field([], max_length=10, description="The SHA-256 of each uploaded wheel.")


class Commit(Message):
    """Which commit is under test, and where it stands."""

    project: Label
    commit: Label
    parents: Parents | None = None
    branch: Label | None = None
    pull_request: int | None = Field(None, ge=1, lt=2**31)
    merge_base: Label | None = Field(None, description="Of a pull request and its target.")
    history: dict[Label, Parents] = Field(
        {}, max_length=MAX_HISTORY, description="The parents of earlier commits, to bridge untested ones."
    )


class CheckRequest(Commit, Build):
    backends: list[Label] = Field(min_length=1, max_length=50)
    suites: list[Label] = Field(["onnx"], min_length=1, max_length=20)
