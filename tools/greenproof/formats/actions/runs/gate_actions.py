"""Published actions whose verdict is known: those that turn their job's `needs` into a pass or a failure."""

import re
from collections.abc import Callable
from typing import Any

from greenproof.formats.actions.expressions.functions import format_text, from_json
from greenproof.formats.actions.expressions.syntax import ExpressionError
from greenproof.formats.actions.expressions.values import UNKNOWN
from greenproof.formats.actions.model import Step, scalars
from greenproof.formats.actions.symbolic.combinations import possible_texts
from greenproof.formats.actions.symbolic.evaluate import Scope
from greenproof.formats.actions.symbolic.solver import FALSE, TRUE
from greenproof.formats.actions.symbolic.values import Deferred

MAX_LISTS = 4096  # combinations of the conditions in a computed list of jobs


class Verdict:
    """`passes` is None when the inputs cannot be read. `unsure()`: a name is in an unknown list."""

    def __init__(self, scope: Scope, inputs: dict[str, Any], unsure: Callable[[], int]) -> None:
        self.scope, self.logic, self.inputs, self.unsure = scope, scope.logic, inputs, unsure
        self.passes: int | None = None
        self.may_fail: dict[str, int] = {}

    def _object(self, key: str) -> dict[str, Any] | None:
        value = self.inputs.get(key)
        if (
            isinstance(value, Deferred)
            and value.function is format_text
            and str(value.args[0]).strip() == "{0}"
        ):
            value = value.args[1]
        try:
            value = self.scope.convert("fromjson", [value])
        except ExpressionError:
            return None
        return value if isinstance(value, dict) else None

    def _list(self, key: str, separator: str) -> Callable[[str], int]:
        if (whole := self._object(key)) is not None:
            return lambda name: TRUE if name in whole else FALSE
        texts = possible_texts(self.logic, self.inputs.get(key), MAX_LISTS)
        lists = [(holds, _names(text, separator)) for holds, text in texts]
        unread = self.logic.any(*(holds for holds, text in texts if UNKNOWN in text))
        maybe = FALSE if unread == FALSE else self.logic.all(unread, self.unsure())
        return lambda name: self.logic.any(maybe, *(holds for holds, names in lists if name in names))

    def judge(self, jobs_key: str, skips_key: str, failures_key: str, separator: str) -> None:
        if (jobs := self._object(jobs_key)) is None:
            return
        logic, accepted = self.logic, []
        may_skip, may_fail = self._list(skips_key, separator), self._list(failures_key, separator)
        for name, job in jobs.items():
            result = self.scope.index(job, "result")
            success, skipped = (self.scope.test("==", result, kind) for kind in ("success", "skipped"))
            self.may_fail[name] = may_fail(name)
            anything = logic.all(may_fail(name), logic.any(-may_skip(name), self._is_guess(may_skip(name))))
            accepted.append(logic.any(success, logic.all(skipped, may_skip(name)), anything))
        self.passes = logic.all(*accepted) if jobs else FALSE

    def _is_guess(self, listed: int) -> int:
        return TRUE if abs(listed) in self.logic.doubts else FALSE


def _names(text: str, separator: str) -> set[str]:
    try:
        value = from_json(text)
    except ExpressionError:
        value = None
    return (
        set(map(str, value)) if isinstance(value, list | dict) else set(map(str.strip, text.split(separator)))
    )


# The inputs for the jobs, those that may be skipped and those that may fail, and what separates names.
_GATE_ACTIONS = {
    "re-actors/alls-green": ("jobs", "allowed-skips", "allowed-failures", ","),
    "matrix-org/done-action": ("needs", "skippable", "", "\n"),
}
_JS_FAILURE = r"(?:core\.setFailed\(|throw\b|process\.exit\([1-9])"
_PYTHON_FAILURE = re.compile(
    r"""(?:(?:import \w+|print\([^()]*\))[;\n]\s*)*"""
    r"""(?:(?:sys\.)?exit|raise SystemExit)\((?:[1-9]|"[^"]+"|'[^']+')\)"""
)
_ONLY_REPORTS = re.compile(
    r"slack|discord|teams|telegram|notif|comment|mail|artifact|summary|checkout|setup-"
)


def gate_inputs(step: Step) -> tuple[str, str, str, str] | None:
    """What `Verdict.judge` needs to know, if the step is one of these actions."""
    if step.action == "mergifyio/gha-mergify-ci" and list(scalars(step.input("action"))) == ["wait-jobs"]:
        return "jobs", "jobs", "", ","  # it calls alls-green, and lets every job be skipped
    return _GATE_ACTIONS.get(step.action)


def always_fails(action: str, script: str) -> bool:
    first = rf"\s*(?:(?:console|core)\.\w+\(.*\n\s*)*?{_JS_FAILURE}"
    return action == "actions/github-script" and re.match(first, script) is not None


def is_failing_python(step: Step) -> bool:
    script = (step.run or "").strip()
    if inline := re.fullmatch(r"""python[\d.]* -c (["'])(.*)\1""", script):
        script = inline[2]
    elif not (shell := step.run_setting("shell")) or shell.text != "python":
        return False
    return _PYTHON_FAILURE.fullmatch(script) is not None


def can_judge(action: str, script: str) -> bool:
    """Whether an unknown action that is told the results might fail because of them."""
    if action == "actions/github-script":
        return re.search(rf"{_JS_FAILURE}|require\(|import\(", script) is not None
    return not _ONLY_REPORTS.search(action)
