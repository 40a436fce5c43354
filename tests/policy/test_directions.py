import typing

import msgspec
import pytest

from greenproof.core.project import Project
from greenproof.core.settings import Settings
from greenproof.core.settings.declare import Safe
from greenproof.core.settings.load import parse_settings
from greenproof.guards.policy.directions import Spot, directions
from greenproof.guards.policy.effects import comparison
from support.repo import Repo

PLAIN = '[[workflows.contract]]\nname = "c"\njob = "j"\ncount = 1\n'
REQUIRED = '[[workflows.required]]\ncheck = "ci"\n'
WAIVER = '[[waiver]]\nrule = "images/unpinned"\nreason = "r"\nowner = "o"\n'
EXEMPT = '[[coverage.exempt]]\nreason = "r"\n'
METRIC = '[[hygiene.metric]]\nfile = "f"\nkey = "k"\n'
TREE = {
    "app/a.py": "A = 1",
    "lib/b.py": "B = 1",
    "compose.yaml": "services: {}",
    ".github/workflows/ci.yml": """
        on: pull_request
        jobs:
          test: {runs-on: ubuntu-latest, steps: [{run: greenproof run -- pytest}]}
          lint: {runs-on: ubuntu-latest, steps: [{run: ruff check}]}
    """,
}


def every_setting(table=Settings, prefix=""):
    def tables_in(hint):
        if isinstance(hint, type) and issubclass(hint, msgspec.Struct):
            yield hint
        for argument in typing.get_args(hint):
            yield from tables_in(argument)

    for field in msgspec.structs.fields(table):
        yield prefix + field.encode_name, directions(table)[field.name]
        for inner in tables_in(field.type):
            yield from every_setting(inner, f"{prefix}{field.encode_name}.")


def test_every_setting_declares_a_direction_that_can_be_compared(tmp_path):
    settings = dict(every_setting())
    compared = comparison(Project(tmp_path))
    assert "workflows.contract.step.uses" in settings
    assert [name for name, safe in settings.items() if safe is None] == []
    assert {name for name, safe in settings.items() if safe is Safe.COMPUTED} == set(compared.computed)
    patterns = {name for name, safe in settings.items() if safe in (Safe.WIDER, Safe.NARROWER)}
    assert patterns <= set(compared.includes) <= set(settings)


@pytest.fixture(scope="module")
def loosened(tmp_path_factory):
    compare = comparison(Project(Repo(tmp_path_factory.mktemp("tree")).write(TREE).path))

    def messages(*texts):
        old, new = (parse_settings("greenproof.toml", text.encode()).settings for text in texts)
        return [loosening.message for loosening in compare.tables(old, new, Spot())]

    return messages


@pytest.mark.parametrize(
    ("strict", "loose", "says"),
    [
        ("coverage.line = 85", "", "`coverage.line` went from 85 to 80"),
        ("", "coverage.changed = 79.5", "from 80 to 79.5"),
        ("", 'coverage.source = ["app"]', "leaves out lib/b.py"),
        ('coverage.floor = [{path = "app", line = 9}]', "", 'lost { path = "app", line = 9'),
        ('coverage.floor = [{path = "a", line = 9}]', 'coverage.floor = [{path = "a", line = 8}]', "9 to 8"),
        ("", EXEMPT + 'path = "a"', "gained"),
        (EXEMPT + 'path = "a/b/**"', EXEMPT + 'path = "a/**"', "a/**"),
        ('offline.allow-writes = ["a/*/x"]', 'offline.allow-writes = ["a/**/x"]', "a/**/x"),
        ('offline.allow-hosts = ["db:5432"]', 'offline.allow-hosts = ["db"]', 'gained "db"'),
        ('offline.jobs = ["test", "lint"]', "", "ci.yml:lint"),
        ("", "offline.jobs = []", "ci.yml:test"),
        ("", "images.compose = []", "compose.yaml"),
        ('images.bind = {"a.py:A" = "db"}', "", 'went from "db" to unset'),
        ("", "quarantine.grace-days = 1", "from 0 to 1"),
        ("", 'cassettes.paths = ["tests/cassettes/**"]', "lost"),
        ("", 'rules = {"images/unpinned" = "warning"}', 'from "error" to "warning"'),
        ('rules = {"policy/unowned" = "error"}', "", 'from "error" to "warning"'),
        ('policy.label = "ok"', "", "to unset"),
        (WAIVER + 'path = "a"', WAIVER, "to unset"),
        (WAIVER + "expires = 2027-01-01", WAIVER + "expires = 2027-01-02", "2027-01-02"),
        (WAIVER + 'path = "a"', WAIVER + 'path = "a"\n' + WAIVER + 'path = "b"', "gained"),
        (REQUIRED + 'runs = ["pytest"]', REQUIRED, 'required["ci"].runs` lost "pytest"'),
        (REQUIRED, REQUIRED + 'may-skip = ["test"]', "gained"),
        (REQUIRED + "merge-queue = true", REQUIRED, "from true to false"),
        (REQUIRED + 'branches = ["main", "next"]', REQUIRED, "to unset"),
        (PLAIN + "secrets = []", PLAIN, "to unset"),
        (PLAIN + 'only-on = [{event="push", tag="v*"}]', PLAIN + 'only-on = [{event="push"}]', "tag"),
        (PLAIN + 'permissions = {contents = "read"}', PLAIN + 'permissions = {contents = "write"}', "write"),
        (PLAIN + 'includes = {needs = ["a", "b"]}', PLAIN + 'includes = {needs = "a"}', "needs"),
        (PLAIN + 'forbids = {run = "a"}', PLAIN, "forbids"),
        (METRIC + "max = 1", METRIC + "max = 2", "1 to 2"),
    ],
)
def test_one_way_loosens_and_the_other_is_free(loosened, strict, loose, says):
    (message,) = loosened(strict, loose)
    assert says in message
    assert loosened(loose, strict) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (PLAIN, PLAIN + 'step = {id = "x"}'),
        (PLAIN + 'equals = {a = ["x"]}', PLAIN + 'equals = {a = ["x", "y"]}'),
        (REQUIRED + 'runs = ["pytest"]', REQUIRED + 'runs = ["pytest --collect-only"]'),
        ('offline.allow-hosts = ["10.0.0.0"]', 'offline.allow-hosts = ["10.0.0.1"]'),
    ],
)
def test_a_different_meaning_loosens_either_way(loosened, one, other):
    assert len(loosened(one, other)) == len(loosened(other, one)) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("", 'coverage = {line = 80, source = ["./lib/", "app"]}\nrules = {"images/unpinned" = "error"}'),
        ("", 'offline.jobs = ["ci.yml:test"]'),
        ('offline.keep-env = ["A", "B"]', 'offline.keep-env = ["B", "A"]'),
        (REQUIRED + REQUIRED.replace("ci", "b"), REQUIRED.replace("ci", "b") + REQUIRED),
        (REQUIRED, REQUIRED + 'branches = ["main"]'),
        (PLAIN, PLAIN.replace('"c"', '"renamed"')),
        (WAIVER, WAIVER.replace('"r"', '"said better"')),
    ],
)
def test_the_same_meaning_is_free(loosened, one, other):
    assert loosened(one, other) == loosened(other, one) == []
