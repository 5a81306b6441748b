"""What to do about each problem that `backends check` finds."""

import builtins
import re
from collections.abc import Mapping

from opverdict.core.result import Outcome, Result

FOR_REPEAT = (
    "A later call must not depend on an earlier one. Look for inputs, outputs or state that are kept."
)
NOTHING_ANSWERED = (
    "no case was answered rightly, so nothing shows that the backend works",
    "If it declines them all, see that only true refusals count as such, and add an official case that it "
    "supports, as in `-n test_neg`.",
)

_BY_WORDS = {
    "No module named": "Add its package to `packages`, install it for the backend's `python`, or name its "
    'folder in env = { PYTHONPATH = "FOLDER" }.',
    "there is no program": "Correct the command's first item. A path starts at the folder of opverdict.toml, "
    "and a bare name is looked for on PATH.",
    "#! line ends in CRLF": "Save the script with LF line endings, and see that its #! line names an "
    "interpreter that is installed.",
    "does not begin with #!": "Build the program for this host, or begin the script with a #! line.",
    "compile_command made no program": "It must write an executable file into {build}, under the name that "
    "`command` begins with.",
    "version_command": "It must print the version and exit with 0. Try it in a terminal.",
    "but wrote no output_": "The program must write output_0.pb, output_1.pb and so on into {outputs} before "
    "it exits. A board's files must be copied back.",
    "exited with status 255": "If that is ssh's status, the board is out of reach. It must accept a key "
    "without asking anything, and SSH_AUTH_SOCK is not passed on.",
    "exited with status 127": "That is a shell's status for a program or library that it cannot find. Check "
    "the paths in the script, here and on the board.",
    "there is no backend": "Check the name, and run this in the folder of opverdict.toml.",
}
_BY_STEP = {
    "configuration": "Correct that setting. docs/backends.md lists them, under Defining a backend.",
    "lists": "Correct the list, or its path in `lists`. The other steps are tried without lists.",
    "environment": "Check `python` or `packages`, and that this host has the device and reaches the index.",
    "start": "Mend what the message names. docs/troubleshooting.md has the remedy for each message.",
}
_FOR_CANARIES = (
    "Make a float32 Add, Relu, Mul or Identity work, or decline all four. No run starts before that."
)
_TO_DECLINE = {
    "command": "exit with status 3, or match the last line of its stderr with `unsupported_messages`",
    "onnx-backend": "name the exception in `unsupported_errors`, or match its words with "
    "`unsupported_messages`",
    "converter": "have the function raise NotImplementedError",
}
_EXCEPTION = re.compile(r"while \w+: (\w*(?:Error|Exception))\b")
_TOO_BROAD = {*dir(builtins), "CalledProcessError"}


def _by_words(message: str) -> str | None:
    return next((remedy for words, remedy in _BY_WORDS.items() if words in message), None)


def for_broken(step: str, message: str) -> str:
    usual = _FOR_CANARIES if "a trivial" in message or "the trivial" in message else _BY_STEP["start"]
    return _by_words(message) or _BY_STEP.get(step, usual)


def for_versions(adapter: str, versions: Mapping[str, str]) -> str | None:
    if adapter == "command" and "program_version" not in versions:
        return "Set `version_command`, or a new runtime behind the same program will go unnoticed."
    if "unversioned" in versions.values():
        return "Give the module a __version__, so that runs tell its releases apart."
    return None if versions else "Return the runtime's version from the adapter's describe()."


def for_failure(adapter: str, result: Result) -> str:
    if result.outcome is Outcome.TIMEOUT:
        return "Raise `timeout` or `compile_timeout` if it is only slow. It must not wait for any input."
    if result.outcome is Outcome.CRASH:
        return "`opverdict reproduce` writes a script for a debugger, once you have run the case."
    if result.outcome is Outcome.WRONG:
        return (
            "See that values, types and shapes reach the runtime and come back unchanged, in the graph's "
            "order. If they do, the fault is the runtime's; if it computes in float16, set `precision`."
        )
    return _by_words(result.message) or (
        "This may be a fault of the runtime, or of a tool on this host such as an old compiler. Only if the "
        f"runtime means to decline the case, {_to_decline(adapter, result)}."
    )


def for_refusal(adapter: str, result: Result) -> str:
    if result.outcome in (Outcome.ERROR, Outcome.CRASH, Outcome.TIMEOUT):
        return f"Every missing operator will count as a failure. To decline, {_to_decline(adapter, result)}."
    return "It gave an answer that it cannot have computed. See that it runs the model that it is given."


def _to_decline(adapter: str, result: Result) -> str:
    raised = _EXCEPTION.match(result.message)
    if adapter == "onnx-backend" and raised:
        if raised[1] in _TOO_BROAD:
            return f"match its own words with `unsupported_messages`, since faults raise {raised[1]} too"
        return f'set unsupported_errors = ["{raised[1]}"], unless faults raise that too'
    return _TO_DECLINE.get(
        adapter, "raise Unsupported in the adapter, or recognise the error in is_refusal()"
    )
