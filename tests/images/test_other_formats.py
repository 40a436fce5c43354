"""Dockerfiles, GitLab pipelines, Kubernetes manifests and dev containers."""

import json

import pytest

from support.images import A, listed, unjudged

DOCKERFILES = {
    "global arguments": ('ARG N="a" V=1\nARG I=${N}:$V\nARG V\nFROM $I\nFROM b:${X:-2}${V:+-x}', "a:1 b:2-x"),
    "an argument in a stage": ("ARG V=1\nFROM scratch\nARG V=2\nFROM a:$V", "a:1"),
    "no value": ("ARG I\nFROM $I\nFROM a:${V:?}", "? ?"),
    "patterns": (
        "ARG V=v1.2.3\nARG W=${V#v}\nFROM a:${W%.*}\nFROM b:${W%%.*}\nFROM c:${W//./-}\nFROM d:${X%y}",
        "? a:1.2 b:1 c:1-2-3",
    ),
    "platform": ("FROM --platform=$BUILDPLATFORM a:1 AS s-amd64\nFROM s-${TARGETARCH}", "a:1"),
    "FROM sees only earlier stages": ("FROM a AS a\nFROM b\nFROM scratch AS b", "a:latest b:latest"),
    "a stage in upper case": ("FROM a:1 AS Base\nFROM Base", "a:1"),
    "COPY sees all stages": (
        "from scratch\ncopy --from=Later / /\nCOPY --from=0 / /\nFROM scratch as later",
        "",
    ),
    "COPY and mounts": (
        'FROM scratch\nCOPY --link --from="a:1" / /\n'
        "RUN --mount=from=b:1,target=/b --mount=type=bind,from=c:1 x --from=z:1\n"
        "ONBUILD COPY --from=d:1 / /",
        "a:1 b:1 c:1 d:1",
    ),
    "continuation": ("FROM \\ \n# note\n\n  a\\\n:1\nRUN echo \\\n FROM z:1", "a:1"),
    "escape": ("# syntax=x\n#  ESCAPE = `\nFROM `\n a:1\nRUN dir c:\\\nFROM b:1", "a:1 b:1"),
    "a late directive is a comment": ("# note\n# escape=`\nRUN x `\nFROM a:1", "a:1"),
    "heredocs": ("RUN <<A cat - <<-'B'\nFROM z:1\nA\nFROM z:2\n\tB\nRUN echo \"<<C\" <<<D\nFROM a:1", "a:1"),
    "a spaced heredoc, and a shift": ("RUN cat << E\nFROM z:1\nE\nRUN echo $((1 << n))\nFROM a:1", "a:1"),
    "carriage returns": ("# note\rFROM a:1\r", "a:1"),
    "byte order mark": ("\ufeffFROM a:1\r\n", "a:1"),
}


@pytest.mark.parametrize(("text", "expected"), DOCKERFILES.values(), ids=DOCKERFILES)
def test_dockerfile(repo, text, expected):
    assert listed(repo.write({"Dockerfile": text.encode()})) == expected.split()


def test_dockerfile_names(repo):
    names = [
        "Dockerfile.dev",
        "api.Dockerfile",
        "a b/Containerfile",
        "Dockerfile-3.12",
        "Dockerfile.go",
        "dockerfiles/api",
    ]
    others = ["dockerfile.py", "Dockerfile.dockerignore", "Dockerfile.j2", "docs/dockerfile.md"]
    repo.write(dict.fromkeys(names, "FROM a:1") | dict.fromkeys(others, "from z import y"))
    assert listed(repo) == ["a:1"] * len(names)


