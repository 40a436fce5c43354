"""What a parameter can be: the arguments of its callers, its default, or what pytest passes."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import cast

from greenproof.formats.python.source import last_name
from greenproof.formats.python.values.follow import Environment, External, Follower, Value, given
from greenproof.formats.python.values.modules import Modules
from greenproof.formats.python.values.scopes import Each, Function, Imported, Module, Scope, start_of

Site = tuple[ast.Call, Scope, int]  # and the index of the parameter that takes the first argument
ANY_CLASS = "*"
_CLASS_VARIABLE = re.compile("(?i)container|class|cls|factory")


def _decorators(node: ast.AST, name: str) -> list[ast.expr]:
    return [d for d in getattr(node, "decorator_list", ()) if last_name(d) == name]


def _default(function: Function | ast.Lambda, arg: ast.arg) -> ast.expr | None:
    listed = function.args
    defaults = dict(zip((listed.posonlyargs + listed.args)[::-1], listed.defaults[::-1], strict=False))
    return defaults.get(arg) or dict(zip(listed.kwonlyargs, listed.kw_defaults, strict=True)).get(arg)


def _parametrized_names(names: ast.expr) -> list[object]:
    if isinstance(names, ast.Constant):
        return [name.strip() for name in str(names.value).split(",")]
    return [name.value for name in getattr(names, "elts", ()) if isinstance(name, ast.Constant)]


def aliased_names(call: ast.Call, scope: Scope) -> set[str]:
    """What the plain name that is called can stand for. Following every callable would parse the project."""
    names = set()
    for binding in scope.lookup(call.func.id, start_of(call)) if isinstance(call.func, ast.Name) else ():
        value = binding.value
        if isinstance(value, Imported):
            names.add(value.member)
        elif isinstance(value, ast.ClassDef):
            names.add(ANY_CLASS)
        elif not isinstance(value, Function):
            inner = set(map(last_name, ast.walk(value.iterable if isinstance(value, Each) else value)))
            is_class = _CLASS_VARIABLE.search(last_name(call)) or any(name[:1].isupper() for name in inner)
            names |= inner | ({ANY_CLASS} if is_class else set())
    return names


def _is_likely_caller(call: ast.Call, target: Value, method: str) -> bool:
    """It calls a method of that name on an unknown object, with a text like `name:tag`."""
    arguments = (*call.args, *(keyword.value for keyword in call.keywords))
    texts = (str(node.value) for node in arguments if isinstance(node, ast.Constant))
    is_unknown = target.node is call.func and last_name(call) == method
    return is_unknown and any(re.fullmatch(r"\w[\w./-]*[:@]\w\S*", text) for text in texts)


def _annotated_types(annotation: ast.expr | None) -> list[ast.expr]:
    match annotation:
        case ast.BinOp(left, ast.BitOr(), right):
            return _annotated_types(left) + _annotated_types(right)
        case ast.Constant(str(name)):
            return [ast.Name(name)]
    return [annotation] if annotation else []


def _with_param(value: ast.AST) -> ast.Call:
    return ast.Call(ast.Name(""), [], [ast.keyword("param", cast(ast.expr, value))])


class Calls(Follower):
    def __init__(self, modules: Modules, environment: Environment, *, asks_callers: bool = True) -> None:
        super().__init__(modules, environment)
        # For telling what a call runs. Asking callers about that too would lead through the whole project.
        self.without_callers = Calls(modules, environment, asks_callers=False) if asks_callers else self
        self._rows: dict[ast.expr, Each] = {}
        self._calls_by_name: dict[Module, dict[str, list[tuple[ast.Call, Scope]]]] = {}
        self._sites: dict[Scope, list[Site]] = {}

    def constructor(self, classes: list[Value]) -> Value | None:
        """The first of the classes that defines `__init__` or is from outside the project."""
        for value in classes:
            body = value.scope.module.scopes.get(value.node)
            if isinstance(value.node, External) and value.node.name.endswith("Container"):
                return value
            if body and (bindings := body.visible("__init__")):
                return Value(bindings[-1].value, body)
        return None

    def targets(self, call: ast.Call, scope: Scope) -> Iterator[tuple[Value, int]]:
        """What a call runs, and how many parameters are filled before its first argument."""
        match call.func:
            case ast.Attribute(ast.Call(ast.Name("super")), "__init__") if scope.owner and scope.owner.parent:
                if found := self.constructor(self.lineage(Value(scope.owner.node, scope.owner.parent))[1:]):
                    yield found, 1
            case ast.Attribute(holder, "__init__"):
                for value in self.follow(holder, scope):
                    yield from ((found, 0) for found in [self.constructor(self.lineage(value))] if found)
            case _:
                for value in self.follow(call.func, scope):
                    if isinstance(value.node, ast.ClassDef):
                        yield from ((found, 1) for found in [self.constructor(self.lineage(value))] if found)
                    else:
                        is_method = isinstance(value.scope.node, ast.ClassDef) and not _decorators(
                            value.node, "staticmethod"
                        )
                        yield value, int(isinstance(value.node, External) or is_method)

    def _calls_of(self, module: Module, *names: str) -> list[tuple[ast.Call, Scope]]:
        """Those that can run something of one of these names."""
        if module not in self._calls_by_name:
            by_name = self._calls_by_name[module] = defaultdict(list)
            for call, scope in module.calls:
                for name in {last_name(call), *aliased_names(call, scope)}:
                    by_name[name].append((call, scope))
        return list(dict.fromkeys(site for name in names for site in self._calls_by_name[module][name]))

    def _callers(self, body: Scope) -> list[Site]:
        if self.without_callers is self:
            return []
        if body not in self._sites:
            name, owner = body.name, body.owner.name if body.owner else ""
            # A method's name is common, so its callers are looked for only where its class is named.
            words = [word for word in (name, owner) if word and word != "__init__"]
            modules = self.modules.mentioning(*words, home=body.module) if name else [body.module]
            self._sites[body] = [
                (call, scope, skipped if target.node is body.node else 1)
                for module in modules
                for call, scope in self._calls_of(module, name, owner or name, ANY_CLASS)
                for target, skipped in self.without_callers.targets(call, scope)
                if target.node is body.node or (owner and _is_likely_caller(call, target, name))
            ]
        return self._sites[body]

    def argument(self, call: ast.Call, scope: Scope, position: int | None, name: str) -> list[Value | None]:
        """None stands for a call that leaves it out. `*args` and `**kwargs` are followed to the callers."""
        if written := given(call, position, name):
            return [*self.follow(written, scope)]
        stars = [arg.value for arg in call.args if isinstance(arg, ast.Starred) and position is not None]
        doubles = [keyword.value for keyword in call.keywords if keyword.arg is None]
        stored = [node for d in doubles for node in scope.stored.get((last_name(d), name), ())]
        found: list[Value | None] = [value for node in stored for value in self.follow(node, scope)]
        listed = getattr(scope.node, "args", None)
        passed_on = {arg.arg for arg in (listed.vararg, listed.kwarg) if arg} if listed else set()
        if listed and any(last_name(node) in passed_on for node in stars + doubles):
            ahead = sum(not isinstance(arg, ast.Starred) for arg in call.args)
            index = len(listed.posonlyargs + listed.args) + (position or 0) - ahead if stars else None
            passed = self._passed(scope, index, name)
            return found + [value for value in passed if value or not found]
        for node in stars[:1]:
            return [*self.follow(ast.Subscript(node, ast.Constant(position)), scope)]
        for value in (value for node in doubles for value in self.follow(node, scope)):
            found += self._in_mapping(value, name)
        return found or [None]

    def _in_mapping(self, mapping: Value, name: str) -> list[Value]:
        if not isinstance(mapping.node, ast.Dict):
            return [mapping]
        pairs = zip(mapping.node.keys, mapping.node.values, strict=True)
        fitting = (v for k, v in pairs if not isinstance(k, ast.Constant) or k.value == name)
        return [value for node in fitting for value in self.follow(node, mapping.scope)]

    def _passed(self, body: Scope, index: int | None, name: str) -> list[Value | None]:
        return [
            value and value.picked(body.node, call)
            for call, scope, skipped in self._callers(body)
            if scope is not body
            for value in self.argument(call, scope, None if index is None else index - skipped, name)
        ]

    def parameter(self, arg: ast.arg, scope: Scope) -> list[Value]:
        function = scope.node
        assert isinstance(function, Function | ast.Lambda) and scope.parent
        positional = function.args.posonlyargs + function.args.args
        if scope.owner and positional[:1] == [arg] and not _decorators(function, "staticmethod"):
            return self._instances(scope.owner)
        if arg in (function.args.vararg, function.args.kwarg):
            return []
        is_pytests = _decorators(function, "fixture") or scope.name.startswith("test")
        if is_pytests and (found := self._from_pytest(arg.arg, scope)):
            return found
        types = [v for node in _annotated_types(arg.annotation) for v in self.follow(node, scope.parent)]
        outside = (value.node.name for value in types if isinstance(value.node, External))
        if clients := [Value(External(f"{name}()"), scope) for name in outside if name.endswith("Client")]:
            return clients
        passed = self._passed(scope, positional.index(arg) if arg in positional else None, arg.arg)
        default = _default(function, arg)
        found = [*filter(None, passed), *(self.follow(default, scope.parent) if default else ())]
        return found or [value for value in types if isinstance(value.node, ast.ClassDef)]

    def _instances(self, body: Scope) -> list[Value]:
        """`self` is of this class, or of a subclass in the module."""
        classes = [
            Value(node, s.parent)
            for node, s in body.module.scopes.items()
            if isinstance(node, ast.ClassDef) and s.parent
        ]
        related = [c for c in classes if any(base.node is body.node for base in self.lineage(c))]
        return [c for c in related if c.node is not body.node] or related

    def _each(self, rows: ast.expr) -> Each:
        return self._rows.setdefault(rows, Each(rows))

    def _marks(self, scope: Scope) -> Iterator[tuple[ast.expr, list[object], Scope]]:
        """The rows and names of each `parametrize` on a test or its class."""
        for holder in filter(None, (scope, scope.owner)):
            for mark in _decorators(holder.node, "parametrize"):
                assert holder.parent
                names, rows = (
                    given(mark, *a) if isinstance(mark, ast.Call) else None
                    for a in enumerate(("argnames", "argvalues"))
                )
                if names and rows:
                    yield rows, _parametrized_names(names), holder.parent

    def _parametrized(self, name: str, scope: Scope) -> list[Value]:
        for rows, names, outer in self._marks(scope):
            if name in names:
                row = self._each(rows)
                return self.follow(
                    row if len(names) == 1 else ast.Subscript(row, ast.Constant(names.index(name))), outer
                )
        return []

    def _request(self, fixture: Scope) -> list[Value]:
        """pytest's `request`, put as a call with `param=`."""
        assert fixture.parent
        name = fixture.name
        lists = [
            given(d, None, "params") for d in _decorators(fixture.node, "fixture") if isinstance(d, ast.Call)
        ]
        params = [v for rows in filter(None, lists) for v in self.follow(self._each(rows), fixture.parent)]
        for module in self.modules.mentioning(name, "indirect"):
            params += [value for scope in module.scopes.values() for value in self._parametrized(name, scope)]
        return [value._replace(node=_with_param(value.node)) for value in params]

    def _from_pytest(self, name: str, scope: Scope) -> list[Value]:
        if name == "request":
            return self._request(scope)
        if found := self._parametrized(name, scope):
            return found
        modules: list[Module] = [scope.module, *self.modules.conftests(scope.module.path)]
        for holder in (*filter(None, [scope.owner]), *(module.top for module in modules)):
            for fixture in (v for b in holder.visible(name) for v in self.follow(b.value, b.scope)):
                if fixture.node is not scope.node and _decorators(fixture.node, "fixture"):
                    return self.results(fixture)
        return []
