"""An offline job can reach no secret, and its token cannot write."""

from collections.abc import Iterator

from greenproof.core.finding import Finding
from greenproof.core.globs import name_matches
from greenproof.core.project import Project
from greenproof.formats.actions.model import Job
from greenproof.formats.steps import StepRun, job_steps, permissions, run_mode, secret_flow
from greenproof.formats.steps.secret_flow import Reach


def _may_test(run: StepRun) -> bool:
    return bool(run.problem) or any(
        command.is_test or run_mode(command) or (command.opaque and _sounds_like_tests(str(command)))
        for command in run.commands
    )


def _sounds_like_tests(command: str) -> bool:
    return "test" in command.lower() or command.startswith(("nox", "tox", "make", "just", "$"))


def _fix(reach: Reach, is_allowed: bool) -> str:
    if reach.kind == "inherit":
        return "remove `secrets: inherit`, and pass by name what other jobs need"
    if is_allowed:
        return "set it only in the `env` or `with` of the step that needs it"
    admit = (
        ""
        if reach.secret == secret_flow.EVERY_SECRET
        else ", or name it in `offline.allow-secrets` if only a step that runs no tests needs it"
    )
    return f"move it to a job that is not offline{admit}"


def _secrets(project: Project, job: Job) -> Iterator[Finding]:
    allowed = [name.upper() for name in project.settings.offline.allow_secrets]
    for reach in (*secret_flow.reaches(project, job), *secret_flow.inherited_by(project, job)):
        is_allowed = any(name_matches(reach.secret, name) for name in allowed)
        testing = next(filter(_may_test, reach.steps), None)
        if is_allowed and not testing:
            continue
        target = (
            f"the step `{testing.step.label}`, which runs tests,"
            if testing and is_allowed
            else f"the offline job `{job.id}`"
        )
        message, key = f"{reach.what} reaches {target} through {reach.through}", f"{job.id}|{reach.secret}"
        if reach.kind == "checkout":
            fix = "set `persist-credentials: false` under the step's `with`"
            yield Finding("offline/checkout-token", message, reach.place, fix, key)
        else:
            yield Finding("offline/secret-in-job", message, reach.place, _fix(reach, is_allowed), key)


def _environments(project: Project, job: Job) -> Iterator[Finding]:
    for each in dict.fromkeys((job, *(run.job for run in job_steps(project, job)))):
        if (node := each.node.get("environment")) and not node.is_null:
            message = (
                f"the offline job `{each.id}` has an `environment`, which gives it that environment's secrets"
            )
            fix = "remove `environment`, and deploy from another job"
            yield Finding(
                "offline/secret-in-job", message, each.place_of("environment"), fix, f"{each.id}|environment"
            )


def _permissions(project: Project, job: Job) -> Iterator[Finding]:
    for grant in permissions.grants(project, job):
        if grant.level == "write":
            power = (
                "get credentials from a cloud provider"
                if grant.scope == "id-token"
                else "write with its token"
            )
            cause = (
                "sets no `permissions`, so it may be able to"
                if grant.is_default
                else f"has `{grant}`, so it can"
            )
            message, fix = (
                f"the offline job `{job.id}` {cause} {power}",
                "give the job `permissions: {contents: read}`",
            )
            yield Finding("offline/write-permission", message, grant.place, fix, f"{job.id}|{grant.scope}")


def reachable_secrets(project: Project, job: Job) -> Iterator[Finding]:
    yield from _secrets(project, job)
    yield from _environments(project, job)
    yield from _permissions(project, job)
