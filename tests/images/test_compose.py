import subprocess

import pytest

from greenproof.core.project import Project
from greenproof.formats.containers.compose.files import canonical_files
from greenproof.formats.containers.reference import parse_reference
from support.images import PG, A, B, compose, found, listed, real_program, unjudged
from support.repo import Repo

MAIN = "compose.yaml"
DOTENV = (
    "\ufeff# comment\r\nexport A=a:1\r\nB = b:1 # note\r\nC: c:1\r\nD=old\r\nD=d:1\r\nTAG=2\r\nEMPTY=\r\n"
    "E=e:$TAG\r\nF=\"f:${TAG}\" # note\r\nCERT='one\nG=inside\n'\r\nBARE\r\nH=h:${NONE:-3}\r\nL='$TAG'\r\n"
    'SECRET="a\\"b\\$c"\r\nBLANK=${NONE}\r\n'
)
# Each is also given to the real Compose.
RESOLVED = {
    "dotenv": (
        {
            ".env": DOTENV.encode(),
            MAIN: compose(**{n.lower(): f"${{{n}}}" for n in "ABCDEFH"}, g="${G:-g:1}"),
        },
        "a:1 b:1 c:1 d:1 e:2 f:2 g:1 h:3",
    ),
    "operators": (
        {
            ".env": DOTENV.encode(),
            MAIN: compose(
                a="a:${EMPTY:-1}",
                b="b:1${EMPTY-x}",
                c="c:1${TAG:+x}${EMPTY:+y}${EMPTY+z}${NONE+w}",
                d="${NONE:-d:${ALSO-$TAG}}",
                e="e:${TAG:?needed}",
                f="f:${BLANK:-4}",
            ),
        },
        "a:1 b:1 c:1xz d:2 e:2 f:4",
    ),
    "env_file feeds nothing": (
        {"x.env": "T=2", MAIN: "services: {a: {image: 'a:${T:-1}', env_file: x.env}}"},
        "a:1",
    ),
    "first override wins": (
        {
            "docker-compose.yml": compose(a="a:1", b="b:1", c="c:1"),
            "compose.override.yml": compose(a="a:2") + "  b: !reset null\n  c: {ports: ['80']}\n",
        },
        "a:2 c:1",
    ),
    "reset and override tags": (
        {
            MAIN: "services: {a: {image: 'a:1', build: .}, b: {image: 'b:1', build: .}}",
            "compose.override.yaml": "services:\n  a: {build: !reset null}\n  b: !override {image: 'b:2'}",
        },
        "a:1 b:2",
    ),
    "COMPOSE_FILE": (
        {
            ".env": "COMPOSE_FILE=ops/x.yml:ops/y.yml\nT=5",
            "ops/x.yml": compose(a="a:1"),
            "ops/y.yml": compose(a="a:$T"),
        },
        "a:5",
    ),
    "anchors": (
        {
            MAIN: "x-a: &a {image: &i 'a:1'}\nx-b: &b {image: 'b:1'}\n"
            "services: {s: {<<: [*a, *b]}, t: {image: *i}}"
        },
        "a:1",
    ),
    "documents": ({MAIN: compose(a="a:1") + "---\n" + compose(a="a:2")}, "a:2"),
    "profiles": ({MAIN: "services: {a: {image: 'a:1', profiles: [debug]}}"}, "a:1"),
    "folded": (
        {MAIN: 'services:\n  a:\n    image: >-\n      a:1\n  b:\n    image: "b\\\n      :1"\n'},
        "a:1 b:1",
    ),
    "include": (
        {
            ".env": "T=1",
            MAIN: "include: [sub/compose.yaml, ../back/db.yml]\n" + compose(c="c:2"),
            "sub/.env": "T=9\nU=2",
            "sub/compose.yaml": compose(a="a:$T", b="b:$U", c="c:1"),
            "../back/db.yml": compose(d="d:1"),
        },
        "a:1 b:2 c:2 d:1",
    ),
    "long include": (
        {
            MAIN: "include:\n- {path: [s/a.yml, s/b.yml], env_file: v.env}\n"
            "- {path: s/c.yml, project_directory: p}",
            "v.env": "T=3",
            "p/.env": "T=4",
            "s/.env": "T=9",
            "s/a.yml": compose(a="a:1"),
            "s/b.yml": compose(a="a:$T"),
            "s/c.yml": compose(c="c:$T"),
        },
        "a:3 c:4",
    ),
    "extends": (
        {
            MAIN: """
                services:
                  a: {extends: {file: ops/base.yml, service: one}}
                  b: {extends: {file: ops/base.yml, service: two}, image: 'b:2'}
                  c: {extends: a}
            """,
            "ops/.env": "T=9",
            "ops/base.yml": "services: {one: {extends: {file: deep.yml, service: x}}, two: {image: 'b:1'}}",
            "ops/deep.yml": compose(x="a:${T:-1}", unused="z:1"),
        },
        "a:1 b:2",
    ),
}


