"""Floors, the ratchet, exemptions, and what is said about the project's own figure."""

import json

import pytest

from support.measured import NO_FLOORS, SETTINGS, counts, functions, record_run, refusal, write_own_data


def statements(covered, missed):
    return "A = 1\n" * (covered - 1) + "def g():\n" + "    A = 1\n" * missed


def messages(result):
    return [finding["message"] for finding in result.findings]


@pytest.mark.parametrize(
    ("covered", "missed", "floor", "says"),
    [
        (4, 1, 80, None),
        (57, 43, 57, None),  # 0.57 * 100 is less than 57 in floating point
        (1999, 1, 100, "is 99.9% (1,999 of 2,000), below the floor of 100%: 1 line short"),
        (2, 1, 66.67, "is 66.6% (2 of 3), below the floor of 66.67%: 1 line short"),
    ],
)
def test_a_floor_is_exact(repo, covered, missed, floor, says):
    repo.write({"greenproof.toml": f"{SETTINGS}line = {floor}", "app/a.py": statements(covered, missed)})
    record_run(repo, "app/a.py")
    assert messages(repo.check("coverage")) == ([f"line coverage {says}"] if says else [])


def test_branches_are_gated_apart_and_the_best_files_are_named(repo):
    repo.write({"app/a.py": statements(90, 1) + functions(1), "app/b.py": functions(3), "app/c.py": "A = 1"})
    record_run(repo, "app/a.py", "app/b.py", "app/c.py", values=[1])
    [finding] = repo.check("coverage").findings
    assert finding["message"] == "branch coverage is 50% (4 of 8), below the floor of 80%: 3 branches short"
    assert [(r["path"], r["message"]) for r in finding["related"]] == [
        ("app/b.py", "3 branches to gain (at 50%)"),
        ("app/a.py", "1 branch to gain (at 50%)"),
    ]


def test_path_floors_and_exemptions(repo):
    settings = """
        floor = [{ path = "app/pay/**", line = 90 }, { path = "app/a.py", line = 100, branch = 100 }]
        exempt = [{ path = "app/gen", reason = "protoc output" }]
    """
    repo.write({"greenproof.toml": SETTINGS + settings, "app/a.py": functions(9)})
    repo.write({"app/pay/b.py": statements(4, 1), "app/gen/c.py": functions(9), "app/gen/old.py": "print 1"})
    record_run(repo, "app/a.py", "app/pay/b.py")
    result = repo.check("coverage")
    assert counts(result) == [(40, 41), (18, 18)]
    assert [(f["line"], f["message"][:34]) for f in result.findings] == [
        (4, "line coverage of app/pay/** is 80%")
    ]
    assert (
        "exempt: app/gen (2 files, 36 lines, 18 branches): protoc output" in repo.cli("check", "coverage").out
    )


@pytest.mark.parametrize("options", [(), ("--static",)])
def test_paths_that_match_nothing(repo, options):
    settings = """
        floor = [{ path = "app/gen/**", line = 90 }]
        exempt = [{ path = "app/gen/**", reason = "r" }, { path = "tests/**", reason = "r" }]
    """
    repo.write(
        {"greenproof.toml": SETTINGS + settings, "app/a.py": "A = 1", "app/gen/b.py": "", "tests/c.py": ""}
    )
    record_run(repo, "app/a.py")
    assert repo.check("coverage", *options).rules == ["coverage/unused-path"] * 2


@pytest.mark.parametrize(
    ("then", "now", "rules"),
    [
        ((5, 10), (5, 5), []),  # adopted below the floor
        ((5, 10), (5, 6), ["regression"]),
        ((5, 10), (3, 5), []),  # covered code was deleted
        ((5, 10), (9, 6), []),  # more is missed, but the share rose
        ((5, 10), (6, 4), ["baseline-slack"]),
        ((10, 10), (9, 1), ["regression"]),
        ((8, 10), (7, 2), ["below-floor"]),  # it had reached the floor
        ((9, 10), (5, 5), ["below-floor"]),
    ],
)
def test_the_ratchet(repo, then, now, rules):
    baseline = {"version": 1, "coverage": {"line": {"covered": then[0], "total": then[1]}}}
    repo.write({"app/a.py": statements(*now), "greenproof-baseline.json": json.dumps(baseline)})
    record_run(repo, "app/a.py")
    assert repo.check("coverage").rules == [f"coverage/{rule}" for rule in rules]


