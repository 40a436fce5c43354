"""The texts that a workflow's value can be, each part traced to the matrix, input or `env` that gives it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Any

from greenproof.core.project import Project, once
from greenproof.formats.actions.expressions import values
from greenproof.formats.actions.expressions.syntax import Expr, ExpressionError, parse_expression
from greenproof.formats.actions.matrix import legs
from greenproof.formats.actions.model import Job, Step, called_workflow, entry, load_workflows
from greenproof.formats.actions.symbolic.evaluate import Scope
from greenproof.formats.actions.symbolic.logic import Logic
from greenproof.formats.actions.symbolic.values import varies
from greenproof.formats.traced import Traced, fill, scalar
from greenproof.formats.yaml_tree import Node

MAX_TEXTS = 1_000
MAX_DEPTH = 12
_FIELD = re.compile(r"\$\{\{((?:'[^']*+'|[^'}]|\}(?!\}))*+)\}\}")


def _path(tree: Expr) -> tuple[str, ...]:
    """`("matrix", "db")` for `matrix.db`, and nothing for what is not such a chain."""
    if tree.op == "index" and tree.args[1].op == "literal" and (head := _path(tree.args[0])):
        return (*head, values.to_text(tree.args[1].value).lower())
    return (tree.value,) if tree.op == "context" else ()


def _below(node: Node | None, keys: tuple[str, ...]) -> Node | None:
    for key in keys:
        node = entry(node, key)
    return node


class Context:
    """One leg of a job, or of a step in it. A computed matrix is None."""

    def __init__(
        self, project: Project, job: Job, leg: dict[str, Any] | None, step: Step | None = None
    ) -> None:
        self.project, self.job, self.leg, self.step = project, job, leg, step
        self.depth = 0

    def of_node(self, node: Node | None) -> list[Traced]:
        return self.of_template(scalar(self.project, node))

    def of_template(self, template: Traced) -> list[Traced]:
        fields = list(_FIELD.finditer(template.text))
        self.depth += 1
        options = [self._of_field(template.cut(*field.span()), field[1]) for field in fields]
        self.depth -= 1
        return _filled(template, fields, options)

    def _of_field(self, field: Traced, source: str) -> list[Traced]:
        try:
            found = self._of_tree(parse_expression(source), field) if self.depth < MAX_DEPTH else None
        except ExpressionError:
            found = None
        return found or [_unknown(field)]

    def _truth(self, tree: Expr) -> bool | None:
        value = Scope(Logic(), {} if self.leg is None else {"matrix": self.leg}).evaluate(tree)
        return None if varies(value) else values.is_truthy(value)

    def _of_tree(self, tree: Expr, field: Traced) -> list[Traced]:
        match tree.op, tree.args:
            case "literal", _:
                text = values.to_text(tree.value or None)
                start = field.text.rfind(f"'{text}'") + 1
                return [field.cut(start, start + len(text)) if start else field.stand_in(text, "implied")]
            case "&&", (*conditions, last):
                truths = set(map(self._truth, conditions))
                return (
                    [Traced()]
                    if False in truths
                    else self._of_tree(last, field) + [Traced()] * (None in truths)
                )
            case "||", (first, *others):
                return self._or(first, others[0] if len(others) == 1 else Expr("||", tuple(others)), field)
            case "case", (condition, chosen, *others):
                truth, rest = (
                    self._truth(condition),
                    others[0] if len(others) == 1 else Expr("case", tuple(others)),
                )
                branches = [chosen] if truth else [rest] if truth is False else [chosen, rest]
                return [text for branch in branches for text in self._of_tree(branch, field)]
            case "format", (Expr("literal") as pattern, *arguments):
                (template,) = self._of_tree(pattern, field)
                slots = [
                    m for m in re.finditer(r"\{(\d{1,3})\}", template.text) if int(m[1]) < len(arguments)
                ]
                return _filled(template, slots, [self._of_tree(arguments[int(m[1])], field) for m in slots])
        return list(self._of_path(_path(tree))) or [_unknown(field)]

    def _or(self, first: Expr, fallback: Expr, field: Traced) -> list[Traced]:
        """Like a variable of the environment, a setting or input that nothing gives counts as unset."""
        texts, unknown = self._of_tree(first, field), _unknown(field)
        falls_back = any(not text.text or text == unknown for text in texts)
        is_optional = not {"vars", "secrets", "inputs"}.isdisjoint(_path(first)[:3:2])
        kept = [text for text in texts if text.text and not (is_optional and text == unknown)]
        return kept + (self._of_tree(fallback, field) if falls_back else [])

    def _of_path(self, path: tuple[str, ...]) -> Iterator[Traced]:
        match path:
            case ("matrix", *keys) if keys and self.leg is not None:
                yield from self._of_matrix(tuple(keys))
            case ("env", name):
                holders = (*([self.step.node] if self.step else []), self.job.node, self.job.workflow.node)
                nodes = (node for holder in holders if (node := entry(holder.get("env"), name)))
                yield from (text for node in itertools.islice(nodes, 1) for text in self.of_node(node))
            case ("inputs", name) | ("github", "event", "inputs", name):
                yield from self._of_input(name)

    def _of_matrix(self, keys: tuple[str, ...]) -> list[Traced]:
        value: Any = self.leg
        for key in keys:
            members = {name.lower(): item for name, item in value.items()} if isinstance(value, dict) else {}
            value = value if varies(value) and not members else members.get(key)
        if value is None or value == "":
            return [Traced()]
        matrix = self.job.node.get("strategy", "matrix")
        axis, rows = entry(matrix, keys[0]), entry(matrix, "include")
        written = [_below(item, keys[1:]) for item in (axis.items if axis else ())]
        written += [_below(row, keys) for row in (rows.items if rows else ())]
        texts = []
        for node in filter(None, written):
            if "${{" in (node.text or "") and varies(value):
                texts += self.of_node(node)
            elif node.text and values.scalar(node) == value:
                traced, read = scalar(self.project, node), values.to_text(value).strip()  # 3.10 reads as 3.1
                texts.append(traced if traced.text == read else traced.stand_in(read, "implied"))
        return texts

    def _of_input(self, name: str) -> Iterator[Traced]:
        for event in ("workflow_call", "workflow_dispatch"):
            declared = _below(self.job.workflow.events.get(event), ("inputs", name))
            for node in (
                (declared.get("default"), *(declared.get("options") or declared).items) if declared else ()
            ):
                yield from self.of_node(node) if node else ()
        for caller in _callers(self.project).get(self.job.workflow.path, ()):
            if given := entry(caller.node.get("with"), name):
                yield from (
                    text for context in contexts(self.project, caller) for text in context.of_node(given)
                )


def _unknown(field: Traced) -> Traced:
    return field.stand_in(" ".join(field.text.replace("{{", "{{ ").replace("}}", " }}").split()), "unknown")


def _filled(template: Traced, fields: list[re.Match[str]], options: list[list[Traced]]) -> list[Traced]:
    rows = list(itertools.islice(itertools.product(*map(dict.fromkeys, options)), MAX_TEXTS + 1))
    if len(rows) > MAX_TEXTS or any(sum(len(part.pieces) for part in row) > MAX_TEXTS for row in rows):
        return [_unknown(template)]
    return [
        fill(template, ((*f.span(), value) for f, value in zip(fields, row, strict=True))) for row in rows
    ]


@once
def _callers(project: Project) -> dict[str, list[Job]]:
    found: dict[str, list[Job]] = {}
    for job in (job for workflow in load_workflows(project)[0] for job in workflow.jobs.values()):
        if called := called_workflow(project, job):
            found.setdefault(called.path, []).append(job)
    return found


@once
def _legs(project: Project, job: Job) -> list[dict[str, Any]] | None:
    return legs(job)


def contexts(project: Project, job: Job, step: Step | None = None) -> list[Context]:
    found = _legs(project, job)
    return [Context(project, job, leg, step) for leg in ([None] if found is None else found)]


def possible(project: Project, template: Traced, job: Job, step: Step | None = None) -> list[Traced]:
    """Over all legs, leaving out empty texts."""
    texts = (text for context in contexts(project, job, step) for text in context.of_template(template))
    return [text for text in dict.fromkeys(texts) if text.text]