@pytest.mark.parametrize(("files", "expected"), RESOLVED.values(), ids=RESOLVED)
def test_resolves(repo, files, expected):
    assert listed(repo.write(files), env={"T": "env", "TAG": "env", "NONE": "env"}) == expected.split()


@pytest.mark.parametrize(("files", "expected"), RESOLVED.values(), ids=RESOLVED)
def test_the_real_compose_agrees(repo, files, expected):
    command = [real_program("docker-compose"), "--profile", "*", "config", "--no-env-resolution", "--images"]
    done = subprocess.run(command, cwd=repo.write(files).path, env=repo.env, capture_output=True, text=True)
    assert sorted({str(parse_reference(image)) for image in done.stdout.split()}) == expected.split(), (
        done.stderr
    )


OTHER_PLACES = {
    "built": (
        {
            MAIN: "services: {a: {build: ., image: 'app:dev'}, b: {image: 'app:dev'}, c: "
            "{image: project-d}, d: {build: .}}"
        },
        "",
    ),
    "built by a Makefile": (
        {
            MAIN: compose(a="app:dev", b="z:1"),
            "Makefile": "x:\n\t@docker build \\\n -t 'app:dev' .\n# docker build -t z:1 .",
        },
        "z:1",
    ),
    "built by one stack, pulled by another": (
        {
            MAIN: "services: {a: {build: ., image: r.example/a}}",
            "compose.prod.yaml": compose(a="r.example/a"),
        },
        "r.example/a:latest",
    ),
    "empty": ({MAIN: compose(a="${IMAGE:-}", b="")}, "? ?"),
    "tagged with the commit": ({MAIN: compose(a="app:${GITHUB_SHA}")}, ""),
    "never pulled": ({MAIN: "services: {a: {image: 'app:dev', pull_policy: never}}"}, ""),
    "built but always pulled": (
        {MAIN: "services: {a: {build: ., image: 'a:1', pull_policy: always}}"},
        "a:1",
    ),
    "hooks and volumes": (
        {
            MAIN: "services: {a: {build: ., pre_start: [{image: 'h:1'}], volumes: [x:/x, "
            "{type: image, source: 'v:1', target: /v}]}}"
        },
        "h:1 v:1",
    ),
    "inline Dockerfile": (
        {
            MAIN: "services:\n  a:\n    build:\n      args: [V=2]\n      dockerfile_inline: |\n"
            "        ARG V\n        FROM a:$${V}\n        RUN echo 'x'\n"
        },
        "a:2",
    ),
    "build arguments": (
        {
            ".env": "W=3",
            MAIN: "services: {a: {build: {context: d, dockerfile: recipe, args: {V: 2, W: null}}}}",
            "d/recipe": "ARG V=1 W\nFROM a:$V\nFROM b:$W",
        },
        "a:1 a:2 b:3",
    ),
    "contexts": (
        {
            MAIN: "services: {a: {build: {tags: ['t:1'], additional_contexts: {base: "
            "'docker-image://c:1', src: ../x}}}, b: {image: 't:1'}}",
            "Dockerfile": "FROM base\nCOPY --from=src / /",
        },
        "c:1",
    ),
    "a build does not excuse its own base": (
        {MAIN: "services: {a: {build: ., image: 'a:1'}}", "Dockerfile": "FROM a:1"},
        "a:1",
    ),
    "unset": ({MAIN: compose(a="$IMAGE", b="b:${TAG}", c="${C:?needed}", d="${PREFIX}" + PG)}, f"? ? ? {PG}"),
    "other names": (
        {"docker-compose.prod.yml": compose(a="a:1"), "deploy/local.yml": compose(b="b:1")},
        "a:1 b:1",
    ),
    "extended by name": (
        {
            MAIN: "services: {a: {extends: {file: compose.base.yml, service: a}, image: 'a:2'}}",
            "compose.base.yml": compose(a="a:1", b="b:1"),
        },
        "a:2 b:1",
    ),
    "unrelated YAML": (
        {
            "site.yml": "services: {design: {image: logo.png}}",
            "render.yaml": "services: [{image: 'a:1'}]",
            "broken.yml": "services: [",
            "compose.j2.yml": "{% if x %}",
            "roles/x/templates/docker-compose.yml": "services:\n{% for x in y %}",
            "roles/x/tasks/docker-compose.yml": "- name: install",
            "{{cookiecutter.name}}/compose.yaml": "{% if x %}",
        },
        "",
    ),
}


