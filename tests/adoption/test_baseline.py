import json
import sys

import pytest

from support.service import SERVICE, record_run

ONE = "services:\n  a:\n    image: redis:7\n"
TWO = ONE + "  b:\n    image: nginx:1\n"
UNTESTED = "def g(x):\n" + "    x += 1\n" * 20


def stored(repo):
    return json.loads(repo.read("greenproof-baseline.json"))


def test_it_holds_old_debt_and_then_only_shrinks(repo):
    assert repo.write({"compose.yaml": ONE}).cli("baseline").code == 0
    assert "1 in the baseline" in repo.cli("check", "images").out

    assert (
        "not recorded, as it is new: images/unpinned" in repo.write({"compose.yaml": TWO}).cli("baseline").out
    )
    assert [finding["line"] for finding in repo.check("images").findings] == [5]
    repo.cli("baseline", "--accept")
    assert repo.check("images").area("images")["baselined"] == 2

    assert (
        "1 finding of the baseline no longer" in repo.write({"compose.yaml": ONE}).cli("check", "images").out
    )
    repo.cli("baseline")
    assert len(stored(repo)["findings"]) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_whose_name_is_not_utf8(repo):
    repo.write({"\udcff/Dockerfile": "FROM redis\n"}).cli("baseline")
    assert repo.check("images").area("images")["baselined"] == 1


def test_an_area_that_cannot_be_judged_is_named_and_left(repo):
    repo.write({"compose.yaml": ONE}).cli("baseline")
    before = stored(repo)
    assert "images could not be judged" in repo.write({"compose.yaml": "services: ["}).cli("baseline").out
    assert stored(repo) == before


def test_a_leaked_secret_is_never_debt(repo):
    key = "sk-ant-api03-" + "Made0Up9x" * 10
    cassette = json.dumps({"interactions": [{"request": {"body": key}, "response": {}}]})
    result = repo.write({"tests/cassettes/a.json": cassette}).cli("baseline", "--accept")
    assert "cannot be baselined: cassettes/" in result.out
    assert repo.check("cassettes").code == 1
    assert key not in result.output + repo.read("greenproof-baseline.json")


def test_coverage_is_recorded_once_there_is_a_run_and_never_falls(repo):
    repo.write(SERVICE | {"app/old.py": UNTESTED}).cli("init")
    record_run(repo)
    assert repo.check("coverage").code == 1
    repo.cli("baseline")
    before = stored(repo)["coverage"]
    assert repo.check("coverage").code == 0

    assert "coverage could not be judged" in repo.write({"app/new.py": UNTESTED}).cli("baseline").out
    record_run(repo)
    assert "not recorded, as it is new: coverage of line" in repo.cli("baseline").out
    assert (stored(repo)["coverage"], repo.check("coverage").code) == (before, 1)
