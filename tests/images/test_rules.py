import pytest

from support.images import PG, REDIS, A, B, C, compose, found, workflow

MAIN = {"compose.yaml": compose(db=PG)}
BOX = "from testcontainers.core.container import DockerContainer as Box\n"
CI = ".github/workflows/ci.yml"


def waiver(rule, path):
    return {
        "greenproof.toml": f'[[waiver]]\nrule = "images/{rule}"\npath = "{path}"\nreason = "r"\nowner = "@o"'
    }


def bind(key, service="db"):
    return {"greenproof.toml": f'[images]\nbind = {{ "{key}" = "{service}" }}'}


@pytest.mark.parametrize(
    ("image", "rule"),
    [
        (PG, None),
        (f"index.docker.io/library/{PG}", None),
        (f"mirror.example/postgres:16@{B}", None),
        ("postgres:17", "unpinned"),
        ("postgres:16", "drift"),
        (f"postgres:17@{B}", "drift"),
        (f"postgres:16@{A}", "drift"),
        (f"postgres@{A}", "drift"),
        (f"postgres@{B}", "drift"),
        (f"Postgres:17@{A}", "invalid"),
        (f"postgres:17@{A.upper()}", "invalid"),
        ("postgres:$V", "unresolvable"),
    ],
)
def test_one_cause_one_finding(repo, image, rule):
    assert found(repo.write({**MAIN, "Dockerfile": f"FROM {image}"})) == (
        [f"{rule} Dockerfile:1"] if rule else []
    )


def test_a_digest_in_the_place_of_the_tag_needs_none(repo):
    code = "import docker\ndocker.from_env().images.pull('postgres', tag='%s')"
    assert found(repo.write({**MAIN, "x.py": code % A})) == []
    assert found(repo.write({"x.py": code % B})) == ["drift x.py:2"]


def test_drift_shows_both_places(repo):
    (finding,) = repo.write({**MAIN, "Dockerfile": f"FROM postgres:17@{B}"}).check("images").findings
    assert [(related["path"], related["line"]) for related in finding["related"]] == [("compose.yaml", 3)]


def test_any_of_composes_references_will_do_but_not_a_mix(repo):
    files = {
        "compose.yaml": compose(a=PG, b=f"postgres:16@{B}"),
        "Dockerfile": f"FROM postgres:16@{B}\nFROM postgres:16@{A}\nFROM postgres:15@{C}",
    }
    assert found(repo.write(files)) == ["drift Dockerfile:2", "drift Dockerfile:3"]
    assert found(repo, "--fix") == ["drift Dockerfile:3"]


def test_an_unpinned_compose_file_is_the_one_cause_and_is_not_copied_over_a_digest(repo):
    files = {"compose.yaml": compose(db="postgres:17"), "Dockerfile": f"FROM {PG}\nFROM postgres:16@{B}"}
    assert found(repo.write(files), "--fix") == ["drift Dockerfile:2", "unpinned compose.yaml:3"]


def test_a_value_used_twice_is_reported_once(repo):
    assert found(repo.write({"x.py": BOX + "I = 'a:1'\nBox(I)\nBox(I)"})) == ["unpinned x.py:2"]


def test_a_waived_drift_does_not_hide_a_missing_digest(repo):
    files = {**MAIN, "Dockerfile": "FROM postgres:16", **waiver("drift", "Dockerfile")}
    assert found(repo.write(files)) == ["unpinned Dockerfile:1"]


def test_a_version_matrix_is_one_finding_that_fix_leaves_and_one_waiver_covers(repo):
    matrix = f"strategy: {{matrix: {{db: ['postgres:15@{C}', 'postgres:16@{B}', '{PG}']}}}}"
    files = workflow(matrix + ", services: {db: {image: '${{ matrix.db }}'}}")
    assert found(repo.write(MAIN | files), "--fix") == [f"drift {CI}:4"]
    assert repo.read(CI) == files[CI]
    assert found(repo.write(waiver("drift", CI))) == []


def test_only_the_listed_compose_files_are_canonical(repo):
    settings = '[images]\ncompose = ["../back/compose.yaml", "../back/compose.override.yml"]'
    files = {
        "greenproof.toml": settings,
        "../back/compose.yaml": compose(db=f"postgres:16@{B}", cache="redis:7", web="nginx:1"),
        "../back/compose.override.yml": compose(db=PG),
        "compose.yaml": compose(db=f"postgres:16@{B}", cache=REDIS),
    }
    findings = repo.write(files).check("images").findings
    assert [(f["rule"], f["path"], f["severity"]) for f in findings] == [
        ("images/unpinned", "../back/compose.yaml", "error"),
        ("images/unpinned", "../back/compose.yaml", "warning"),  # nginx is not used here
        ("images/drift", "compose.yaml", "error"),
    ]


