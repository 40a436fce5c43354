"""Whether a step can pass although its command failed or did not run."""

import json

import pytest

from greenproof.formats.shell.commands import jq_filter, jq_worker
from support.shell import follow, needs, status, verdict

SCRIPTS = {
    "proves": [
        "pytest && echo ok",
        "X=$(pytest)",
        "status=0; pytest || status=$?; coverage xml || true; exit $status",
        "set +e; pytest; rc=$?; set -e; if [ $rc -ne 0 ]; then exit $rc; fi",
        "set -o pipefail; pytest | tee log",
        "pytest | tee log; exit ${PIPESTATUS[0]}",
        "pytest || { echo failed; exit 1; }",
        "if ! pytest; then exit 1; fi",
        "pytest & pid=$!; wait $pid",
        "trap 'echo done' EXIT; pytest",
        "set +e; trap 'exit 1' ERR; pytest; echo",
        'for d in a b; do pytest $d || failed=1; done; [ -z "$failed" ]',
        "for t in tests/test_*.py; do pytest $t; done",
        'if [ -d venv ]; then P=venv/bin/; fi; "${P}"coverage run -m pytest',
        'if [ "${{ matrix.os }}" = a ]; then pytest a; else pytest b; fi',
        'if [ "${{ x.y }}" = a ]; then pytest; fi; if [ "${{ x.y }}" != a ]; then pytest; fi',
        'if [ -z "$GITHUB_ACTIONS" ]; then exit 0; fi; ${PYTEST:-pytest} $ARGS',
        "[ -f step.yml ] && pytest",
        "until curl -s localhost; do n=$((n + 1)); sleep 1; done; pytest",
        "source .venv/bin/activate; .venv/bin/pytest",
        "exec pytest",
        "set +e; ! { set -e; pytest; }; true",
        "cd missing && pytest",
        "cd . && cat step.yml && rm -f a && pytest\necho",
        'mkdir -p out && cd out && cd "$RUNNER_TEMP" && pytest\necho',
        "bash -euo pipefail -c 'pytest | tee log'",
        "eval 'pytest -q'",
        "uv run --with pytest-cov --python 3.12 python -X dev -Im coverage run --source app -m pytest",
        "poetry -C . run py.test",
        "greenproof run --shard 1/2 -- sudo -E env A=1 timeout -s KILL 5m xvfb-run -a nice -n 1 pytest",
        "uvx pytest@8; hatch run +py=3.12 test:pytest",
        "${{ steps.python.outputs.path }} -mpytest",
        "docker compose -f a.yml run --rm -e A=1 app pytest",
        "docker run --entrypoint pytest image tests",
        "cd $(git rev-parse --show-toplevel) && $(which python3) -m pytest",
        "cleanup() { echo bye; exit; }; trap cleanup EXIT; pytest",
        "pytest || kill $$",
        "OPTIND=$(uname); getopts a o -a; pytest",
        "pytest || touch failed; [ ! -f failed ]",
        "pytest & ruff check & for job in $(jobs -p); do wait $job; done",
        "PYTEST_ADDOPTS=--co env -u PYTEST_ADDOPTS pytest",
        "echo a b | xargs -r pytest",
        "alias pytest=true\npytest",
        "shopt -s expand_aliases; alias t='pytest -q' pytest='pytest -x'\nt",
        "uv run --exclude-newer-package a=1 doppler run -- pytest",
    ],
    "swallows": [
        "pytest | tee log",
        "pytest || echo failed",
        "pytest && echo ok\necho done",
        "export X=$(pytest)",
        'echo "$(pytest)"',
        "set +e; pytest; echo",
        "pytest & wait",
        "! pytest; true",
        "pytest || [ $? -eq 5 ]",
        "set +e; pytest; echo done; exit $?",
        "pytest || true; exit $?",
        "if pytest; then echo ok; fi",
        "trap 'exit 0' EXIT; pytest",
        "f() { pytest; echo; }; f || exit 1",
        "(pytest; echo) && echo",
        "x=$(pytest; echo)",
        "bash -c 'pytest; echo'",
        "for i in 1 2 3; do pytest && break; done; echo",
        "set +e; for t in $(ls); do pytest $t; done",
        'ls | while read t; do pytest $t || failed=1; done; [ -z "$failed" ]',
        "cat < <(pytest)",
        "pytest || echo 1 > rc; rm -f rc; test ! -e rc",
    ],
    "skips": [
        *(
            f"{first} && pytest\necho"
            for first in ("cd missing", 'pushd "${{ x.y }}"', "cat a", "rm a", "ls")
        ),
        "echo pytest",
        "pip install pytest",
        "# pytest",
        "exit 0; pytest",
        "f() { pytest; }",
        "pytest() { :; }; pytest",
        "cat <<EOF\npytest\nEOF",
        "pytest --co -q",
        "python -m pytest --version",
        "PYTEST_ADDOPTS=--collect-only pytest",
        "greenproof run --live -- pytest",
        'if [ "${{ github.actor }}" = bot ]; then exit 0; fi; pytest',
        "git diff --quiet && exit 0; pytest",
        "if [ -d tests ]; then pytest; fi",
        "command -v pytest > /dev/null || exit 0; pytest",
        "docker run -d image pytest",
        "bash -n -c pytest",
        'if [ -n "$RUN_TESTS" ]; then pytest; fi',
        "git diff --name-only | xargs -r pytest",
        "echo --co | xargs pytest",
        "echo --co > args; pytest @args",
        "shopt -s expand_aliases; alias pytest=true\npytest",
        "set -n; pytest",
        "shopt -s nullglob; for t in missing/*.py; do pytest $t; done",
        "pytest -qh",
        "pytest -o addopts=--co",
        "pytest --lf --lfnf=none",
        "brew install pytest",
    ],
    "unknown": [
        "python scripts/test.py",
        "./missing.sh",
        "nox -s tests",
        "pdm run test",
        "make test",
        "${{ matrix.command }}",
        "curl -s localhost | bash",
        'if [ -n "$SKIP" ]; then exit 0; fi; pytest',
        'if [ "$(python -c "print(1)")" = 1 ]; then pytest; fi',
        "if pytest; then",
        "f() { f; }; f; pytest",
        "a=x; while :; do a=$a$a; done",
        "retry-it 3 python -m pytest",
        "coverage run",
    ],
}


