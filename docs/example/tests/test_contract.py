"""One suite for the fake and for the HTTP adapter, so that the fake cannot drift from the real thing."""

import httpx
import pytest
from greenproof.testing import Streams, faults

from app.ports import ProviderError, TryAgain
from tests.fakes import FakeProvider, events, http_provider, read, reply

pytestmark = pytest.mark.anyio

# Each situation as a step of the fake, and as one of the transport.
SITUATIONS = {
    "answers": lambda: (Streams("Five ", "days"), reply("", "Five ", "days")),
    "is busy": lambda: (TryAgain("HTTP 429", after=7), faults.rate_limited(7)),
    "refuses": lambda: (ProviderError("HTTP 400"), httpx.Response(400)),
    "breaks off": lambda: (Streams("Five ", TryAgain("cut")), faults.cut_stream(events("Five "))),
}


@pytest.fixture(params=["fake", "http"])
def when_it(request):
    def arrange(situation):
        fake, http = SITUATIONS[situation]()
        step = fake if request.param == "fake" else http
        provider = FakeProvider(step) if request.param == "fake" else http_provider(step)
        return provider.stream("How long?", "id-1"), step

    return arrange


async def test_pieces_come_in_order_and_none_is_empty(when_it):
    pieces, _ = when_it("answers")
    assert [piece async for piece in pieces] == ["Five ", "days"]


async def test_a_busy_provider_says_how_long_to_wait(when_it):
    pieces, _ = when_it("is busy")
    with pytest.raises(TryAgain) as caught:
        await read(pieces)
    assert caught.value.after == 7


async def test_a_refusal_is_final(when_it):
    pieces, _ = when_it("refuses")
    with pytest.raises(ProviderError) as caught:
        await read(pieces)
    assert not isinstance(caught.value, TryAgain)


async def test_half_an_answer_is_an_error(when_it):
    pieces, _ = when_it("breaks off")
    assert await anext(pieces) == "Five "
    with pytest.raises(ProviderError):
        await anext(pieces)


async def test_a_reader_that_stops_closes_the_stream(when_it):
    pieces, stream = when_it("breaks off")
    await anext(pieces)
    await pieces.aclose()
    assert stream.closed
