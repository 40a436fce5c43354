"""Whether a test was skipped because a variable is missing.

A module may read one variable and skip on something else, so the skip's condition is followed back
through the project's source, by name, to see if it rests on a line that asked for the variable.
"""

import ast
import functools
import linecache
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from greenproof.sandbox.environment import SECRET_NAME
from greenproof.sandbox.layer.callers import project_file
from greenproof.sandbox.plan import Plan
from greenproof.sandbox.skip_source import Source, covers, gives_reason, last_name, strings

Line = tuple[str, int]
# No line of the project asks when pytest evaluates a condition given as a string, or from a copy.
_READS_UNSEEN = re.compile(r"""skipif\(\s*['"]|environ\.copy\(|dict\(os\.environ|\*\*os\.environ""")


class Ask(NamedTuple):
    name: str
    test: str  # empty outside a test
    stack: tuple[Line, ...]  # innermost first


class SkipCauses:
    def __init__(self, plan: Plan, removed: set[str], asks: set[Ask]) -> None:
        self._removed, self._asks = removed, asks
        self._source = functools.cache(Source)
        self._is_ours = functools.cache(lambda path: bool(project_file(plan, path)))
        self._loaded = functools.cache(self._list_loaded)
        self._slice = functools.cache(self._follow)

    def is_direct(self, ask: Ask) -> bool:
        """Whether the project's own code asked, and not a library that it loaded."""
        return self._is_ours(next((path for path, _ in ask.stack if not path.startswith("<")), "<"))

    def is_live_module(self, path: str) -> bool:
        return bool(re.search(r"^pytestmark\b[^=]*=[^=]*\bmark\.live\b", self._text(path), re.MULTILINE))

    @staticmethod
    @functools.cache
    def _text(path: str) -> str:
        return "".join(linecache.getlines(path))

    def _list_loaded(self, _module_count: int) -> list[str]:
        files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        # Each conftest.py takes the place of the last in `sys.modules`.
        asking = (path for ask in list(self._asks) for path, _ in ask.stack)
        return sorted(
            {f for f in (*files, *asking) if isinstance(f, str) and f.endswith(".py") and self._is_ours(f)}
        )

    def _sources_with(self, word: str) -> Iterator[Source]:
        return (self._source(path) for path in self._loaded(len(sys.modules)) if word in self._text(path))

    def _definitions(self, source: Source, use: ast.AST) -> list[tuple[Source, ast.AST]]:
        name = last_name(use)
        if isinstance(use, ast.Attribute) and ast.unparse(use).partition(".")[0] in ("os", "sys", "pytest"):
            return []
        if isinstance(use, ast.Name):
            visible = (source.function_of(use), None)
            if near := [d for d in source.definitions.get(name, []) if source.function_of(d) in visible]:
                return [(source, definition) for definition in near]
        return [
            (other, definition)
            for other in self._sources_with(name)
            for definition in other.definitions.get(name, [])
            if other.function_of(definition) is None
            or f".{name}" in ast.unparse(definition).partition("=")[0]
        ]

    def _follow(self, source: Source, skip: ast.Call) -> list[tuple[Source, ast.AST]]:
        """The skip's conditions, and the definitions of all that they name."""
        found = dict.fromkeys((source, node) for node in source.grounds(skip))
        pending = list(found)
        while pending:
            source, node = pending.pop()
            named = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
            definitions = self._definitions(source, node) if named else []
            if not definitions:  # `settings.gpu` rests on `gpu` if we know that, and not on all of `settings`
                pending += [(source, child) for child in ast.iter_child_nodes(node)]
            for other, definition in definitions:
                new = [
                    (other, n) for n in (definition, *other.conditions(definition)) if (other, n) not in found
                ]
                found.update(dict.fromkeys(new))
                pending += new
        return list(found)

    def _sites(self, path: str, reason: str, stack: list[Line]) -> list[tuple[Source, ast.Call]]:
        """The calls that can have skipped the test: the one that raised, or else marks with its reason."""
        for file, line in [frame for frame in stack if self._is_ours(frame[0])][-1:]:
            source = self._source(file)
            calls = [call for call in source.calls if covers(call, line)]
            if any(last_name(call.func) == "importorskip" for call in calls):
                return []
            return [(source, call) for call in [c for c in calls if c in source.skips] or calls]
        own = [(self._source(path), skip) for skip in self._source(path).skips if gives_reason(skip, reason)]
        return own or [(s, k) for s in self._sources_with("kip") for k in s.skips if gives_reason(k, reason)]

    def _asked_in(self, source: Source, node: ast.AST, asks: list[Ask]) -> set[str]:
        here = (a for a in asks if any(path == source.path and covers(node, line) for path, line in a.stack))
        # Libraries try many variables, such as XDG_CONFIG_HOME, that decide nothing.
        text = self._text(source.path)
        names = {a.name for a in here if self.is_direct(a) or a.name in text or SECRET_NAME.search(a.name)}
        if isinstance(node, ast.Constant) and _READS_UNSEEN.search(text):
            names |= self._removed.intersection(re.findall(r"(?:^|['\"])(\w+)(?:['\"]|$)", str(node.value)))
        if isinstance(node, ast.AnnAssign) and isinstance(owner := source.parents[node], ast.ClassDef):
            field = f"_{last_name(node.target)}".upper()
            if any("Settings" in last_name(base) for base in owner.bases):
                prefixes = {"", *(text.upper() for text in strings(owner))}
                names |= {name for name in self._removed for p in prefixes if name.upper() == p + field[1:]}
        return names

    def find(self, test: str, path: str, reason: str, stack: list[Line]) -> set[str]:
        """The removed variables that the skip rests on. `stack` is its traceback."""
        asks, names = list(self._asks), set()
        sites = self._sites(path, reason, stack)
        for source, skip in sites:
            function = source.function_of(skip)
            # A helper such as `need("A")` also asks for other names, on behalf of other callers.
            callers = {frame for frame in stack if self._is_ours(frame[0])}
            for other, node in self._slice(source, skip):
                local = function is not None and other.function_of(node) is function and len(callers) > 1
                mine = [a for a in asks if not local or len(callers - set(a.stack)) <= 1]
                names |= self._asked_in(other, node, mine)
        if not sites:  # a library skipped it
            names = {
                a.name
                for a in asks
                if a.test in (test, "") and re.search(rf"\b{re.escape(a.name)}\b", reason)
            }
        return names
