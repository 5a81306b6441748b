"""Runs another program in a launched process's place, so that it too has a keeper."""

import os

from opverdict.core.errors import OpverdictError


def main(*command: str) -> None:
    try:
        os.execvp(command[0], command)
    except OSError as error:
        raise OpverdictError(f"cannot start {command[0]}: {error.strerror}") from error