@pytest.mark.parametrize(("expected", "script"), [(k, s) for k, each in SCRIPTS.items() for s in each])
def test_default_shell(expected, script, tmp_path):
    assert verdict(follow(tmp_path, script)) == expected


@pytest.mark.parametrize(
    ("shell", "script", "expected"),
    [
        ("bash", "pytest | tee log", "proves"),
        ("sh", "pytest | tee log", "swallows"),
        ("sh", "x=$(pytest; echo)", "proves"),
        ("sh", "alias pytest='pytest --co'\npytest", "skips"),
        (None, "pytest\nSet-Variable LASTEXITCODE 0 -Scope Global", "swallows"),
        (None, "pytest\nexit $?", "swallows"),
        (None, "pytest\nif ($LASTEXITCODE) { exit 'Tests failed' }", "swallows"),
        ("bash -l {0}", "pytest\necho", "swallows"),
        ("/usr/bin/bash --noprofile -el {0}", "pytest\necho", "proves"),
        ("python", "import pytest", "unknown"),
        (None, "pip install .\npytest", "proves"),
        (None, "pytest\npip list", "swallows"),
        (None, "pytest | Tee-Object log; Write-Host 'done' # pip list", "proves"),
        (None, "pytest\nif ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }\npip list", "proves"),
        (None, "pytest\nif (-not $?) {\n  throw 'failed'\n}\nelse { echo ok }\npip list", "proves"),
        (None, "pytest\nif (!$?) { exit 1 }\npip list", "proves"),
        (None, "pytest\n$code = $LASTEXITCODE\npip list\nexit $code", "proves"),
        (None, "$PSNativeCommandUseErrorActionPreference = $true\npytest\npip list", "proves"),
        (None, "$ErrorActionPreference = 'Stop'\npytest\npip list", "swallows"),
        (None, "cd app; & .venv\\Scripts\\python.exe -m `\n  pytest && pip list", "proves"),
        (None, "try { pytest } catch { exit 1 } finally { pip list }", "swallows"),
        (None, "$out = pytest\nexit 0", "swallows"),
        (None, '$env:PYTEST_ADDOPTS = "--co"\npytest', "skips"),
        (None, "if (Test-Path tests) { pytest }", "unknown"),
        (None, "foreach ($d in 'a', 'b') { pytest $d; break }", "unknown"),
        (None, "switch ($a) { 1 { pytest } }", "unknown"),
        (None, "pytest\nreturn", "swallows"),
        (None, "pytest\n$v = (pip --version)", "swallows"),
        (None, 'pytest\nWrite-Host "$(git log)"', "swallows"),
        (None, "try { pytest; if ($LASTEXITCODE) { throw 'x' } } catch { echo x }\npip list", "swallows"),
        (None, "$ErrorActionPreference = 'Continue'\npytest || Write-Error x\npip list", "swallows"),
        (None, "pytest | Out-Host\nif ($? -eq $false) { exit 1 }\npip list", "proves"),
        (None, "$n = 0\npytest\n$n += $LASTEXITCODE\npip list\nexit $n", "proves"),
        (None, "pytest\nif ($LASTEXITCODE -ne 0 -and $LASTEXITCODE -ne 5) { exit 1 }\nexit 0", "swallows"),
        (None, "& { [void](pytest) }", "proves"),
        (None, "pytest\necho a$(pip list)", "swallows"),
        (None, "Invoke-Expression 'pytest'", "unknown"),
        ("cmd", "rem a\npytest\necho done", "proves"),
        ("cmd", "set A=1\ncall pytest & pip list", "swallows"),
        ("cmd", "pytest || exit /b\npip list", "proves"),
        ("cmd", "pytest\nif errorlevel 1 exit 1\npip list", "proves"),
        ("cmd", "pytest\nif not %errorlevel%==0 (\nexit /b %errorlevel%\n)\npip list", "proves"),
    ],
)
def test_other_shells(shell, script, expected, tmp_path):
    assert verdict(follow(tmp_path, script, shell=shell, windows=True)) == expected


