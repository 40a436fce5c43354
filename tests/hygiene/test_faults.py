import asyncio
import threading
from datetime import UTC, datetime

import httpx
import pytest

from greenproof.testing import UnexpectedCall, faults

URL = "http://localhost/v1"


def read_sync(transport, got):
    with httpx.Client(transport=transport) as client, client.stream("POST", URL, json=1) as response:
        got += response.iter_bytes()
    return response


async def read(transport, got):
    async with (
        httpx.AsyncClient(transport=transport) as client,
        client.stream("POST", URL, json=1) as response,
    ):
        async for chunk in response.aiter_bytes():
            got.append(chunk)
    return response


@pytest.fixture(params=[read_sync, lambda *args: asyncio.run(read(*args))], ids=["sync", "async"])
def fetch(request):
    return request.param


@pytest.mark.parametrize(
    ("fault", "error"),
    [(faults.connect_timeout, httpx.ConnectTimeout), (faults.read_timeout, httpx.ReadTimeout)],
)
def test_timeouts(fetch, fault, error):
    with pytest.raises(error) as caught:
        fetch(httpx.MockTransport(fault()), [])
    assert caught.value.request.url == URL


@pytest.mark.parametrize(
    ("given", "header"),
    [(7, "7"), (None, None), (datetime(2030, 1, 1, tzinfo=UTC), "Tue, 01 Jan 2030 00:00:00 GMT")],
)
def test_rate_limit(fetch, given, header):
    response = fetch(httpx.MockTransport(faults.rate_limited(given)), [])
    assert (response.status_code, response.headers.get("retry-after")) == (429, header)


def test_malformed_json(fetch):
    response = fetch(httpx.MockTransport(faults.malformed_json()), [])
    assert (response.status_code, response.headers["content-type"]) == (200, "application/json")
    with pytest.raises(ValueError, match="Unterminated"):
        response.json()


def test_a_cut_stream(fetch):
    cut, got = faults.cut_stream(["a", b"b", "c"], after=2), []
    assert not cut.closed
    with pytest.raises(httpx.RemoteProtocolError):
        fetch(faults.ScriptedTransport(cut), got)
    assert (got, cut.sent, cut.closed) == ([b"a", b"b"], 2, True)


def test_a_response_that_is_never_closed_shows():
    cut = faults.cut_stream(["a"])
    client = httpx.Client(transport=httpx.MockTransport(cut))
    assert next(client.send(client.build_request("GET", URL), stream=True).iter_raw()) == b"a"
    assert not cut.closed


def test_a_stream_hangs_until_it_is_cancelled():
    hang, got = faults.hanging_stream(["a", "b"], after=1), []

    async def main():
        task = asyncio.create_task(read(httpx.MockTransport(hang), got))
        await hang.wait_until_hanging()
        assert not (task.done() or hang.closed)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    assert (got, hang.cancelled, hang.closed) == ([b"a"], True, True)


def test_a_sync_stream_hangs_until_another_thread_closes_it():
    hang = faults.hanging_stream([])
    with httpx.Client(transport=httpx.MockTransport(hang)).stream("GET", URL) as response:
        closer = threading.Thread(target=lambda: hang.hanging.wait(10) and response.close())
        closer.start()
        with pytest.raises(httpx.ReadError):
            response.read()
    closer.join()
    assert hang.closed


def test_a_hang_that_nothing_ends_fails_the_test(fetch):
    with pytest.raises(pytest.fail.Exception, match="nothing cancelled"):
        fetch(httpx.MockTransport(faults.hanging_stream([], patience=0)), [])


def test_waiting_for_a_hang_that_never_comes_fails_the_test():
    with pytest.raises(pytest.fail.Exception, match="no client reached"):
        asyncio.run(faults.hanging_stream([], patience=0).wait_until_hanging())


def test_chunks_that_make_no_sense_are_refused():
    with pytest.raises(ValueError, match="there are 1 chunks"):
        faults.cut_stream(["a"], after=2)
    with pytest.raises(TypeError, match="list of chunks"):
        faults.cut_stream("abc")


def test_a_scripted_transport_plays_responses_and_handlers_in_order(fetch):
    ok, got = httpx.Response(200, text="ok"), []
    transport = faults.ScriptedTransport(ok, ok, lambda request: httpx.Response(201, content=request.content))
    assert [fetch(transport, got).status_code for _ in range(3)] == [200, 200, 201]
    assert got == [b"ok", b"ok", b"1"]
    with pytest.raises(UnexpectedCall):
        fetch(transport, got)
    assert [request.method for request in transport.requests] == ["POST"] * 4
    with pytest.raises(AssertionError, match="transport: unexpected call 4"):
        transport.script.verify()