SERVICE = workflow(f"services: {{pg: {{image: 'acme/pg:1@{B}'}}}}")


@pytest.mark.parametrize(
    ("key", "files"),
    [
        ("x.py:DB", {"x.py": f"DB = 'acme/pg:1@{B}'"}),
        ("./x.py:Settings.db", {"x.py": f"class Settings:\n    db: str = 'acme/pg:1@{B}'"}),
        (f"{CI}:pg", SERVICE),
        ("ci.yml:test.pg", SERVICE),
        (".gitlab-ci.yml:pg", {".gitlab-ci.yml": f"j: {{services: [{{name: 'acme/pg:1@{B}', alias: pg}}]}}"}),
    ],
)
def test_a_binding_holds_across_repositories_and_is_fixed(repo, key, files):
    ((path, text),) = files.items()
    assert repo.write(MAIN | files | bind(key)).check("images").rules == ["images/drift"]
    assert found(repo, "--fix") == []
    assert repo.read(path) == text.replace(f"acme/pg:1@{B}", PG)


def test_a_binding_picks_one_of_two_services(repo):
    files = {"compose.yaml": compose(db=PG, old=f"postgres:16@{B}"), "x.py": f"DB = 'postgres:16@{B}'"}
    assert found(repo.write(files | bind("x.py:DB"))) == ["drift x.py:1"]


@pytest.mark.parametrize(
    ("key", "service"),
    [("x.py:BD", "db"), ("y.py:DB", "db"), ("x.py:DB", "dbs"), ("DB", "db"), ("x.py:EMPTY", "db")],
)
def test_a_binding_to_nothing(repo, key, service):
    files = MAIN | {"x.py": f"DB = '{PG}'\nEMPTY = ''"} | bind(key, service)
    assert found(repo.write(files)) == ["empty-binding greenproof.toml:2"]


def test_a_bound_constant_that_cannot_be_worked_out(repo):
    assert found(repo.write(MAIN | {"x.py": "DB = load()"} | bind("x.py:DB"))) == ["unresolvable x.py:1"]


DIGITS = A.removeprefix("sha256:")
# Each « old | new » marks what --fix changes.
FIXES = {
    "BOM, CRLF and other scripts": (
        "x.py",
        f"\ufeff# é\r\nN = '한'; DB_IMAGE = 'docker.io/postgres:«16@{B}|17@{A}»'  # ü\r\n",
    ),
    "split digest": (
        "x.py",
        f"DB_IMAGE = (\n 'postgres:17'  # 'tag'\n \"@sha256:«{'b2' * 16}|{DIGITS[:32]}»\"\n"
        f" r'«{'b2' * 16}|{DIGITS[32:]}»')",
    ),
    "f-string": ("x.py", BOX + f"V = «16|17»\nBox(f'postgres:{{V}}«|@{A}»')"),
    "digest constant": ("x.py", BOX + f"D = '«{B}|{A}»'\nBox(f'postgres:17@{{D}}')"),
    "default": ("x.py", BOX + f"import os\nBox(os.getenv('I', 'postgres«|:17@{A}»'))"),
    "digest alone": ("Dockerfile", f"FROM postgres«@{B}|:17@{A}» AS db"),
    "the tag beside the right digest": ("Dockerfile", f"FROM postgres«|:17»@{A}"),
    "argument": ("Dockerfile", f'ARG V="«16|17»"\r\nFROM postgres:${{V}}«|@{A}»\r\n'),
    "whole argument": ("Dockerfile", f"ARG I=postgres:17«|@{A}»\nFROM $I"),
    "inline default": ("Dockerfile", f"FROM postgres:${{V:-«16|17@{A}»}}"),
    "YAML after a BOM": (
        "pod.yaml",
        "\ufeff# é\r\napiVersion: v1\r\nkind: Pod\r\n"
        f"containers: [{{image: &postgres 'postgres:17«|@{A}»'}}] # x\r\n",
    ),
    "matrix": (
        CI,
        workflow(
            f"strategy: {{matrix: {{include: [{{db: 'postgres:17@«{B}|{A}»'}}]}}}}, "
            f"container: '${{{{ matrix.db }}}}'"
        )[CI],
    ),
}


def side(text, index):
    parts = [
        part.split("|")[index] if n % 2 else part for n, part in enumerate(text.replace("»", "«").split("«"))
    ]
    return "".join(parts)


@pytest.mark.parametrize(("path", "text"), FIXES.values(), ids=FIXES)
def test_fix_changes_no_other_byte(repo, path, text):
    repo.write({**MAIN, path: side(text, 0).encode()})
    assert repo.cli("check", "images", "--fix").code == 0
    assert repo.read(path) == side(text, 1)