TOX = (
    "[tox]\nenv_list = py3{11,12}, lint\n[testenv]\ncommands =\n  %s\n[testenv:lint]\ncommands = ruff check\n"
)


@pytest.mark.parametrize(
    ("script", "files", "expected"),
    [
        *(
            (script, {"args": f"tests\n{option}\n"}, expected)
            for script in (
                "pytest @args",
                "pytest $(cat args)",
                "a=$(< args); pytest $a",
                "xargs pytest < args",
            )
            for option, expected in (("-q", "proves"), ("--collect-only", "skips"))
        ),
        ("pytest @a", {"a": "@b\n@a\n", "b": "--co"}, "skips"),
        ("./t.sh", {"t.sh": "#!/bin/sh -e\npytest\necho"}, "proves"),
        ("sh t.sh", {"t.sh": "#!/bin/sh -e\npytest\necho"}, "swallows"),
        (
            "a/t",
            {
                "a/t": '#!/usr/bin/env bash\n. "$(dirname "$0")/lib"\ngo\necho',
                "a/lib": "set -e; go() { pytest; }",
            },
            "proves",
        ),
        ("./t.sh --co", {"t.sh": '\ufeffset -e\r\npytest "$@"\r\n'}, "skips"),
        ("./t", {"t": "#!/usr/bin/env python\nimport pytest"}, "unknown"),
        ("./t.sh", {"t.sh": "if pytest"}, "unknown"),
        ("python -m tools.ci", {"tools/ci.py": ""}, "unknown"),
        ("./t.sh -v", {"t.sh": "while getopts v o; do V=1; done\npytest"}, "proves"),
        (
            "make -C a",
            {"a/Makefile": "include b.mk\n", "a/b.mk": "t:\n\t$(shell which python) -m pytest"},
            "proves",
        ),
        ("make -k t", {"Makefile": "t:\n\t@pytest\n\techo"}, "proves"),
        ("make t", {"Makefile": "t:\n\t@-pytest"}, "swallows"),
        ("make -i t", {"Makefile": "t:\n\t$(MAKE) u\nu:\n\tpytest"}, "swallows"),
        ("make t", {"Makefile": ".IGNORE:\nt:\n\tpytest"}, "swallows"),
        ("make t", {"Makefile": "MAKEFLAGS += --ignore-errors\nt:\n\tpytest"}, "swallows"),
        ("make t", {"Makefile": "t:\n\tpytest; echo"}, "swallows"),
        ("make t", {"Makefile": ".ONESHELL:\nt:\n\tpytest\n\techo"}, "swallows"),
        ("make t", {"Makefile": ".ONESHELL:\n.SHELLFLAGS = -ec\nt:\n\tpytest\n\techo"}, "proves"),
        ("set -o pipefail; make t", {"Makefile": "t:\n\tpytest | tee log"}, "swallows"),
        ("make t", {"Makefile": "SHELL := /usr/bin/env bash -o pipefail\nt:\n\tpytest | tee log"}, "proves"),
        ("make -n t", {"Makefile": "t:\n\tpytest"}, "skips"),
        ("make t PYTEST=true", {"Makefile": "PYTEST = pytest\nt:\n\t$(PYTEST)"}, "skips"),
        ("make test", {"Makefile": "test:\n\tpytest", "test/a.py": ""}, "skips"),
        ("make test", {"Makefile": "test: a\n\tpytest", "test/a.py": "", "a": ""}, "skips"),
        ("make test", {"Makefile": ".PHONY: test\ntest:\n\tpytest", "test/a.py": ""}, "proves"),
        ("make t", {"Makefile": "t:\nifeq ($(shell uname),Linux)\n\tpytest\nendif"}, "unknown"),
        ("make t", {"Makefile": "A = $(A)\nt:\n\tpytest $(A)"}, "unknown"),
        ("make test", {"Makefile": "test: | a\n\tpytest\na:\n\ttrue", "test/a.py": ""}, "skips"),
        ("make -o t all", {"Makefile": "all: t\nt:\n\tpytest"}, "skips"),
        ("GNUMAKEFLAGS=-n make t", {"Makefile": "t:\n\tpytest"}, "skips"),
        ("make t", {"Makefile": "include mk/*.mk", "mk/a.mk": "t:\n\tpytest"}, "proves"),
        ("make t", {"Makefile": "include missing.mk\n.PHONY: u\nt: u"}, "unknown"),
        ("make t", {"Makefile": "ifdef HOME\nt:;pytest\nelse\nt:\n$(error x)\nendif"}, "proves"),
        ("make t P=true; make t", {"Makefile": "P = pytest\nR := $(P)\nt:\n\t$(R)"}, "proves"),
        ("cp a.sh t.sh; sh t.sh", {"t.sh": "pytest", "a.sh": ""}, "unknown"),
        ("./t.sh -v", {"t.sh": "while getopts vh o; do [ $o = v ] || exit; done; pytest"}, "proves"),
        ("make u", {"Makefile": "t:\n\tpytest"}, "unknown"),
        ("tox", {"tox.ini": TOX % "{envpython} -m pytest {posargs:tests}"}, "proves"),
        ("tox -e py${{ vars.VERSION }}", {"tox.ini": TOX % "pytest"}, "proves"),
        ("tox -e ${{ vars.ENV }}", {"tox.ini": TOX % "pytest"}, "unknown"),
        (
            "tox",
            {"tox.ini": TOX % "pytest\n[gh-actions]\npython =\n 3.11: py311, lint\n 3.12: py312"},
            "proves",
        ),
        ("tox", {"tox.ini": TOX % "pytest\n[gh-actions]\npython =\n 3.11: lint\n 3.12: py312"}, "skips"),
        ("bin/pytest", {"bin/pytest": "exit 0"}, "skips"),
        ("tox r -e lint", {"tox.ini": TOX % "pytest"}, "skips"),
        ("tox -epy -- --co", {"tox.ini": TOX % "pytest {posargs}"}, "skips"),
        ("tox --notest", {"tox.ini": TOX % "pytest"}, "skips"),
        ("tox -f py311", {"tox.ini": TOX % "- pytest"}, "swallows"),
        ("tox", {"tox.ini": TOX % "pytest\nignore_outcome = true"}, "swallows"),
        ("TOXENV=py-cov tox", {"tox.ini": TOX % "!cov: pytest"}, "skips"),
        (
            "tox -e py-cov",
            {"tox.ini": TOX % "cov,x: {[a]b}\n[a]\nb = {env:R:coverage run -m} \\\n pytest"},
            "proves",
        ),
        (
            "tox",
            {"pyproject.toml": '[tool.tox.env_run_base]\ncommands = [["pytest", {replace = "posargs"}]]'},
            "proves",
        ),
        ("tox -e a", {"tox.toml": '[env.a]\ncommands = [["-", "pytest"]]'}, "swallows"),
        (
            "tox",
            {"pyproject.toml": '[tool.tox]\nlegacy_tox_ini = """\n[testenv]\ncommands = pytest"""'},
            "proves",
        ),
        ("PYTEST_ADDOPTS=--co tox", {"tox.ini": TOX % "pytest"}, "proves"),
        ("PYTEST_ADDOPTS=--co tox", {"tox.ini": TOX % "pytest\npass_env = PYTEST_*"}, "skips"),
        ("TOX_SKIP_ENV=py.* tox", {"tox.ini": TOX % "pytest"}, "skips"),
        ('[ -n "$(tox -l)" ] || exit 0; tox', {"tox.ini": TOX % "pytest"}, "unknown"),
        ("tox -q list", {"tox.ini": TOX % "pytest"}, "skips"),
        ("tox -x testenv.commands=true", {"tox.ini": TOX % "pytest"}, "unknown"),
        ("tox", {"tox.ini": TOX % "pytest\nplatform = win32" + "platform = linux"}, "skips"),
        ("tox -m t", {"tox.ini": TOX % "pytest\n[testenv:a]\nlabels = t"}, "proves"),
        ("tox -f py311 cov", {"tox.ini": TOX % "cov: pytest\n[testenv:py311-cov]"}, "proves"),
        ("cd a && tox", {"tox.ini": TOX % "pytest", "a/b": ""}, "proves"),
        ("tox", {"setup.cfg": "[metadata]"}, "unknown"),
    ],
)
def test_through_files(script, files, expected, tmp_path):
    assert verdict(follow(tmp_path, script, files)) == expected


