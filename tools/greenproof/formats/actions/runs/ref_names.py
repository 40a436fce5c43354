"""The branch and tag names that a workflow tells apart."""

import re
from collections.abc import Iterator

from greenproof.core.globs import name_matches
from greenproof.core.project import Project, once
from greenproof.formats.actions.filters import distinguishing_names, glob_matches, patterns_of
from greenproof.formats.actions.footprint import main_branch
from greenproof.formats.actions.model import (
    Action,
    Workflow,
    scalars,
)
from greenproof.formats.actions.parts import parts_of
from greenproof.formats.yaml_tree import Node

_FILTERS = ("branches", "branches-ignore", "tags", "tags-ignore")
_ABOUT_A_REF = re.compile(r"\bref\b|ref_name|base_ref|head_branch|tag_name", re.IGNORECASE)


def _fragments(node: Node) -> Iterator[str]:
    for text in scalars(node):
        yield from re.findall(r"(?i)refs/(?:heads|tags)/[\w./-]+", text)
        if _ABOUT_A_REF.search(text) and (
            "${{" not in text or "\n" not in text.strip() or text.startswith("${{")
        ):
            yield from re.findall(r"""['"]([\w./-]+)['"]""", text)


def _constants(node: Node) -> Iterator[str]:
    """Values of `env` and `with`, with which a condition may compare the ref."""
    for key, inner in node.entries.items():
        if key in ("env", "with", "inputs"):
            yield from (text for text in scalars(inner) if re.fullmatch(r"[\w./-]+", text))
        else:
            yield from _constants(inner)


@once
def ref_names(project: Project, workflow: Workflow, more_patterns: tuple[str, ...]) -> list[str]:
    """A name for each way in which the filters, the conditions and the given patterns can all treat one."""
    files = sorted(
        (p.node for p in parts_of(project, workflow) if isinstance(p, Workflow | Action)),
        key=lambda n: n.path,
    )
    patterns = [
        p.removeprefix("!")
        for trigger in workflow.events.values()
        for key in _FILTERS
        for p in patterns_of(trigger, key)
    ]
    patterns = list(dict.fromkeys([*more_patterns, *patterns, main_branch(project)]))
    fragments = [text for node in files for source in (_fragments, _constants) for text in source(node)]
    fragments = list(dict.fromkeys([*fragments, main_branch(project)]))
    by_behaviour: dict[object, str] = {}
    names, fragments = distinguishing_names(patterns, fragments), [text.lower() for text in fragments]
    for name in names:
        forms = [prefix + name.lower() for prefix in ("", "refs/heads/", "refs/tags/")]
        tests = [
            (f, form == f, form.startswith(f), form.endswith(f))
            for form in forms
            for f in fragments
            if f in form
        ]
        tests += [(f, False, False, False) for f in fragments if any(form in f for form in forms)]
        matches = [(glob_matches(name, pattern), name_matches(name, pattern)) for pattern in patterns]
        by_behaviour.setdefault((*tests, *matches), name)
    return list(by_behaviour.values())
