import json

import pytest

from support.images import PG, A, B, compose, found, listed, unjudged, workflow
from support.repo import Repo

CI = ".github/workflows/ci.yml"


def service(image, matrix=None):
    strategy = f"strategy: {{matrix: {matrix}}}, " if matrix else ""
    return workflow(f"{strategy}services: {{db: {{image: {json.dumps(image)}}}}}")


def steps(*scripts):
    return f"steps: {json.dumps([{'run': s} if isinstance(s, str) else s for s in scripts])}"


def jobs(**bodies):
    return {CI: "on: push\njobs:\n" + "".join(f"  {k}: {{runs-on: x, {v}}}\n" for k, v in bodies.items())}


def builder(**inputs):
    return {"uses": "docker/build-push-action@v6", "with": inputs}


CALLED = {
    ".github/workflows/called.yml": """
        on: {workflow_call: {inputs: {v: {type: string, default: '1'}}}}
        jobs: {j: {runs-on: x, container: 'a:${{ inputs.v }}'}}
    """,
    CI: "on: push\njobs: {j: {uses: ./.github/workflows/called.yml, strategy: "
    "{matrix: {v: [2]}}, with: {v: '${{ matrix.v }}'}}}",
}
CASES = {
    "container and services": (
        workflow("container: 'docker://a:1', services: {b: {image: 'b:1'}, c: 'c:1', d: {image: ''}}"),
        "a:1 b:1 c:1",
    ),
    "include and exclude": (
        service("a:${{ matrix.v }}", "{v: [1, 2], exclude: [{v: 2}], include: [{v: '3.10'}]}"),
        "a:1 a:3.10",
    ),
    "a number as GitHub reads it": (service("a:${{ matrix.v }}", "{v: [3.10]}"), "a:3.1"),
    "objects": (
        service("${{ matrix.db.N }}:${{ matrix['db'].v }}", "{db: [{n: a, v: 1}, {n: b, v: 2}]}"),
        "a:1 b:2",
    ),
    "a key that some legs lack": (service("${{ matrix.db }}", "{include: [{db: 'a:1'}, {other: 1}]}"), "a:1"),
    "conditions": (
        service("${{ github.ref == 'x' && 'a:1' || matrix.v == 2 && 'z:1' || '' }}", "{v: [1]}"),
        "a:1",
    ),
    "format and case": (
        service("${{ case(matrix.v == 1, format('a:{0}', matrix.v), 'b:1') }}", "{v: [1, 2]}"),
        "a:1 b:1",
    ),
    "defaults": (service("${{ vars.DB || inputs.db || 'a:1' }}"), "a:1"),
    "settings of the repository": (service("${{ vars.DB }}"), "?"),
    "an output with a fallback": (service("${{ needs.x.outputs.db || 'a:1' }}"), "? a:1"),
    "computed matrix": (service("${{ matrix.db }}", "'${{ fromJSON(vars.M) }}'"), "?"),
    "computed value": (service("${{ matrix.db }}", "{db: ['a:1', '${{ vars.DB }}']}"), "? a:1"),
    "malformed": (service("${{ matrix. }}"), "?"),
    "reusable workflow": (CALLED, "a:1 a:2"),
    "options": (
        workflow(
            steps(
                "sudo docker --context x run -itd -p80:80 -e=A -dp 1:1 --name=n --rm "
                "--pull always a:1 -e z:1",
                "podman pull -q --platform linux/amd64 b:1 && docker container create --init c:1",
                "docker run $DOCKER_OPTS d:1; docker compose run z; docker exec z sh; docker run --help",
            )
        ),
        "a:1 b:1 c:1 d:1",
    ),
    "variables": (
        workflow(
            steps(
                'echo "B=b:1" >> $GITHUB_ENV',
                'docker run "$A"; docker pull $B; V=1; docker run c:$V',
                "docker run $D",
            ),
            "env: {A: 'a:1'}",
        ),
        "? a:1 b:1 c:1",
    ),
    "a default in a script": (workflow(steps("docker run ${{ vars.I || 'a:1' }}")), "a:1"),
    "an unknown wrapper": (workflow(steps("retry 3 docker pull a:1")), "a:1"),
    "through make": (workflow(steps("make db")) | {"Makefile": "I = a:1\ndb:\n\tdocker run $(I)\n"}, "a:1"),
    "built here": (
        workflow(
            steps(
                "docker buildx build --pull --tag=app:1 -t $NAME . && docker tag app:1 app:2",
                builder(tags="app:3,app:4\n${{ github.repository }}:x"),
                "docker run app:1; docker run app:2; docker run app:4; docker run $NAME",
                "docker run ${{github.repository}}:x; docker run ${{ steps.b.outputs.imageid }}",
            )
        ),
        "",
    ),
    "built later": (workflow(steps("docker run app:1", "docker build -t app:1 .")), "app:1"),
    "built on another machine": (
        jobs(a=steps("docker build -t app:1 ."), b="needs: a, " + steps("docker run app:1")),
        "app:1",
    ),
    "built and loaded": (
        jobs(a=steps("docker build -t app:1 ."), b=steps("docker load -i x; docker run app:1")),
        "",
    ),
    "pushed by an earlier job": (
        jobs(
            a=steps(builder(push=True, tags="acme/app:1")),
            b="needs: a, container: 'acme/app:1', "
            "services: {x: 'acme/x:${{ github.sha }}', db: 'db:${{ needs.a.outputs.v }}'}",
        )
        | {"compose.yaml": compose(app="acme/app:1")},
        "? acme/app:1",
    ),
    "pushed by a job that is written later, or is called": (
        {
            CI: "on: push\njobs:\n  t: {needs: b, runs-on: x, container: 'acme/app:1'}\n"
            "  b: {uses: ./.github/workflows/build.yml}",
            ".github/workflows/build.yml": "on: workflow_call\n"
            f"jobs: {{j: {{runs-on: x, {steps('docker build --push -t acme/app:1 .')}}}}}",
        },
        "",
    ),
    "pulled only as a cache": (
        workflow(
            steps(
                "docker pull a:1; docker pull b:1; docker run b:1",
                "docker build --cache-from a:1 --cache-from b:1 .",
            )
        ),
        "b:1 b:1",
    ),
    "a mapping from the matrix": (
        workflow("strategy: {matrix: {c: [{image: 'a:1'}]}}, container: '${{ matrix.c }}'"),
        "a:1",
    ),
    "variables before the image": (
        workflow(steps("docker run $EXTRA a:1; docker run $(cat x) b:1; docker service create -d c:1")),
        "a:1 b:1 c:1",
    ),
    "read from a file": (workflow(steps("docker run $(cat x) sh")), "?"),
    "named by the build, or by compose": (
        workflow(
            steps(
                builder(tags="${{ steps.meta.outputs.tags }}"),
                "docker run r.example/a:${{ steps.meta.outputs.version }}",
                "docker run $(docker compose config --images db)",
            )
        ),
        "",
    ),
    "filled in by xargs": (workflow(steps("cat list | xargs -I{} docker pull {}")), "?"),
    "an image as a context": (workflow(steps(builder(**{"build-contexts": "x=docker-image://a:1"}))), "a:1"),
    "build arguments": (
        workflow(
            "strategy: {matrix: {v: [3, 4]}}, "
            + steps(
                "cd d && docker build --build-arg V=2 --build-context x=docker-image://b:1 .",
                builder(context="d", **{"build-args": "V=${{ matrix.v }}", "build-contexts": "x=."}),
            )
        )
        | {"d/Dockerfile": "ARG V\nFROM a:$V\nCOPY --from=x / /"},
        "a:2 a:3 a:4 b:1",
    ),
    "actions": (
        workflow(steps({"uses": "./used", "with": {"i": "a:1"}}))
        | {
            "used/action.yml": (
                "inputs: {i: {}}\nruns: {using: composite, steps: [{run: 'docker run ${{ inputs.i }}', "
                "shell: bash}, {uses: 'docker://b:1'}]}"
            ),
            "action.yml": "runs: {using: docker, image: 'docker://c:1'}",
            "built/action.yaml": "runs: {using: docker, image: recipe}",
            "built/recipe": "FROM d:1",
            "unused/action.yml": (
                "runs: {using: composite, steps: [{run: 'docker pull e:1; docker run ${{ inputs.i }}', "
                "shell: bash}]}"
            ),
        },
        "a:1 b:1 c:1 d:1 e:1",
    ),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_finds(repo, files, expected):
    assert listed(repo.write(files)) == expected.split()


def test_fix_edits_the_variable_that_a_step_runs(repo):
    text = (
        "on: push\nenv:\n  DB: %s\njobs:\n  t:\n    runs-on: x\n    steps:\n      - run: |\n"
        "          docker run $DB\n          docker pull '%s'\n"
    )
    repo.write({"compose.yaml": compose(db=PG), CI: text % (f"postgres:16@{B}", "postgres:17")})
    assert found(repo) == [f"drift {CI}:3", f"unpinned {CI}:10"]
    assert found(repo, "--fix") == []
    assert repo.read(CI) == text % (PG, PG)


def test_a_broken_workflow_matters_only_if_it_can_name_an_image(repo):
    assert listed(repo.write({CI: "jobs: ["})) == []
    assert "ci.yml:2" in unjudged(repo.write({CI: "jobs: {j: {container: a\n"}))


def test_a_job_in_another_projects_folder_is_left_to_it(tmp_path):
    body = "defaults: {run: {working-directory: %s}}, container: 'a:1@%s', steps: [{run: pytest}]"
    files = {"x/greenproof.toml": "", "y/greenproof.toml": "", "x/compose.yaml": compose(a=f"a:1@{A}")}
    repo = Repo(tmp_path).write(files | jobs(x=body % ("x", A), y=body % ("y", B)))
    assert found(repo, cwd="x") == []
    assert found(repo.write(jobs(x=body % ("x", B))), cwd="x") == [f"drift ../{CI}:3"]


def test_a_build_that_depot_saved_is_this_runs_own(repo):
    def user(name):
        return f"needs: build, container: '{name}:${{{{ needs.build.outputs.id }}}}'"

    build = steps({"uses": "depot/build-push-action@v1", "with": {"save": True}})
    repo.write(jobs(build=build, own=user("registry.depot.dev/p"), other=user("ghcr.io/a/b")))
    assert found(repo) == [f"unresolvable {CI}:5"]
