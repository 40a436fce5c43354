import codecs
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
import yaml
from msgspec.structs import replace

from greenproof.core.finding import Unjudged
from greenproof.core.outcomes import Session
from greenproof.core.project import Project
from greenproof.formats.codeowners import owners, owners_in, parse_codeowners
from greenproof.formats.register import Entry, Evidence, Renewal, parse_register
from greenproof.formats.register_edit import with_entry_added, with_entry_renewed, without_entry
from greenproof.guards.quarantine import editing, history
from support.quarantine import QUICK, SUITE, TEST, entry, listed, register
from support.repo import Repo

DAY = date(2027, 1, 2)
ENTRY = Entry(
    id=TEST,
    owner="@a",
    reason="r",
    cause="order",
    first_seen="1234567",
    evidence=Evidence(1),
    repro="x",
    added=DAY,
    expires=DAY,
)


def add(repo, test=TEST, *options):
    return repo.cli("quarantine", "add", test, "--reason", "Races: #12", "--seed", "7", *options)


def test_the_life_of_an_entry(repo, day):
    before = "# Ask first.\nversion: 1\ntests: []  # sorted\n# The end.\n"
    repo.write(SUITE | {"quarantine.yaml": before}).commit()
    assert add(repo, TEST, "--issue", "12").code == 0
    added = listed(repo)[TEST]
    assert (added.owner, added.reason, added.expires) == ("t <t@example.invalid>", "Races: #12", day(14))
    assert "PYTHONHASHSEED=7" in added.repro

    codes = [
        repo.cli("quarantine", "renew", TEST, "--reason", reason).code for reason in ("one", "two", "three")
    ]
    assert codes == [0, 0, 2]
    assert listed(repo)[TEST].renewals == [Renewal(day(0), "one", day(14)), Renewal(day(0), "two", day(30))]
    assert repo.check("quarantine", "--static").findings == []
    assert repo.cli("quarantine", "release", TEST).code == 0
    assert repo.read("quarantine.yaml") == before


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["add", f"{TEST}y", "--reason", "r", "--seed", "1"], f"did you mean `{TEST}`?"),
        (["add", "tests/test_a.py", "--reason", "r", "--seed", "1"], "an id names one test"),
        (["add", TEST, "--reason", "r"], "there is no evidence"),
        (["add", TEST, "--reason", " "], "must not be empty"),
        (["add", TEST, "--reason", "r", "--seed", "1", "--days", "31"], "more than max-days"),
        (["add", TEST, "--reason", "r", "--days", "-1"], "not a whole number"),
        (["add", TEST, "--reason", "r", "--seed", "1"], "max-entries is 1"),
        (["add", "tests/test_a.py::test_ok", "--reason", "r", "--seed", "1"], "already listed"),
        (["renew", "tests/test_a.py::test_ok"], "--reason"),
        (["renew", "tests/test_a.py::test_ok", "--reason", "r"], "has no `owner`"),
        (["release", TEST], "did you mean `tests/test_a.py::test_ok`?"),
        (["diagnose", "tests/test_b.py::test_flaky"], f"did you mean `{TEST}`?"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(repo, command, words):
    files = register(entry("tests/test_a.py::test_ok", owner=None))
    result = repo.write(SUITE | files | {"greenproof.toml": "quarantine.max-entries = 1"}).cli(
        "quarantine", *command
    )
    assert (result.code, words in result.err) == (2, True), result.err
    assert repo.read("quarantine.yaml") == files["quarantine.yaml"]


@pytest.mark.unguarded
def test_pytest_is_asked_about_a_parameter(repo):
    source = "import pytest\n@pytest.mark.parametrize('x', ['slow'])\ndef test_flaky(x): ..."
    repo.write(SUITE | {"tests/test_a.py": source})
    result = repo.cli("quarantine", "add", f"{TEST}[slw]", "--reason", "r", "--seed", "1", env=QUICK)
    assert (result.code, f"did you mean `{TEST}[slow]`?" in result.err) == (2, True)


def test_edits_side_by_side_lose_nothing(repo):
    project = Project(repo.write(SUITE).path)
    tests = [f"{TEST}{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda test: editing.add(project, replace(ENTRY, id=test)), tests[::-1]))
    assert list(listed(repo)) == tests


def test_a_failed_write_leaves_the_file(repo, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    repo.write(SUITE | register(entry()))
    monkeypatch.setattr("os.replace", full)
    assert repo.cli("quarantine", "release", TEST).code == 2
    assert list(listed(repo)) == [TEST]


def test_two_branches_that_each_add_an_entry_merge(repo):
    source = "".join(f"def test_{name}(): ...\n" for name in "abc")
    repo.write({"tests/test_a.py": source} | register(entry("tests/test_a.py::test_b"))).branch()
    add(repo, "tests/test_a.py::test_a")
    repo.commit().git("checkout", "-q", "main")
    add(repo, "tests/test_a.py::test_c")
    repo.commit().git("merge", "-q", "--no-edit", "change")
    assert [test[-1] for test in listed(repo)] == ["a", "b", "c"]


def test_a_byte_order_mark_and_line_ends_stay(repo):
    repo.write(SUITE | {"quarantine.yaml": codecs.BOM_UTF8 + "# é\r\nversion: 1\r\ntests:\r\n".encode()})
    assert add(repo).code == repo.cli("quarantine", "renew", TEST, "--reason", "r").code == 0
    text = repo.read("quarantine.yaml")
    assert (text[:4], text.count("\n")) == ("\ufeff# é", text.count("\r\n"))


FIELDS = "owner: a, reason: r, cause: order, first-seen: '1234567', evidence: {seed: 1}, repro: x"
FIELDS += ", added: 2027-01-02"
BLOCK = FIELDS.replace(", ", "\n  ").replace("reason: r", "reason: >\n    é\n\n    # text")
LAYOUTS = [
    "",
    "# only a comment",
    "version: 1",
    "---\ntests: ~ # none\nversion: 1\n...\n",
    f"version: 1\ntests: [{{id: 'm::m', {FIELDS}, expires: 2027-01-03}}]\n",
    f"version: 1\ntests:\n    -   {{id: 'm::m', {FIELDS},\n         expires: 2027-01-03}}\n",
    f"tests:\n\n# about m\n-\n  id: m::m\n  expires: '2027-01-03' # soon\n"
    f"  renewals: []\n  {BLOCK}\n\n# last\nversion: 1",
    f"version: 1\ntests:\n- id: m::m\n  {BLOCK}\n  expires: 2027-01-03\n  issue:\n"
    f"  renewals:\n  - {{date: 2027-01-02, reason: r}}\n",
]
PIECES = [
    *":#-'\"\\[]{},&*!|>%@`é \n\t\x85\u2028\x00😀",
    ": ",
    " #",
    "null",
    "yes",
    "1e3",
    "0x1f",
    "12",
    "a",
    "2027-01-02",
]


def edit_at_random(dice, text):
    parsed = parse_register("q.yaml", text.encode())
    words = (
        "x" * dice.randrange(2) + "".join(dice.choices(PIECES, k=dice.randint(1, 4))) + dice.choice(["", "z"])
    )
    words = words if words.strip() else "null"
    index = dice.randrange(len(parsed.rows) or 1)
    entries, action = parsed.entries, dice.choice(["add", "renew", "release"] if parsed.rows else ["add"])
    if action == "add":
        new = replace(ENTRY, id=f"{dice.choice('az')}::t{words}", reason=words)
        return with_entry_added(parsed, new), sorted([*entries, new], key=lambda each: each.id)
    if action == "release":
        return without_entry(parsed, index), entries[:index] + entries[index + 1 :]
    old = entries[index]
    entries[index] = replace(old, expires=date(2028, 1, 1), renewals=[*old.renewals, Renewal(DAY, words)])
    return with_entry_renewed(parsed, index, entries[index]), entries


@pytest.mark.parametrize("layout", LAYOUTS, ids=range(len(LAYOUTS)))
def test_any_edits_of_any_layout_keep_meaning_and_comments(layout, rounds=8):
    for seed in range(rounds):
        dice = random.Random(seed)
        text = layout.replace("\n", dice.choice(["\n", "\r\n"]))
        for _ in range(5):
            text, entries = edit_at_random(dice, text)
            assert parse_register("q.yaml", text.encode()).entries == entries
            assert [e["reason"] for e in yaml.load(text, yaml.CSafeLoader)["tests"]] == [
                e.reason for e in entries
            ]
            assert all(
                comment in text for comment in ("# only", "# none", "# about", "# last") if comment in layout
            )


def test_an_edit_that_would_change_another_entry_is_refused():
    text = (
        f"version: 1\ntests:\n- &a\n  id: a::a\n  {BLOCK}\n  expires: 2027-01-03\n- {{<<: *a, id: 'b::b'}}\n"
    )
    with pytest.raises(Unjudged, match="cannot be edited safely"):
        without_entry(parse_register("q.yaml", text.encode()), 0)


def test_list_in_each_format(repo):
    assert "No test" in repo.cli("quarantine", "list").out
    entries = (
        entry(reason="a | `b` <c>"),
        entry("tests/test_a.py::test_ok", expires=-1),
        entry("x::y", cause=None),
    )
    project = Project(repo.write(SUITE | register(*entries)).path)
    for number, outcome in enumerate(["masked", "passed", "passed", "skipped"]):
        history.remember(project, Session({f"{TEST}[1]": outcome}, id=str(number)))
    rows = repo.cli("quarantine", "list", "--format", "json").json["tests"]
    assert [(row["status"], row["days_left"]) for row in rows] == [
        ("active", 10),
        ("expired", -1),
        ("invalid", None),
    ]
    assert rows[2]["messages"] == ["the entry for x::y has no `cause`"]
    assert rows[0]["recent"] == ["passed", "passed", "failed"]
    assert "1 failed, 2 passed" in repo.cli("quarantine", "list").out
    assert "| `` a \\| `b` <c> `` |" in repo.cli("quarantine", "list", "--format", "markdown").out


def test_history_is_bounded_and_tells_edited_code_from_its_commit(repo, monkeypatch):
    monkeypatch.setattr(history, "MAX_SESSIONS", 2)
    project = Project(repo.write(SUITE).commit().path)
    for number in range(4):
        history.remember(project, Session(id=str(number)))
    assert [session.id for session in history.recent_sessions(project)] == ["3", "2"]
    changes = [
        register(entry()) | {"report.xml": ""},
        {"tests/test_a.py": "1"},
        {"tests/test_a.py": "2"},
        {"new.py": ""},
    ]
    revisions = [repo.write(files) and history.revision(project) for files in changes]
    assert (revisions[0], len(set(revisions))) == (repo.git("rev-parse", "HEAD"), 4)


CODEOWNERS = """
*  @all  # everything
*.js @js
/docs/* docs@example.invalid
apps/ @apps
**/logs @logs
/free/
my\\ file @space
[Section] @default
/docs/deep
"""


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("a/b.js", "@js"),
        ("docs/a.md", "docs@example.invalid"),
        ("docs/deep/a.md", "@all @default"),
        ("x/docs/a.md", "@all"),
        ("x/apps/y/z", "@apps"),
        ("apps", "@all"),
        ("a/b/logs/c", "@logs"),
        ("free/a", ""),
        ("my file", "@space"),
    ],
)
def test_codeowners(path, names):
    assert " ".join(owners_in(parse_codeowners(CODEOWNERS), path)) == names


def test_a_pattern_with_many_stars_does_not_backtrack():
    assert owners_in(parse_codeowners("* @all\n" + "*a" * 30 + "z @none"), "a" * 80 + "\udcff") == ("@all",)


def test_outside_git_the_owner_is_asked_for(tmp_path):
    result = add(Repo(tmp_path, git=False).write(SUITE))
    assert (result.code, "pass --owner" in result.err) == (2, True)


def test_codeowners_are_at_the_top_of_a_monorepo(repo):
    repo.write(
        {".github/CODEOWNERS": "/api/tests @api", "CODEOWNERS": "* @ignored", "api/greenproof.toml": ""}
    )
    assert owners(Project(repo.path / "api"), "tests/test_a.py") == ("@api",)
