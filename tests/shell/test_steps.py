"""The commands that a workflow's steps run."""

from unittest.mock import Mock

import pytest

from greenproof.core.project import Project
from greenproof.formats.shell import reuse, run_step
from greenproof.formats.steps import all_jobs, all_steps, job_steps, listing
from greenproof.formats.steps.offline import offline_jobs
from support.repo import Repo
from support.shell import CI, workflow


def commands(repo, cwd="."):
    return [command for run in all_steps(Project(repo.path / cwd)) for command in run.commands]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_each_word_points_at_where_its_value_is_written(repo, line_end):
    steps = """
        - run: |
            echo é
            docker run $DB
            docker pull "${{ matrix.cache }}"
        - run: >-
            docker run
            --rm nginx:1
        - run: "make \\"up\\" && docker pull caddy:$TAG"
    """
    job = "env: {DB: 'postgres:16'}\nstrategy: {matrix: {cache: [redis:6, redis:7]}}"
    files = {CI: workflow(job, steps), "Makefile": "IMAGE ?= mysql:8\nup:\n\tdocker run $(IMAGE)\n"}
    repo.write({name: ("\ufeff" + text).replace("\n", line_end).encode() for name, text in files.items()})
    *exact, mixed = (command.words[-1] for command in commands(repo) if command.program == "docker")
    found = {Project(repo.path).text(w.place.path)[w.start :][: len(w.text)]: w.place.line for w in exact}
    assert found == {"postgres:16": 6, "redis:6": 7, "redis:7": 7, "nginx:1": 15, "mysql:8": 1}
    assert (mixed.text, mixed.known, mixed.place.line) == ("caddy:$TAG", False, 16)


def test_inputs_and_variables_reach_actions_and_called_workflows(repo):
    steps = """
        - run: echo "MODE=fast" >> $GITHUB_ENV
        - uses: ./.github/actions/t
          with: {folder: "${{ inputs.folder }}"}
    """
    action = """
        inputs: {folder: {}, flag: {default: -q}}
        runs:
          using: composite
          steps:
            - run: ${{ github.action_path }}/t.sh ${{ inputs.flag }} ${{ inputs.flag == '-q' && '-x' }} $MODE
              shell: bash
              working-directory: ${{ inputs.folder }}
    """
    called = workflow(steps=steps).replace(
        "pull_request", "{workflow_call: {inputs: {folder: {type: string}}}}"
    )
    repo.write(
        {
            CI: "on: push\njobs:\n  call: {uses: ./.github/workflows/t.yml, with: {folder: api}}",
            ".github/workflows/t.yml": called,
            ".github/actions/t/action.yml": action,
            ".github/actions/t/t.sh": 'uv run pytest "$@"',
        }
    )
    (test,) = (command for command in commands(repo) if command.is_test)
    assert (str(test), test.cwd, test.wrappers[-1]) == ("pytest -q -x fast", "api", ("uv", "run"))
    assert test.hollow("pytest") == ""


@pytest.mark.parametrize(
    ("script", "rerun", "after_or"),
    [
        ("for i in 1 2; do pytest && break; done", True, ()),
        ("until pytest; do sleep 1; done", True, ()),
        ("for i in 1 2; do pytest; done", False, ()),
        ("for d in a b; do pytest $d || true; done", False, ()),
        ("pytest || pytest --lf", False, (("pytest",),)),
        ("if ! pytest; then pytest --lf; fi", False, (("pytest",),)),
    ],
)
def test_retries(repo, script, rerun, after_or):
    last = [c for c in commands(repo.write({CI: workflow(steps=f"- run: {script}")})) if c.is_test][-1]
    assert (last.rerun, last.after_or) == (rerun, after_or)


def test_the_cache_follows_every_file_that_was_read(repo, monkeypatch):
    repo.write({CI: workflow(steps="- run: make test")})
    assert [str(command) for command in commands(repo)] == ["make test"]
    repo.write({"Makefile": "test:\n\tpytest a\n"})
    assert str(commands(repo)[-1]) == "pytest a"
    repo.write({"Makefile": "test:\n\tpytest b\n"})
    assert str(commands(repo)[-1]) == "pytest b"
    with monkeypatch.context() as patch:
        patch.delattr(listing, "list_workflow")
        assert str(commands(repo)[-1]) == "pytest b"
    repo.write({CI: workflow(steps="- run: tox")})
    assert str(commands(repo)[-1]) == "tox"


