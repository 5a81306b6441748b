"""What a CI job asks of the service."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from opverdict.core.errors import OpverdictError
from opverdict.core.text import printable, shorten

MAX_HISTORY = 1000  # commits in one request
MAX_EXPECTATIONS = 8 << 20  # characters; some 30,000 entries
# Installers take a name with one of these endings for a file.
_ARCHIVES = tuple(".whl .zip .tar .gz .tgz .bz2 .tbz .xz .txz .lz .tlz .lzma .zst".split())  # noqa: SIM905

Model = TypeVar("Model", bound=BaseModel)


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
    is_free_text = any(version.operator == "===" for version in parsed.specifier)
    if parsed.url or parsed.marker or is_free_text or parsed.name.lower().endswith(_ARCHIVES):
        raise ValueError("may have only a name, extras and versions; upload a wheel instead of naming one")
    return str(parsed)


Label = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_plain)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Package = Annotated[str, Field(max_length=200), AfterValidator(_requirement)]
Parents = Annotated[list[Label], Field(max_length=32)]
Priority = Literal["high", "normal", "low"]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def faults_of(error: ValidationError) -> str:
    faults = [
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        for fault in error.errors(include_input=False)
    ]
    return printable(shorten("; ".join(faults)))


def checked(model: type[Model], fields: Mapping[str, Any], preface: str = "") -> Model:
    """For what a user typed."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise OpverdictError(preface + faults_of(error)) from None


class Build(Message):
    """What to install in place of a backend's own runtime."""

    packages: list[Package] = Field(default=[], max_length=20, description="Such as `onnxruntime==1.26.0`.")
    wheels: list[Digest] = Field(default=[], max_length=10, description="The SHA-256 of each uploaded wheel.")


class Commit(Message):
    """Which commit is under test, and where it stands."""

    project: Label
    commit: Label
    parents: Parents | None = None
    branch: Label | None = None
    pull_request: int | None = Field(None, ge=1, lt=2**31)
    merge_base: Label | None = Field(None, description="Of a pull request and its target.")
    target: Label | None = Field(None, description="The branch that a pull request is to be merged into.")
    head: Label | None = Field(None, description="The pull request's own tip, if `commit` is a trial merge.")
    in_merge_queue: bool | None = Field(
        None, description="Such a check neither supersedes nor is superseded."
    )
    committed_at: int | None = Field(
        None, ge=0, lt=2**53, description="The committer date of a pull request's tip, in seconds since 1970."
    )
    is_tip: bool | None = Field(
        None, description="The branch or pull request stands at this commit, or at `head`, at this moment."
    )
    history: dict[Label, Parents] = Field(
        {}, max_length=MAX_HISTORY, description="The parents of earlier commits, to bridge untested ones."
    )


class CheckedCommit(Commit):
    expectations: str | None = Field(
        None, max_length=MAX_EXPECTATIONS, description="The text of the commit's expectations file."
    )


class CheckRequest(CheckedCommit, Build):
    backends: list[Label] = Field(min_length=1, max_length=50)
    suites: list[Label] = Field(["onnx"], min_length=1, max_length=20)
    priority: Priority | None = Field(None, description="Among its project's checks. Default: `normal`.")


class BuildRequest(Commit, Build):
    """The build of a commit that is not checked."""
