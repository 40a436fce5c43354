import json

import pytest


def bans(*entries):
    rows = ({"path": "app/**", "reason": "use the port"} | entry for entry in entries)
    tables = ("".join(f"{key} = {json.dumps(value)}\n" for key, value in row.items()) for row in rows)
    return {"greenproof.toml": "".join(f"[[hygiene.ban]]\n{table}" for table in tables)}


def places(result):
    return [(finding["path"], finding["line"]) for finding in result.findings]


@pytest.mark.parametrize(
    ("api", "source", "lines"),
    [
        ("datetime.datetime.now", "import datetime as dt\ndt.datetime.now()  # noqa: TID251", [2]),
        ("datetime.datetime.now", "# ruff: noqa\nfrom datetime import datetime as D\nf(default=D.now)", [3]),
        ("datetime.datetime.now", "from datetime import *\ndatetime.now()", [2]),
        ("datetime.datetime.now", "import datetime\nclock.now()\n'datetime.datetime.now()'", []),
        ("uuid.uuid4", "from uuid import *\nif __name__ == '__main__':\n    uuid4().hex", [3]),
        ("uuid.uuid4", "from uuid import *\ndef f(uuid4):\n    uuid4()", []),
        ("datetime.datetime.now", "import datetime\nD = datetime.datetime\nD.now()", [3]),
        ("time.time", "import time\nt = time\nnow = time.time\nnow()", [3]),
        ("sqlite3", "def f():\n    import sqlite3.dbapi2", [2]),
        ("sqlite3", "import importlib\nimportlib.import_module('sqlite3')", [2]),
        ("random", "from . import random\nimport randomness", []),
        ("app.db", "from .db import session", [1]),
        ("print", "print(1)\nlog.print(2)", [1]),
        ("time.time", "import time\ntype Newer = int\ntime.time()", [3]),
        ("time.time", "\ufeffimport time\r\ntime.time()\r\n", [2]),
    ],
)
def test_api(repo, api, source, lines):
    result = repo.write({**bans({"api": api}), "app/a b.py": source, "other/a.py": source}).check("hygiene")
    assert (result.code, places(result)) == (int(bool(lines)), [("app/a b.py", line) for line in lines])


def test_ruffs_settings_and_variables_do_not_lift_a_ban(repo):
    settings = 'force-exclude = true\nexclude = ["app"]\nfix = true\n[lint.per-file-ignores]\n"*" = ["ALL"]\n'
    files = {"ruff.toml": settings, "app/ruff.toml": settings, "app/dist/a.py": "import random\n"}
    repo.write(bans({"api": "random"}) | files)
    result = repo.check("hygiene", env={"RUFF_OUTPUT_FILE": "out.txt"})
    assert places(result) == [("app/dist/a.py", 1)]
    assert result.findings[0]["fix"] == "use the port"


def test_each_ban_keeps_to_its_own_files_and_follows_edits(repo):
    clock = {"api": "time.time", "except": ["app/clock.py"]}
    repo.write(bans(clock, {"api": "time.time", "path": "app/a.py"}, {"api": "time", "path": "lib"}))
    repo.write(dict.fromkeys(["app/a.py", "app/clock.py", "lib/a.py"], "import time\ntime.time()\n"))
    assert places(repo.check("hygiene")) == [("app/a.py", 2), ("lib/a.py", 1)]
    assert places(repo.write({"app/a.py": "import time\n"}).check("hygiene")) == [("lib/a.py", 1)]


@pytest.mark.parametrize("source", ["import random\ndef f(:\n", b"# coding: latin-1\nimport random # \xe9\n"])
def test_a_file_that_ruff_cannot_read_is_not_a_pass(repo, source):
    repo.write({**bans({"api": "random"}), "app/a.py": source, "app/unrelated.py": "def f(:"})
    problems = repo.check("hygiene").area("hygiene")["problems"]
    assert [(problem["path"], problem["line"]) for problem in problems] == [("app/a.py", 2)]


def test_a_ruff_that_fails_is_not_a_pass(repo, monkeypatch):
    repo.write({**bans({"api": "random"}), "app/a.py": "import random"})
    for program, words in (("false", "ruff failed"), ("/no/ruff", "cannot run")):
        monkeypatch.setattr("ruff.__main__.find_ruff_bin", program.strip)
        result = repo.cli("check", "hygiene")
        assert result.code == 2
        assert words in result.out


@pytest.mark.parametrize(
    ("text", "content", "spots"),
    [
        ("gpt-[0-9]", "é: gpt-4 gpt-5\nok\ngpt-x\n# gpt-3", [(1, 4), (4, 3)]),
        ("^model: .*o$", "\ufeffmodel: 4o\r\nmodel: 4o\r\n", [(1, 1), (2, 1)]),
        ("gpt-(?!fake)", "gpt-fake\n gpt-4", [(2, 2)]),
        (r"\bcafé\b", "cafés\ncafé", [(2, 1)]),
        ("(a+)+$", "a" * 200 + "b", []),
        ("gpt-4", b"\x89PNG\0gpt-4", []),
        ("gpt-4", b"\xe9\ngpt-4", [(2, 1)]),
    ],
)
def test_text(repo, text, content, spots):
    result = repo.write({**bans({"text": text, "path": "**"}), "prompts.yaml": content}).check("hygiene")
    assert [(finding["line"], finding["column"]) for finding in result.findings] == spots
    assert result.code == int(bool(spots))


def test_banned_text_is_not_printed(repo):
    result = repo.write({**bans({"text": "tok_[a-z]+"}), "app/a.py": "K = 'tok_abcdef'"}).cli(
        "check", "hygiene"
    )
    assert "app/a.py:1:6" in result.out
    assert "abcdef" not in result.output


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"api": "random", "path": "ap/**"}, "matches no Python file"),
        ({}, "either `api` or `text`"),
        ({"api": "a", "text": "a"}, "either `api` or `text`"),
        ({"api": "uuid.uuid4()"}, "dotted name"),
        ({"api": "datetime.now"}, "write `datetime.datetime.now`"),
        ({"text": "gpt-["}, "not a regular expression"),
        ({"text": "a|"}, "matches the empty text"),
        ({"text": "a", "reason": " "}, "must not be empty"),
    ],
)
def test_a_ban_that_cannot_work_is_refused(repo, entry, words):
    result = repo.write({**bans(entry), "app/a.py": ""}).cli("check", "hygiene")
    assert result.code == 2
    assert words in result.out
    assert "greenproof.toml:" in result.out