def test_each_project_of_a_monorepo_has_its_own_offline_jobs(repo):
    more = """
        web: {runs-on: x, steps: [run: cd web && greenproof run -- pytest]}
        live: {runs-on: x, steps: [run: cd web && greenproof run --live -- pytest]}
    """
    ci = workflow("defaults: {run: {working-directory: api}}", more=more)
    repo.write({CI: ci, "api/greenproof.toml": "", "web/greenproof.toml": ""})
    found = {
        name: [job.id for job in offline_jobs(Project(repo.path / name))] for name in (".", "api", "web")
    }
    assert found == {".": [], "api": ["test"], "web": ["web"]}


def test_a_command_in_a_recipe_is_placed_there_and_not_at_its_variable(repo):
    makefile = "BIN := .venv/bin\ntest:\n\t$(BIN)/greenproof run -- sh t.sh\n"
    repo.write({CI: workflow(steps="- run: make test"), "Makefile": makefile, "t.sh": "set -e\npytest\n"})
    test = commands(repo)[-1]
    assert [str(place) for place in (*test.callers[1:], test.place)] == [
        "Makefile:3:2",
        "Makefile:3:2",
        "t.sh:2:1",
    ]
    test = commands(repo.write({"Makefile": "BIN := .venv/bin\ntest:\n\t@$(BIN)/pytest\n"}))[-1]
    assert (test.place.line, test.words[0].place.line) == (3, 3)


@pytest.mark.parametrize(
    ("step", "is_listed"),
    [
        ('run: uv pip install "$X" && python a/b.py | tee docker.log', False),
        ("{run: git config a.b true, shell: pwsh}", False),
        *(
            (f"run: {script}", True)
            for script in ('py""test', "$RUN x", "uv $ARGS", 'uv "$VERB" x', "./x", "nox")
        ),
        *((f"run: {script}", True) for script in ("sudo x/y", "again docker pull a", "a $(uv run ward)")),
        ("run: trap 'ward' EXIT", True),
        ("run: again 3 pytest", True),
        ("{uses: a/retry@v1, with: {command: pytest}}", True),
        ("{run: again $X, env: {X: docker pull a}}", True),
        ("{run: ls, env: {PYTEST_ADDOPTS: --reruns 2}}", True),
        ("{run: '& $env:X', shell: pwsh}", True),
    ],
)
def test_a_search_leaves_out_only_the_steps_that_cannot_matter(repo, step, is_listed):
    project = Project(repo.write({CI: workflow(steps=f"- {step}")}).path)
    (run,) = all_steps(project)
    assert bool(run.commands) == is_listed
    assert job_steps(project, run.job)[0].commands


@pytest.mark.parametrize(
    ("recipe", "passes"), [("pytest", 1), ("pytest $(PART)", 2), ("pytest $(PA$(X)RT)", 2), ("sh t.sh", 2)]
)
def test_legs_share_a_pass_unless_it_reads_what_they_differ_in(repo, monkeypatch, recipe, passes):
    job = "env: {PART: '${{ matrix.part }}'}\nstrategy: {matrix: {part: [a, b]}}"
    repo.write({CI: workflow(job, "- run: make"), "Makefile": f"t:\n\t{recipe}\n", "t.sh": "pytest $PART"})
    monkeypatch.setattr(reuse, "follow", follow := Mock(wraps=reuse.follow))
    assert sum(command.is_test for command in commands(repo)) == follow.call_count == passes


def test_a_script_that_two_paths_reach_keeps_their_answers_apart(repo):
    script = 'if [ "$X" = a ]; then :; fi; sh t.sh || ward; if [ "$X" = a ]; then pytest a; else pytest b; fi'
    found = commands(repo.write({CI: workflow(steps=f"- run: {script}"), "t.sh": "pytest c"}))
    assert {str(c) for c in found if c.is_test} == {"pytest a", "pytest b", "pytest c", "ward"}


def test_lines_may_end_with_a_carriage_return_alone(repo):
    ci = workflow(steps="- run: |\n    echo\n    pytest")
    (test,) = commands(repo.write({CI: ci.replace("\n", "\r").encode()}))
    assert test.place.line == ci.splitlines().index("        pytest") + 1


def test_what_git_ignores_is_not_in_the_checkout(tmp_path):
    makefile = "-include .env\nexport\ntest:\n\tpytest $(KEY)\n\tsh new/t.sh"
    files = {".gitignore": ".env\ntest/\n*.log", ".env": "KEY=private", "test/a": "", "Makefile": makefile}
    repo = Repo(tmp_path).write({CI: workflow(steps="- run: make test"), **files})
    repo.write({"new/t.sh": "ward", "new/a.log": ""})
    assert [str(command) for command in commands(repo) if command.is_test] == ["pytest", "ward"]
    assert not any(b"private" in path.read_bytes() for path in (repo.path / ".greenproof/cache").iterdir())


