"""Faults for `httpx.MockTransport`. Each is a handler that serves `Client` and `AsyncClient` alike."""

import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from email.utils import format_datetime
from typing import Self, TypeAlias

import httpx
import pytest

from greenproof.testing.script import BaseScript, Call

Handler: TypeAlias = Callable[[httpx.Request], httpx.Response]
Chunks: TypeAlias = Iterable[bytes | str]
EVENT_STREAM = {"content-type": "text/event-stream"}


class Fault:
    def __init__(self, name: str, handler: Handler) -> None:
        self._name, self._handler = name, handler

    def __call__(self, request: httpx.Request) -> httpx.Response:
        return self._handler(request)

    def __repr__(self) -> str:
        return self._name

    def __deepcopy__(self, memo: object) -> Self:
        return self  # each request gets a new response, and the test reads its record here


def _raising(name: str, error: type[httpx.TransportError]) -> Fault:
    def handler(request: httpx.Request) -> httpx.Response:
        raise error("timed out", request=request)

    return Fault(name, handler)


def connect_timeout() -> Fault:
    return _raising("connect_timeout", httpx.ConnectTimeout)


def read_timeout() -> Fault:
    """No response begins. For one that stalls halfway, give `cut_stream` this error."""
    return _raising("read_timeout", httpx.ReadTimeout)


def rate_limited(retry_after: int | float | str | datetime | None = 1) -> Fault:
    """429. `Retry-After` is seconds, a date, any text, or absent."""
    if isinstance(retry_after, datetime):
        retry_after = format_datetime(retry_after.astimezone(UTC), usegmt=True)
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    body = {"error": {"type": "rate_limit_error", "message": "Too many requests"}}
    return Fault("rate_limited", lambda _: httpx.Response(429, headers=headers, json=body))


def malformed_json(body: bytes | str = b'{"id": "cut sho', status: int = 200) -> Fault:
    headers = {"content-type": "application/json"}
    return Fault("malformed_json", lambda _: httpx.Response(status, headers=headers, content=body))


class _Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, fault: "StreamFault", request: httpx.Request) -> None:
        self._fault, self._request = fault, request
        self._wake: Callable[[], object] = lambda: None
        self.closed = threading.Event()

    def _chunks(self) -> Iterator[bytes]:
        for chunk in self._fault.chunks:
            self._fault.sent += 1
            yield chunk
        if self._fault.error:
            raise self._fault.error("the stream ended before its last chunk", request=self._request)
        self._fault.hanging.set()

    def _end_hang(self) -> None:
        if not self.closed.is_set():
            pytest.fail(f"nothing cancelled or closed the hanging stream in {self._fault.patience} s")
        raise httpx.ReadError("the stream was closed", request=self._request)

    def __iter__(self) -> Iterator[bytes]:
        yield from self._chunks()
        self.closed.wait(self._fault.patience)
        self._end_hang()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        import asyncio

        for chunk in self._chunks():
            yield chunk
        woken = asyncio.Event()
        self._wake = woken.set
        timer = asyncio.get_running_loop().call_later(self._fault.patience, woken.set)
        try:
            if not self.closed.is_set():
                await woken.wait()
        except asyncio.CancelledError:
            self._fault.cancelled = True
            raise
        finally:
            timer.cancel()
        self._end_hang()

    def close(self) -> None:
        self.closed.set()
        self._wake()

    async def aclose(self) -> None:
        self.close()


class StreamFault(Fault):
    """A 200 response that goes wrong after some chunks."""

    def __init__(
        self,
        chunks: Chunks,
        after: int | None,
        headers: Mapping[str, str],
        error: type[httpx.TransportError] | None = None,
        patience: float = 0,
    ) -> None:
        super().__init__("cut_stream" if error else "hanging_stream", self._respond)
        if isinstance(chunks, bytes | str):
            raise TypeError("`chunks` is a list of chunks, not one chunk")
        self.chunks = [chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks]
        if after is not None:
            if not 0 <= after <= len(self.chunks):
                raise ValueError(f"`after` is {after}, but there are {len(self.chunks)} chunks")
            del self.chunks[after:]
        self.error, self.patience = error, patience
        self.sent = 0  # chunks that the client has read
        self.cancelled = False
        self.hanging = threading.Event()  # set once the client waits for a chunk that will not come
        self._headers = headers
        self._bodies: list[_Body] = []

    def _respond(self, request: httpx.Request) -> httpx.Response:
        self._bodies.append(body := _Body(self, request))
        return httpx.Response(200, headers=self._headers, stream=body)

    async def wait_until_hanging(self) -> None:
        """Returns at the moment to cancel the reader."""
        import asyncio

        if not await asyncio.to_thread(self.hanging.wait, self.patience):
            pytest.fail(f"no client reached the end of the hanging stream in {self.patience} s")

    @property
    def closed(self) -> bool:
        """Whether it was requested, and the client closed every response."""
        return bool(self._bodies) and all(body.closed.is_set() for body in self._bodies)


def cut_stream(
    chunks: Chunks,
    *,
    after: int | None = None,
    error: type[httpx.TransportError] = httpx.RemoteProtocolError,
    headers: Mapping[str, str] = EVENT_STREAM,
) -> StreamFault:
    """Sends the first `after` chunks, or all, and raises what httpx raises when the peer hangs up."""
    return StreamFault(chunks, after, headers, error=error)


def hanging_stream(
    chunks: Chunks,
    *,
    after: int | None = None,
    patience: float = 10,
    headers: Mapping[str, str] = EVENT_STREAM,
) -> StreamFault:
    """Sends the chunks, then waits to be cancelled or closed, and fails after `patience` real seconds."""
    return StreamFault(chunks, after, headers, patience=patience)


def _as_handler(step: Handler | httpx.Response) -> Fault:
    if not isinstance(step, httpx.Response):
        return step if isinstance(step, Fault) else Fault(getattr(step, "__name__", "handler"), step)
    return Fault(
        repr(step), lambda _: httpx.Response(step.status_code, headers=step.headers, stream=step.stream)
    )


class ScriptedTransport(httpx.MockTransport):
    """Answers each request with its next step, and fails the test as a `Script` does."""

    def __init__(
        self,
        *steps: Handler | httpx.Response,
        name: str = "transport",
        on_call: Callable[[Call], object] | None = None,
    ) -> None:
        self.script: BaseScript[Fault] = BaseScript(*map(_as_handler, steps), name=name, on_call=on_call)
        super().__init__(self._respond)

    @property
    def requests(self) -> list[httpx.Request]:
        return [call.args[0] for call in self.script.calls]

    def _respond(self, request: httpx.Request) -> httpx.Response:
        return self.script._play(request)(request)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        return await httpx.MockTransport(await self.script._play_async(request)).handle_async_request(request)
