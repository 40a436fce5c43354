import ast
import json

import pytest

from greenproof.core.finding import Place
from greenproof.formats.shell.results import Word
from greenproof.guards.cassettes.recording.modes import ModeFinder
from greenproof.guards.cassettes.recording.values import Invocation

RUN = "greenproof run -- pytest"


def workflow(run, **job):
    test = {"runs-on": "ubuntu-latest", "steps": [{"run": run}], **job}
    return {".github/workflows/ci.yml": json.dumps({"on": "push", "jobs": {"test": test}}, indent=1)}


ADDOPTS = {"pytest.ini": "[pytest]\n# --record-mode\naddopts = -q --record-mode=once"}


@pytest.mark.parametrize(
    ("files", "path"),
    [
        (workflow(f"{RUN} --record-mode=all"), ".github/workflows/ci.yml"),
        (workflow(f"{RUN} --vcr-record new_episodes"), ".github/workflows/ci.yml"),
        (workflow(f"{RUN} --record-mode=none --record-mode=once"), ".github/workflows/ci.yml"),
        (workflow(f"{RUN} --record"), ".github/workflows/ci.yml"),
        (workflow(f"{RUN} -o addopts=--record-mode=all"), ".github/workflows/ci.yml"),
        (workflow(f"RECORD_CASSETTES=1 {RUN}"), ".github/workflows/ci.yml"),
        (workflow(f"{RUN} a; {RUN} b", env={"VCR_RECORD_MODE": "all"}), ".github/workflows/ci.yml"),
        (workflow(RUN, env={"PYTEST_ADDOPTS": "-q --record-mode rewrite"}), ".github/workflows/ci.yml"),
        (
            workflow(RUN + " --record-mode=${{ matrix.m }}", strategy={"matrix": {"m": ["none", "all"]}}),
            ".github/workflows/ci.yml",
        ),
        (workflow("make test") | {"Makefile": f"test:\n\t{RUN} --record-mode=all\n".encode()}, "Makefile"),
        (workflow(RUN) | ADDOPTS, "pytest.ini:3"),
        (workflow("pytest --record-mode=all") | {"greenproof.toml": '[offline]\njobs = ["test"]'}, ".github"),
    ],
)
def test_a_record_mode_in_an_offline_job(repo, files, path):
    (finding,) = repo.write(files).check("cassettes").findings
    assert finding["rule"] == "cassettes/recording"
    assert f"{finding['path']}:{finding['line']}".startswith(path)


@pytest.mark.parametrize(
    "files",
    [
        workflow(f"{RUN} --record-mode none", env={"VCR_RECORD": "false", "DNS_RECORD": "a"}),
        workflow(f"{RUN} --record-mode=none") | ADDOPTS,
        workflow(f"echo --record-mode=all; pip install --record x .; {RUN}"),
        workflow("greenproof run --live -- pytest --record-mode=all"),
    ],
)
def test_jobs_that_only_replay_or_are_live(repo, files):
    result = repo.write(files).check("cassettes")
    assert (result.code, result.findings) == (0, [])


def test_a_mode_that_is_not_known_is_not_judged(repo):
    result = repo.write(workflow(RUN, env={"RECORD_MODE": "${{ vars.MODE }}"})).cli("check", "cassettes")
    assert (result.code, "RECORD_MODE" in result.out) == (2, True)


HEAD = "import os\nimport pytest\nimport vcr\n"
TEST = "def test_it():\n    pass\n"
ALL = '@pytest.mark.vcr(record_mode="all")\n'


def fixture(*lines):
    return "@pytest.fixture\ndef vcr_config(request):\n" + "".join(f"    {line}\n" for line in lines)


def mode(value):
    return fixture(f'return {{"record_mode": {value}}}')


ADDED = 'def pytest_addoption(parser):\n    parser.addoption("--tape", action="store_true")\n'
SWITCHED = mode('"all" if request.config.getoption("--tape") else "none"') + ADDED


