"""Reading the calls and constants of the Python files that can hold a reference."""

import ast
import contextlib
from collections.abc import Iterator

from greenproof.core.finding import Place, Problem
from greenproof.formats.python.values.calls import Calls
from greenproof.formats.python.values.follow import External
from greenproof.formats.python.values.modules import Modules
from greenproof.formats.python.values.scopes import Module
from greenproof.formats.python.values.texts import Texts
from greenproof.guards.images.found import Found, Use
from greenproof.guards.images.sources.python.calls import FROM_COMPOSE, IMAGE_OBJECT, CallReader
from greenproof.guards.images.sources.python.candidates import Candidates
from greenproof.guards.images.sources.python.constants import Constants, without_fragments


@contextlib.contextmanager
def _following(modules: Modules, module: Module) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        modules.problems.append(Problem("its values are nested too deeply to follow", Place(module.path)))


def _exported_names(reader: CallReader, module: Module) -> Iterator[str]:
    """Subclasses and aliases of container classes, by which a file can use Testcontainers unnamed."""
    calls = reader.calls
    for name in [name for name in module.top.bindings if name[:1].isupper()]:
        for node, scope, *_ in module.top.visible(name):
            if isinstance(node, ast.ClassDef | ast.Name) or reader.may_be_class(getattr(node, "member", "")):
                bases = (base.node for value in calls.follow(node, scope) for base in calls.lineage(value))
                if any(isinstance(b, External) and b.name.startswith("testcontainers.") for b in bases):
                    yield name


def _with_users(modules: Modules, reader: CallReader, paths: list[str]) -> list[Module]:
    """The modules, and those that use a container class of theirs."""
    found = modules.parsed(paths)
    known = set(found)
    for module in found:
        names: set[str] = set()
        with _following(modules, module):
            names.update(_exported_names(reader, module))
        for name in sorted(names - reader.classes):
            reader.classes.add(name)
            users = [other for other in modules.mentioning(name) if other not in known]
            found += users
            known.update(users)
    return found


def read_modules(calls: Calls, candidates: Candidates, composed: set[str]) -> Found:
    texts = Texts(calls, lambda name: IMAGE_OBJECT.match(name) or (composed and FROM_COMPOSE.match(name)))
    modules, found = calls.modules, Found()
    reader, finder = CallReader(calls, texts, found), Constants(calls, texts, composed)
    constants: list[tuple[Use, bool]] = []
    callers = dict.fromkeys(_with_users(modules, reader, candidates.with_calls))
    for module in callers | dict.fromkeys(modules.parsed([*candidates.with_constants, *candidates.bound])):
        with _following(modules, module):
            constants += finder.uses(module, candidates.bound.get(module.path, []))
            if module in callers:
                reader.read(module)
    uses = without_fragments(constants, found.uses) + found.uses
    return Found(uses, builds=found.builds, problems=modules.problems)
