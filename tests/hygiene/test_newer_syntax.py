"""Source in the syntax of a newer Python is judged, not refused."""

import ast
import random

import pytest

from greenproof.formats.python.newer import in_older_syntax

NEWER = [
    "type Pair[T: (int, str)] = tuple[T, T]",
    "def first[T: list[dict[str, int]],\n  *Ts](a: T): pass",
    "class Box[T = int]: pass",
    "try: pass\nexcept OSError, json.JSONDecodeError: pass",
    "try: pass\nexcept* OSError, KeyError: pass",
    "x = t'{a}' + Rt'{b}'",
    """x = f"{{é}} {a["é"]} {f"{b["k"]}"} {'\\n'.join(c)} {d:>{e}}"  # it's""",
    'x = f"{\n  a\n} b"',
    "lazy import a.b as c\nif c:\n    lazy  from . import (d,\n e)",
    "x = [*a[1, 2] for a in b], {**f(a, [b]).c for a in b}, g(\n  *a\n  async for a in b)",
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("source", NEWER)
def test_it_parses_and_what_follows_keeps_its_line(source, newline):
    text = f"{source}\nlast = 1\n"
    tree = ast.parse(in_older_syntax(text.replace("\n", newline).encode()), feature_version=(3, 11))
    assert tree.body[-1].lineno == text.count("\n")


def test_what_an_older_python_reads_is_left_alone():
    source = b'''type = f"""{a["k"]}\n{b(\n)}""" if"t" else 'f"{"'  # f"{\nx = rf"\\{a}"; y = "\\""\n'''
    source += b"lazy = f(*a, [b for b in c], *[d for d in e])\nfor g in [*a]: pass\n"
    assert in_older_syntax(source) == source


def test_any_text_keeps_its_lines():
    parts, rng = [b"f", b'"', b"'", b'"""', b"{", b"}", b"\\", b"\n", b"#", b"def a[", b"]"], random.Random(1)
    for _ in range(500):
        source = b"".join(rng.choices(parts, k=25))
        assert in_older_syntax(source).count(b"\n") == source.count(b"\n")


def test_each_area_judges_such_a_file(repo):
    source = (
        "\ufefftype Name = str\nlazy import pytest, time\nfrom testcontainers.redis import RedisContainer\n"
        '@pytest.mark.skip\ndef test_a[T](a):\n    assert f"{a["k"]}" == RedisContainer("redis:7")\n'
        "    time.sleep(1)\n"
    )
    result = repo.write({"tests/test_a.py": source}).check("images", "hygiene", "quarantine", "--static")
    assert result.code == 1
    assert {(f["rule"], f["line"], f["column"]) for f in result.findings} == {
        ("quarantine/unlisted-skip", 4, 2),
        ("images/unpinned", 6, 43),
        ("hygiene/real-wait", 7, 5),
    }
