"""Following an expression through names, imports, attributes and containers to what it can be."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from greenproof.formats.python.source import last_name
from greenproof.formats.python.values.modules import Modules
from greenproof.formats.python.values.scopes import Binding, Each, Function, Imported, Scope, start_of
from greenproof.formats.traced import Traced

MAX_VALUES = 1_000  # of one expression. Past it, the expression counts as unknown.
_DEFAULTED = {"os.getenv": "default", "os.environ.get": "default", "os.environ.setdefault": "value"}
_UNCHANGED = {"str", "list", "tuple", "set", "frozenset", "sorted", "contextlib.closing", "pytest.param"}

# Which item of a loop, or which caller, a value came from. Parts of one text must agree on these.
Picks = frozenset[tuple[object, object]]


class External(ast.expr):
    """Something from outside the project, such as `docker.from_env().containers`."""

    def __init__(self, name: str, call: ast.Call | None = None) -> None:
        self.name, self.call = name, call


class FromEnvironment(ast.expr):
    """A text that is given to an environment variable outside Python."""

    def __init__(self, text: Traced) -> None:
        self.text = text


Environment = Callable[[str], list[Traced]]  # the texts that a variable is known to be given


class Value(NamedTuple):
    node: ast.AST
    scope: Scope
    picks: Picks = frozenset()

    def picked(self, origin: object, choice: object) -> Value:
        return self._replace(picks=self.picks | {(origin, choice)})


def agree(picks: Picks) -> bool:
    return len(dict(picks)) == len(picks)


def then(values: Iterable[Value], step: Callable[[Value], Iterable[Value]]) -> list[Value]:
    results = (out._replace(picks=out.picks | value.picks) for value in values for out in step(value))
    return [result for result in results if agree(result.picks)]


def is_none(value: Value) -> bool:
    return isinstance(value.node, ast.Constant) and value.node.value is None


def _is_complete(value: Value) -> bool:
    """What it lacks is not unknown: it is not there."""
    return is_none(value) or isinstance(value.node, ast.Dict | ast.List | ast.Set)


def given(call: ast.Call, position: int | None, name: str) -> ast.expr | None:
    """An argument that is written out in the call."""
    before = [] if position is None else call.args[: position + 1]
    if (
        position is not None
        and len(before) > position
        and not any(isinstance(a, ast.Starred) for a in before)
    ):
        return before[-1]
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def _field_position(definition: ast.AST, name: str) -> int | None:
    """In the constructor that a dataclass or a named tuple gets."""
    body = getattr(definition, "body", ())
    fields = [last_name(node.target) for node in body if isinstance(node, ast.AnnAssign)]
    has_constructor = any(getattr(node, "name", "") == "__init__" for node in body)
    return fields.index(name) if name in fields and not has_constructor else None


def _unpacked(element: ast.expr) -> ast.expr:
    return Each(element.value) if isinstance(element, ast.Starred) else element


def _destination(option: str) -> str:
    return re.sub(r"\W", "_", option.lstrip("-"))


def _option_names(declaration: ast.Call) -> list[str]:
    names = (*declaration.args, given(declaration, None, "dest"))
    return [_destination(str(name.value)) for name in names if isinstance(name, ast.Constant)]


class Follower:
    """A value that cannot be followed further is the expression at which it stopped."""

    def __init__(self, modules: Modules, environment: Environment) -> None:
        self.modules, self.environment = modules, environment
        self._known: dict[ast.AST, list[Value]] = {}

    def follow(self, node: ast.AST, scope: Scope) -> list[Value]:
        if node not in self._known:
            self._known[node] = itself = [Value(node, scope)]  # which ends a cycle
            found = list(dict.fromkeys(self._step(node, scope)))
            self._known[node] = found if 0 < len(found) <= MAX_VALUES else itself
        return self._known[node]

    def parameter(self, arg: ast.arg, scope: Scope) -> list[Value]:
        raise NotImplementedError

    def _all(self, nodes: Iterable[ast.AST], scope: Scope) -> list[Value]:
        return [value for node in nodes for value in self.follow(node, scope)]

    def _bound(self, bindings: Iterable[Binding]) -> list[Value]:
        return [value for binding in bindings for value in self.follow(binding.value, binding.scope)]

    def _or_itself(self, values: list[Value], step: Callable[[Value], list[Value]], at: Value) -> list[Value]:
        """One alternative that leads nowhere must not vanish among those that do."""
        return then(values, lambda value: step(value) or ([] if _is_complete(value) else [at]))

    def _step(self, node: ast.AST, scope: Scope) -> list[Value]:
        here = Value(node, scope)
        match node:
            case ast.Name(name):
                bindings = scope.lookup(name, start_of(node))
                return self._bound(bindings) or self._starred(scope, name) or [Value(External(name), scope)]
            case Imported():
                return self._imported(node, scope)
            case ast.arg():
                return self.parameter(node, scope)
            case ast.Attribute(holder, name):
                return self._or_itself(self.follow(holder, scope), lambda v: self.attribute(v, name), here)
            case ast.Subscript(holder, key):
                holders = self.follow(holder, scope)
                return self._or_itself(holders, lambda v: self._item(v, key, scope), here)
            case Each():
                items = self._or_itself(self.follow(node.iterable, scope), self.items, here)
                return [value.picked(node, index) for index, value in enumerate(items)]
            case ast.IfExp(_, first, second):
                return self._all((first, second), scope)
            case ast.BoolOp(ast.Or(), options):
                return [v for v in self._all(options[:-1], scope) if not self._is_absent(v)] + self.follow(
                    options[-1], scope
                )
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                return [Value(ast.Constant(-number), scope)]
            case ast.NamedExpr(_, inner) | ast.Await(inner):
                return self.follow(inner, scope)
            case ast.Call():
                return self._result(node, scope)
        return []

    def _is_absent(self, value: Value) -> bool:
        """Empty, or an environment variable or a pytest option, which counts as unset."""
        if isinstance(value.node, ast.Call):
            names = self.external_names(value.node.func, value.scope)
            return last_name(value.node) == "getoption" or any(name in _DEFAULTED for name in names)
        return isinstance(value.node, ast.Constant) and not value.node.value

    def external_names(self, node: ast.AST, scope: Scope) -> list[str]:
        return [value.node.name for value in self.follow(node, scope) if isinstance(value.node, External)]

    def _starred(self, scope: Scope, name: str) -> list[Value]:
        for imported in scope.module.starred:
            module = self.modules.find(scope.module.path, imported.module)
            if module and (found := self._bound(module.top.visible(name))):
                return found
            if not module and name[0].isupper():
                return [Value(External(f"{imported.module}.{name}"), scope)]
        return []

    def _imported(self, node: Imported, scope: Scope) -> list[Value]:
        module = self.modules.find(scope.module.path, node.module)
        holder = Value(module.tree, module.top) if module else Value(External(node.module), scope)
        if not node.member:
            return [holder]
        dotted = node.module + ("" if node.module.endswith(".") else ".") + node.member
        if below := self.modules.find(scope.module.path, dotted):
            return [Value(below.tree, below.top)]
        return self.attribute(holder, node.member) or [Value(External(dotted), scope)]

    def attribute(self, holder: Value, name: str) -> list[Value]:
        node, scope = holder.node, holder.scope
        match node:
            case External() if node.name.endswith(".parse_args()") and (found := self._option(name)):
                return found
            case External():  # which may be a folder of this project that has no __init__.py
                module = (
                    None if "(" in node.name else self.modules.find(scope.module.path, f"{node.name}.{name}")
                )
                member = External(f"{node.name}.{name}", node.call)
                return [Value(module.tree, module.top) if module else Value(member, scope)]
            case ast.Module():
                below = self.modules.find(scope.module.path, f".{name}")
                found = self._bound(scope.visible(name)) or self._starred(scope, name)
                return found or ([Value(below.tree, below.top)] if below else [])
            case ast.ClassDef():
                return self._member(holder, name)
            case ast.Call(callee):
                if keyword := given(node, None, name):
                    return self.follow(keyword, scope)
                classes = [v for v in self.follow(callee, scope) if isinstance(v.node, ast.ClassDef)]
                fields = (given(node, _field_position(value.node, name), name) for value in classes)
                return self._all(filter(None, fields), scope) or then(
                    classes, lambda v: self._member(v, name)
                )
            case ast.Constant() | ast.JoinedStr() if name == "value":  # of an enum's member
                return [holder]
        return []

    def _option(self, name: str) -> list[Value]:
        """The default of a command-line option, by argparse or pytest. Empty if it has none."""
        wanted = _destination(name)
        return [
            value
            for method in ("add_argument", "addoption", "addini")
            for module in self.modules.mentioning(method, wanted.replace("_", "[-_]"))
            for call, scope in module.calls
            if last_name(call) == method and wanted in _option_names(call)
            for value in self._all(filter(None, [given(call, None, "default")]), scope)
        ]

    def lineage(self, start: Value) -> list[Value]:
        """A class, then its bases."""
        found = [start]
        for value in found:
            if isinstance(value.node, ast.ClassDef):
                bases = self._all(value.node.bases, value.scope)
                found += [base for base in bases if all(base.node is not known.node for known in found)]
        return found

    def _member(self, holder: Value, name: str) -> list[Value]:
        for value in self.lineage(holder):
            body = value.scope.module.scopes.get(value.node)
            if body and (found := self._bound([*body.visible(name), *body.attributes.get(name, ())])):
                return then(found, self._property)
        return []

    def _property(self, value: Value) -> list[Value]:
        is_property = isinstance(value.node, Function) and any(
            ast.unparse(decorator).endswith("property") for decorator in value.node.decorator_list
        )
        return self.results(value) if is_property else [value]

    def results(self, function: Value) -> list[Value]:
        body = function.scope.module.scopes[function.node]
        return self._all(body.results, body)

    def items(self, holder: Value) -> list[Value]:
        match holder.node:
            case ast.List(elements) | ast.Tuple(elements) | ast.Set(elements):
                return self._all(map(_unpacked, elements), holder.scope)
            case ast.Dict(keys):
                return self._all(filter(None, keys), holder.scope)
            case ast.ListComp(element) | ast.SetComp(element) | ast.GeneratorExp(element):
                return self.follow(_unpacked(element), holder.scope)
        return []

    def _item(self, holder: Value, key: ast.expr, scope: Scope) -> list[Value]:
        def by_key(chosen: Value) -> list[Value]:
            known = chosen.node.value if isinstance(chosen.node, ast.Constant) else ...
            match holder.node:
                case ast.Dict(keys, values):
                    pairs = zip(keys, values, strict=True)
                    fitting = (
                        v for k, v in pairs if not isinstance(k, ast.Constant) or known in (k.value, ...)
                    )
                    return self._all(fitting, holder.scope)
                case ast.List(elements) | ast.Tuple(elements) if isinstance(known, int):
                    return self._all(elements[known : known + 1 or None], holder.scope)
            return [] if isinstance(chosen.node, ast.Slice) else self.items(holder)

        if isinstance(holder.node, ast.Dict | ast.List | ast.Tuple):
            return then(self.follow(key, scope), by_key)
        if isinstance(holder.node, External) and holder.node.name != "os.environ":
            named = key.value if isinstance(key, ast.Constant) and str(key.value).isidentifier() else ""
            return [Value(External(f"{holder.node.name}[{named!s}]", holder.node.call), scope)]
        return [] if isinstance(key, ast.Slice) else self.items(holder)

    def _of_dict(self, call: ast.Call, method: str, holder: Value, scope: Scope) -> Iterator[Value]:
        if isinstance(holder.node, ast.Dict) and method == "get" and call.args:
            yield from self._item(holder, call.args[0], scope) + self._all(call.args[1:], scope)
        elif isinstance(holder.node, ast.Dict) and method in ("values", "items"):
            pairs = zip(holder.node.keys, holder.node.values, strict=True)
            listed = [v if method == "values" or not k else ast.Tuple([k, v]) for k, v in pairs]
            yield Value(ast.List(listed), holder.scope)

    def _result(self, call: ast.Call, scope: Scope) -> list[Value]:
        match call:
            case ast.Call(ast.Attribute(_, "getoption" | "getini"), [ast.Constant(str(name)), *_]):
                return self._option(name)
        if isinstance(call.func, ast.Attribute) and call.func.attr in ("get", "values", "items"):
            method, holders = call.func.attr, self.follow(call.func.value, scope)
            if found := then(holders, lambda holder: self._of_dict(call, method, holder, scope)):
                return found

        def of_callee(callee: Value) -> list[Value]:
            if isinstance(callee.node, External):
                return self._of_external(call, callee.node.name, scope)
            if isinstance(callee.node, Function | ast.Lambda):
                return [value.picked(callee.node, call) for value in self.results(callee)]
            return []

        return self._or_itself(self.follow(call.func, scope), of_callee, Value(call, scope))

    def _of_variable(self, call: ast.Call, default: ast.expr | None, scope: Scope) -> list[Value]:
        keys = (key.node for key in self._all(call.args[:1], scope))
        texts = (
            text for key in keys if isinstance(key, ast.Constant) for text in self.environment(str(key.value))
        )
        unset = self.follow(default, scope) if default else [Value(call, scope)]
        return unset + [Value(FromEnvironment(text), scope) for text in texts]

    def _of_external(self, call: ast.Call, name: str, scope: Scope) -> list[Value]:
        if name in _DEFAULTED:
            return self._of_variable(call, given(call, 1, _DEFAULTED[name]), scope)
        # A settings library, as in `Field(default=...)` and `config("NAME", default=...)`.
        if "." in name and (default := given(call, 0 if name == "pydantic.Field" else None, "default")):
            return self.follow(default, scope)
        if factory := given(call, None, "default_factory"):
            return self.follow(ast.copy_location(ast.Call(factory, [], []), call), scope)
        if name == "pytest.param" and len(call.args) > 1:
            return [Value(ast.Tuple(call.args), scope)]
        if name in _UNCHANGED or name == "typing.cast":
            return self._all(call.args[-1:], scope)
        match name, call.args:
            case "pytest.importorskip" | "importlib.import_module", [ast.Constant(str(module)), *_]:
                return self.follow(Imported(module), scope)
            case "dict" | "frozendict" | "types.MappingProxyType", [mapping] if not call.keywords:
                return self.follow(mapping, scope)
            case "dict" | "frozendict", []:
                keys: list[ast.expr | None] = [ast.Constant(k.arg) if k.arg else None for k in call.keywords]
                return [Value(ast.Dict(keys, [keyword.value for keyword in call.keywords]), scope)]
        return [Value(ast.copy_location(External(f"{name}()", call), call), scope)]
