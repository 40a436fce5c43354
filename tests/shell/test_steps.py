"""The commands that a workflow's steps run."""

import pytest

from greenproof.core.project import Project
from greenproof.formats import step_commands
from greenproof.formats.steps import all_steps, offline_jobs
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
        patch.delattr(step_commands, "list_workflow")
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
