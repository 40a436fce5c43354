"""The options and settings of pytest's retry plugins."""

import re
from collections.abc import Iterator, Sequence

from greenproof.core.finding import Finding, Place
from greenproof.core.project import Project
from greenproof.formats.pytest_config import PytestConfig, pytest_configs

RETRY_FIX = "remove it; find the cause with `greenproof quarantine diagnose`, or list the test with `add`"
# Each option that takes a count, with the highest count that means one try.
_COUNTS = {"--reruns": 0, "--force-reruns": 0, "--retries": 0, "--rerun-class-max": 0, "--max-runs": 1}
_INI_KEYS = ("reruns", "retries")


def _is_on(count: str, single: int = 0) -> bool:
    return not (count.strip().isdecimal() and int(count) <= single)


def retry_option(words: Sequence[str]) -> int | None:
    """The index of the first of pytest's arguments that switches retries on. A later count overrides."""
    last: dict[str, tuple[int, str]] = {}
    for index, word in enumerate(words):
        name, equals, count = word.partition("=")
        if name in _COUNTS:
            last[name] = index, count if equals else "".join(words[index + 1 : index + 2])
        elif override := re.fullmatch(r"(-o|--override-ini=)?(reruns|retries)=(.*)", word):
            if override[1] or (index and words[index - 1] in ("-o", "--override-ini")):
                last[override[2]] = index, override[3]
        elif word == "--force-flaky":
            last.setdefault("--max-runs", (index, "2"))
    return min((i for name, (i, count) in last.items() if _is_on(count, _COUNTS.get(name, 0))), default=None)


def _find_text(project: Project, path: str, pattern: str) -> Place:
    """The first match that is not in a comment."""
    for number, line in enumerate(project.text(path).splitlines(), 1):
        if match := re.search(pattern, re.sub(r"(^|\s)[#;].*", "", line)):
            return Place(path, number, match.start() + 1, len(match[0]))
    return Place(path)


def option_finding(word: str, place: Place) -> Finding:
    name = re.sub(r"^(-o|--override-ini=)|=.*", "", word)
    return Finding(
        "quarantine/retry", f"`{name}` runs failed tests again, which hides a race", place, RETRY_FIX
    )


def _in_config(project: Project, path: str, config: PytestConfig) -> Iterator[Finding]:
    words = config.words("addopts")
    if (index := retry_option(words)) is not None:
        yield option_finding(words[index], _find_text(project, path, re.escape(words[index])))
    for key in _INI_KEYS:
        if _is_on(str(config.options.get(key) or 0)):
            yield option_finding(key, _find_text(project, path, rf"(?<![\w-]){key}(?=\W*[=:])"))


def in_pytest_settings(project: Project) -> Iterator[Finding]:
    for config in pytest_configs(project).values():
        if config.path:
            yield from _in_config(project, config.path, config)