@pytest.mark.parametrize(
    ("pattern", "script", "expected"),
    [
        ("greenproof check", "greenproof check --base main --format json", "proves"),
        ("greenproof check", "greenproof check --static", "skips"),
        ("greenproof check", "greenproof check images", "skips"),
        ("greenproof check", "greenproof run -- ruff check", "skips"),
        ("greenproof check --static", "python -m greenproof check --static", "proves"),
        ("greenproof check images", "greenproof check offline images", "proves"),
        ("greenproof run -- pytest", "pytest", "skips"),
        ("greenproof run -- pytest", "greenproof run -- make test", "proves"),
        ("python -m pytest", "pytest", "proves"),
        ("pytest tests/unit -x --cov=app", "pytest --cov app -xq ./tests/unit/", "proves"),
        ("pytest -q tests", "pytest tests -q", "proves"),
        ("pytest tests", "pytest --ignore tests", "skips"),
        ("pytest -m slow", "pytest -m 'not slow' slow", "skips"),
        ("make test", "make check", "proves"),
        ("make scripts", "make scripts", "skips"),
        ("greenproof check", "greenproof check --stat", "skips"),
        ("docker push", "docker image push app", "proves"),
        ("bash scripts/t.sh", "./scripts/t.sh", "proves"),
        ("scripts/t.sh", "bash scripts/t.sh", "proves"),
        ("nox -s tests", "uvx nox -s tests", "proves"),
        ("ruff check", "ruff check --exit-zero", "skips"),
    ],
)
def test_patterns(pattern, script, expected, tmp_path):
    files = {"Makefile": "check: test\ntest scripts:\n\tpytest", "scripts/t.sh": "pytest"}
    assert verdict(follow(tmp_path, script, files, goals=(pattern,)), pattern) == expected


