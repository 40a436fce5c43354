"""Questions about unknown values. A path that has not answered one yet splits in two."""

import re
from collections.abc import Callable

from greenproof.formats.shell.paths.state import Choice, State
from greenproof.formats.shell.text import UNKNOWN, Origin, is_known, origins, shown
from greenproof.formats.shell.words.patterns import matcher


class Undecided(Exception):
    def __init__(self, question: tuple[str, ...], possible: tuple[bool, ...]) -> None:
        self.question, self.possible = question, possible


def decide(state: State, relation: str, compute: Callable[..., bool], *values: str) -> bool:
    kinds = origins(*values)
    if not kinds:
        return compute(*values)
    question = (relation, *values)
    for choice in state.choices:
        if choice.is_answer and choice.question == question:
            return choice.answer
    if kinds == {Origin.UNSET}:
        raise Undecided(question, (compute(*(UNKNOWN.sub("", value) for value in values)),))
    raise Undecided(question, (True, False) if kinds == {Origin.FREE} else ())


def _cannot_be(text: str, known: str) -> bool:
    first, *middle, last = UNKNOWN.split(text)
    rest = known[len(first) : len(known) - len(last)]
    fits = known.startswith(first) and known.endswith(last) and len(first) + len(last) <= len(known)
    return not (fits and all(part in rest for part in middle))


def equal(state: State, left: str, right: str) -> bool:
    left, right = (right, left) if is_known(left) else (left, right)
    if left == right or is_known(left):
        return left == right
    if is_known(right):
        affirmed = (choice.question for choice in state.choices if choice.is_answer and choice.answer)
        settled = (question[2] for question in affirmed if question[:2] == ("is", left))
        if _cannot_be(left, right) or any(is_known(value) and value != right for value in settled):
            return False
    return decide(state, "is", str.__eq__, left, right)


def like(state: State, text: str, regex: str) -> bool:
    """Whether the whole text matches."""
    plain = re.sub(r"\\(.)", r"\1", regex)
    if re.escape(plain) == regex:
        return equal(state, text, plain)
    return regex == ".*" or decide(
        state, "is like", lambda t, r: bool(matcher(r, t, "s").fullmatch(t)), text, regex
    )


def in_words(choice: Choice) -> str:
    relation, subject, *others = map(shown, choice.question)
    relation = relation if choice.answer else relation.replace("is", "is not", 1)
    return " ".join(
        (f"`{subject.strip()}`", relation, *(f"`{other}`" if other else "empty" for other in others))
    )
