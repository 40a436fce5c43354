"""Turning words into arguments, on one path."""

import contextlib
import re
from collections.abc import Iterable

from greenproof.formats.shell.grammar import syntax as sh
from greenproof.formats.shell.paths.choices import equal
from greenproof.formats.shell.paths.state import State, Table, Value
from greenproof.formats.shell.text import (
    Origin,
    TooMuch,
    caused_by,
    check_size,
    cut,
    derived,
    is_known,
    join,
    pieces,
    size_of,
    unknown,
)
from greenproof.formats.shell.words.arithmetic import Calculator
from greenproof.formats.shell.words.patterns import from_glob, matcher

MAX_WORDS = 2_000
FROM_RUNNER = re.compile(r"(GITHUB|RUNNER|ACTIONS)_\w+|HOME|PATH|USER")
_PROVIDED = re.compile(FROM_RUNNER.pattern + "|RANDOM|SECONDS|LINENO|E?UID|HOSTNAME|[$-]")
_BRACES = re.compile(r"\{(?:(-?\d{1,9})\.\.(-?\d{1,9})|([^{}]*,[^{}]*))\}")


class NeedsOutput(Exception):
    def __init__(self, part: sh.Substitution) -> None:
        self.part = part


class Refused(Exception):
    """The shell gives up, as for `${name:?}`."""