GATES = [
    """jq -e 'all(.[]; .result == "success")' <<< "$NEEDS" """,
    """echo '${{ toJSON(needs) }}' | jq -r '.[].result' | grep -qv success && exit 1 || exit 0""",
    """bad=$(jq -r 'to_entries[] | select(.value.result != "success") | .key' <<< "$NEEDS"); [ -z "$bad" ]""",
    """for r in $(echo "$NEEDS" | jq -r '.[].result'); do case $r in success) ;; *) exit 1;; esac; done""",
    """if [[ "$NEEDS" == *'"failure"'* ]]; then exit 1; fi""",
    """if echo "$NEEDS" | grep -q '"result": "failure"'; then exit 1; fi""",
    """echo "$NEEDS" | jaq -e 'all(.[]; .result == "success")'""",
    """jq -en 'env.NEEDS | fromjson | map(.result) | unique == ["success"]'""",
]


@pytest.mark.parametrize("script", GATES)
@pytest.mark.parametrize(("result", "expected"), [("success", "passes"), ("failure", "fails")])
def test_gates(script, result, expected, tmp_path):
    text = needs(a="success", b=result)
    assert status(follow(tmp_path, script, env={"NEEDS": text}, fill=lambda _: text)) == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (GATES[0], "fails"),
        (GATES[5], "fails"),
        ("""jq -e '.a.outputs.x == "1"' <<< "$NEEDS" """, "unknown"),
        ("""echo failure | awk '/failure/ {exit 1}'""", "unknown"),
        ("""bad=$(echo "$NEEDS" | dasel failed); [ -z "$bad" ]""", "unknown"),
        ("""jq -en 'include "secrets"; 1'""", "unknown"),
        ("exit ${{ steps.a.outputs.code }}", "either"),
    ],
)
def test_gates_on_partly_known_input(script, expected, tmp_path):
    text = '{"a": {"result": "failure", "outputs": {"x": "\ue000"}}}'
    assert status(follow(tmp_path, script, env={"NEEDS": text})) == expected


