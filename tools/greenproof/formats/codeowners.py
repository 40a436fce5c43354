"""CODEOWNERS, as GitHub and GitLab read it."""

import functools
import posixpath
import re
from typing import Any

from msgspec import Struct

from greenproof.core.project import Project, once

LOCATIONS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_TOKENS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_SECTION = re.compile(r"\^?\[[^\]]+\](?:\[\d+\])?(\s.*)?")  # GitLab's, with its default owners


class OwnerRule(Struct, frozen=True):
    pattern: str
    owners: tuple[str, ...]
    section: int = 0


@functools.cache
def _regex(pattern: str) -> Any:
    import re2  # `re` takes exponential time on a pattern with many stars

    anchor = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    parts = re.split(r"(\\.|\*\*/|\*\*|\*|\?)", re.sub(r"\*{3,}", "**", pattern.strip("/")))
    body = "".join(_TOKENS.get(part) or re2.escape(part.removeprefix("\\")) for part in parts)
    # Unlike in .gitignore, `docs/*` does not reach into the folders below.
    below = "/.+" if pattern.endswith("/") else "" if pattern.endswith("/*") else "(?:/.+)?"
    return re2.compile(f"(?s){anchor}{body}{below}".encode())


def parse_codeowners(text: str) -> list[OwnerRule]:
    rules = []
    section, defaults = 0, list[str]()
    for raw in text.splitlines():
        line = re.sub(r"(^|\s)#.*", "", raw).strip()
        if heading := _SECTION.fullmatch(line):
            section, defaults = section + 1, (heading[1] or "").split()
        elif line:
            pattern, *names = re.findall(r"(?:\\.|\S)+", line)
            rules.append(OwnerRule(pattern, tuple(n for n in names or defaults if "@" in n), section))
    return rules


def owners_in(rules: list[OwnerRule], path: str) -> tuple[str, ...]:
    """For a path from the top of the checkout. In each section the last rule that matches wins."""
    name = path.encode(errors="replace")
    last = {rule.section: rule.owners for rule in rules if _regex(rule.pattern).fullmatch(name)}
    return tuple(dict.fromkeys(owner for names in last.values() for owner in names))


def codeowners_file(project: Project) -> str | None:
    """The file in force, as a path of the project."""
    return next((project.relative(project.top / p) for p in LOCATIONS if (project.top / p).is_file()), None)


@once
def _rules(project: Project) -> list[OwnerRule]:
    path = codeowners_file(project)
    return parse_codeowners(project.text(path)) if path else []


def owners(project: Project, path: str) -> tuple[str, ...]:
    """Who owns a path of the project. Empty when nobody does."""
    prefix = project.root.relative_to(project.top).as_posix()
    return owners_in(_rules(project), posixpath.normpath(f"{prefix}/{path}"))
