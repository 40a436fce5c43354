"""Images in Python: which files to parse, and which constants hold a reference."""

import ast
import posixpath
import re
from collections.abc import Iterator

from greenproof.core.finding import Place, Problem
from greenproof.core.project import Project
from greenproof.formats.image_reference import reference_or_none, split_reference
from greenproof.formats.python_values.calls import Calls
from greenproof.formats.python_values.follow import External, Value
from greenproof.formats.python_values.modules import Modules
from greenproof.formats.python_values.scopes import Module, Scope
from greenproof.formats.python_values.texts import Texts
from greenproof.formats.traced import Traced
from greenproof.guards.images.found import Found, Use
from greenproof.guards.images.sources.python_calls import IMAGE_OBJECT, CallReader

# Each pattern runs only on files that hold its word, as a plain search is many times quicker.
_CALL_SIGNS = {
    b"testcontainers": re.compile(rb"""(?:from|import|,|\(\s*["'])\s*testcontainers\b"""),
    b"containers": re.compile(rb"containers\s*\.\s*(?:run|create)\("),
    b"images.": re.compile(rb"images\.(?:pull|build|get_registry_data)\("),
    b"docker": re.compile(rb"services\.create\(|api\.(?:pull|build|create_container)\(|APIClient"),
}
_TAGGED_CONSTANT = re.compile(rb"""IMAGE\w*\s*(?::[^=\n]*)?=[^=]{0,300}?["'][\w./{}-]*:[\w{%"']""")
_IMAGE_NAME = re.compile(r"(?:^|_)IMAGES?(?:_(?:NAME|REF|REFERENCE|TAG|URI))?$")
_NOT_AN_IMAGE = re.compile(
    r"^[\d.:]+$|^(?:about|cid|data|file|urn):|\.(?:png|jpe?g|gif|svg|webp|ico|bmp|tiff?|avif|pdf)$",
    re.IGNORECASE,
)


def _is_reference(name: str, image: Traced, composed: set[str]) -> bool:
    """For a constant that no known call is given. It needs a tag or a digest, and one more sign."""
    named, tag, digest = split_reference(image.text)
    reference = None if image.gaps or _NOT_AN_IMAGE.search(image.text) else reference_or_none(named + tag)
    if not reference or not (tag or digest):
        return False
    if _IMAGE_NAME.search(name):
        return not digest or digest.startswith("@sha")
    if digest:
        return digest.startswith("@sha") and reference.repository in composed
    return reference.repository in composed and ("/" in named or "IMAGE" in name.split("_"))


class _Constants:
    def __init__(self, calls: Calls, texts: Texts, composed: set[str]) -> None:
        self.calls, self.texts, self.composed = calls, texts, composed

    def _values(self, scope: Scope, name: str) -> Iterator[tuple[Traced, Place]]:
        for binding in scope.visible(name):
            values: list[Value] = []
            for value in self.calls.follow(binding.value, binding.scope):
                listed = ast.List(value.node.values) if isinstance(value.node, ast.Dict) else value.node
                values += self.calls.items(Value(listed, value.scope)) or [value]
            site = Place(scope.module.path, int(getattr(binding.value, "lineno", binding.start[0])))
            origin = Value(
                ast.Pass(lineno=site.line, col_offset=0, end_lineno=site.line, end_col_offset=80), scope
            )
            yield from ((text.traced, site) for text in self.texts.of_values(values, origin))

    def uses(self, module: Module, bound: set[str]) -> Iterator[tuple[Use, bool]]:
        """Each constant that holds a reference, and whether a binding names it."""
        for node, scope in module.scopes.items():
            if isinstance(node, ast.Module | ast.ClassDef):
                for name in list(scope.bindings):
                    names = (f"{node.name}.{name}", name) if isinstance(node, ast.ClassDef) else (name,)
                    is_bound = not bound.isdisjoint(names)
                    if is_bound or (name.isupper() and self._is_assigned(scope, name)):
                        for image, site in self._values(scope, name):
                            if is_bound or _is_reference(name, image, self.composed):
                                yield Use(image, site, names[0], names), is_bound

    def _is_assigned(self, scope: Scope, name: str) -> bool:
        return any(
            hasattr(binding.value, "lineno") or isinstance(binding.value, ast.Subscript)
            for binding in scope.visible(name)
        )


def _exported_names(reader: CallReader, module: Module) -> Iterator[str]:
    """Subclasses and aliases of container classes, by which a file can use Testcontainers unnamed."""
    calls = reader.calls
    for name in [name for name in module.top.bindings if name[:1].isupper()]:
        for node, scope, *_ in module.top.visible(name):
            if isinstance(node, ast.ClassDef | ast.Name) or reader.may_be_class(getattr(node, "member", "")):
                bases = (base.node for value in calls.follow(node, scope) for base in calls.lineage(value))
                if any(isinstance(b, External) and b.name.startswith("testcontainers.") for b in bases):
                    yield name


def _with_calls(modules: Modules, reader: CallReader) -> list[Module]:
    found = modules.parsed(
        path
        for path, data in modules.contents.items()
        if any(word in data and pattern.search(data) for word, pattern in _CALL_SIGNS.items())
    )
    known = set(found)
    for module in found:
        for name in set(_exported_names(reader, module)) - reader.classes:
            reader.classes.add(name)
            users = [other for other in modules.mentioning(name) if other not in known]
            found += users
            known.update(users)
    return found


def _with_constants(modules: Modules, composed: set[str]) -> list[str]:
    words = [repository.encode() for repository in composed if "/" in repository]
    return [
        path
        for path, data in modules.contents.items()
        if (b"IMAGE" in data and _TAGGED_CONSTANT.search(data))
        or (b"@sha" in data and b"@sha256:" in data)
        or any(word in data for word in words)
    ]


def _bound_names(project: Project) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {}
    for path, _, name in (key.partition(":") for key in project.settings.images.bind):
        if path.endswith(".py") and project.is_file(path):
            names.setdefault(posixpath.normpath(path), set()).add(name)
    return names


def _without_fragments(constants: list[tuple[Use, bool]], called: list[Use]) -> list[Use]:
    """`BASE` in `f"{BASE}@{DIGEST}"` is a part of a reference, not one itself."""
    images = {use.image for use in (*called, *(use for use, _ in constants))}
    longest = {piece: len(i.text) for i in sorted(images, key=lambda i: len(i.text)) for piece in i.pieces}
    used = {use.image for use in called}
    return [
        use
        for use, is_bound in constants
        if is_bound or use.image in used or any(longest[p] == len(use.image.text) for p in use.image.pieces)
    ]


def find(project: Project, found: Found) -> None:
    references = (reference_or_none(use.image.text) for use in found.uses if use.is_canonical)
    composed = {reference.repository for reference in references if reference}
    modules, bound = Modules(project), _bound_names(project)
    calls = Calls(modules)
    texts, called = Texts(calls, IMAGE_OBJECT.match), Found(builds=found.builds)
    reader, finder = CallReader(calls, texts, called), _Constants(calls, texts, composed)
    constants: list[tuple[Use, bool]] = []
    callers = dict.fromkeys(_with_calls(modules, reader))
    for module in callers | dict.fromkeys(modules.parsed([*_with_constants(modules, composed), *bound])):
        try:
            constants += finder.uses(module, bound.get(module.path, set()))
            if module in callers:
                reader.read(module)
        except RecursionError:
            found.problems.append(Problem("its values are nested too deeply to follow", Place(module.path)))
    found.uses += _without_fragments(constants, called.uses) + called.uses
    found.problems += modules.problems
