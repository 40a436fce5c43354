import pytest

from greenproof.core.finding import Unjudged
from greenproof.formats.yaml_tree import parse_yaml

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 300))


def test_scalars_keep_their_text_and_offsets():
    text = 'on: 3.10\r\né: "😀"\r\nc: !!python/object:os.system x\r\nd:\r\ne: "null"\r\n'
    (root,) = parse_yaml("a.yml", text)
    assert [root.text_at(key) for key in ("on", "d", "e")] == ["3.10", None, "null"]
    assert text[root.get("é").start : root.get("é").end] == '"😀"'
    assert (root.get("c").tag, root.get("c").line) == ("python/object:os.system", 3)


def test_merge_keys_are_resolved_only_on_request():
    text = "a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc: {<<: [*a, *b], y: 3}\n"
    merged = parse_yaml("a.yml", text, merge_keys=True)[0].get("c")
    assert {key: node.text for key, node in merged.entries.items()} == {"x": "1", "y": "3", "z": "2"}
    assert list(parse_yaml("a.yml", text)[0].get("c").entries) == ["<<", "y"]


def test_the_last_of_two_keys_wins_on_request():
    assert parse_yaml("a.yml", "a: 1\na: 2", last_wins=True)[0].text_at("a") == "2"


def test_an_anchor_can_be_given_again():
    (root,) = parse_yaml("a.yml", "- &a [1]\n- *a\n- &a [2]\n- *a\n")
    assert [node.items[0].text for node in root.items] == ["1", "1", "2", "2"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("a: 1\nb: 2\na: 3", "a.yml:3:1: the key `a` is also on line 1"),
        ("a: &x [*x]", "a.yml:1:8: a YAML alias refers to a value that contains it"),
        ("a: &x 1\n---\nb: *x", "a.yml:3:4: invalid YAML: no anchor `&x`"),
        ("a: 1\n b: [", "a.yml:2:3: invalid YAML"),
        ("a: 1\nb: \x00", "a.yml:2: invalid YAML"),
        ("a: 1\n<<<<<<< HEAD\nb: 1\n=======\n", "a.yml:2: holds merge conflict markers"),
        ("{[a]: b}", "must be a scalar"),
        ("[" * 300 + "]" * 300, "limit of 200"),
        ("[" * 100_000, "nesting depth"),
        (BOMB, "aliases expand past the limit"),
        (CHAIN, "aliases expand past the limit"),
    ],
    ids=range(11),
)
def test_bad_yaml_is_refused_with_its_line(text, says):
    with pytest.raises(Unjudged) as caught:
        parse_yaml("a.yml", text)
    assert says in str(caught.value)
