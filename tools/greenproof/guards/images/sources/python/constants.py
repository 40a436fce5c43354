"""Which Python constants hold an image reference."""

import ast
import re
from collections.abc import Iterator

from greenproof.core.finding import Place
from greenproof.formats.containers.reference import reference_or_none, split_reference
from greenproof.formats.python.values.calls import Calls
from greenproof.formats.python.values.follow import Value
from greenproof.formats.python.values.scopes import Imported, Module, Scope
from greenproof.formats.python.values.texts import Texts
from greenproof.formats.traced import Traced
from greenproof.guards.images.found import Use
from greenproof.guards.images.sources.python.candidates import VERSION_TAG

_IMAGE_NAME = re.compile(r"(?:^|_)IMAGES?(?:_(?:NAME|REF|REFERENCE|TAG|URI))?$")
_NOT_AN_IMAGE = re.compile(
    r"^(?:localhost)?[\d.:]+$|^(?:about|cid|data|file|urn):"
    r"|^(?=[^/@]*(?:image|img))[^/@:]*:(?!v?\d|latest)[^/@]*$"  # such as a permission or a model
    r"|\.(?:png|jpe?g|gif|svg|webp|ico|bmp|tiff?|avif|pdf)$",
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
    is_telling = "/" in named or "IMAGE" in name.split("_") or VERSION_TAG.match(tag)
    return reference.repository in composed and bool(is_telling)


class Constants:
    def __init__(self, calls: Calls, texts: Texts, composed: set[str]) -> None:
        self.calls, self.texts, self.composed = calls, texts, composed

    def _values(self, scope: Scope, name: str) -> Iterator[tuple[Traced, Place]]:
        for binding in scope.visible(name):
            values: list[Value] = []
            for value in self.calls.follow(binding.value, binding.scope):
                listed = ast.List(value.node.values) if isinstance(value.node, ast.Dict) else value.node
                values += self.calls.items(Value(listed, value.scope)) or [value]
            site = Place(scope.module.path, int(getattr(binding.value, "lineno", binding.start[0])) or 1)
            origin = Value(
                ast.Pass(lineno=site.line, col_offset=0, end_lineno=site.line, end_col_offset=0), scope
            )
            yield from ((text.traced, site) for text in self.texts.of_values(values, origin))

    def uses(self, module: Module, bound: list[str]) -> Iterator[tuple[Use, bool]]:
        """Each constant that holds a reference, and whether a binding names it."""
        for node, scope in module.scopes.items():
            if isinstance(node, ast.Module | ast.ClassDef):
                for name in list(scope.bindings):
                    names = (f"{node.name}.{name}", name) if isinstance(node, ast.ClassDef) else (name,)
                    is_bound = any(each in bound for each in names)
                    if is_bound or (name.isupper() and _is_promising(scope, name)):
                        for image, site in self._values(scope, name):
                            if is_bound or _is_reference(name, image, self.composed):
                                yield Use(image, site, names[0], names), is_bound


def _is_promising(scope: Scope, name: str) -> bool:
    """Following each constant of a module would lead through much of the project."""
    values = [binding.value for binding in scope.visible(name) if not isinstance(binding.value, Imported)]
    literals = (node.value for value in values for node in ast.walk(value) if isinstance(node, ast.Constant))
    return bool(values) and ("IMAGE" in name or any(re.search(r"^[\w./-]*[:@]", str(v)) for v in literals))


def without_fragments(constants: list[tuple[Use, bool]], called: list[Use]) -> list[Use]:
    """`BASE` in `f"{BASE}@{DIGEST}"` is a part of a reference, not one itself."""
    images = {use.image for use in (*called, *(use for use, _ in constants))}
    longest = {piece: len(i.text) for i in sorted(images, key=lambda i: len(i.text)) for piece in i.pieces}
    used = {use.image for use in called}
    return [
        use
        for use, is_bound in constants
        if is_bound or use.image in used or any(longest[p] == len(use.image.text) for p in use.image.pieces)
    ]
