"""The fault matrix. `must-pass` in greenproof.toml has a row for each fault."""

import asyncio

import httpx
import pytest
from greenproof.testing import Streams, faults

from app.ports import ProviderError
from tests.fakes import FakeProvider, events, http_provider, read, reply

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("fault", [faults.connect_timeout(), faults.read_timeout()], ids=repr)
async def test_timeout_is_retried_with_backoff(assistant_with, clock, fault):
    assistant = assistant_with(http_provider(fault, fault, reply("ok")))
    assert await read(assistant.answer("refund?")) == "ok"
    assert clock.sleeps == [1, 2]


async def test_429_waits_as_long_as_it_is_told(assistant_with, clock):
    assistant = assistant_with(http_provider(faults.rate_limited(7), reply("ok")))
    assert await read(assistant.answer("refund?")) == "ok"
    assert clock.sleeps == [7]


async def test_429_with_a_long_wait_goes_to_the_fallback(assistant_with, clock):
    assistant = assistant_with(http_provider(faults.rate_limited(60)), FakeProvider(Streams("local")))
    assert await read(assistant.answer("refund?")) == "local"
    assert clock.sleeps == []


@pytest.mark.parametrize(
    "fault", [faults.malformed_json(), httpx.Response(200, text="data: {\n\n")], ids=repr
)
async def test_malformed_reply_is_retried(assistant_with, fault):
    assert await read(assistant_with(http_provider(fault, reply("ok"))).answer("refund?")) == "ok"


async def test_outage_goes_to_the_fallback_under_the_same_id(assistant_with):
    fallback = FakeProvider(Streams("local"))
    assistant = assistant_with(http_provider(*[httpx.Response(503)] * 3), fallback)
    assert await read(assistant.answer("refund?")) == "local"
    assert fallback.script.calls[0].args[1] == "id-1"


async def test_outage_of_every_provider_is_an_error(assistant_with):
    assistant = assistant_with(http_provider(httpx.Response(401)), FakeProvider(ProviderError("down")))
    with pytest.raises(ProviderError, match="no provider answered"):
        await read(assistant.answer("refund?"))


async def test_cut_stream_is_not_answered_twice(assistant_with):
    cut = faults.cut_stream(events("Five ", "days"), after=1)
    # Neither has another step, so a retry or a call to the fallback would fail this test.
    pieces = assistant_with(http_provider(cut), FakeProvider()).answer("refund?")
    assert await anext(pieces) == "Five "
    with pytest.raises(ProviderError):
        await anext(pieces)
    assert cut.closed


async def test_hanging_stream_is_closed_when_the_reader_leaves(assistant_with):
    hang = faults.hanging_stream(events("Five ", "days"), after=1)
    reader = asyncio.create_task(read(assistant_with(http_provider(hang)).answer("refund?")))
    await hang.wait_until_hanging()
    reader.cancel()
    await asyncio.wait([reader])
    assert hang.closed


async def test_slow_answer_does_not_hold_up_the_next(assistant_with):
    second_is_done, finished = asyncio.Event(), []

    async def hold_the_first(call):
        if call.index == 0:
            await second_is_done.wait()

    assistant = assistant_with(FakeProvider(Streams("slow"), Streams("quick"), on_call=hold_the_first))

    async def ask():
        finished.append(await read(assistant.answer("refund?")))
        second_is_done.set()

    await asyncio.gather(ask(), ask())
    assert finished == ["quick", "slow"]
