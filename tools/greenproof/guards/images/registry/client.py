"""The digest that a registry has for a tag or a digest."""

import functools
import hashlib
import re
import threading
from collections import defaultdict
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from greenproof.formats.containers.reference import HUB, Reference, digest_fault
from greenproof.guards.images.registry import RegistryError
from greenproof.guards.images.registry.credentials import Credentials, credentials_for
from greenproof.guards.images.registry.transport import Reply, Transport, is_loopback

# All four: with fewer, a registry answers 404 for an index, or gives one platform's digest.
MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_PARAMETER = re.compile(r'(\w+)=(?:"((?:\\.|[^"\\])*)"|([^\s,]*))')


class _Token(Struct):
    token: str | None = None
    access_token: str | None = None


class _Manifest(Struct, rename="camel"):
    schema_version: int


class Client:
    """Safe to share between threads. Tokens are kept by repository, and credentials by host."""

    def __init__(self, timeout: float) -> None:
        self.transport = Transport(timeout)
        self._authorization: dict[tuple[str, str], str] = {}
        self._origins: dict[str, str] = {}
        self._locks: dict[object, threading.Lock] = defaultdict(threading.Lock)
        self._stored = functools.cache(self._look_up)

    def _look_up(self, host: str) -> Credentials | RegistryError | None:
        try:
            return credentials_for(host, self.transport.timeout)
        except RegistryError as error:
            return error  # a public image needs none

    def _credentials(self, host: str) -> Credentials | RegistryError | None:
        with self._locks[host]:  # a helper may prompt, so it runs once
            return self._stored(host)

    def _refusal(self, host: str, status: int) -> RegistryError:
        stored = self._credentials(host)
        advice = (
            "it refused the stored credentials"
            if isinstance(stored, Credentials)
            else stored or f"run docker login {host}"
        )
        return RegistryError(f"HTTP {status}: the repository is private or does not exist; {advice}")

    def _token(self, reference: Reference, challenge: str, credentials: Credentials | None) -> str:
        asked = {match[1].lower(): match[2] or match[3] or "" for match in _PARAMETER.finditer(challenge)}
        query = {
            "service": asked.get("service", ""),
            "scope": asked.get("scope") or f"repository:{reference.path}:pull",
        }
        realm = asked.get("realm", "")
        if credentials and credentials.is_identity_token:
            grant = {
                "grant_type": "refresh_token",
                "refresh_token": credentials.secret,
                "client_id": "greenproof",
            }
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            reply = self.transport.request("POST", realm, headers, urlencode(query | grant).encode())
        else:
            url = realm + ("&" if "?" in realm else "?") + urlencode(query)
            reply = self.transport.request(
                "GET", url, {"Authorization": credentials.basic()} if credentials else {}
            )
        if reply.status in (401, 403):
            raise self._refusal(reference.host, reply.status)
        try:
            answer = msgspec.json.decode(reply.body, type=_Token) if reply.status == 200 else _Token()
        except msgspec.MsgspecError:
            answer = _Token()
        if not (token := answer.token or answer.access_token):
            raise RegistryError(f"the token service gave no token (HTTP {reply.status})")
        return f"Bearer {token}"

    def _answer_challenge(self, reference: Reference, reply: Reply) -> str:
        challenges = ", ".join(reply.headers.get_all("WWW-Authenticate", []))
        stored = self._credentials(reference.host)
        credentials = stored if isinstance(stored, Credentials) else None
        if bearer := re.search(r"(?i)(?:^|,)\s*bearer\s+(.*)", challenges):
            return self._token(reference, re.split(r"(?i),\s*basic\s", bearer[1])[0], credentials)
        if credentials and not credentials.is_identity_token:
            return credentials.basic()
        raise self._refusal(reference.host, reply.status)

    def _origin(self, host: str) -> str:
        """TLS, but like Docker, plain HTTP for a registry on this machine that does not speak it."""
        secure = f"https://{'registry-1.docker.io' if host == HUB else host}"
        with self._locks[secure]:
            if is_loopback(secure) and host not in self._origins:
                self._origins[host] = secure if self.transport.speaks_tls(secure) else f"http://{host}"
        return self._origins.get(host, secure)

    def _ask(self, method: str, reference: Reference, name: str) -> Reply:
        url = f"{self._origin(reference.host)}/v2/{reference.path}/manifests/{name}"
        key = reference.host, reference.path

        def send(authorization: str) -> Reply:
            headers = {"Accept": ", ".join(MANIFEST_TYPES)}
            return self.transport.request(
                method, url, headers | ({"Authorization": authorization} if authorization else {})
            )

        used = self._authorization.get(key, "")
        reply = send(used)
        # A challenge from where a redirect led is not answered: it would draw the credentials there.
        if reply.status == 401 and not reply.is_redirected:
            with self._locks[key]:
                if self._authorization.get(key, "") == used:
                    self._authorization[key] = self._answer_challenge(reference, reply)
            reply = send(self._authorization[key])
        if reply.status in (401, 403) and not reply.is_redirected:
            raise self._refusal(reference.host, reply.status)
        return reply

    def digest(self, reference: Reference, name: str) -> str | None:
        """For a tag or a digest in the reference's repository. None when the registry has none."""
        reply = self._ask("HEAD", reference, name)  # which Docker Hub does not count as a pull
        told = reply.headers.get("Docker-Content-Digest", "")
        if reply.status == 200 and not digest_fault(told):
            return told
        if reply.status in (200, 405, 501):
            reply = self._ask("GET", reference, name)
        if reply.status == 404:
            return None
        if reply.status != 200:
            raise RegistryError(
                f"HTTP {reply.status}" + (": too many requests" if reply.status == 429 else "")
            )
        try:
            msgspec.json.decode(reply.body, type=_Manifest)
        except msgspec.MsgspecError:
            raise RegistryError("the answer is not a manifest") from None
        return f"sha256:{hashlib.sha256(reply.body).hexdigest()}"
