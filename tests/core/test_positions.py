"""Random TOML in which each whole number is the line that it stands on."""

import itertools
import random

import pytest
import tomli

from greenproof.core.settings.positions import line_of

DECOYS = [
    '"a = [ # \\" "',
    "'{\\'",
    '"""\n[x]\n\\""" y = ["""""',
    "'''\n[[x]]'''''",
    '""',
    "1.5e3",
    "2027-01-02 10:00:00",
]
KEYS = ["k{}", '"a.b {}\\u00e9"', "'=]{}'", "x{0} . y{0}", "{0}.{0}"]


def document(chance):
    names = (chance.choice(KEYS).format(number) for number in itertools.count())

    def value(depth):
        kind = chance.randrange(4 if depth < 3 else 2)
        items = [value(depth + 1) for _ in range(chance.randrange(4))] if kind > 1 else []
        if kind == 2:
            return "[" + "".join(item + chance.choice([",", ",\n", " , # ] '\n"]) for item in items) + "]"
        if kind == 3:
            return "{" + ", ".join(f"{next(names)} = {item}" for item in items) + "}"
        return chance.choice(DECOYS) if kind else "@"

    lines = []
    for header in (
        "",
        f"[{next(names)}]",
        "[[a]]",
        "[[a.b]] # c",
        "[[ a . b ]]",
        "[[a]]",
        "[a.c]",
        "[[a.b]]",
    ):
        lines += [header, *(f"{next(names)} = {value(0)}" for _ in range(chance.randrange(3)))]
    numbered = (line.replace("@", str(number)) for number, line in enumerate("\n".join(lines).split("\n"), 1))
    return chance.choice(["\n", "\r\n"]).join(numbered)


def numbers(value, keys=()):
    if isinstance(value, int):
        yield keys, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from numbers(item, (*keys, key))


@pytest.mark.parametrize("seed", range(3))
def test_each_value_is_found_on_its_line(seed):
    chance = random.Random(seed)
    for text in (document(chance) for _ in range(40)):
        expected = dict(numbers(tomli.loads(text)))
        assert {keys: line_of(text, keys) for keys in expected} == expected, text


def test_a_key_that_is_not_written_gives_the_line_of_its_table():
    assert line_of("\n[a]\nb = 1", ("a", "c", 0)) == 2
    assert line_of("a = 1", ("b",)) == 0
    assert line_of("\na = " + "{a=" * 900 + "1" + "}" * 900, ("a",)) == 2