PIPELINES = {
    "forms": (
        "image: a:1\nj: {script: x}\nk: {image: {name: 'b:1'}, services: ['c:1', {name: 'd:1'}]}",
        "a:1 b:1 c:1 d:1",
    ),
    "variables": (
        "variables: {V: '1', W: {value: '$V'}}\ndefault: {image: 'a:$W'}\nj: {script: x}\n"
        "k: {variables: {V: '2'}}",
        "a:1 a:2",
    ),
    "extends": (
        ".a: {image: {name: 'a:$V'}}\n.b: {extends: .a, image: {entrypoint: []}}\n"
        "j: {extends: [.b, .remote], variables: {V: 1}}",
        "a:1",
    ),
    "overridden parent": (".a: {image: 'z:1'}\nj: {extends: .a, image: 'a:1'}", "a:1"),
    "spare hidden jobs": (".a: {image: 'a:1'}\n.b: {image: $X}", "a:1"),
    "reference": (
        ".a: {image: 'a:1', s: ['b:1']}\n"
        "j: {image: !reference [.a, image], services: [!reference [.a, s]]}\n"
        "k: {image: !reference [.far, image]}",
        "? a:1 b:1",
    ),
    "matrix": ("j: {image: 'a:$V', parallel: {matrix: [{V: [1, 2]}, {V: 3}]}}", "a:1 a:2 a:3"),
    "inputs": (
        "spec: {inputs: {v: {default: 1}, w: }}\n---\n"
        "j: {image: 'a:$[[ inputs.v ]]', services: ['$[[ inputs.w ]]']}",
        "? a:1",
    ),
    "own image and proxy": (
        "j: {image: '$CI_REGISTRY_IMAGE:$CI_COMMIT_SHA', "
        "services: ['$CI_DEPENDENCY_PROXY_GROUP_IMAGE_PREFIX/a:1']}",
        "a:1",
    ),
    "unset or circular": ("variables: {A: $A}\nj: {image: $A, services: [$B]}", "? ?"),
    "a file included twice": (
        "include: [{local: ci/a.yml, inputs: {v: 1}}, {local: ci/a.yml, inputs: {v: 2}}]",
        "a:1 a:2",
    ),
    "a key given twice": ("j: {image: 'z:1', image: 'a:1'}", "a:1"),
    "a child pipeline": ("j: {variables: {V: 2}, trigger: {include: ci/child.yml}}", "c:2"),
    "pinned in its own registry": (
        f"j: {{image: '$CI_REGISTRY_IMAGE/a:1@{A}', services: ['$CI_REGISTRY_IMAGE/b:1']}}",
        "?",
    ),
    "through make and a script": (
        "j: {script: make db}\nk: {variables: {I: $X/a}, script: docker run $I}",
        "? a:1",
    ),
    "folders under a pattern": ("include: 'ci/**b.yml'", "b:1"),
    "variables that rules set": (
        "workflow: {rules: [{if: $X, variables: {V: 1}}, {when: always}]}\nvariables: {V: 2, W: 9}\n"
        "j: {image: 'a:$V', services: ['b:$W'], rules: [{if: $Y, variables: {W: 3}}]}",
        "a:1 a:2 b:3",
    ),
    "scripts": (
        "variables: {V: 1, I: 'b:$V'}\n.s: {s: ['docker pull d:1']}\ndefault: {before_script: [C=c:1]}\n"
        "j: {script: ['docker run -d -p 1:1 a:1', docker run $I, docker run $C, !reference [.s, s], "
        "'echo docker run z:1'], after_script: [docker run $C]}",
        "? a:1 b:1 c:1 d:1",
    ),
    "a script over a matrix and inputs": (
        "spec: {inputs: {n: {default: a}}}\n---\n"
        "j: {parallel: {matrix: [{V: [1, 2]}]}, script: 'docker run $[[ inputs.n ]]:$V'}",
        "a:1 a:2",
    ),
    "what scripts build": (
        "t: {script: [docker run $CI_REGISTRY_IMAGE:x, 'docker run r.example/a:1', 'docker run app:1']}\n"
        "b:\n  stage: build\n  script:\n  - docker pull r.example/a:old || true\n"
        "  - docker build --cache-from r.example/a:old -t $CI_REGISTRY_IMAGE:x -t r.example/a:1 -t app:1 .\n"
        "  - docker run app:1; docker run z:$CI_COMMIT_SHA",
        "app:1",
    ),
    "includes": (
        "include: [{local: /ci/a.yml, inputs: {v: 2}}, 'ci/more/*.yml', {template: X.yml}]",
        "a:2 b:1",
    ),
}