@pytest.mark.parametrize(
    ("stored", "now", "rules"),
    [
        ((0, 1), (2, 8), ["regression"]),
        ((500, 1000), (2, 8), ["regression"]),
        ((6, 12), (6, 6), []),  # as `greenproof baseline` writes it
        ((5, 10), (3, 3), []),
    ],
)
def test_a_baseline_with_counts_of_another_size(repo, stored, now, rules):
    def baseline(covered, total):
        counts = {"line": {"covered": covered, "total": total}}
        return {"greenproof-baseline.json": json.dumps({"version": 1, "coverage": counts})}

    repo.write({"app/a.py": statements(*now), **baseline(5, 10)}).branch().write(baseline(*stored))
    record_run(repo, "app/a.py")
    assert repo.check("coverage", "--base", "main").rules == [f"coverage/{rule}" for rule in rules]


UNTESTED = functions(2, "g")
BOTH = "hides 6 lines and 4 branches that never ran"


@pytest.mark.parametrize(
    ("code", "config", "cause"),
    [
        (functions(2, "g", "  # pragma: no cover"), "", f"the pragma `# pragma: no cover` {BOTH}"),
        (UNTESTED, "[report]\nexclude_also = def g", f"the pattern `def g` {BOTH}"),
        (UNTESTED, "[run]\nomit = */b.py", f"the omit `*/b.py` {BOTH}"),
        (UNTESTED, "[report]\nomit = b.py", f"the omit `b.py` {BOTH}"),
        (UNTESTED, "[report]\ninclude = app/[a]*", f"the include `app/[a]*` {BOTH}"),
        (UNTESTED, "[run]\nsource = app.a", f"the source `app.a` {BOTH}"),
    ],
)
def test_the_projects_own_figure_is_shown(repo, code, config, cause):
    repo.write(
        {"greenproof.toml": NO_FLOORS, ".coveragerc": config, "app/a.py": functions(2), "app/b.py": code}
    )
    record_run(repo, "app/a.py", "app/b.py")
    [finding] = repo.check("coverage").findings
    assert (finding["severity"], finding["path"]) == ("warning", "app/b.py")
    assert finding["message"] == (
        "the project's own settings show 100% of lines and 100% of branches, "
        f"and the true figures are 62.5% and 50%; the largest cause: {cause}"
    )


def test_only_files_that_coverage_would_not_find_are_unseen(repo):
    repo.write({"greenproof.toml": NO_FLOORS, "app/a.py": "A = 1", "app/b.py": UNTESTED})
    record_run(repo.write({"app/jobs/c.py": UNTESTED, "app/d.old.py": "A = 1"}), "app/a.py")
    [finding] = repo.check("coverage").findings
    assert [finding["path"], *(r["path"] for r in finding["related"])] == ["app/jobs/c.py", "app/d.old.py"]


def test_a_file_that_was_omitted_at_run_time_scores_nothing_and_says_why(repo):
    repo.write({"app/a.py": functions(1), "app/b.py": functions(1), ".coveragerc": "[run]\nomit = app/b.py"})
    write_own_data(repo, "app/a.py")
    assert "scored 0%, such as app/b.py: see the omit `app/b.py`" in repo.cli("check", "coverage").out


def test_an_exclusion_that_hides_nothing_is_not_flattery(repo):
    code = functions(1, tail="  # pragma: no cover") + "def g():\n    ...\n"
    record_run(repo.write({"app/a.py": code}), "app/a.py")
    assert repo.check("coverage").findings == []


def test_as_an_error_each_pragma_and_omit_is_a_finding(repo):
    code = """
        def f(x):  # pragma: no cover
            return x
        def f2(x):
            if x > 9:
                raise ValueError  # pragma: no cover
            if x < 9:  # pragma: no branch
                x += 1
        def g(): ...
    """
    settings = NO_FLOORS + '[rules]\n"coverage/exclusion" = "error"'
    config = '[project]\nname = "app/b.py"\n[tool.coverage.run]\nomit = [\n  "tests/*",\n  "app/b.py",\n]'
    repo.write(
        {"greenproof.toml": settings, "pyproject.toml": config, "app/a.py": code, "app/b.py": UNTESTED}
    )
    record_run(repo, "app/a.py")
    found = [
        (f["path"], f["line"], f["message"].partition("hides ")[2]) for f in repo.check("coverage").findings
    ]
    assert found == [
        ("app/a.py", 1, "nothing that was missed"),
        ("app/a.py", 5, "1 line and 1 branch that never ran"),
        ("app/a.py", 6, "1 branch that never ran"),
        ("pyproject.toml", 6, "8 lines and 4 branches that never ran"),
    ]
    assert "cannot be read" in refusal(repo.write({".coveragerc": "[run"}))
