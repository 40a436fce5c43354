"""What an audit hook cannot do for sockets: act before a lookup that raises no event, and answer one."""

import contextlib
import errno
import functools
import socket
from collections.abc import Callable
from typing import Any

from greenproof.sandbox import layer
from greenproof.sandbox.layer.network import INTERNET, Watcher, host_text

Function = Callable[..., Any]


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
        if (
            isinstance(target, tuple)
            and len(target) > 1
            and self.family in INTERNET
            and (watcher := _watcher())
        ):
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


def patch_sockets(cleanup: contextlib.ExitStack, *, supervised: bool) -> None:
    patches: list[tuple[object, str, Callable[[Function], Function]]] = [
        (socket.socket, name, _checking_the_name) for name in ("connect", "connect_ex", "sendto")
    ]
    if not supervised:  # otherwise the kernel layer answers
        lookups = ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr")
        patches += [(socket, name, _answering_own_name) for name in lookups]
    for owner, name, wrap in patches:
        original = getattr(owner, name)
        cleanup.callback(setattr, owner, name, original)
        setattr(owner, name, wrap(original))
