import json

import pytest

from support.images import A, compose, found
from support.images_registry import (
    DOCKER,
    HTPASSWD,
    LOGIN,
    PASSWORD,
    certificate,
    push,
    real_registry,
    scripted,
    token_service,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("registry")


@pytest.fixture(scope="module")
def host(folder):
    with real_registry(folder) as host:
        yield host


def test_pin_writes_the_index_digest_everywhere(repo, host):
    db, base = push(host, "acme/db", "17", "db"), push(host, "base", "latest", "base", DOCKER)
    files = {
        "compose.yaml": compose(db=f"'{host}/acme/db:17' # ours"),
        "Dockerfile": f"FROM {host}/base AS a\n",
        "conftest.py": f'DB_IMAGE = "{host}/acme/db:17"\n',
    }
    repo.write(files)
    assert "would pin 3 references" in repo.cli("images", "pin", "--dry-run").out
    assert repo.read("Dockerfile") == files["Dockerfile"]

    assert repo.cli("images", "pin").code == 0
    assert repo.read("compose.yaml") == compose(db=f"'{host}/acme/db:17@{db}' # ours")
    assert repo.read("Dockerfile") == f"FROM {host}/base:latest@{base} AS a\n"
    assert found(repo) == []
    assert repo.cli("images", "verify").code == 0


def test_a_missing_tag_does_not_lose_the_others(repo, host):
    digest = push(host, "some", "1", "some")
    result = repo.write({"compose.yaml": compose(a=f"{host}/some:9", b=f"{host}/some:1", c="$X")}).cli(
        "images", "pin"
    )
    assert result.code == 1
    assert "no such tag" in result.out
    assert repo.read("compose.yaml") == compose(a=f"{host}/some:9", b=f"{host}/some:1@{digest}", c="$X")


def test_verify_tells_moved_from_missing_and_update_follows(repo, host):
    old, new = push(host, "moving", "1", "old"), push(host, "moving", "1", "new")
    name = f"{host}/moving"
    images = {
        "a": f"{name}:1@{new}",
        "b": f"{name}:1@{old}",
        "c": f"{name}:2@{old}",
        "d": f"{name}@{old}",
        "e": f"{name}:1@{A}",
    }
    result = repo.write({"compose.yaml": compose(**images)}).cli("images", "verify", "--format", "json")
    assert [row["status"] for row in result.json["images"]] == ["ok", "moved", "tag-gone", "ok", "missing"]
    assert result.code == repo.cli("images", "verify", "--allow-moved").code == 1

    repo.write({"compose.yaml": compose(b=images["b"]), "Dockerfile": f"FROM {images['b']}"})
    assert f"moved to {new}" in repo.cli("images", "verify").out
    assert repo.cli("images", "verify", "--allow-moved").code == 0
    assert repo.cli("images", "pin", "--update").code == 0
    assert (repo.read("compose.yaml"), repo.read("Dockerfile")) == (
        compose(b=images["a"]),
        f"FROM {images['a']}",
    )


def pins_only_after_login(repo, private, digest):
    repo.write({"Dockerfile": f"FROM {private}/secret:1"})
    refused = repo.cli("images", "pin")
    assert (refused.code, f"docker login {private}" in refused.out) == (2, True)
    repo.write({"../home/.docker/config.json": json.dumps({"auths": {private: {"auth": LOGIN}}})})
    output = repo.cli("images", "pin").output
    assert PASSWORD not in output and LOGIN not in output
    return repo.read("Dockerfile") == f"FROM {private}/secret:1@{digest}"


def test_basic_auth(repo, folder, host):
    (folder / "htpasswd").write_text(HTPASSWD)
    with real_registry(folder, htpasswd={"realm": "test", "path": str(folder / "htpasswd")}) as private:
        assert pins_only_after_login(repo, private, push(host, "secret", "1", "basic"))


def test_token_auth(repo, folder, host):
    cert, key = certificate(folder)
    with scripted(token_service(cert, key)) as service:
        token = {
            "realm": f"http://{service.host}/token",
            "service": "r",
            "issuer": "test",
            "rootcertbundle": str(cert),
        }
        with real_registry(folder, token=token) as private:
            assert pins_only_after_login(repo, private, push(host, "secret", "1", "token"))
