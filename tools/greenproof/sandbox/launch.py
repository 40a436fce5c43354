"""Starting the command of `greenproof run`."""

import os
import subprocess

from msgspec import Struct

from greenproof.core.evidence import Isolation, Mode
from greenproof.core.finding import Unjudged
from greenproof.core.project import Project


class Ended(Struct, frozen=True):
    exit_code: int  # the command's, or 1 if that was 0 and it broke isolation
    isolation: Isolation
    breaches: list[str] = []


def launch(project: Project, command: list[str], mode: Mode, variables: dict[str, str]) -> Ended:
    """Run `command` to its end, with `variables` added to what it may see of the environment."""
    try:
        return Ended(subprocess.call(command, env=os.environ | variables), "none")
    except OSError as error:
        raise Unjudged(f"cannot start {command[0]}: {error.strerror}") from None