def alternatives(text: str) -> list[str]:
    if "{" not in text or not (found := _BRACES.search(text)):
        return [text]
    if found[3] is None:
        first, last = int(found[1]), int(found[2])
        step = 1 if first <= last else -1
        middles = list(map(str, range(first, last + step, step)[:MAX_WORDS]))
    else:
        middles = found[3].split(",")
    tails = alternatives(cut(text, found.end()))[: MAX_WORDS // len(middles) + 1]
    return [join((cut(text, 0, found.start()), middle, tail)) for middle in middles for tail in tails]


class Expander:
    """`state` follows the assignments that expansion makes."""

    def __init__(self, state: State, status: int, outputs: dict[int, str], own: set[str]) -> None:
        self.state, self.status, self.outputs = state, status, outputs
        self.own = own  # variables that the scripts set somewhere

    def stored(self, name: str) -> Value | None:
        shell = self.state.shell
        if name.isdigit():
            return shell.arguments[int(name)] if int(name) < len(shell.arguments) else None
        if name in ("@", "*"):
            return Table({str(index): value for index, value in enumerate(shell.arguments[1:])})
        if name in ("?", "#", "!"):
            return str({"?": self.status, "#": len(shell.arguments) - 1, "!": len(shell.jobs)}[name])
        if name == "PWD":
            return shell.cwd
        if name not in shell.variables and _PROVIDED.fullmatch(name):
            return unknown(f"${name}")
        return shell.variables.get(name)

    def scalar(self, name: str) -> str:
        value = self.stored(name)
        return value.get("0", "") if isinstance(value, Table) else value or ""

    def number(self, text: str) -> str:
        calculator = Calculator(text, self.scalar)
        with contextlib.suppress(ValueError, ZeroDivisionError):
            result = calculator.result()
            self.state = self.state.assign(calculator.assigned)
            return str(result)
        names = re.findall(r"[A-Za-z_]\w*", text)
        value = derived(f"$(({text}))", text, *map(self.scalar, names))
        changed = re.findall(
            r"([A-Za-z_]\w*)\s*(?:[-+*/%&|^]?=(?!=)|\+\+|--)|(?:\+\+|--)([A-Za-z_]\w*)", text
        )
        self.state = self.state.assign({before or after: value for before, after in changed})
        return value

    def key(self, name: str, index: sh.Parts) -> str:
        return self.text(index) if name in self.state.shell.tables else self.number(self.text(index))

    def _values(self, part: sh.Parameter) -> tuple[list[str] | None, str]:
        """The parameter's values, None if it is unset, and `@` or `*` if it stands for a list."""
        spread = part.name if part.name in ("@", "*") else ""
        if part.index and self.text(part.index) in ("@", "*"):
            spread = self.text(part.index)
        value = self.stored(self.scalar(part.name) if part.prefix == "!" and not spread else part.name)
        if value is None or not part.name:
            return ([derived(part.written)] if not part.name else None), spread
        table = value if isinstance(value, Table) else {"0": value}
        if spread:
            return list(table if part.prefix == "!" else table.values()) or None, spread
        key = self.key(part.name, part.index) if part.index else "0"
        if not is_known(key) or (key not in table and not all(map(is_known, (*table, *table.values())))):
            return [derived(part.written, key, *table.values())], ""
        key = str(len(table) + int(key)) if re.fullmatch(r"-\d+", key) else key
        return ([table[key]] if key in table else None), ""

    def _default(self, part: sh.Parameter, values: list[str] | None) -> list[str] | sh.Parts:
        sign, whole = part.operator[-1], join(values or ())
        if sign in "-=?" and values and not is_known(whole) and (sign != "-" or not part.operand):
            return values
        missing = values is None or (part.operator[0] == ":" and equal(self.state, whole, ""))
        if sign == "+":
            return [] if missing else part.operand
        if missing and sign == "?":
            raise Refused
        if missing and sign == "=":
            self.state = self.state.assign({part.name: self.text(part.operand)})
        return part.operand if missing else values or []

    def _edit(self, part: sh.Parameter, value: str) -> str:
        sign, regex = part.operator, self.pattern(part.operand)
        if not is_known(value + regex) or not sign:
            return derived(part.written, value, regex)
        if sign[0] in "^,":
            count = 1 if len(sign) == 1 else len(value)
            return (value[:count].upper() if sign[0] == "^" else value[:count].lower()) + value[count:]
        if sign[0] == "/":
            regex = {"/#": f"^(?:{regex})", "/%": rf"(?:{regex})\Z"}.get(sign, regex or "(?!)")
            replacement = self.text(part.replacement)
            check_size(len(value) * len(replacement) if sign == "//" else 0)
            return matcher(regex, value, "s").sub(lambda _: replacement, value, count=int(sign != "//"))
        pattern, edges = matcher(regex, value, "s"), range(len(value) + 1)
        for edge in reversed(edges) if sign in ("##", "%") else edges:
            if pattern.fullmatch(value, *((0, edge) if sign[0] == "#" else (edge, len(value)))):
                return cut(value, edge) if sign[0] == "#" else cut(value, 0, edge)
        return value

    def _slice(self, part: sh.Parameter, values: list[str], spread: str) -> list[str]:
        bounds = [self.number(bound) for bound in self.text(part.operand).split(":")]
        if not is_known("".join(bounds if spread else bounds + values)):
            return [derived(part.written, *bounds, *values)]
        start = int(bounds[0])
        length = int(bounds[1]) if bounds[1:] else None
        if not spread:
            return [value[start:][:length] for value in values]
        return [*self.state.shell.arguments[: part.name == spread], *values][start:][:length]

    def _parameter(self, part: sh.Parameter) -> list[tuple[str, bool] | None]:
        values, spread = self._values(part)
        if part.operator.lstrip(":") in ("-", "=", "+", "?"):
            chosen = self._default(part, values)
            if isinstance(chosen, tuple):
                return [("", part.quoted), *self._segments(chosen, splits=True)]
            values = chosen
        elif values is None and not spread and part.name.isupper() and part.name not in self.own:
            values = [caused_by(unknown(f"${part.name}", Origin.UNSET), part.written)]
        elif values is None and not spread and "nounset" in self.state.shell.options:
            raise Refused
        elif part.operator == ":":
            values = self._slice(part, values or [], spread)
        elif part.operator or part.operand:
            values = [self._edit(part, value) for value in values or []]
        if part.prefix == "#":
            whole = join(values or ())
            size = str(len(values or ()) if spread else len(whole))
            values, spread = [size if is_known(whole) else derived(part.written, whole)], ""
        values = [caused_by(value, part.written) for value in values or ()]
        if spread == "@" or (spread and not part.quoted):
            return [segment for value in values for segment in (None, (value, part.quoted))][1:]
        return [(join(values, self.separators()[:1]), part.quoted)]

    def _segments(self, word: sh.Parts, *, splits: bool = False) -> list[tuple[str, bool] | None]:
        """Texts, each with whether it stays whole. None ends an argument."""
        segments: list[tuple[str, bool] | None] = []
        for part in word:
            if isinstance(part, sh.Literal):
                segments.append((part.text, part.quoted or not splits))
            elif isinstance(part, sh.Parameter):
                segments += self._parameter(part)
            elif isinstance(part, sh.Arithmetic):
                segments.append((self.number(self.text(part.expression)), True))
            elif id(part) in self.outputs:
                segments.append((caused_by(self.outputs[id(part)], part.written), part.quoted))
            else:
                raise NeedsOutput(part)
        if len(segments) > 1:
            check_size(sum(size_of(each[0]) for each in segments if each))
        return segments

    def separators(self) -> str:
        value = self.state.shell.variables.get("IFS")
        return value if isinstance(value, str) else " \t\n"

    def text(self, word: sh.Parts) -> str:
        if len(word) == 1 and isinstance(word[0], sh.Literal):
            return word[0].text
        return join([segment[0] if segment else " " for segment in self._segments(word)])

    def pattern(self, word: sh.Parts, *, is_regex: bool = False) -> str:
        """As a regular expression, in which what is quoted stands for itself."""
        text = "".join(
            re.escape(self.text((p,))) if getattr(p, "quoted", True) else self.text((p,)) for p in word
        )
        return text if is_regex else from_glob(text)

    def _split(self, word: sh.Parts) -> list[str]:
        segments = self._segments(word)
        if all(segment and segment[1] for segment in segments):  # nothing in it can be split
            return [join([segment[0] for segment in segments if segment])] if segments else []
        fields: list[list[str]] = [[]]
        separators = self.separators()
        tokens = f"[{re.escape(separators)}]|[^{re.escape(separators)}]+" if separators else "(?s).+"
        for segment in segments:
            if segment is None:
                fields.append([])
            elif segment[1]:
                fields[-1].append(segment[0])
            else:
                for token in pieces(segment[0], tokens):
                    if token in separators:
                        fields[-1] += [] if token.isspace() else [""]
                        fields.append([])
                    else:
                        fields[-1].append(token)
        return [join(field) for field in fields if field]

    def fields(self, words: Iterable[sh.Parts]) -> list[str]:
        found: list[str] = []
        for word in words:
            if len(word) == 1 and isinstance(word[0], sh.Literal):
                found += [word[0].text] if word[0].quoted else alternatives(word[0].text)
            else:
                found += self._split(word)
            if len(found) > MAX_WORDS * 10:
                raise TooMuch
        return found

    def assigned(self, assignment: sh.Assignment) -> Value:
        """The variable's value after the assignment."""
        old = self.state.shell.variables.get(assignment.name)
        if assignment.items is None and assignment.index is None:
            return join(
                (self.scalar(assignment.name) if assignment.appends else "", self.text(assignment.value))
            )
        table = dict(old) if isinstance(old, Table) else {"0": old} if old else {}
        if assignment.index is not None:
            key = self.key(assignment.name, assignment.index)
            return Table(
                table | {key: join((table.get(key, "") * assignment.appends, self.text(assignment.value)))}
            )
        table = table if assignment.appends else {}
        for index, word in assignment.items or ():
            if index:
                table[self.key(assignment.name, index)] = self.text(word)
            else:
                table.update((str(i), value) for i, value in enumerate(self.fields([word]), len(table)))
        return Table(table)
