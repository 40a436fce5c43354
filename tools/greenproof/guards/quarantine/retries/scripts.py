"""Retries in Makefiles, tox, scripts and other systems' CI files, whether or not a workflow calls them."""

import contextlib
import re
import sys
from collections.abc import Iterator

from greenproof.core.cache import cached_map
from greenproof.core.finding import Finding, Place, Problem, Unjudged
from greenproof.core.project import Project
from greenproof.guards.quarantine.retries.options import RETRY_FIX, option_finding, retry_option

_SCRIPTS = re.compile(
    r"(?:^|/)(?:(?:GNUm|[Mm])akefile|\.?[Jj]ustfile|Jenkinsfile|Dockerfile[^/]*|noxfile\.py|tasks\.py|\.envrc"
    r"|run_?tests?\.py|package\.json"
    r"|(?:tox|hatch|pixi|mise|pyproject)\.toml|tox\.ini|setup\.cfg|[^/]+\.(?:mk|sh|bash|ps1|bat)"
    r"|(?:\.gitlab-ci|\.travis|azure-pipelines|bitbucket-pipelines|Taskfile|buildspec|cloudbuild"
    r"|(?:docker-)?compose)[^/]*\.ya?ml|\.(?:circleci|buildkite|gitlab)/.*\.ya?ml|(?:scripts?|bin|\.?ci)/[^/.]+)$"
)
_OPTIONS = re.compile(
    r"--(?:force-)?(?:reruns|retries|flaky|rerun-class-max|max-runs)\b|\b(?:reruns|retries)="
)
_ONLY_PYTESTS = ("--reruns", "--force-reruns", "--force-flaky", "--rerun-class-max")
_MAY_REPEAT = re.compile(r"\|\||\b(?:for|while|until|if !|retry)\b|--lf\b|--last-failed")
_NOT_FOLLOWED = ("ustfile", "Jenkinsfile", ".toml", ".yml", ".yaml")
_SECOND_TRY = (
    r"\b((?:\S+ (?:run|-m) )?pytest)\b([^|;&]*?) *\|\| *\1"
    r"(?:\2|[^|;&]*--(?:lf|last-failed)\b[^|;&]*)[^\w;&]*$"
)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each with its offset. Comments and continuations become spaces, so that offsets stay."""
    text = re.sub(r"(?m)(?:^|(?<=\s))#.*|\\\r?\n", lambda match: " " * len(match[0]), text)
    return ((match.start(), match[0]) for match in re.finditer(r".+", text))


def _flags(path: str, text: str) -> Iterator[Finding]:
    """pip and curl have `--retries` too, so that one counts only after `pytest`."""
    for offset, line in _logical_lines(text) if _OPTIONS.search(text) else ():
        if not _OPTIONS.search(line) or re.match(r"\W*(echo|printf|print|help|description)\b", line):
            continue
        tokens = list(re.finditer(r"""--?[^\s"',\[\]()]+|[^\s"',\[\]()=]+(?:=\d+)?""", line))
        index = retry_option([token[0] for token in tokens])
        if index is not None:
            word, start = tokens[index][0], offset + tokens[index].start()
            command = re.split(r"&&|;|\|", line[: tokens[index].start()])[-1].lower()
            if word.startswith(_ONLY_PYTESTS) or ("pytest" in command and " install " not in command):
                column = start - text.rfind("\n", 0, start)
                yield option_finding(word, Place(path, text.count("\n", 0, start) + 1, column, len(word)))


def _second_tries(path: str, text: str) -> Iterator[Finding]:
    """`pytest || pytest --lf`, in a format whose commands are not followed."""
    if path.endswith(_NOT_FOLLOWED) and ".gitlab" not in path and not path.endswith("tox.toml"):
        for offset, line in _logical_lines(text):
            if "||" in line and len(line) < 1_000 and re.search(_SECOND_TRY, line):
                message = "the tests run a second time when they fail, which hides a race"
                yield Finding(
                    "quarantine/retry", message, Place(path, text.count("\n", 0, offset) + 1), RETRY_FIX
                )


def in_scripts(project: Project) -> Iterator[Finding | Problem]:
    jobs = []
    for path in filter(_SCRIPTS.search, project.files):
        with contextlib.suppress(Unjudged):  # a compiled program in bin/
            text = project.text(path)
            yield from _flags(path, text)
            if "pytest" in text.lower() and _MAY_REPEAT.search(text):
                yield from _second_tries(path, text)
                jobs.append((path, text))

    def follow(path: str, text: str) -> list[Finding]:
        from greenproof.guards.quarantine.retries.following import repeats_in  # a warm cache never needs it

        return list(repeats_in(project, path, text))

    for found in cached_map(
        project.root, "quarantine-scripts", follow, jobs, list[Finding], pool_bytes=sys.maxsize
    ):
        yield from [found] if isinstance(found, Problem) else found
