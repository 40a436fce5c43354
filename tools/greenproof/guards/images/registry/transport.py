"""One HTTP exchange: redirects, waiting after 429, and errors that say what happened."""

import contextlib
import email.utils
import functools
import http.client
import ipaddress
import socket
import ssl
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from email.message import Message
from urllib.parse import SplitResult, unquote, urljoin, urlsplit, urlunsplit

import greenproof
from greenproof.guards.images.registry import RegistryError
from greenproof.guards.images.registry.credentials import Credentials

MAX_BODY_BYTES = 4 << 20  # the size of manifest that the distribution spec asks registries to take
MAX_REDIRECTS = 5
MAX_WAIT_SECONDS = 60
MAX_TIMEOUTS = 8
ATTEMPTS = 4
_USER_AGENT = {"User-Agent": f"greenproof/{greenproof.__version__}"}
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


def _proxy_for(url: SplitResult) -> SplitResult | None:
    if is_loopback(url.geturl()):
        return None
    import urllib.request

    proxy = None if urllib.request.proxy_bypass(url.netloc) else urllib.request.getproxies().get("https")
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}") if proxy else None


class Transport:
    """Safe to share between threads. Connections are used again, as a TLS handshake costs several trips."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._idle: dict[tuple[str, str], list[http.client.HTTPConnection]] = defaultdict(list)
        self._timeouts: Counter[str] = Counter()  # by host, since its last answer

    def close(self) -> None:
        for connection in [connection for idle in list(self._idle.values()) for connection in idle]:
            connection.close()

    @functools.cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def _connection(self, url: SplitResult) -> http.client.HTTPConnection:
        with contextlib.suppress(IndexError):
            return self._idle[url.scheme, url.netloc].pop()
        if url.scheme == "http":
            return http.client.HTTPConnection(url.hostname or "", url.port or 80, self.timeout)
        proxy = _proxy_for(url)
        host, port = (proxy.hostname, proxy.port or 80) if proxy else (url.hostname, url.port or 443)
        connection = http.client.HTTPSConnection(host or "", port, timeout=self.timeout, context=self._tls)
        if proxy:
            login = Credentials(unquote(proxy.username or ""), unquote(proxy.password or ""))
            headers = {"Proxy-Authorization": login.basic()} if proxy.username else {}
            connection.set_tunnel(url.hostname or "", url.port or 443, headers)
        return connection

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

    def _exchange(self, method: str, url: SplitResult, headers: dict[str, str], data: bytes | None) -> Reply:
        connection = self._connection(url)
        was_idle = connection.sock is not None
        try:
            connection.request(method, urlunsplit(("", "", url.path or "/", url.query, "")), data, headers)
            with connection.getresponse() as response:
                reply = Reply(response.status, response.headers, self._body(response))
        except BaseException as error:
            connection.close()
            if was_idle and isinstance(error, ConnectionError | ssl.SSLEOFError):  # the server had closed it
                return self._exchange(method, url, headers, data)
            raise
        self._idle[url.scheme, url.netloc].append(connection)
        return reply

    def _once(self, method: str, url: str, headers: dict[str, str], data: bytes | None) -> Reply:
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        if parts.scheme != "https" and not (parts.scheme == "http" and is_loopback(url)):
            raise RegistryError(f"the registry points to {host or 'an address'} without TLS")
        if self._timeouts[host] >= MAX_TIMEOUTS:
            raise RegistryError(f"{host} was not asked, as it timed out {MAX_TIMEOUTS} times in a row")
        try:
            reply = self._exchange(method, parts, headers | _USER_AGENT, data)
        except TimeoutError:
            self._timeouts[host] += 1
            raise RegistryError(f"{host} timed out after {self.timeout:g} s") from None
        except (OSError, http.client.HTTPException) as error:
            why = getattr(error, "strerror", None) or type(error).__name__
            raise RegistryError(f"{host} gave no answer: {why}") from None
        self._timeouts[host] = 0
        return reply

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
