"""Evaluating expressions. A value is plain, a Choice between values, Unknown, or Deferred."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from greenproof.core.finding import Place, Unjudged
from greenproof.formats.actions.expressions.functions import (
    CONVERSIONS,
    MISSING,
    TESTS,
    format_text,
    from_json,
    member,
    to_json,
)
from greenproof.formats.actions.expressions.syntax import (
    STATUS_FUNCTIONS,
    Expr,
    ExpressionError,
    parse_condition,
    parse_template,
)
from greenproof.formats.actions.expressions.values import UNKNOWN, is_truthy, scalar, to_text
from greenproof.formats.actions.symbolic import unknowns
from greenproof.formats.actions.symbolic.combinations import Combinations
from greenproof.formats.actions.symbolic.logic import Logic
from greenproof.formats.actions.symbolic.solver import FALSE, TRUE
from greenproof.formats.actions.symbolic.text_search import search_text
from greenproof.formats.actions.symbolic.values import (
    Choice,
    Deferred,
    Partial,
    Unknown,
    is_symbolic,
    options_of,
    varies,
)
from greenproof.formats.yaml_tree import Node

MAX_TRIED = 4_096  # combinations for one test


class _Filtered(list[Any]):
    """What `*` gives: a property of it is that property of each item."""


@contextlib.contextmanager
def located(place: Place) -> Iterator[None]:
    try:
        yield
    except ExpressionError as error:
        raise Unjudged(f"malformed expression: {error}", place, "mend it: GitHub refuses it too") from None


def _shown(value: Any) -> str:
    return value.name if isinstance(value, Unknown) else "…" if varies(value) else f"'{to_text(value)}'"


def _identity(value: Any) -> Any:
    """Equal for values that are computed alike, so that they are tested alike."""
    if isinstance(value, Deferred):
        return (value.function, *map(_identity, value.args))
    if isinstance(value, list | dict):
        return tuple(map(_identity, value.items() if isinstance(value, dict) else value))
    return tuple(map(_identity, value)) if isinstance(value, tuple) else value


class Scope:
    """The contexts at one place of a run, and the statements that the status functions stand for."""

    def __init__(self, logic: Logic, contexts: Mapping[str, Any], status: Mapping[str, int] = {}) -> None:
        self.logic, self.contexts, self.status = logic, contexts, status

    def plus(self, status: Mapping[str, int] = {}, **contexts: Any) -> "Scope":
        return Scope(self.logic, {**self.contexts, **contexts}, status or self.status)

    def read(self, node: Node | None) -> Any:
        """A YAML value, with the expressions in it evaluated."""
        if node is None:
            return None
        if isinstance(node.value, dict):
            return {key: self.read(item) for key, item in node.value.items()}
        if isinstance(node.value, list):
            return [self.read(item) for item in node.value]
        if "${{" not in node.value:
            return scalar(node)
        with located(node.place):
            return self.evaluate(parse_template(node.value))

    def text(self, node: Node | None) -> Any:
        return self.as_text(self.read(node))

    def texts(self, mapping: Node | None) -> dict[str, Any]:
        """The values of an `env` or a `with`, which are always text."""
        return {key: self.text(node) for key, node in (mapping.entries if mapping else {}).items()}

    def as_text(self, value: Any) -> Any:
        if isinstance(value, str) or (isinstance(value, Choice) and value.result_of):
            return value
        return self.logic.apply(lambda v: v if isinstance(v, Unknown | Deferred) else to_text(v), value)

    def allows(self, condition: Node | None) -> int:
        """The statement that an `if` holds."""
        if condition is None:
            return self.status["success"]
        value = scalar(condition)
        with located(condition.place):
            return self.holds(parse_condition(to_text(value)))

    def holds(self, tree: Expr) -> int:
        if tree.op in ("&&", "||"):
            # As a statement of its own, which the search sees through faster than a choice of operands.
            sign, parts = (1 if tree.op == "&&" else -1), []
            for arg in tree.args:
                parts.append(sign * self.holds(arg))
                if parts[-1] == FALSE:
                    break
            return sign * self.logic.all(*parts)
        return self.truth(self.evaluate(tree))

    def truth(self, value: Any) -> int:
        if value is None:
            return FALSE

        def of(option: Any) -> int:
            if isinstance(option, Unknown):
                return -unknowns.equals(self.logic, option, "")
            if isinstance(option, Deferred):
                if option.function is from_json:
                    return self._tried(is_truthy, option)
                return TRUE if _has_text(option) else -self._test("==", option, "")
            return TRUE if is_truthy(option) else FALSE

        return self.logic.any(*(self.logic.all(holds, of(option)) for holds, option in options_of(value)))

    def evaluate(self, tree: Expr) -> Any:
        op, logic = tree.op, self.logic
        if op in ("literal", "context"):
            return (
                tree.value
                if op == "literal"
                else self._named(tree.value, self.contexts.get(tree.value, MISSING))
            )
        if op in ("&&", "||"):
            return self._operand(tree)
        if op == "case":
            return self._case(tree.args)
        if op == "!":
            return logic.boolean(-self.holds(tree.args[0]))
        if op in STATUS_FUNCTIONS and not tree.args and (op == "always" or op in self.status):
            return logic.boolean(self.status.get(op, TRUE))
        args = [self.evaluate(arg) for arg in tree.args]
        if op in ("index", "*"):
            return self.logic.apply(self.index if op == "index" else self._star, *args)
        if op in CONVERSIONS:
            return self.convert(op, args)
        if op in STATUS_FUNCTIONS:
            usual = self.status.get(op, TRUE)
            differs = logic.dispute(f"`{op}()` means something else when it has arguments")
            return logic.either(differs, logic.boolean(-usual), logic.boolean(usual))
        if op == "hashfiles":
            return self._named(f"hashFiles({', '.join(map(_shown, args))})")
        return logic.boolean(self.test(op, *args))

    def _named(self, name: str, value: Any = MISSING) -> Any:
        return self.logic.memo.setdefault(name, Unknown(name)) if value is MISSING else value

    def _operand(self, tree: Expr) -> Any:
        options, reached = [], TRUE
        for arg in tree.args[:-1]:
            value = self.evaluate(arg)
            stops = self.truth(value) * (1 if tree.op == "||" else -1)
            kept = [(s, v) for s, v in options_of(value) if varies(v) or is_truthy(v) == (tree.op == "||")]
            options += [(self.logic.all(reached, stops, holds), option) for holds, option in kept]
            if (reached := self.logic.all(reached, -stops)) == FALSE:
                return self.logic.choice(options)
        return self.logic.choice([*options, (reached, self.evaluate(tree.args[-1]))])

    def _case(self, args: tuple[Expr, ...]) -> Any:
        if len(args) == 1:
            return self.evaluate(args[0])
        predicate = self.evaluate(args[0])
        if not isinstance(predicate, bool | Choice | Unknown):
            raise ExpressionError("a predicate of `case` is not a boolean")
        holds = self.truth(predicate)
        then = self.evaluate(args[1]) if holds != FALSE else None
        return self.logic.either(holds, then, self._case(args[2:]) if holds != TRUE else None)

    def index(self, holder: Any, key: Any) -> Any:
        if isinstance(key, Unknown | Deferred) or isinstance(holder, Deferred):
            name = f"{_shown(holder)}[{_shown(key)}]"
            return self.logic.memo.setdefault(_identity((holder, key)), Unknown(name))
        if isinstance(holder, _Filtered):
            found = (
                self.logic.apply(self.index, item, key) if is_symbolic(item) else member(item, key)
                for item in holder
            )
            return _Filtered(item for item in found if item is not MISSING)
        if (value := member(holder, key)) is not MISSING:
            return value
        rest = holder.rest if isinstance(holder, Partial) else holder
        return unknowns.member_of(self.logic, rest, to_text(key)) if isinstance(rest, Unknown) else None

    def _star(self, holder: Any) -> Any:
        parents = holder if isinstance(holder, _Filtered) else [holder]
        if any(map(is_symbolic, parents)):
            return self.index(holder if isinstance(holder, Unknown) else Unknown("…"), "*")
        groups = (p.values() if isinstance(p, dict) else p for p in parents if isinstance(p, list | dict))
        return _Filtered(itertools.chain.from_iterable(groups))

    def convert(self, op: str, args: list[Any]) -> Any:
        if op == "fromjson":
            is_choice = isinstance(args[0], Choice)  # of which null may be only a guess at unknown JSON
            return self.logic.apply(
                lambda v: None if is_choice and v is None else self._from_json(v), args[0]
            )
        if op == "format" and isinstance(args[0], str):
            format_text(args[0], *[""] * len(args[1:]))  # refuses a bad pattern while its place is known
        return Deferred(CONVERSIONS[op], args) if varies(args) else CONVERSIONS[op](*args)

    def _from_json(self, text: Any) -> Any:
        if isinstance(text, Unknown):
            true, false = (unknowns.equals(self.logic, text, word) for word in ("true", "false"))
            other = text.members.setdefault("()", Unknown(f"fromJSON({text.name})"))
            return self.logic.choice([(true, True), (false, False), (self.logic.all(-true, -false), other)])
        if isinstance(text, Deferred):
            return text.args[0] if text.function is to_json else Deferred(CONVERSIONS["fromjson"], [text])
        # An output is empty only in runs where its job did not get to it, and those need not get here.
        return CONVERSIONS["fromjson"](text) if text not in ("", None) or not self.status else None

    def test(self, op: str, left: Any, right: Any) -> int:
        if op == "!=":
            return -self.test("==", left, right)
        if op in ("<=", ">="):
            return self.logic.any(self.test("==", left, right), self.test(op[0], left, right))
        pairs = itertools.product(options_of(left), options_of(right))
        return self.logic.any(*(self.logic.all(s, t, self._test(op, a, b)) for (s, a), (t, b) in pairs))

    def _test(self, op: str, left: Any, right: Any) -> int:
        if op == "contains" and isinstance(left, list):
            return self.logic.any(*(self.test("==", item, right) for item in left))
        open_left, open_right = (isinstance(side, Unknown | Deferred) for side in (left, right))
        if not open_left and not open_right:
            return TRUE if TESTS[op](left, right) else FALSE
        if left is right:
            return FALSE if op in ("<", ">") else TRUE
        unknown, known = (left, right) if open_left else (right, left)
        is_search = isinstance(unknown, Deferred) and isinstance(known, str) and (open_left or op == "==")
        if is_search and (found := search_text(self.logic, op, unknown, known)):
            surely, unsure = found
            return self.logic.any(surely, self.logic.all(unsure, self._guess(op, left, right)))
        if open_left == open_right or not isinstance(unknown, Unknown):
            return self._tried(TESTS[op], left, right, op=op)
        if op == "==":
            return unknowns.equals(self.logic, unknown, known)

        def test(text: str) -> bool:
            return TESTS[op](text, known) if open_left else TESTS[op](known, text)

        is_count = op in ("<", ">") and isinstance(known, int | float) and unknowns.is_counter(unknown)
        if is_count and test("1") == test("1e18"):
            return TRUE if test("1") else FALSE
        key = (op, open_left, to_text(known).lower())
        return unknowns.passes(self.logic, unknown, key, _phrase(op, left, right), test)

    def _guess(self, op: str, *args: Any) -> int:
        """A test that may go either way, but the same way each time."""
        sides = tuple(map(_identity, args))
        if (key := (op, frozenset(sides) if op == "==" else sides)) not in self.logic.memo:
            words = _phrase(op, *args) if op else ""
            is_told = all(isinstance(arg, Unknown) for arg in args)
            phrases = (f"`{words}` is true", f"`{words}` is false") if is_told else ()
            self.logic.memo[key] = self.logic.maybe(*phrases)
        statement: int = self.logic.memo[key]
        return statement

    def _tried(self, test: Callable[..., bool], *args: Any, op: str = "") -> int:
        """By trying each combination. Those with unknown text may go either way."""
        combinations, logic = Combinations(self.logic, args), self.logic
        if all(isinstance(arg, Unknown) for arg in args) or not combinations.are_at_most(MAX_TRIED):
            return self._guess(op, *args)
        cases = (
            logic.all(
                holds,
                self._guess(op, *args) if UNKNOWN in to_json(plain) else TRUE if test(*plain) else FALSE,
            )
            for holds, plain in combinations.each()
        )
        return logic.any(*cases)


def _phrase(op: str, left: Any, right: Any) -> str:
    name = op.replace("with", "With")
    return (
        f"{name}({_shown(left)}, {_shown(right)})" if op.isalpha() else f"{_shown(left)} {op} {_shown(right)}"
    )


def _has_text(value: Deferred) -> bool:
    if value.function is format_text and isinstance(value.args[0], str):
        return bool(format_text(value.args[0], *[""] * len(value.args)))
    return value.function is to_json


def render(text: str, contexts: Mapping[str, Any]) -> str:
    """Text with its `${{ }}` filled in from plain contexts, and UNKNOWN for whatever they do not settle."""
    if "${{" not in text:
        return text
    logic = Logic()
    try:
        return to_text(Combinations(logic, Scope(logic, contexts).evaluate(parse_template(text))).blurred())
    except ExpressionError:
        return UNKNOWN
