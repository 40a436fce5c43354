"""The machine that a job runs on, as far as its `runs-on` labels tell."""

import re
from typing import Any

from greenproof.formats.actions.model import Job, Step
from greenproof.formats.actions.symbolic.combinations import possible_texts
from greenproof.formats.actions.symbolic.evaluate import Scope
from greenproof.formats.actions.symbolic.values import Deferred, Partial, Unknown, varies

_SYSTEMS = {
    "Windows": r"windows|(?<![a-z])win(?![a-z])",
    "macOS": r"macos|darwin|osx|(?<![a-z])mac(?![a-z])",
    "Linux": r"ubuntu|linux|debian|alpine|fedora|centos|rhel|ubicloud",
}
_ONLY_IN_BASH = r"\b(?:sudo|apt|export|source|then|done)\b|\bset [-+]|\$\{?GITHUB_|\\\n|\.sh\b|\bbin/"


def _system(labels: str, job: Job) -> Any:
    for system, pattern in _SYSTEMS.items():
        if re.search(pattern, labels):
            return system
    return "Linux" if job.node.get("container") else Unknown("runner.os", never=("",))


def _processor(labels: str) -> Any:
    if re.search(r"\barm(?:64)?\b|aarch64", labels):
        return "ARM64"
    is_hosted = re.fullmatch(r"(?:ubuntu|windows)-(?:latest|[\d.]+)", labels)
    return "X64" if is_hosted else Unknown("runner.arch", never=("",))


def runner_context(scope: Scope, job: Job) -> Partial:
    logic, runs_on = scope.logic, scope.read(job.node.get("runs-on"))
    labels = possible_texts(logic, Deferred(str, [runs_on]) if varies(runs_on) else str(runs_on))
    system = logic.choice((holds, _system(text.lower(), job)) for holds, text in labels)
    processor = logic.choice((holds, _processor(text.lower())) for holds, text in labels)
    return Partial("runner", {"os": system, "arch": processor})


def may_be_windows(step: Step) -> bool:
    """For a runner whose labels name no system. Any script that only bash can run settles it."""
    scripts = (other.run or "" for other in step.owner.steps if not other.run_setting("shell"))
    return isinstance(step.owner, Job) and not re.search(_ONLY_IN_BASH, "\n".join(scripts))