@pytest.mark.parametrize(("text", "expected"), PIPELINES.values(), ids=PIPELINES)
def test_gitlab(repo, text, expected):
    parts = {
        "ci/a.yml": "spec: {inputs: {v: }}\n---\na: {image: 'a:$[[ inputs.v ]]'}",
        "ci/child.yml": "variables: {V: 1}\nc: {image: 'c:$V'}",
        "Makefile": "db:\n\tsh ci/db.sh",
        "ci/db.sh": "docker run a:1",
        "ci/more/b.yml": "b: {image: 'b:1'}",
    }
    assert listed(repo.write({".gitlab-ci.yml": text, **parts})) == expected.split()


def test_a_kept_gitlab_script_is_followed_again_when_a_file_changes(repo):
    files = {".gitlab-ci.yml": "j: {variables: {V: 1}, script: sh db.sh}", "db.sh": "docker run a:$V"}
    assert listed(repo.write(files)) == listed(repo) == ["a:1"]
    assert listed(repo.write({"db.sh": "docker run b:$V"})) == ["b:1"]
    assert listed(repo.write({".gitlab-ci.yml": files[".gitlab-ci.yml"].replace("1", "2")})) == ["b:2"]


def manifest(spec, kind="Pod"):
    return f"apiVersion: v1\nkind: {kind}\nspec: {spec}\n"


POD = manifest("{containers: [{name: a, image: 'a:1'}, {name: b, image: 'b:1'}]}")
JSON_POD = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"image": "a:1"}]}}
TREES = {
    "pod specs": (
        {
            "deploy/x.yml": manifest(
                "{jobTemplate: {spec: {template: {spec: {initContainers: [{image: 'a:1'}]}}}}}", "CronJob"
            )
            + "---\n---\n"
            + manifest("{ephemeralContainers: [{image: 'b:1'}], volumes: [{image: {reference: 'c:1'}}]}")
        },
        "a:1 b:1 c:1",
    ),
    "never pulled, or substituted": (
        {"x.yaml": manifest("{containers: [{image: 'z:1', imagePullPolicy: Never}, {image: '${IMAGE}'}]}")},
        "?",
    ),
    "templates and other YAML": (
        {
            "chart/Chart.yaml": "apiVersion: v2\nname: x",
            "chart/templates/pod.yaml": POD,
            "chart/values.yaml": "image: {repository: z, tag: 1}",
            "helm.yaml": "{{- if .Values.on }}\n" + POD + "{{- end }}",
            "quoted.yaml": manifest("{containers: [{image: '{{ .Values.image }}'}]}"),
            "config.yaml": manifest("{image: logo.png}", "ConfigMap"),
            "data.yaml": "containers: [{image: 'z:1'}]",
        },
        "",
    ),
    "kustomize": (
        {
            "base/pod.yaml": POD,
            "base/kustomization.yaml": "resources: [pod.yaml, 'https://example.invalid/x']",
            "prod/kustomization.yaml": (
                "resources: [../base]\n"
                f"images: [{{name: a, newTag: '2', digest: '{A}'}}, {{name: b, newName: c}}]"
            ),
        },
        f"a:2@{A} c:1",
    ),
    "patches": (
        {
            "base/pod.yaml": POD + "metadata: {name: p}",
            "base/Kustomization": "resources: [pod.yaml]",
            "x/kustomization.yaml": (
                "resources: [../base]\npatches:\n- path: a.yaml\n- target: {name: p}\n  patch: |\n"
                "    - {op: replace, path: /spec/containers/1/image, value: 'b:2'}"
            ),
            "x/a.yaml": manifest("{containers: [{name: a, image: 'a:2'}]}") + "metadata: {name: p}",
        },
        "a:2 b:2",
    ),
    "JSON": (
        {
            "pod.json": json.dumps(JSON_POD | {"note": "😀"}, indent="\t"),
            "list.json": json.dumps({"items": [JSON_POD], "kind": "List", "apiVersion": "v1"}),
            "answer.json": json.dumps(JSON_POD | {"metadata": {"resourceVersion": "1"}}),
            "tests/fixtures/pod.json": json.dumps(JSON_POD),
            "azure.json": json.dumps({"resources": [JSON_POD]}),
            "notes.json": '// "apiVersion", "image": [',
        },
        "a:1 a:1",
    ),
    "Argo and Tekton": (
        {
            "x.yaml": manifest(
                "{templates: [{container: {image: 'a:1'}}], steps: [{image: 'b:1'}, {image: $(params.i)}]}"
            )
        },
        "a:1 b:1",
    ),
    "dev container": (
        {
            ".devcontainer/devcontainer.json": (
                '{\n// "image": "z:1",\n"x": {"image": "z:2", "u": "//}"}, "image": "a:1",}'
            )
        },
        "a:1",
    ),
}


