"""An offline job can reach no secret, and its token cannot write."""

import re
from collections.abc import Iterator

from greenproof.core.finding import Finding
from greenproof.core.globs import name_matches
from greenproof.core.project import Project
from greenproof.formats.shell.results import Command
from greenproof.formats.steps import Chain, StepRun, chain_steps, permissions, run_mode
from greenproof.formats.steps.secret_flow import EVERY_SECRET, Source, inherits, reach_of

_ABOUT_TESTS = re.compile(r"(?i)(?<![a-z])(py|unit|run)?tests?(?![a-z])")
_ABOUT_RESULTS = re.compile(
    r"(?i)result|report|upload|publish|comment|summary|coverage|annotat|setup|install"
)
_TASK_RUNNERS = ("nox", "tox", "make", "just")


def _names_tests(text: str) -> bool:
    return bool(_ABOUT_TESTS.search(text) and not _ABOUT_RESULTS.search(text))


def _may_be_tests(command: Command) -> bool:
    if run_mode(command) or command.is_test:
        return bool(run_mode(command)) or not command.hollow(command.program)
    if not command.opaque:
        return command.argv[1:2] == ("test",) and not command.followed  # `go test`, `cargo test`
    is_computed = command.program.startswith("$") and not command.argv[0].startswith("$(")
    leading = " ".join(command.argv[:4]).partition(" -")[0]
    return is_computed or command.program in _TASK_RUNNERS or any(map(_names_tests, leading.split()))


def _may_test(run: StepRun) -> bool:
    return (
        bool(run.problem)
        or any(map(_may_be_tests, run.commands))
        or ("pytest" in run.step.action and _names_tests(run.step.action))
    )


def _fix(source: Source, is_allowed: bool) -> str:
    if source.kind == "checkout":
        return "set `persist-credentials: false` under the step's `with`"
    if source.kind == "inherit":
        return "remove `secrets: inherit`, and pass by name what other jobs need"
    if is_allowed and source.through in ("$GITHUB_ENV", "a file"):
        return "do not leave it for later steps, or move that step after the tests"
    if is_allowed:
        return "set it only in the `env` or `with` of the step that needs it"
    if source.secret == EVERY_SECRET:
        return "move it to a job that is not offline"
    admit = "name it in `offline.allow-secrets` if only a step that runs no tests needs it"
    return f"move it to a job that is not offline, or {admit}"


def _secrets(project: Project, chain: Chain) -> Iterator[Finding]:
    job, reach = chain[-1], reach_of(project, chain)
    if chain[:-1] and all(map(inherits, chain[:-1])) and (inherited := inherits(chain[-2])):
        reach = reach | {inherited: []}
    allowed = [name.upper() for name in project.settings.offline.allow_secrets]
    testing = set(filter(_may_test, chain_steps(project, chain))) if reach else set()
    for source, runs in reach.items():
        target = f"the offline job `{job.id}`"
        if is_allowed := any(name_matches(source.secret, name) for name in allowed):
            if not (run := next((each for each in runs if each in testing), None)):
                continue
            target = f"the step `{run.step.label}`, which runs tests,"
        rule = "offline/checkout-token" if source.kind == "checkout" else "offline/secret-in-job"
        message = f"{source.what} reaches {target} through {source.through}"
        yield Finding(rule, message, source.place, _fix(source, is_allowed), f"{job.id}|{source.secret}")


def _environments(project: Project, chain: Chain) -> Iterator[Finding]:
    for job in dict.fromkeys((chain[-1], *(run.job for run in chain_steps(project, chain)))):
        if (node := job.node.get("environment")) and not node.is_null:
            message = (
                f"the offline job `{job.id}` has an `environment`, which gives it that environment's secrets"
            )
            place, fix = job.place_of("environment"), "remove `environment`, and deploy from another job"
            yield Finding("offline/secret-in-job", message, place, fix, f"{job.id}|environment")


def _permissions(project: Project, chain: Chain) -> Iterator[Finding]:
    job, fix = chain[-1], "give the job `permissions: {contents: read}`"
    for grant in permissions.grants(project, chain):
        if grant.level == "write":
            cause = f"has `{grant}`, so it can"
            if grant.is_default:
                cause = "sets no `permissions`, so it may be able to"
            power = "write with its token"
            if grant.scope == "id-token":
                power = "get credentials from a cloud provider"
            message = f"the offline job `{job.id}` {cause} {power}"
            yield Finding("offline/write-permission", message, grant.place, fix, f"{job.id}|{grant.scope}")


def reachable_secrets(project: Project, chain: Chain) -> Iterator[Finding]:
    yield from _secrets(project, chain)
    yield from _environments(project, chain)
    yield from _permissions(project, chain)
