"""One HTTP exchange: redirects, waiting after 429, and errors that say what happened."""

import email.utils
import functools
import http.client
import ipaddress
import socket
import ssl
import time
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from email.message import Message
from urllib.parse import urljoin, urlsplit

import greenproof
from greenproof.guards.images.registry import RegistryError

MAX_BODY_BYTES = 4 << 20  # the size of manifest that the distribution spec asks registries to take
MAX_REDIRECTS = 5
MAX_WAIT_SECONDS = 60
ATTEMPTS = 4
_BUSY = (429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message = field(repr=False)
    body: bytes = field(repr=False)
    is_redirected: bool = False


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _wait_after(reply: Reply, attempt: int) -> float:
    asked = reply.headers.get("Retry-After", "").strip()
    if asked.isascii() and asked.isdigit():
        return float(asked)
    date = email.utils.parsedate_tz(asked)
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else 0.5 * 2.0**attempt


class Transport:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout

    def _opener(self, url: str) -> urllib.request.OpenerDirector:
        """Knows only HTTP, and follows no redirect by itself."""
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.ProxyHandler({} if is_loopback(url) else None))
        opener.add_handler(urllib.request.HTTPHandler())
        if urlsplit(url).scheme == "https":
            opener.add_handler(urllib.request.HTTPSHandler(context=self._tls))
        return opener

    @functools.cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def speaks_tls(self, url: str) -> bool:
        """A plain server either refuses the handshake or waits for a line that never comes."""
        parts = urlsplit(url)
        try:
            with socket.create_connection((parts.hostname, parts.port or 443), min(self.timeout, 1)) as plain:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(
                    plain, server_hostname=parts.hostname
                ).close()
        except (OSError, ValueError) as error:
            return isinstance(error, ssl.SSLCertVerificationError)
        return True

    def _body(self, response: http.client.HTTPResponse) -> bytes:
        body, deadline = b"", time.monotonic() + self.timeout
        while chunk := response.read1(1 << 16):
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise RegistryError(f"the answer is larger than the limit of {MAX_BODY_BYTES >> 20} MiB")
            if time.monotonic() > deadline:
                raise TimeoutError
        if response.length:
            raise http.client.IncompleteRead(b"")
        return body

    def _once(self, method: str, url: str, headers: dict[str, str], data: bytes | None) -> Reply:
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        if parts.scheme != "https" and not (parts.scheme == "http" and is_loopback(url)):
            raise RegistryError(f"the registry points to {host or 'an address'} without TLS")
        headers = headers | {"User-Agent": f"greenproof/{greenproof.__version__}"}
        request = urllib.request.Request(url, data, headers, method=method)
        try:
            with self._opener(url).open(request, timeout=self.timeout) as response:
                return Reply(response.status, response.headers, self._body(response))
        except (OSError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            if isinstance(cause, TimeoutError):
                raise RegistryError(f"{host} timed out after {self.timeout:g} s") from None
            why = getattr(cause, "strerror", None) or type(cause).__name__
            raise RegistryError(f"{host} gave no answer: {why}") from None

    def _following(self, method: str, url: str, headers: dict[str, str], data: bytes | None) -> Reply:
        for hop in range(MAX_REDIRECTS + 1):
            reply = self._once(method, url, headers, data)
            if reply.status not in (301, 302, 303, 307, 308) or "Location" not in reply.headers:
                return Reply(reply.status, reply.headers, reply.body, is_redirected=hop > 0)
            # No credential goes on: neither the header, nor a body with a refresh token.
            url, data = urljoin(url, reply.headers["Location"]), None
            headers = {name: value for name, value in headers.items() if name != "Authorization"}
        raise RegistryError(f"the registry redirected more than {MAX_REDIRECTS} times")

    def request(self, method: str, url: str, headers: dict[str, str], data: bytes | None = None) -> Reply:
        for attempt in range(ATTEMPTS):
            try:
                reply = self._following(method, url, headers, data)
            except ValueError:  # its text may quote a header
                raise RegistryError("the registry gave an invalid address or token") from None
            if reply.status not in _BUSY or attempt == ATTEMPTS - 1:
                break
            if (seconds := _wait_after(reply, attempt)) > MAX_WAIT_SECONDS:
                raise RegistryError(f"HTTP {reply.status}: the registry asks to wait {seconds:.0f} s")
            time.sleep(seconds)
        return reply
