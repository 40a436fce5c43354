"""Steps, workflows and random scripts for the tests of the shell model and of what builds on it."""

import itertools
import json
import random
import subprocess
from textwrap import dedent, indent
from unittest import mock

from greenproof.core.project import Project
from greenproof.formats.shell import run_step
from greenproof.formats.shell.paths import machine
from greenproof.formats.yaml_tree import load_yaml

CI = ".github/workflows/ci.yml"


def follow(folder, script, files=None, **options):
    """The outcome of a step, in a folder that needs no git."""
    for name, text in {"step.yml": f"run: |2\n{indent(dedent(script), '  ')}", **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    project = Project(folder)
    options.setdefault("goals", ("pytest",))
    return run_step(project, load_yaml(project, "step.yml")[0].get("run"), **options)


def verdict(outcome, goal="pytest"):
    """`proves`, or what is wrong with the worst way for the step to pass."""
    passing = [end for end in outcome.exits if end.ok]
    bad = [end for end in passing if goal in end.failed or goal not in end.passed]
    sure = [end for end in bad if not end.doubt and (goal in end.failed or not end.opaque)]
    if any(goal in end.failed for end in sure):
        return "swallows"
    return "skips" if sure else "unknown" if bad else "proves" if passing else "never passes"


def status(outcome):
    """`passes`, `fails`, `either`, or `unknown`, of a step in which no program fails by chance."""
    ends = [end for end in outcome.exits if not end.by_chance]
    if any(end.doubt or end.opaque for end in ends):
        return "unknown"
    return {(True,): "passes", (False,): "fails"}.get(tuple({end.ok for end in ends}), "either")


def workflow(job="", steps="- run: greenproof run -- pytest", top="permissions: {contents: read}", more=""):
    """One job, `test`. `more` holds further jobs."""
    body = f"runs-on: ubuntu-latest\n{dedent(job).strip()}\nsteps:\n{dedent(steps).strip()}"
    jobs = f"test:\n{indent(body, '  ')}\n{dedent(more).strip()}"
    return f"on: pull_request\n{dedent(top).strip()}\njobs:\n{indent(jobs, '  ')}\n"


def needs(**results):
    return json.dumps({job: {"result": result, "outputs": {}} for job, result in results.items()}, indent=2)


def damaged(chance, text):
    characters = list(text)
    for _ in range(3):
        characters[chance.randrange(len(characters))] = chance.choice(["", *"$(){}[]'\"`\\;&|<>#=:%,\n"])
    return "".join(characters)


class ScriptMaker:
    """Random scripts that call the programs `one` and `two`, each from one place at most."""

    def __init__(self, seed):
        self.random, self.programs, self.functions = random.Random(seed), ["one", "two"], 0

    def word(self):
        return self.random.choice(
            ["$x", '"$y"', "${x:-7}", "$?", "0", "1", "$((x + 1))", "${#y}", '"${y%b}"', "ab", "${y:+2}"]
        )

    def simple(self, once):
        if once and self.programs and self.random.random() < 0.4:
            return self.programs.pop(self.random.randrange(len(self.programs)))
        word, name = self.word(), self.random.choice("xy")
        number = self.random.choice(["$?", "${x:-0}", "0", "1", "3"])
        return self.random.choice(
            [
                *("true", "false", "true", "false", "set -e", "set +e", "set -o pipefail", f"exit {number}"),
                *(f"x={number}", f"y={word}", "x=$?", f'echo "{name}=${name}" >> "$GITHUB_OUTPUT"'),
                *(f'[ "${name}" = {self.random.choice("01")} ]', f"[[ $y == a* || {number} -ne 0 ]]"),
                *("(( x++ ))", f'test -n "${name}"', "x=${PIPESTATUS[0]:-0}", f"export y={word}"),
            ]
        )

    def statement(self, depth, once=True):
        if depth == 0:
            return self.simple(once)
        self.functions += 1
        name = f"f{self.functions}"
        template = self.random.choice(
            [
                *("A", "A", "A && B", "A || B", "A && B || C", "! { A; }", "{ A; } | { B; }", "( A; B )"),
                *("{ A; B; }", "if A; then B; fi", "if A; then B; else C; fi", "y=$( A )", "export y=$( A )"),
                *('case "$x" in 0|"") A;; 1) B;; esac', "for i in 1 2; do L; done", "{ A; } & wait $!"),
                *(f"{{ {name}() {{ local x=3; A; B; }}; {name}; }}", "while A; do B; break; done"),
                *(f"{{ {name}() {{ A || return; B; }}; {name}; }}", "{ A; } > /dev/null"),
                *("for i in 1 2; do { L; } && continue; L; done", "trap 'echo t=$? >> $GITHUB_OUTPUT' EXIT"),
            ]
        )
        head, *tails = template.replace("B", "A").replace("C", "A").replace("GITHUA_", "GITHUB_").split("A")
        text = head + "".join(f"{{ {self.statement(depth - 1, once)}; }}{tail}" for tail in tails)
        while "L;" in text:
            text = text.replace("L;", f"{self.statement(depth - 1, once=False).replace('L;', 'true;')};", 1)
        return text

    def script(self):
        return "".join(
            self.statement(self.random.randrange(3)) + "\n" for _ in range(self.random.randint(1, 5))
        )


def real_endings(folder, script, flags):
    """What bash does for each way in which the two programs can end."""
    (folder / "script.sh").write_text(script)
    programs = (
        'one() { echo "one $ONE" >> log; return $ONE; }; two() { echo "two $TWO" >> log; return $TWO; }'
    )
    (folder / "programs.sh").write_text(programs.replace("{ echo", "( trap - ERR; echo").replace("; }", " )"))
    endings = set()
    for one, two in itertools.product(*("01" if name in script else "0" for name in ("one", "two"))):
        for name in ("log", "output"):
            (folder / name).write_text("")
        env = {"ONE": one, "TWO": two, "GITHUB_OUTPUT": "output", "BASH_ENV": "programs.sh"}
        done = subprocess.run(
            ["/bin/bash", *flags.split(), "script.sh"], cwd=folder, env=env, capture_output=True
        )
        ran = dict(line.split() for line in (folder / "log").read_text().splitlines())
        outputs = dict(line.split("=", 1) for line in (folder / "output").read_text().splitlines())
        results = {name: code == "0" for name, code in ran.items()}
        endings.add((done.returncode == 0, frozenset(results.items()), frozenset(outputs.items())))
    return endings


def modelled_endings(folder, script, flags):
    """Each ending, and whether it holds whatever the programs print."""
    endings = {}
    for end in follow(folder, script, shell=f"bash {flags} {{0}}", goals=("one", "two")).exits:
        results = {**dict.fromkeys(end.passed, True), **dict.fromkeys(end.failed, False)}
        key = (end.ok, frozenset(results.items()), frozenset(end.outputs.items()))
        endings[key] = endings.get(key) or not (end.assumes or end.doubt or None in end.outputs.values())
    return endings


def disagreement(folder, seed):
    """What only bash does, and what only the model is sure of. Neither holds anything when they agree."""
    script, flags = ScriptMaker(seed).script(), ["-e", "-eo pipefail", "+e"][seed % 3]
    real, modelled = real_endings(folder, script, flags), modelled_endings(folder, script, flags)

    with mock.patch.object(machine, "EXACT_EFFORT", 3):  # as in a long script, where paths are joined
        joined = modelled_endings(folder, script, flags) if seed % 4 == 0 else modelled

    def covers(ending, actual):
        known = {(name, value) for name, value in ending[2] if value is not None}
        return ending[:2] == actual[:2] and known <= actual[2] and len(ending[2]) == len(actual[2])

    missed = [
        actual
        for actual in real
        for model in (modelled, joined)
        if not any(covers(each, actual) for each in model)
    ]
    invented = [ending for ending, is_sure in modelled.items() if is_sure and ending not in real]
    return (flags, script, missed, invented) if missed or invented else None