@pytest.mark.parametrize(
    "files",
    [
        {"Dockerfile": f"ARG V=16\nFROM postgres:$V@{A}\nFROM other:$V@{B}"},
        {"x.py": "from testcontainers.postgres import PostgresContainer\nPostgresContainer()"},
        {"x.py": "import docker\ndocker.from_env().images.pull('postgres', tag='17')"},
        {"x.py": BOX + f"A, B = 1, 5\nBox(f'postgres:{{A}}.{{B}}@{A}')"},
    ],
    ids=["shared tag", "library default", "tag argument", "tag in parts"],
)
def test_what_fix_cannot_do_safely_is_left_with_the_reference_to_write(repo, files):
    (finding,) = repo.write(MAIN | files).check("images", "--fix").findings
    assert finding["fix"] == f"write {PG}"
    assert {path: repo.read(path) for path in files} == files


def test_the_fingerprint_survives_moved_lines_but_not_another_image(repo):
    def fingerprint(text):
        return repo.write({"Dockerfile": text}).check("images").findings[0]["fingerprint"]

    assert fingerprint("FROM a:1") == fingerprint("# moved\nFROM a:1") != fingerprint("FROM a:2")


def test_the_summary_says_what_was_measured(repo):
    assert repo.check("images").area("images")["status"] == "not-applicable"
    result = repo.write({**MAIN, "Dockerfile": f"FROM {PG}"}).cli("check", "images")
    assert "2 references in 2 files, 2 pinned, 1 compared with compose" in result.out


def test_list(repo):
    files = {
        "compose.yaml": compose(db=PG, cache=REDIS),
        "Dockerfile": f"FROM postgres:16\nFROM docker.io/{REDIS}",
    }
    lines = [" ".join(line.split()) for line in repo.write(files).cli("images", "list").out.splitlines()]
    assert lines[:4] == [
        "postgres: 2 uses, which DIFFER",
        f"pinned {PG[:31]}... compose.yaml:3 service `db`",
        "drift postgres:16 Dockerfile:1 FROM",
        "redis: 2 uses, which agree",
    ]
    assert repo.write({"compose.yaml": "services: ["}).cli("images", "list").code == 2


@pytest.mark.parametrize(
    ("path", "services", "drifts"),
    [
        ("docker-compose.test.yml", {"db": f"postgres:16@{B}"}, True),
        ("tests/compose.yaml", {"pg": f"postgres:17@{B}"}, True),
        ("compose.upgrade.yaml", {"old": f"postgres:16@{B}"}, False),
        ("billing/compose.yaml", {"db": f"postgres:16@{B}"}, False),
    ],
)
def test_a_variant_of_the_main_compose_file_is_held_to_it(repo, path, services, drifts):
    repo.write({**MAIN, path: compose(**services), "Dockerfile": f"FROM {next(iter(services.values()))}"})
    assert sorted(found(repo)) == ["drift Dockerfile:1", f"drift {path}:3"] * drifts
    assert repo.cli("check", "images", "--fix").code == 0


def test_a_compose_file_among_samples_speaks_only_for_its_folder(repo):
    old = f"postgres:16@{B}"
    sample = {"examples/a/compose.yaml": compose(db=old, cache=REDIS), "examples/a/Dockerfile": f"FROM {old}"}
    repo.write({**MAIN, **sample, "Dockerfile": f"FROM {old}\nFROM redis:6@{C}"})
    assert found(repo) == ["drift Dockerfile:1"]


def test_the_values_of_one_expression_are_one_finding(repo):
    job = "strategy: {matrix: {v: [15, 16, 17]}}, container: 'postgres:${{ matrix.v }}'"
    (finding,) = repo.write(workflow(job)).check("images").findings
    assert finding["message"].endswith("(and 2 more values here)")


def test_a_container_that_compose_started_takes_no_image(repo):
    source = "from testcontainers.compose import ComposeContainer\nComposeContainer()"
    assert found(repo.write({"a.py": source})) == []


def test_in_a_monorepo_the_stack_of_its_own_folder_decides(repo):
    old = f"postgres:16@{B}"
    files = {
        "a/compose.yaml": compose(db=PG),
        "b/compose.yaml": compose(db=old, cache=REDIS),
        "a/Dockerfile": f"FROM redis:6@{C}",
        "a/tests/x.py": f"DB_IMAGE = '{old}'\nCACHE_IMAGE = 'redis:6@{C}'",
        "shared/Dockerfile": f"FROM {old}",
    }
    assert found(repo.write(files)) == ["drift a/tests/x.py:1", "drift a/tests/x.py:2"]