@pytest.mark.parametrize(("files", "expected"), TREES.values(), ids=TREES)
def test_manifests(repo, files, expected):
    assert listed(repo.write(files)) == expected.split()


@pytest.mark.parametrize(
    ("path", "text", "says"),
    [
        (
            "Dockerfile",
            "FROM scratch\nRUN <<EOF\nFROM a:1",
            "Dockerfile:2:1: the heredoc `EOF` is not closed",
        ),
        ("Dockerfile", "FROM --platform=x", "FROM names no image"),
        ("Dockerfile", "<<<<<<< HEAD\nFROM a:1", "conflict markers"),
        ("Dockerfile", "FROM a:1".encode("utf-16"), "not UTF-8"),
        (".gitlab-ci.yml", "include: ci/gone.yml", "ci/gone.yml is missing"),
        (".gitlab-ci.yml", "- a", "must be a mapping"),
        (".gitlab-ci.yml", "a: {extends: b}\nb: {extends: a}", "`extends` is a cycle"),
        (".gitlab-ci.yml", "a: {image: !reference [a, image]}", "`!reference` is a cycle"),
        (
            ".gitlab-ci.yml",
            f"a: {{image: x, parallel: {{matrix: [{{A: &a {list(range(20))}, B: *a}}]}}}}",
            "limit of 200",
        ),
        ("pod.yaml", "apiVersion: v1\nkind: Pod\nspec: {containers: [{image: x}", "invalid YAML"),
        pytest.param("Dockerfile", b"#" * 1_000_001, "limit of 1,000,000", id="long Dockerfile"),
        pytest.param(
            ".gitlab-ci.yml",
            f"workflow: {{rules: &r {[{'variables': {'A': n}} for n in range(80)]}}}\n"
            "j: {image: x, rules: *r}",
            "limit of 5,000",
            id="rules",
        ),
        ("pod.yaml", POD.encode("utf-16"), "not UTF-8"),
        ("pod.json", "// note\n" + json.dumps(JSON_POD), "pod.json:"),
        ("pod.json", json.dumps(JSON_POD)[:-1], "pod.json:"),
        ("kustomization.yaml", "resources: [.]", "cycle"),
    ],
)
def test_bad_input(repo, path, text, says):
    assert says in unjudged(repo.write({path: text}))


def test_what_skaffold_builds_is_not_pulled(repo):
    pod = "apiVersion: v1\nkind: Pod\nspec: {containers: [{image: web}, {image: a/job}, {image: 'web:1'}]}"
    config = (
        "apiVersion: skaffold/v3\nbuild: {artifacts: [{image: web}]}\n"
        "profiles: [{build: {artifacts: [{image: a/job}]}}]"
    )
    assert listed(repo.write({"pod.yaml": pod, "skaffold.yaml": config})) == ["web:1"]