@pytest.mark.parametrize(
    ("code", "arguments", "severity"),
    [
        (mode('"once"'), "", "error"),
        (mode('"once"'), "--record-mode=none", "error"),
        (mode('"once"'), "--vcr-record=none", None),
        (mode('"none"'), "", None),
        (mode('"none" if os.environ.get("CI") else "once"'), "", None),
        (mode('"none" if "TRAVIS" in os.environ else "once"'), "", "error"),
        (mode('os.getenv("TAPE", "none")'), "", None),
        (mode('os.getenv("SET", "none").lower()'), "", "error"),
        (mode('request.config.getoption("--record-mode") or "once"'), "", "error"),
        (mode('request.config.getoption("--record-mode") or "once"'), "--record-mode none", None),
        (mode('"all" if is_live() else "none"'), "", "warning"),
        (mode("chosen()") + "def chosen():\n    return vcr.mode.ALL\n", "", "error"),
        (mode("request.param"), "", None),
        (fixture('return frozendict(record_mode="all")'), "", "error"),
        (SWITCHED, "", None),
        (SWITCHED, "--tape", "error"),
        (fixture('if os.getenv("CI") or x():', "    return {}", 'return dict(record_mode="all")'), "", None),
        (
            fixture('c = {"record_mode": "all"}', 'if os.getenv("CI"):', '    c["record_mode"] = "none"'),
            "",
            None,
        ),
        (
            fixture("c = {}", 'if os.getenv("SET") in ("ALL", "1"):', '    c.update(record_mode="all")'),
            "",
            "error",
        ),
        ('@pytest.fixture\ndef record_mode():\n    return "all"', "", "error"),
        (
            'MODE = "new_episodes"\na = vcr.VCR(record_mode=MODE)\nb = vcr.VCR(record_mode="none")',
            "",
            "error",
        ),
        (
            'with Betamax.configure() as c:\n    c.default_cassette_options["record_mode"] = "all"',
            "",
            "error",
        ),
        ('if __name__ == "__main__":\n    vcr.VCR(record_mode="all")', "", None),
        (ALL + TEST.replace("()", "(tmp_path)"), "", "error"),
        ('tape = vcr.VCR(record_mode=chosen())\ndef chosen():\n    return "all"', "", "error"),
        (ALL + "@pytest.mark.live\n" + TEST, "", None),
        ('def test_it():\n    with vcr.use_cassette("a", record_mode="all"):\n        pass', "", "error"),
        ('def test_it(tmp_path):\n    vcr.use_cassette(tmp_path / "a", record_mode="all")', "", None),
        ('def test_it():\n    assert parse() == 1\n    given = {"record_mode": "all"}', "", None),
    ],
)
def test_a_record_mode_in_the_tests_code(code, arguments, severity):
    here = Place("ci.yml")
    invocation = Invocation({"SET": Word("ALL", here)}, [Word(text, here) for text in arguments.split()])
    found = ModeFinder(ast.parse(code), invocation).recording()
    assert ["error" if is_certain else "warning" for _, is_certain in found] == [severity] * bool(severity)


@pytest.mark.parametrize(
    ("code", "arguments", "severity"),
    [
        (mode('os.getenv("SET").lower()'), "", "error"),
        (ALL + TEST, "-m 'not live'", "error"),
        (ALL + TEST, "-m 'not slow'", "warning"),
        (ALL + TEST, "tests/unit", None),
        (ALL + TEST, "--ignore tests/test_a.py", None),
    ],
)
def test_the_job_decides_what_the_code_does(repo, code, arguments, severity):
    repo.write(workflow(f"{RUN} {arguments}", env={"SET": "ALL"}))
    repo.write({"tests/test_a.py": HEAD + code, "tests/unit/test_b.py": TEST})
    found = [(f["path"], f["severity"]) for f in repo.check("cassettes").findings]
    assert found == [("tests/test_a.py", severity)] * bool(severity)


def test_only_files_that_the_tests_load_count(repo):
    code = HEAD + 'tape = vcr.VCR(record_mode="all")\n'
    repo.write(
        workflow(f"{RUN} tests/a.b")
        | dict.fromkeys(["tests/tapes.py", "tests/plugin.py", "tests/a.b/conftest.py"], code)
    )
    repo.write(dict.fromkeys(["scripts/record.py", "tests/unused.py", "tests/other/conftest.py"], code))
    repo.write(
        {
            "tests/a.b/test_a.py": "from tests.tapes import tape",
            "conftest.py": 'pytest_plugins = ["tests.plugin"]',
        }
    )
    found = [(f["path"], f["line"]) for f in repo.check("cassettes").findings]
    assert found == [("tests/a.b/conftest.py", 4), ("tests/plugin.py", 4), ("tests/tapes.py", 4)]
