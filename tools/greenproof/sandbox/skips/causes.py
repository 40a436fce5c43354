"""Whether a test was skipped because a variable is missing.

A module may read one variable and skip on something else, so the skip's condition is followed back
through the project's source, by name, to see if it rests on a line that asked for the variable.
"""

import ast
import builtins
import functools
import itertools
import linecache
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from greenproof.sandbox.credentials.variables import SECRET_NAME
from greenproof.sandbox.layer.callers import project_file
from greenproof.sandbox.plan import Plan
from greenproof.sandbox.skips.source import (
    Source,
    covers,
    gives_reason,
    is_fixture,
    last_name,
    root_name,
    strings,
)

Line = tuple[str, int]
Part = tuple[Source, ast.AST]
# Past these, a name says too little: it would lead all over the project, slowly, to a false alarm.
_MAX_NAMESAKES = 4  # files that define one name
_MAX_CANDIDATES = 20  # files that seem to, before any is parsed
_MAX_STEPS = 20  # definitions that are read for further names
_ENVIRON_CODE = ("<frozen os>", "<frozen _collections_abc>")
_DEFINITION = re.compile(
    r"\n[ \t]*(?:(?:async def|def|class) (\w+)|(?:\w+\.)?(\w+)(?: =|: |=(?=.*[^,\n]\n)))"
)
# No line of the project asks when pytest evaluates a condition given as a string, or from a copy.
_READS_UNSEEN = re.compile(r"""skipif\(\s*['"]|environ\.copy\(|dict\(os\.environ|\*\*os\.environ""")


@functools.cache
def _maybe_defined(text: str) -> frozenset[str]:
    found = _DEFINITION.findall(f"\n{text}\n")
    return frozenset(itertools.chain.from_iterable(found))


class Read(NamedTuple):
    name: str
    test: str  # empty outside a test
    stack: tuple[Line, ...]  # innermost first


