"""Seeded property tests of the parsers. Raise ROUNDS for a long run."""

import contextlib
import random

import pytest

from greenproof.core.finding import Unjudged
from greenproof.formats.containers.compose.dotenv import parse_dotenv
from greenproof.formats.containers.docker_cli import parse_docker
from greenproof.formats.containers.dockerfile import BadDockerfile, parse_dockerfile, pulls
from greenproof.formats.containers.reference import parse_reference, reference_or_none, split_reference
from greenproof.formats.containers.variables import BadTemplate, expand
from greenproof.formats.traced import Traced, locate
from support.images import A

ROUNDS = 1000
VARIABLES = ["$", "${", "}", "V", "W", "$V", "${V", ":-", "-", ":+", ":?", "#", "%", "/", "*", "a", ":", "$$"]
LINES = ["\n", "\r\n", " ", "\t", "'", '"', "\\", "=", "é", "#"]


def texts(tokens, longest=14):
    chance = random.Random(6)
    return ("".join(chance.choices(tokens, k=chance.randint(0, longest))) for _ in range(ROUNDS))


def is_where_it_says(traced, source):
    return all(source.startswith(p.text, p.start) for p in traced.pieces if p.kind == "written")


def test_a_reference_survives_being_written_and_read_again():
    tokens = [
        "a",
        "b1",
        "X",
        ".",
        "_",
        "-",
        "/",
        ":",
        "5000",
        f"@{A}",
        "docker.io/",
        "library/",
        "[::1]",
        "\n",
    ]
    valid = 0
    for text in texts(tokens, 5):
        assert "".join(split_reference(text)) == text
        if reference := reference_or_none(text):
            valid += 1
            assert parse_reference(str(reference)) == reference, text
    assert valid > ROUNDS // 50


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("localhost:5000", "localhost:5000"),
        ("localhost:5000/a", "localhost:5000/a:latest"),
        ("[::1]:5000/a:1", "[::1]:5000/a:1"),
        ("docker.io/library/a/b", "library/a/b:latest"),
        ("registry-1.docker.io/library/a", "registry-1.docker.io/library/a:latest"),
        (f"a@sha512:{'0' * 128}", f"a@sha512:{'0' * 128}"),
        *(
            (bad, "None")
            for bad in ("a:", "a:é", "a:1\n", "a@md5:0", "a" * 256, "0" * 64, A, "-x.io/a", "a:" + "1" * 129)
        ),
    ],
    ids=lambda text: text[:20],
)
def test_references(text, expected):
    assert str(reference_or_none(text)) == expected


def test_expansion_traces_each_part_to_its_place():
    for text in texts(VARIABLES):
        source = f"1.2{text}"
        with contextlib.suppress(BadTemplate):
            result = expand(Traced.at(text, "f", 3), {"V": Traced.at("1.2", "f", 0)}.get, patterns=True)
            assert is_where_it_says(result, source), text


def test_dotenv_traces_each_part_to_its_place():
    for text in texts([*VARIABLES, *LINES, *["\nV=", "\nW=", "export "] * 4]):
        with contextlib.suppress(Unjudged):
            assert all(is_where_it_says(value, text) for value in parse_dotenv("f", text, {}).values()), text


def test_a_dockerfile_traces_each_part_to_its_place():
    words = [
        "\nFROM ",
        "\nARG V=",
        "\nCOPY --from=",
        "\nRUN ",
        "<<E",
        "\nE",
        " AS ",
        "\\\n",
        "# escape=`\n",
        "`",
    ]
    for text in texts([*VARIABLES, *LINES, *words * 3]):
        with contextlib.suppress(BadDockerfile):
            found = pulls(parse_dockerfile(Traced.at(text, "f", 0)), {})
            assert all(is_where_it_says(pull.image, text) for pull in found), text


def test_located_text_is_the_text():
    for source in texts([*LINES, "a", "b:1"]):
        text = " ".join(source.replace("'", "").split())
        traced = locate(text, "f", source, 0, len(source))
        assert traced.text == text and is_where_it_says(traced, source), source


def test_no_word_of_a_docker_command_is_both_a_value_and_the_image():
    for text in texts([" run", " build", " -d", " -e", "=", "x", " --", "rm", " a:1", " $OPTS", " -"]):
        argv = f"docker{text}".split()
        call = parse_docker(argv)
        values = [index for _, (index, _) in call.options]
        assert set(values).isdisjoint(call.operands) and max(values + call.operands, default=0) < len(argv)
