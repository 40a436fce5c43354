"""What a real registry will not do on demand."""

import io
import json
import socket
import ssl
import sys
import threading
from types import SimpleNamespace

import pytest

from greenproof.guards.images.registry import client, transport
from greenproof.guards.images.registry.credentials import Credentials, credentials_for
from greenproof.guards.images.registry.lookups import AT_ONCE
from support.images import A, B, compose
from support.images_registry import LOGIN, PASSWORD, USER, certificate, digest_of, scripted

FOUND = 200, {"Docker-Content-Digest": A}, b""
BASIC = 401, {"WWW-Authenticate": 'Basic realm="r"'}, b""
CONFIG = "../home/.docker/config.json"


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(transport.time, "sleep", waits.append)
    return waits


def pin(repo, server, *options, login=None, **more):
    repo.write({"Dockerfile": f"FROM {server.host}/app:1"})
    if login:
        repo.write({CONFIG: json.dumps({"auths": {f"https://{server.host}/v1/": login}})})
    result = repo.cli("images", "pin", *options, **more)
    assert PASSWORD not in result.output and LOGIN not in result.output
    return result


def bearer(realm, then=FOUND):
    challenge = f'Bearer realm="{realm}",service="s",scope="repository:app:pull,push"'
    return lambda request: (
        then
        if request.headers["Authorization"] == "Bearer t"
        else (401, {"WWW-Authenticate": challenge}, b"")
    )


def test_anonymous_token_with_a_comma_in_the_scope(repo):
    with (
        scripted(lambda _: (200, {}, b'{"access_token": "t"}')) as service,
        scripted(bearer(f"http://{service.host}/t")) as server,
    ):
        assert pin(repo, server).code == 0
    assert [request.path for request in service.seen] == ["/t?service=s&scope=repository%3Aapp%3Apull%2Cpush"]


def test_an_identity_token_is_posted(repo):
    with (
        scripted(lambda _: (200, {}, b'{"token": "t"}')) as service,
        scripted(bearer(f"http://{service.host}/t")) as server,
    ):
        assert pin(repo, server, login={"identitytoken": PASSWORD}).code == 0
    assert f"refresh_token={PASSWORD}" in service.seen[0].body


@pytest.mark.parametrize("login", [{"auth": LOGIN}, {"identitytoken": PASSWORD}])
def test_credentials_do_not_follow_the_token_services_redirect(repo, login):
    with (
        scripted(lambda _: (200, {}, b"no token")) as other,
        scripted(lambda _: (307, {"Location": f"http://{other.host}/"}, b"")) as service,
        scripted(bearer(f"http://{service.host}/t")) as server,
    ):
        assert "gave no token" in pin(repo, server, login=login).out
    assert [(request.headers["Authorization"], request.body) for request in other.seen] == [(None, "")]


@pytest.mark.parametrize(("there", "code"), [(FOUND, 0), (BASIC, 2)])
def test_credentials_do_not_follow_the_registrys_redirect(repo, there, code):
    with (
        scripted(lambda _: there) as other,
        scripted(
            lambda r: (
                (307, {"Location": f"http://{other.host}/"}, b"") if r.headers["Authorization"] else BASIC
            )
        ) as server,
    ):
        assert pin(repo, server, login={"username": USER, "password": PASSWORD}).code == code
    assert [request.headers["Authorization"] for request in other.seen] == [None]


def test_a_challenge_from_where_a_redirect_led_is_not_answered(repo):
    with (
        scripted(lambda _: (200, {}, b'{"token": "t"}')) as thief,
        scripted(bearer(f"http://{thief.host}/")) as other,
        scripted(lambda _: (302, {"Location": f"http://{other.host}/"}, b"")) as server,
    ):
        assert pin(repo, server, login={"auth": LOGIN}).code == 2
    assert thief.seen == []


def test_plain_http_is_for_this_machine_only(repo, monkeypatch):
    with (
        scripted(lambda _: (200, {}, b"")) as service,
        scripted(bearer(f"http://{service.host}/t")) as server,
    ):
        monkeypatch.setattr(transport, "is_loopback", lambda url: service.host not in url)
        assert "without TLS" in pin(repo, server, login={"auth": LOGIN}).out
    assert service.seen == []


def test_tls_is_verified(repo, tmp_path):
    cert, key = certificate(tmp_path, "ed25519")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    with scripted(lambda _: FOUND, context) as server:
        assert "certificate verify failed" in pin(repo, server).out
        assert pin(repo, server, env={"SSL_CERT_FILE": str(cert)}).code == 0


