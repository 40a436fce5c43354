"""What an audit hook cannot do for sockets: act before a lookup, answer one, and repeat a call."""

import _socket
import contextlib
import errno
import functools
import socket
from collections.abc import Callable
from typing import Any

from greenproof.sandbox import layer
from greenproof.sandbox.layer.network import INTERNET, LOOPBACK, Watcher, host_text

Function = Callable[..., Any]
_MAX_INTERRUPTIONS = 100


def _watcher() -> Watcher | None:
    current = layer.current()
    return current.part("network") if current else None


def _is_unlisted_own_name(host: object) -> bool:
    watcher = _watcher()
    return watcher is not None and watcher.destinations.lookup(host_text(host)) == "own"


def _checking_the_name(method: Function) -> Function:
    """`connect(("name", 80))` looks the name up before it raises its event."""

    @functools.wraps(method)
    def checked(self: socket.socket, *args: Any) -> Any:
        __tracebackhide__ = True
        target = args[-1] if args else None
        has_host = isinstance(target, tuple) and len(target) > 1 and self.family in INTERNET
        if has_host and target and target[0] not in LOOPBACK and (watcher := _watcher()):
            if _is_unlisted_own_name(target[0]):
                args = (*args[:-1], ("localhost", *target[1:]))
            elif refusal := watcher.judge_lookup(host_text(target[0]), target[1]):
                raise refusal
        try:
            return method(self, *args)
        except OSError as error:
            if method.__name__ == "connect_ex" and error.errno == errno.ENETUNREACH:
                return error.errno
            raise

    return checked


def _has_dialled(connection: socket.socket) -> bool:
    """An internet socket has a port from then on, even if the peer has hung up at once."""
    try:
        if _socket.socket.getsockname(connection)[1:2] == (0,):
            return False
        if connection.family == socket.AF_UNIX:
            _socket.socket.getpeername(connection)
    except OSError as error:
        return error.errno != errno.ENOTCONN
    return True


def _despite_signals(method: Function) -> Function:
    """A signal cancels a `connect` that waits for the supervisor. Python takes that to be under way."""

    @functools.wraps(method)
    def connect(self: socket.socket, *args: Any) -> Any:
        __tracebackhide__ = True
        for _ in range(_MAX_INTERRUPTIONS):
            with contextlib.suppress(InterruptedError):
                code = method(self, *args)
                if code != errno.EINTR and (code or _has_dialled(self)):
                    return code
        return method(self, *args)

    return connect


def _answering_own_name(function: Function) -> Function:
    @functools.wraps(function)
    def answered(host: Any, *args: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        if not _is_unlisted_own_name(host):
            return function(host, *args, **options)
        if function.__name__ in ("gethostbyaddr", "gethostbyname_ex"):
            return host, [], ["127.0.0.1"]
        return function("localhost", *args, **options)

    return answered


def _judging_name_info(function: Function) -> Function:
    """Its event leaves out the flags, which say whether a resolver is asked."""

    @functools.wraps(function)
    def judged(address: Any, flags: int) -> Any:
        __tracebackhide__ = True
        if not flags & socket.NI_NUMERICHOST and isinstance(address, tuple) and (watcher := _watcher()):
            refusal = watcher.judge_reverse_lookup(host_text(address[0]))
            if refusal and flags & socket.NI_NAMEREQD:
                raise refusal
            flags |= socket.NI_NUMERICHOST if refusal else 0  # as when no name is found
        return function(address, flags)

    return judged


def patch_sockets(cleanup: contextlib.ExitStack, *, supervised: bool) -> None:
    patches: list[tuple[object, str, Callable[[Function], Function]]] = [
        (socket.socket, name, _checking_the_name) for name in ("connect", "connect_ex", "sendto", "bind")
    ]
    if supervised:
        patches += [(socket.socket, name, _despite_signals) for name in ("connect", "connect_ex")]
    else:  # no kernel layer answers
        lookups = ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr")
        patches += [(socket, name, _answering_own_name) for name in lookups]
        patches.append((socket, "getnameinfo", _judging_name_info))
    for owner, name, wrap in patches:
        original = getattr(owner, name)
        cleanup.callback(setattr, owner, name, original)
        setattr(owner, name, wrap(original))
