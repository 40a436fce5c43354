"""Whether a test was skipped because a variable is missing.

A module may read one variable and skip on something else, so the skip's condition is followed back
through the project's source, by name, to see if it rests on a line that asked for the variable.
"""

import ast
import builtins
import functools
import itertools
import linecache
import os
import re
import sys
from collections.abc import Iterator

from greenproof.sandbox.credentials.variables import SECRET_NAME
from greenproof.sandbox.layer.callers import project_file
from greenproof.sandbox.plan import Plan
from greenproof.sandbox.skips.reads import Line, Read, RemovedReads
from greenproof.sandbox.skips.source import (
    Source,
    demanded_variables,
    gives_reason,
    has_fixed_reason,
    is_fixture,
    is_xfail,
    last_name,
    lines_of,
    root_name,
    spelled_out,
)

Part = tuple[Source, ast.AST]
Site = tuple[Source, ast.Call]  # a call that can have skipped a test
# Past these, a name says too little: it would lead all over the project, slowly, to a false alarm.
_MAX_NAMESAKES = 4  # files that define one name
_MAX_CANDIDATES = 20  # files that seem to, before any is parsed
_MAX_STEPS = 20  # definitions that are read for further names
_DEFINITION = r"\n[ \t]*(?:(?:async def|def|class) (\w+)|(?:\w+\.)?(\w+)(?: =|: |=(?=.*[^,\n]\n)))"
_NO_PARAMETERS = "got empty parameter set"  # pytest's reason, before the names


@functools.cache
def _reads_unseen(text: str) -> bool:
    """No line of the project asks when pytest evaluates a condition given as a string, or from a copy."""
    return bool(re.search(r"""skipif\(\s*['"]|environ\.copy\(|dict\(os\.environ|\*\*os\.environ""", text))


@functools.cache
def _maybe_defined(text: str) -> frozenset[str]:
    found = re.findall(_DEFINITION, f"\n{text}\n")
    return frozenset(itertools.chain.from_iterable(found))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


class SkipCauses:
    def __init__(self, plan: Plan, reads: RemovedReads) -> None:
        self._removed, self._reads = reads.removed, reads
        self._source = functools.cache(Source)
        self._is_ours = functools.cache(lambda path: bool(project_file(plan, path)))
        self._loaded = functools.cache(self._list_loaded)
        self._shared = functools.cache(self._find_shared)
        self._slice = functools.cache(self._follow)
        self._marks = functools.cache(self._find_marks)

    def is_direct(self, read: Read) -> bool:
        """Whether the project's own code asked, and not a library that it loaded."""
        return self._is_ours(read.file)

    def is_live_module(self, path: str) -> bool:
        return bool(re.search(r"^pytestmark\b[^=]*=[^=]*\bmark\.live\b", self._text(path), re.MULTILINE))

    @staticmethod
    @functools.cache
    def _text(path: str) -> str:
        return "".join(linecache.getlines(path))

    def _list_loaded(self, _module_count: int) -> list[str]:
        files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        # Each conftest.py takes the place of the last in `sys.modules`.
        asking = list(self._reads.by_line)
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

    def _find_marks(self, path: str, reason: str, xfail: bool) -> list[Site]:
        """The marks that give this reason, in the test's own file if it has any."""
        if reason.startswith(_NO_PARAMETERS):
            source, names = self._source(path), _words(reason.removeprefix(_NO_PARAMETERS))
            calls = (call for call in source.calls if last_name(call.func) == "parametrize" and call.args)
            return [(source, call) for call in calls if names & _words(ast.unparse(call.args[0]))]
        computed = (
            file for file in self._files_with("mark.skip") if re.search(r"reason=[^'\"]", self._text(file))
        )
        for files in ([path], self._files_with(reason[:20] or "mark.skip"), computed):
            sources = (self._source(file) for file in files if re.search("[sS]kip|xfail", self._text(file)))
            skips = ((s, skip) for s in sources for skip in s.skips if is_xfail(skip) == xfail)
            if sites := [(source, skip) for source, skip in skips if gives_reason(skip, reason)]:
                most = max(spelled_out(skip) for _, skip in sites)  # a mere name fits any reason
                return [(source, skip) for source, skip in sites if spelled_out(skip) == most]
        return []

    def _raisers(self, file: str, line: int) -> list[Site]:
        source = self._source(file)
        calls = [call for call in source.calls if line in lines_of(call)]
        if any(last_name(call.func) == "importorskip" for call in calls):
            return []
        return [(source, call) for call in [c for c in calls if c in source.skips] or calls]

    def _asked_in(self, source: Source, node: ast.AST, callers: set[Line]) -> set[str]:
        """With `callers`, only what was asked on their behalf."""
        reads = self._reads.through(source.path, lines_of(node))
        text = self._text(source.path)
        names = {
            read.name
            for read in reads
            if len(callers.difference(read.stack)) <= 1
            # Libraries try many variables, such as XDG_CONFIG_HOME, that decide nothing.
            and (self.is_direct(read) or read.name in text or SECRET_NAME.search(read.name))
        }
        if isinstance(node, ast.expr | ast.Assign) and _reads_unseen(text):
            names |= self._removed.intersection(re.findall(r"""['"](\w+)['"]""", ast.unparse(node)))
        spellings = source.variables_of_setting(node)
        return names | {name for name in self._removed if spellings and name.upper() in spellings}

    def _causes(self, source: Source, skip: ast.Call, reason: str, callers: set[Line]) -> set[str]:
        if any(name not in self._removed and name not in os.environ for name in demanded_variables(skip)):
            return set()  # it would have been skipped without the guard too
        function, names = source.function_of(skip), set()
        for other, node in self._slice(source, skip):
            # A helper such as `need("A")` also asks for other names, on behalf of other callers.
            in_helper = function is not None and other.function_of(node) is function
            names |= self._asked_in(other, node, callers if in_helper else set())
        if function is not None and not callers and not has_fixed_reason(skip):  # `needs("A")` made the mark
            return names.intersection(re.findall(r"\b[A-Z][A-Z\d_]{3,}\b", reason) or names)
        return names

    def find(self, test: str, path: str, reason: str, stack: list[Line], xfail: bool = False) -> set[str]:
        """The removed variables that the skip rests on. `stack` is its traceback."""
        ours = [frame for frame in stack if self._is_ours(frame[0])]
        if sites := self._raisers(*ours[-1]) if ours else self._marks(path, reason, xfail):
            return {name for source, skip in sites for name in self._causes(source, skip, reason, set(ours))}
        asked = {read.name for read in (*self._reads.during(test), *self._reads.during(""))}
        return asked & _words(reason)  # a library skipped it