class SkipCauses:
    def __init__(self, plan: Plan, removed: set[str], reads: set[Read]) -> None:
        self._removed, self._reads = removed, reads
        self._source = functools.cache(Source)
        self._is_ours = functools.cache(lambda path: bool(project_file(plan, path)))
        self._loaded = functools.cache(self._list_loaded)
        self._shared = functools.cache(self._find_shared)
        self._slice = functools.cache(self._follow)

    def is_direct(self, read: Read) -> bool:
        """Whether the project's own code asked, and not a library that it loaded."""
        return self._is_ours(next((path for path, _ in read.stack if path not in _ENVIRON_CODE), "<"))

    def is_live_module(self, path: str) -> bool:
        return bool(re.search(r"^pytestmark\b[^=]*=[^=]*\bmark\.live\b", self._text(path), re.MULTILINE))

    @staticmethod
    @functools.cache
    def _text(path: str) -> str:
        return "".join(linecache.getlines(path))

    def _list_loaded(self, _module_count: int) -> list[str]:
        files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        # Each conftest.py takes the place of the last in `sys.modules`.
        asking = (path for read in list(self._reads) for path, _ in read.stack)
        return sorted(
            {f for f in (*files, *asking) if isinstance(f, str) and f.endswith(".py") and self._is_ours(f)}
        )

    def _files_with(self, word: str) -> Iterator[str]:
        return (path for path in self._loaded(len(sys.modules)) if word in self._text(path))

    def _find_shared(self, name: str) -> list[Part]:
        paths = [path for path in self._files_with(name) if name in _maybe_defined(self._text(path))]
        sources = map(self._source, paths if len(paths) <= _MAX_CANDIDATES else ())
        return [(source, node) for source in sources for node in source.shared.get(name, [])]

    def _is_foreign(self, dotted: str) -> bool:
        module = sys.modules.get(dotted.partition(".")[0])
        if module is None:
            return False
        places = (vars(module).get("__file__"), *vars(module).get("__path__", ()))
        return not any(isinstance(place, str) and self._is_ours(place) for place in places)

    def _definitions(self, source: Source, use: ast.Name | ast.Attribute) -> list[Part]:
        name, imported = last_name(use), source.imports.get(root_name(use), "")
        if isinstance(use, ast.Attribute):
            # Django serves the project's own settings, in capitals, from an object of its own.
            found = [] if self._is_foreign(imported) and not name.isupper() else self._shared(name)
        elif near := source.local.get((source.function_of(use), name)) or source.local.get((None, name)):
            return [(source, node) for node in near]
        elif imported:
            found = [] if self._is_foreign(imported) else self._shared(imported.rpartition(".")[2])
        else:
            found = [] if hasattr(builtins, name) else [p for p in self._shared(name) if is_fixture(p[1])]
        return found if len({other for other, _ in found}) <= _MAX_NAMESAKES else []

    def _named_in(self, source: Source, node: ast.AST) -> Iterator[Part]:
        pending = [node]
        while pending:
            node = pending.pop()
            if (
                isinstance(node, ast.Name | ast.Attribute)
                and isinstance(node.ctx, ast.Load)
                and (definitions := self._definitions(source, node))
            ):  # `settings.gpu` rests on `gpu` if we know that, and not on all of `settings`
                for other, definition in definitions:
                    yield from ((other, part) for part in (definition, *other.conditions(definition)))
            else:
                pending += ast.iter_child_nodes(node)

    def _follow(self, source: Source, skip: ast.Call) -> list[Part]:
        """The skip's conditions, and the definitions of what they name, nearest first."""
        found = [(source, node) for node in source.grounds(skip)]
        for part in itertools.islice(found, _MAX_STEPS):  # it grows meanwhile
            found += [new for new in dict.fromkeys(self._named_in(*part)) if new not in found]
        return found

    def _sites(self, path: str, reason: str, stack: list[Line]) -> list[tuple[Source, ast.Call]]:
        """The calls that can have skipped the test: the one that raised, or else marks with its reason."""
        for file, line in [frame for frame in stack if self._is_ours(frame[0])][-1:]:
            source = self._source(file)
            calls = [call for call in source.calls if covers(call, line)]
            if any(last_name(call.func) == "importorskip" for call in calls):
                return []
            return [(source, call) for call in [c for c in calls if c in source.skips] or calls]
        computed = (
            file for file in self._files_with("mark.skip") if re.search(r"reason=[^'\"]", self._text(file))
        )
        for files in ([path], self._files_with(reason[:20] or "mark.skip"), computed):
            sources = (self._source(file) for file in files if "kip" in self._text(file))
            if sites := [(s, skip) for s in sources for skip in s.skips if gives_reason(skip, reason)]:
                return sites
        return []

    def _asked_in(self, source: Source, node: ast.AST, reads: list[Read]) -> set[str]:
        here = (a for a in reads if any(path == source.path and covers(node, line) for path, line in a.stack))
        # Libraries try many variables, such as XDG_CONFIG_HOME, that decide nothing.
        text = self._text(source.path)
        names = {a.name for a in here if self.is_direct(a) or a.name in text or SECRET_NAME.search(a.name)}
        if isinstance(node, ast.expr | ast.Assign) and _READS_UNSEEN.search(text):
            names |= self._removed.intersection(re.findall(r"""['"](\w+)['"]""", ast.unparse(node)))
        if isinstance(node, ast.AnnAssign) and isinstance(owner := source.parents[node], ast.ClassDef):
            field = f"_{last_name(node.target)}".upper()
            if any("Settings" in last_name(base) for base in owner.bases):
                prefixes = {"", *(text.upper() for text in strings(owner))}
                names |= {name for name in self._removed for p in prefixes if name.upper() == p + field[1:]}
        return names

    def find(self, test: str, path: str, reason: str, stack: list[Line]) -> set[str]:
        """The removed variables that the skip rests on. `stack` is its traceback."""
        reads, names = list(self._reads), set()
        sites = self._sites(path, reason, stack)
        for source, skip in sites:
            function = source.function_of(skip)
            # A helper such as `need("A")` also asks for other names, on behalf of other callers.
            callers = {frame for frame in stack if self._is_ours(frame[0])}
            for other, node in self._slice(source, skip):
                local = function is not None and other.function_of(node) is function and len(callers) > 1
                mine = [a for a in reads if not local or len(callers - set(a.stack)) <= 1]
                names |= self._asked_in(other, node, mine)
        if not sites:  # a library skipped it
            names = {
                a.name
                for a in reads
                if a.test in (test, "") and re.search(rf"\b{re.escape(a.name)}\b", reason)
            }
        return names
