"""Images that Python code gives to Testcontainers or to the Docker SDK."""

import ast
import re
from collections.abc import Iterator

from greenproof.core.finding import Place
from greenproof.formats.python.source import last_name, place_of
from greenproof.formats.python.values.calls import Calls, may_be_alias
from greenproof.formats.python.values.follow import External, Value, is_none
from greenproof.formats.python.values.scopes import Module, Scope
from greenproof.formats.python.values.texts import Text, Texts, product
from greenproof.formats.traced import Traced
from greenproof.guards.images.found import Build, Found, Use
from greenproof.guards.images.sources.python.testcontainers import BROKEN_BY_DIGEST, DEFAULTS, POSITIONS

# The image's parameter, which is the first.
_SDK_CALLS = {
    "containers.run": "image",
    "containers.create": "image",
    "services.create": "image",
    "images.pull": "repository",
    "images.get_registry_data": "name",
    "api.create_container": "image",
    "api.pull": "repository",
}
_SDK_METHODS = {name.partition(".")[2] for name in _SDK_CALLS} | {"build"}
_CONTAINER_CLASS = re.compile(r"testcontainers\.(?!compose\.)(?:[\w.]+\.)?([A-Z]\w*Container)")
_IMAGE_CLASS = re.compile(r"testcontainers\.[\w.]+\.DockerImage")
# An image object: one that was built here, or pulled by a call that is judged itself.
IMAGE_OBJECT = re.compile(rf"{_IMAGE_CLASS.pattern}\(|docker\..*\.images\.(?:build|pull|load)\(")


class CallReader:
    def __init__(self, calls: Calls, texts: Texts, found: Found) -> None:
        self.calls, self.texts, self.found = calls, texts, found
        self.classes: set[str] = set()  # the project's own names for container classes

    def may_be_class(self, name: str) -> bool:
        return name.endswith(("Container", "DockerImage", "__init__")) or name in self.classes

    def read(self, module: Module) -> None:
        for call, scope in module.calls:
            if last_name(call) == "partial" and call.args:
                self._read_call(
                    ast.copy_location(ast.Call(call.args[0], call.args[1:], call.keywords), call),
                    scope,
                    partial=True,
                )
            elif self.may_be_class(last_name(call)) or may_be_alias(call, scope, self.may_be_class):
                self._read_call(call, scope)
            elif last_name(call) in _SDK_METHODS:
                self._read_sdk_call(call, scope)

    def _argument(
        self, call: ast.Call, scope: Scope, position: int | None, name: str
    ) -> tuple[list[Text], bool]:
        """Its texts, and whether it can be left out."""
        values = self.calls.argument(call, scope, position, name)
        present = [value for value in values if value and not is_none(value)]
        is_absent = None in values or (bool(values) and not present)
        return self.texts.of_values(present, Value(call, scope)), is_absent

    def _read_call(self, call: ast.Call, scope: Scope, *, partial: bool = False) -> None:
        for target, skipped in self.calls.targets(call, scope):
            name = target.node.name if isinstance(target.node, External) else ""
            if _IMAGE_CLASS.fullmatch(name):
                self._add_build(call, scope, 2)
            elif container := _CONTAINER_CLASS.fullmatch(name):
                kind, site = container[1], _site(call, scope)
                position = POSITIONS.get(kind, 0)
                texts, is_absent = self._argument(
                    call, scope, None if position is None else position + 1 - skipped, "image"
                )
                images = [text.traced for text in texts]
                if is_absent and not partial:
                    images.append(_default_image(kind, call, scope))
                self.found.uses += [
                    Use(image, site, kind, digest_breaks=BROKEN_BY_DIGEST.get(kind, "")) for image in images
                ]

    def _add_build(self, call: ast.Call, scope: Scope, position: int | None) -> None:
        tags, _ = self._argument(call, scope, position, "tag")
        self.found.builds.append(Build(tuple(tag.traced.text for tag in tags)))

    def _sdk_methods(self, call: ast.Call, scope: Scope) -> Iterator[str]:
        """Other SDKs have `containers.create` too, so a client of unknown origin needs a sign of Docker."""
        for value in self.calls.follow(call.func, scope):
            name = value.node.name if isinstance(value.node, External) else ast.unparse(call.func)
            method = ".".join(name.replace("APIClient()", "api").split(".")[-2:])
            if isinstance(value.node, External):
                is_docker = name.startswith(("docker.", "testcontainers."))
            else:
                is_docker = (
                    "docker" in name.lower()
                    or "docker" in scope.module.top.bindings
                    or method in ("containers.run", "images.pull")
                )
            yield from [method] if is_docker else []

    def _read_sdk_call(self, call: ast.Call, scope: Scope) -> None:
        for method in dict.fromkeys(self._sdk_methods(call, scope)):
            if method in ("images.build", "api.build"):
                self._add_build(call, scope, None)
            elif method in _SDK_CALLS:
                texts, _ = self._argument(call, scope, 0, _SDK_CALLS[method])
                tags, is_whole = (
                    self._argument(call, scope, 1, "tag") if method.endswith("pull") else ([], True)
                )
                images = [text.traced for text in texts if is_whole]
                images += [_tagged(*row) for row, _ in product([texts, tags]) or ()]
                self.found.uses += [Use(image, _site(call, scope), f"`{method}`") for image in images]


def _site(call: ast.Call, scope: Scope) -> Place:
    return place_of(scope.module.path, call)


def _default_image(kind: str, call: ast.Call, scope: Scope) -> Traced:
    path, start = scope.module.path, scope.module.span(call)[0]
    if kind in DEFAULTS:
        return Traced.at(DEFAULTS[kind], path, start, "implied")
    return Traced.at("the library's default", path, start, "unknown")


def _tagged(repository: Traced, tag: Traced) -> Traced:
    """`pull(repository, tag)`, where `tag` is a tag or a digest, so that nothing can be added to it."""
    separator = "@" if tag.text.startswith("sha256:") else ":"
    return Traced.join([repository, tag.stand_in(separator, "implied"), tag, tag.stand_in("", "implied")])