def test_sh_may_lack_double_brackets(tmp_path):
    assert status(follow(tmp_path, "if [[ a = a ]]; then exit 1; fi", shell="sh")) == "either"


def test_jq_sees_no_variable_of_ours(tmp_path, monkeypatch):
    monkeypatch.setenv("OURS", "1")
    assert status(follow(tmp_path, "jq -en '$ENV.OURS == null and env.PATH == null'")) == "passes"


def test_jq_is_stopped_at_its_time_limit(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(jq_filter, "TIME_LIMIT", 0.05)
        assert status(follow(tmp_path, "jq -n 'until(false; .)'")) == "unknown"
    assert status(follow(tmp_path, "jq -en '1 == 2'")) == "fails"


def test_says_where_and_how_a_failure_is_lost(tmp_path):
    outcome = follow(tmp_path, "make t", {"Makefile": "t:\n\techo\n\tpytest | tee log\n"})
    (failure,) = (end.failed["pytest"] for end in outcome.exits if end.ok and end.failed)
    assert (str(failure.command.place), failure.cause) == (
        "Makefile:3:2",
        "a pipe has the status of its last command",
    )


def test_says_what_a_path_assumes_and_what_it_cannot_tell(tmp_path):
    script = 'echo\n[ "${{ github.actor }}" != bot ] || exit 0\n[ -z "$SKIP" ] || exit 0\npytest'
    sure, doubtful = sorted(
        (end for end in follow(tmp_path, script).exits if end.ok and not end.passed),
        key=lambda e: bool(e.doubt),
    )
    assert [(guess.place.line, guess.words) for guess in sure.assumes] == [
        (3, "`${{ github.actor }}` is `bot`")
    ]
    assert str(doubtful.doubt) == "step.yml:4:3: cannot tell whether `$SKIP` is not empty"


def test_a_makefile_is_read_anew_for_a_variable_that_it_used(tmp_path):
    outcome = follow(tmp_path, "make A=1; make A=2; make B=3", {"Makefile": "C := $(A)\nt:\n\tsay $(C) $(B)"})
    assert [str(each) for each in outcome.commands if each.program == "say"] == ["say 1", "say 2", "say 3"]


def test_joining_paths_keeps_no_answer_that_only_some_of_them_gave(tmp_path):
    noise = "".join(f'if [ "${{{{ a.b{n} }}}}" = 1 ]; then F="$F -{n}"; fi\n' for n in range(5))
    for test in ("=", "!="):
        script = f'X=$(uname); [ "$X" = a ] && F=a || F=b\n{noise}if [ "$X" {test} a ]; then pytest; fi'
        assert verdict(follow(tmp_path, script)) == "unknown"


def test_writes_to_the_runner(tmp_path):
    script = 'echo "a=$(date)" >> $GITHUB_OUTPUT; echo B=1 | tee -a "$GITHUB_ENV"; date >> $GITHUB_ENV'
    (end,) = follow(tmp_path, script).exits
    assert (end.outputs, end.env) == ({"a": None}, {"B": "1", "*": None})


def test_many_independent_conditions_stay_decidable(tmp_path):
    script = "".join(f'if [ "${{{{ a.b{n} }}}}" = 1 ]; then F="$F -{n}"; fi\n' for n in range(14))
    assert verdict(follow(tmp_path, script + "pytest $F")) == "proves"


@pytest.mark.parametrize(
    ("program", "expected"), [(". + 1", "[2]"), ("range(9)", "null"), ("nonsense(", "null")]
)
def test_the_jq_worker_bounds_its_results(program, expected, monkeypatch):
    monkeypatch.setattr(jq_worker, "MAX_RESULTS", 8)
    assert jq_worker.answer(json.dumps([program, 1])) == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo $A | grep -E '^(a+)+$'", "fails"),
        ("echo $A | grep -wiE '(A|aa)*B'", "passes"),
        ("[[ $A =~ ^(a+)+$ ]]", "fails"),
        ("[[ $A =~ ^(a|aa)+(b)(c)?$ && ${BASH_REMATCH[2]}${BASH_REMATCH[3]} = b ]]", "passes"),
        (r"test $(echo $A | sed -E 's/(a+)+c|a+(b)/\2/') = b", "passes"),
        ("[[ $A = +(a|aa) || $A = *a*a*a*a*a*a*a*a*a*a*a*a*c ]]", "fails"),
        ("test ${A##+(a|aa)}${A/%+(a|aa)b/c} = bc", "passes"),
        (r"echo abab | grep '\(ab\)\1'", "passes"),
        (r"echo v12 | grep -oP '(?<=v)\d+'", "passes"),
        (r"echo $A | grep -E '^(a+)+\1$'", "unknown"),
        (r"[[ $A = !(+(a|aa)) ]]", "unknown"),
    ],
)
def test_no_pattern_backtracks_without_end(tmp_path, script, expected):
    assert status(follow(tmp_path, script, env={"A": "a" * 80 + "b"}, goals=())) == expected