def test_each_use_of_an_action_points_at_its_own_input(repo):
    action = (
        "inputs: {i: {}}\nruns: {using: composite, steps: [{run: 'docker run ${{ inputs.i }}', shell: sh}]}"
    )
    repo.write({CI: workflow(steps="- {uses: ./a, with: {i: pg}}\n" * 2), "a/action.yml": action})
    first, second = (command.words[-1].place.line for command in commands(repo))
    assert second == first + 1


def test_jobs_share_a_pass_and_keep_their_own_places(repo, monkeypatch):
    job = "{runs-on: x, env: {DB: 'pg:16'}, steps: [run: 'make up && docker run $DB redis:7']}"
    ci = f"on: push\njobs:\n  a: {job}\n  other: {job}\n  apart: {job.replace(', steps', ',  steps')}"
    repo.write({CI: ci, "Makefile": "up:\n\tdocker pull $(DB)"})
    monkeypatch.setattr(reuse, "follow", follow := Mock(wraps=reuse.follow))
    found = [command for command in commands(repo) if command.program == "docker"]
    words = [word for command in found for word in command.words[2:]]
    assert [(ci[w.start :][: len(w.text)], w.place.line) for w in words] == [
        (image, line) for line in (3, 4, 5) for image in ("pg:16", "pg:16", "redis:7")
    ]
    assert all(ci.splitlines()[w.place.line - 1][w.place.column - 1 :].startswith(w.text) for w in words)
    assert [(*command.callers, command.place)[0].line for command in found] == [3, 3, 4, 4, 5, 5]
    assert follow.call_count == 2


def test_steps_that_share_a_pass_end_at_their_own_places(repo, monkeypatch):
    step = '- run: |\n    [ "${{ vars.A }}" = a ] && nox\n    [ -n "$B" ] || pytest || true\n'
    project = Project(repo.write({CI: workflow(steps=step * 2)}).path)
    monkeypatch.setattr(reuse, "follow", follow := Mock(wraps=reuse.follow))
    lines = []
    for step, unread in zip(all_jobs(project)[0].steps, "12", strict=True):
        outcome = run_step(project, step.node.get("run"), env={"UNREAD": unread}, goals=("pytest",))
        assert {command.env["UNREAD"].text for command in outcome.commands} == {unread}
        marks = [
            each
            for end in outcome.exits
            for each in (*end.assumes, end.doubt, end.opaque, *(how.command for how in end.failed.values()))
        ]
        lines.append({(type(each).__name__, each.place.line - step.place.line) for each in marks if each})
    assert lines == [{("Guess", 1), ("Command", 1), ("Guess", 2), ("Problem", 2), ("Command", 2)}] * 2
    assert follow.call_count == 1


def test_a_job_with_greenproof_is_listed_once(repo, monkeypatch):
    project = Project(repo.write({CI: workflow(steps="- run: ls\n- run: greenproof run -- pytest")}).path)
    (job,) = offline_jobs(project)
    monkeypatch.delattr(listing, "list_workflow")
    assert [str(command) for run in job_steps(project, job) for command in run.commands] == ["ls", "pytest"]


def test_the_cache_follows_the_names_that_a_wildcard_found(repo):
    repo.write({CI: workflow(steps="- run: make"), "Makefile": "all:\n\tpytest $(wildcard t/*)", "t/a": ""})
    assert str(commands(repo)[-1]) == "pytest t/a"
    assert str(commands(repo.write({"t/b": ""}))[-1]) == "pytest t/a t/b"


def test_a_long_script_is_listed_to_its_end(repo):
    script = 'ask() { while true; do read -r a; [[ $a =~ ^y ]] && return; done; }\nT="pytest a"\n'
    script += 'git diff --quiet || T="pytest b"\n'
    script += "".join(
        f"if tool {n}; then ask; cd .; V{n}=1; else tool | tool || V{n}=2; fi\n" for n in range(12)
    )
    script += "for i in $(seq 2000); do tool && docker logs a | tail; n=$((n + i)); done\n"
    project = Project(repo.write({CI: workflow(steps="- run: bash t.sh"), "t.sh": script + "$T"}).path)
    (run,) = all_steps(project)
    assert (run.problem, {str(c) for c in run.commands if c.is_test}) == (None, {"pytest a", "pytest b"})


def test_each_leg_keeps_the_variables_that_steer_its_tests(repo):
    job = "env: {PYTEST_ADDOPTS: '${{ matrix.extra }}'}\nstrategy: {matrix: {extra: [-q, --reruns 2]}}"
    found = commands(repo.write({CI: workflow(job, "- run: pytest")}))
    assert [command.env["PYTEST_ADDOPTS"].text for command in found] == ["-q", "--reruns 2"]