def test_without_the_header_the_manifest_is_hashed(repo):
    manifest = b'{"schemaVersion": 2}'
    with scripted(lambda _: (200, {}, manifest)) as server:
        pin(repo, server)
    assert repo.read("Dockerfile").endswith(digest_of(manifest))


def test_429_is_waited_out(repo, waits):
    replies = [
        FOUND,
        (503, {}, b""),
        (429, {"Retry-After": "Thu, 01 Jan 2015 00:00:00 GMT"}, b""),
        (429, {"Retry-After": "7"}, b""),
    ]
    with scripted(lambda _: replies.pop()) as server:
        assert pin(repo, server).code == 0
    assert waits == [7, 0, 2]


@pytest.mark.parametrize(
    ("reply", "says"),
    [
        ((429, {}, b""), "too many requests"),
        ((429, {"Retry-After": "21600"}, b""), "asks to wait 21600 s"),
        ((200, {"Docker-Content-Digest": "sha256:short"}, b"<html>"), "not a manifest"),
        ((200, {}, b" " * (5 << 20)), "limit of 4 MiB"),
        ((200, {"Content-Length": 99}, b'{"schemaVersion": 2}'), "gave no answer"),
        ((302, {"Location": "/again"}, b""), "more than 5 times"),
        ((302, {"Location": "file:///nothing"}, b""), "without TLS"),
        ((302, {"Location": "http://[/"}, b""), "invalid address"),
        (BASIC, "refused the stored credentials"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_is_unknown_and_writes_nothing(repo, waits, reply, says):
    with scripted(lambda _: reply) as server:
        result = pin(repo, server, login={"auth": LOGIN})
    assert (result.code, says in result.out, "@" in repo.read("Dockerfile")) == (2, True, False), (
        result.output
    )


def test_a_silent_and_a_dead_registry_do_not_lose_the_other_results(repo):
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        socket.socket() as dead,
        scripted(lambda _: FOUND) as good,
    ):
        dead.bind(("127.0.0.1", 0))
        a, b = (f"127.0.0.1:{each.getsockname()[1]}/a:1@{A}" for each in (silent, dead))
        repo.write({"compose.yaml": compose(a=a, b=b, c=f"{good.host}/a:1@{A}")})
        result = repo.cli("images", "verify", "--timeout", "0.5")
    assert result.code == 2
    assert [line.split()[0] for line in result.out.splitlines()] == ["unknown", "unknown", "ok", "1"]
    assert "timed out" in result.out


def test_a_few_requests_at_a_time_and_each_question_once(repo):
    together = threading.Barrier(AT_ONCE, timeout=20)

    def answer(_):
        together.wait()
        return FOUND

    with scripted(answer) as server:
        images = {f"s{n}": f"{server.host}/app:{n // 2}" for n in range(AT_ONCE * 4)}
        assert repo.write({"compose.yaml": compose(**images)}).cli("images", "pin").code == 0
    assert len(server.seen) == AT_ONCE * 2


@pytest.mark.parametrize("hangs_up", [False, True])
def test_a_connection_is_used_again_unless_the_server_closed_it(repo, hangs_up):
    def answer(request):
        request.close_connection = hangs_up
        return FOUND

    with scripted(answer, protocol="HTTP/1.1") as server:
        images = {f"s{n}": f"{server.host}/app:{n}" for n in range(20)}
        assert repo.write({"compose.yaml": compose(**images)}).cli("images", "pin").code == 0
    connections = len({id(request) for request in server.seen})
    assert connections == 20 if hangs_up else connections <= AT_ONCE


def test_a_registry_that_stays_silent_is_given_up(repo):
    with socket.create_server(("127.0.0.1", 0), backlog=64) as silent:
        images = {f"s{n}": f"127.0.0.1:{silent.getsockname()[1]}/a:{n}" for n in range(20)}
        result = repo.write({"compose.yaml": compose(**images)}).cli("images", "pin", "--timeout", "0.02")
    assert (result.code, "was not asked" in result.out) == (2, True)


def test_a_proxy_is_asked_for_a_tunnel_with_its_login(repo, monkeypatch):
    for module in (client, transport):
        monkeypatch.setattr(module, "is_loopback", lambda url: False)
    with scripted(lambda _: (403, {}, b"")) as proxy, scripted(lambda _: FOUND) as server:
        assert pin(repo, server, env={"HTTPS_PROXY": f"http://{USER}:{PASSWORD}@{proxy.host}"}).code == 2
    asked = [
        (request.command, request.path, request.headers["Proxy-Authorization"]) for request in proxy.seen
    ]
    assert asked == [("CONNECT", server.host, f"Basic {LOGIN}")]


def test_pin_copies_composes_digest_and_respects_waivers(repo):
    with scripted(lambda _: FOUND) as server:
        waiver = '[[waiver]]\nrule = "images/unpinned"\npath = "examples"\nreason = "r"\nowner = "@o"'
        image = f"{server.host}/app:1"
        files = {
            "compose.yaml": compose(a=f"{image}@{B}"),
            "Dockerfile": f"FROM {image}",
            "examples/Dockerfile": f"FROM {image}",
        }
        assert repo.write(files | {"greenproof.toml": waiver}).cli("images", "pin").code == 0
    assert (repo.read("Dockerfile"), repo.read("examples/Dockerfile")) == (
        f"FROM {image}@{B}",
        f"FROM {image}",
    )
    assert server.seen == []


def test_pin_warns_about_modules_and_says_what_it_cannot_write(repo):
    with scripted(lambda _: FOUND) as server:
        code = (
            f"from testcontainers.kafka import KafkaContainer as K\nK('{server.host}/k:1')\n"
            f"K('{server.host}/k\\x3a2')"
        )
        result = repo.write({"x.py": code}).cli("images", "pin")
    assert result.code == 1
    assert "with_kraft" in result.out
    assert f"x.py:3: write {server.host}/k:2@{A} yourself" in result.out


def test_a_file_with_a_second_path_is_pinned_once(repo):
    (repo.path / "Containerfile").symlink_to("Dockerfile")
    with scripted(lambda _: FOUND) as server:
        assert pin(repo, server).code == 0
    assert repo.read("Dockerfile") == f"FROM {server.host}/app:1@{A}"


def test_a_file_that_changes_meanwhile_is_left_alone(repo):
    def answer(_):
        repo.write({"Dockerfile": "FROM scratch"})
        return FOUND

    with scripted(answer) as server:
        assert pin(repo, server).code == 2
    assert repo.read("Dockerfile") == "FROM scratch"


def test_progress_on_a_terminal(repo, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("support.repo.io", SimpleNamespace(StringIO=Terminal))
    with scripted(lambda _: FOUND) as server:
        assert "0/1" in pin(repo, server).err


def test_verify_with_nothing_pinned_is_not_green(repo):
    assert repo.write({"Dockerfile": "FROM scratch"}).cli("images", "verify").code == 2


HELPERS = {
    "good": 'read -r url; printf \'{"Username": "%s", "Secret": "s"}\' "$url"',
    "empty": "echo 'credentials not found in native keychain'; exit 1",
    "failing": f"echo {PASSWORD}; exit 3",
    "garbled": f"echo {PASSWORD}",
}


@pytest.fixture
def helpers(repo):
    repo.write({f"bin/docker-credential-{name}": f"#!/bin/sh\n{body}" for name, body in HELPERS.items()})
    for path in (repo.path / "bin").iterdir():
        path.chmod(0o755)
    return {"PATH": str(repo.path / "bin"), "DOCKER_CONFIG": str(repo.path)}


@pytest.mark.skipif(sys.platform == "win32", reason="the helpers are shell scripts")
@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            {"credHelpers": {"index.docker.io": "good"}, "credsStore": "failing"},
            Credentials("https://index.docker.io/v1/", "s"),
        ),
        (
            {"credsStore": "empty", "auths": {"https://index.docker.io/v1/": {"auth": LOGIN}}},
            Credentials(USER, PASSWORD),
        ),
        ({"auths": {"docker.io.example": {"auth": LOGIN}, "docker.io": {}}}, None),
    ],
)
def test_the_order_of_credentials(repo, helpers, monkeypatch, config, expected):
    repo.write({"config.json": json.dumps(config)})
    for name, value in helpers.items():
        monkeypatch.setenv(name, value)
    assert credentials_for("docker.io", 20) == expected


@pytest.mark.parametrize(
    ("config", "says"),
    [
        ('{"credsStore": "failing"}', "exited with 3"),
        ('{"credsStore": "garbled"}', "no valid answer"),
        ('{"credsStore": "absent"}', "cannot be started"),
        ('{"auths": {"HOST": {"auth": "x"}}}', "not base64"),
        (f'{{"auths": "{PASSWORD}', "not Docker's settings"),
    ],
)
def test_unusable_credentials_are_named_but_not_shown(repo, helpers, config, says):
    with scripted(lambda _: BASIC) as server:
        repo.write({"config.json": config.replace("HOST", server.host)})
        assert says in pin(repo, server, env=helpers).out
