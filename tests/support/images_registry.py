"""A real registry and scripted servers, all on 127.0.0.1."""

import base64
import contextlib
import hashlib
import json
import re
import subprocess
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support.images import real_program

USER, PASSWORD = "reader", "open-sesame"
HTPASSWD = "reader:$2b$04$LkDWVrIGnRYO21Ox4ndEVeIGmeIM46YBa5pOnpBuIIS6dRaIyFjle"
LOGIN = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
OCI = ("application/vnd.oci.image.index.v1+json", "application/vnd.oci.image.manifest.v1+json")
DOCKER = tuple(f"application/vnd.docker.distribution.manifest.{kind}v2+json" for kind in ("list.", ""))


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


@contextlib.contextmanager
def scripted(answer, tls=None, protocol="HTTP/1.0"):
    """`answer(request)` gives status, headers and body. Yields the server, with `.host` and `.seen`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = protocol

        def handle(self):
            if not tls and self.rfile.peek(1)[:1] == b"\x16":  # a TLS handshake
                return
            with contextlib.suppress(OSError):
                super().handle()

        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            server.seen.append(self)
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_HEAD = do_POST = do_CONNECT = do_GET

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.host = [], f"127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def real_registry(folder, **auth):
    """Yields its host. Registries that share a folder share their images."""
    settings = {
        "version": "0.1",
        "log": {"accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(folder / "store")}},
        "http": {"addr": "127.0.0.1:0"},
        **({"auth": auth} if auth else {}),
    }
    path = folder / f"registry-{'-'.join(auth)}.json"
    path.write_text(json.dumps(settings))
    command = [real_program("docker-registry"), "serve", str(path)]
    with subprocess.Popen(command, env={}, stderr=subprocess.PIPE, text=True) as process:
        try:
            host = next(m[1] for line in process.stderr if (m := re.search(r"listening on ([\d.:]+)", line)))
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield host
        finally:
            process.kill()


def _send(method, url, data=b"", kind="application/octet-stream"):
    request = urllib.request.Request(url, data, {"Content-Type": kind}, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return response.headers


def push(host, name, tag, content, kinds=OCI):
    """An index of one amd64 image. Returns the index's digest."""
    base, config = f"http://{host}/v2/{name}", json.dumps({"content": content}).encode()
    _send("PUT", f"{_send('POST', f'{base}/blobs/uploads/')['Location']}&digest={digest_of(config)}", config)

    def described(kind, data):
        return {"mediaType": kind, "digest": digest_of(data), "size": len(data)}

    def put(kind, name=None, **members):
        data = json.dumps({"schemaVersion": 2, "mediaType": kind, **members}).encode()
        _send("PUT", f"{base}/manifests/{name or digest_of(data)}", data, kind)
        return described(kind, data)

    image = put(kinds[1], config=described("application/vnd.oci.image.config.v1+json", config), layers=[])
    return put(kinds[0], tag, manifests=[image | {"platform": {"architecture": "amd64", "os": "linux"}}])[
        "digest"
    ]


def certificate(folder, kind="rsa:2048"):
    """A self-signed certificate for 127.0.0.1, and its key."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    options = f"req -x509 -newkey {kind} -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [real_program("openssl"), *options.split(), "-keyout", key, "-out", cert],
        capture_output=True,
        check=True,
    )
    return cert, key


def token_service(cert, key):
    """An answer for `scripted`: tokens that the real registry accepts, for those who know the password."""

    def encoded(data):
        return base64.urlsafe_b64encode(
            data if isinstance(data, bytes) else json.dumps(data).encode()
        ).rstrip(b"=")

    def answer(request):
        if request.headers.get("Authorization") != f"Basic {LOGIN}":
            return 401, {}, b""
        query = parse_qs(urlsplit(request.path).query)
        kind, name, actions = query["scope"][0].split(":")
        header = {"typ": "JWT", "alg": "RS256", "x5c": ["".join(cert.read_text().splitlines()[1:-1])]}
        access = [{"type": kind, "name": name, "actions": actions.split(",")}]
        claims = {"iss": "test", "aud": query["service"][0], "exp": int(time.time()) + 600, "access": access}
        signed = encoded(header) + b"." + encoded(claims)
        signature = subprocess.check_output(
            [real_program("openssl"), "dgst", "-sha256", "-sign", key], input=signed
        )
        return 200, {}, json.dumps({"token": (signed + b"." + encoded(signature)).decode()}).encode()

    return answer