@pytest.mark.parametrize(("files", "expected"), OTHER_PLACES.values(), ids=OTHER_PLACES)
def test_other_places(repo, files, expected):
    assert listed(repo.write(files)) == expected.split()


DOUBLING = {f"f{n}.yml": f"include: [f{n + 1}.yml, f{n + 1}.yml]" for n in range(20)} | {"f20.yml": ""}
CHAIN = "services:\n" + "".join(f"  s{n}: {{extends: s{n + 1}}}\n" for n in range(40)) + "  s40: {}"


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({MAIN: "include: [../back/compose.yaml]"}, "compose.yaml:1:11: ../back/compose.yaml is missing"),
        (
            {MAIN: "include: [a.yml]", "a.yml": "include: [compose.yaml]"},
            "compose.yaml -> a.yml -> compose.yaml",
        ),
        ({MAIN: "include: ['oci://example.invalid/x']"}, "is remote"),
        ({MAIN: "include: [{env_file: x}]"}, "needs a `path`"),
        ({MAIN: "include: [f0.yml]", **DOUBLING}, "limit of 2,000 files"),
        ({MAIN: "services: {a: {extends: b}, b: {extends: a}}"}, "`extends` forms a cycle"),
        ({MAIN: CHAIN}, "limit of 32"),
        ({MAIN: "services: {a: {extends: z}}"}, "no service `z`"),
        ({MAIN: "services: {a: {image: x}, a: {image: y}}"}, "also on line 1"),
        ({MAIN: "services: [a]"}, "expects a mapping"),
        ({MAIN: "services: {a: {image: [x]}}"}, "expects text"),
        ({MAIN: compose(a="${V/a/b}")}, "compose.yaml:3:12: `${V/a/b}` is not a valid substitution"),
        ({MAIN: compose(a="${V")}, "not closed"),
        ({MAIN: compose(a="${V:-" * 40 + "}" * 40)}, "limit of 32"),
        (
            {"greenproof.toml": '[images]\ncompose = ["../back/compose.yaml"]'},
            "../back/compose.yaml is missing",
        ),
    ],
)
def test_bad_input(repo, files, says):
    assert says in unjudged(repo.write(files))


def test_a_bad_dotenv_line_is_named_but_not_shown(repo):
    output = unjudged(repo.write({MAIN: compose(a="$A"), ".env": "A=a:1\nKEY='hunter2\n"}))
    assert ".env:2" in output
    assert "hunter2" not in output


@pytest.mark.parametrize("command", ["check images", "images list", "images pin"])
def test_a_key_that_lands_in_an_image_is_not_shown(repo, command):
    key = "ghp_" + "Ab3xY9" * 6
    output = repo.write({MAIN: compose(a="$A"), ".env": f"A={key}"}).cli(*command.split()).output
    assert ".env:1" in output and key not in output


def test_doubling_variables_stop_at_the_limit(repo):
    dotenv = "V0=xx\n" + "".join(f"V{n + 1}=$V{n}$V{n}\n" for n in range(60))
    assert "$V" in repo.write({MAIN: compose(a="$V14"), ".env": dotenv}).cli("check", "images").output


def test_a_broken_file_does_not_hide_the_others(repo):
    result = repo.write({MAIN: "services: [", "Dockerfile": "FROM a:1"}).check("images")
    assert (result.code, result.rules) == (2, ["images/unpinned"])


def test_canonical_files(repo):
    repo.write({MAIN: "", "compose.override.yml": "", "x/docker-compose.ci.yml": "", "other.yml": "a: 1"})
    project = Project(repo.path)
    assert canonical_files(project, None) == ["compose.override.yml", MAIN, "x/docker-compose.ci.yml"]
    assert canonical_files(project, ["./compose.yaml", "../gone.yml"]) == ["../gone.yml", MAIN]


def test_a_monorepo_project_is_held_to_the_compose_file_above_it(tmp_path):
    repo = Repo(tmp_path).write(
        {MAIN: compose(db=PG), "api/greenproof.toml": "", "api/Dockerfile": f"FROM postgres:17@{B}"}
    )
    assert found(repo, cwd="api") == ["drift Dockerfile:1"]


def test_an_ignored_dotenv_that_decides_an_image_is_noted(tmp_path):
    repo = Repo(tmp_path).write({MAIN: compose(db="$DB"), ".env": f"DB=a:1@{A}", ".gitignore": ".env"})
    assert ".env decides an image but is not in git" in repo.cli("check", "images").out
