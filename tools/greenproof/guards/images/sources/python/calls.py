"""Images that Python code gives to Testcontainers or to the Docker SDK."""

import ast
import re
from collections.abc import Iterator

from greenproof.core.finding import Place
from greenproof.formats.containers.docker_cli import PROGRAMS, parse_docker
from greenproof.formats.python.source import last_name, place_of
from greenproof.formats.python.values.calls import ANY_CLASS, Calls, aliased_names
from greenproof.formats.python.values.follow import External, Value, is_none
from greenproof.formats.python.values.scopes import Module, Scope, start_of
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
_STARTS_PROGRAM = {"run", "call", "check_call", "check_output", "Popen"}
_CONTAINER_CLASS = re.compile(r"testcontainers\.(?!compose\.)(?:[\w.]+\.)?([A-Z]\w*Container)")
_IMAGE_CLASS = re.compile(r"testcontainers\.[\w.]+\.DockerImage")
# An image object: one that is on this machine already, or is pulled by a call that is judged itself.
IMAGE_OBJECT = re.compile(rf"{_IMAGE_CLASS.pattern}\(|docker\..*\.images\.(?:build|get|pull|load)\(")
# Read from a compose file, which is judged itself.
FROM_COMPOSE = re.compile(r"(?:ruamel\.)?yaml\..*\[services\]\[\w*\]\[image\]$")
_TEST_CODE = re.compile(r"(?:^|[/_])(?:tests?|testing|testutils?|conftest|e2e|fixtures)[/_.]")


class CallReader:
    def __init__(self, calls: Calls, texts: Texts, found: Found) -> None:
        self.calls, self.texts, self.found = calls, texts, found
        self.classes: set[str] = set()  # the project's own names for container classes

    def may_be_class(self, name: str) -> bool:
        return name.endswith(("Container", "DockerImage", "__init__", ANY_CLASS)) or name in self.classes

    def read(self, module: Module) -> None:
        for call, scope in module.calls:
            if any(map(self.may_be_class, (last_name(call), *aliased_names(call, scope)))):
                self._read_call(call, scope)
            elif last_name(call) in _SDK_METHODS:
                self._read_sdk_call(call, scope)
            if last_name(call) in _STARTS_PROGRAM and call.args:
                for listed in _lists(call.args[0], scope):
                    self._read_command(listed.elts, scope, _site(call, scope))
        for holder, value, scope in module.set_on_objects.get("image", ()):
            names = self.calls.without_callers.external_names(holder, scope)
            if container := next(filter(None, map(_CONTAINER_CLASS.match, names)), None):
                images = [text.traced for text in self.texts.of(value, scope)]
                self._add_uses(images, place_of(module.path, value), container[1])

    def _argument(
        self, call: ast.Call, scope: Scope, position: int | None, name: str
    ) -> tuple[list[Text], bool]:
        """Its texts, and whether it can be left out."""
        values = self.calls.argument(call, scope, position, name)
        present = [value for value in values if value and not is_none(value)]
        is_absent = None in values or (bool(values) and not present)
        return self.texts.of_values(present, Value(call, scope)), is_absent

    def _read_call(self, call: ast.Call, scope: Scope) -> None:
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
                if is_absent and call not in scope.module.partials:
                    images.append(_default_image(kind, call, scope))
                self._add_uses(images, site, kind)

    def _add_uses(self, images: list[Traced], site: Place, what: str) -> None:
        breaks = BROKEN_BY_DIGEST.get(what, "")
        self.found.uses += [
            Use(image, site, what, digest_breaks=breaks)
            for image in images
            if not _is_callers_choice(image, site)
        ]

    def _add_build(self, call: ast.Call, scope: Scope, position: int | None) -> None:
        tags, _ = self._argument(call, scope, position, "tag")
        self.found.builds.append(Build(tuple(tag.traced.text for tag in tags)))

    def _sdk_methods(self, call: ast.Call, scope: Scope) -> Iterator[str]:
        """Other SDKs have `containers.create` too, so a client of unknown origin needs a sign of Docker."""
        is_telling = last_name(call) not in ("run", "create", "build") or re.search(
            "containers|services|images|api", last_name(getattr(call.func, "value", call))
        )
        for value in (self.calls if is_telling else self.calls.without_callers).follow(call.func, scope):
            name = value.node.name if isinstance(value.node, External) else ast.unparse(call.func)
            method = ".".join(name.replace("APIClient()", "api").split(".")[-2:])
            if isinstance(value.node, External):
                is_docker = name.startswith(("docker.", "podman.", "testcontainers."))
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
                self._add_uses(images, _site(call, scope), f"`{method}`")

    def _read_command(self, words: list[ast.expr], scope: Scope, site: Place) -> None:
        """As in `subprocess.run(["docker", "run", IMAGE])`."""
        argv = list(map(_as_word, words))
        if len(argv) < 3 or argv[0] not in PROGRAMS:
            return
        command = parse_docker(argv)
        if command.action in ("build", "tag"):
            named = command.values("-t", "--tag") + [(index, 0) for index in command.operands[1:]]
            tags = (
                text.traced.text[skip:]
                for index, skip in named
                for text in self.texts.of(words[index], scope)
            )
            self.found.builds.append(Build(tuple(tags)))
        elif command.action in ("run", "create", "pull") and command.operands:
            # What cannot be worked out may be an option, or the ID of an image that was just built.
            images = [text.traced for text in self.texts.of(words[command.operands[0]], scope)]
            known = [image for image in images if not image.gaps and not image.text.startswith("-")]
            self._add_uses(known, site, f"`{argv[0]} {command.action}`")


def _lists(node: ast.expr, scope: Scope) -> list[ast.List | ast.Tuple]:
    """The list itself, or those that the name is given in this scope."""
    values = (
        [b.value for b in scope.visible(node.id, start_of(node))] if isinstance(node, ast.Name) else [node]
    )
    return [value for value in values if isinstance(value, ast.List | ast.Tuple)]


def _as_word(node: ast.expr) -> str:
    """Enough to tell an option from an operand."""
    first = node.values[0] if isinstance(node, ast.JoinedStr) and node.values else node
    if isinstance(first, ast.Constant):
        return str(first.value) + ("" if first is node else "x")
    return "$options" if isinstance(node, ast.Starred) else "x"


def _is_callers_choice(image: Traced, site: Place) -> bool:
    """Code that starts whichever image it is handed, as a library does, names none. A test must name one."""
    first = next((piece for piece in image.pieces if piece.text), None)
    paths = (site.path, *(gap.path for gap in image.gaps))
    is_named = any(re.search(r"/\w", piece.text) for piece in image.pieces if piece.kind == "written")
    return bool(
        first and first.kind == "argument" and not is_named and not any(map(_TEST_CODE.search, paths))
    )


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
