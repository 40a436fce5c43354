"""The clock, the sources and scripts of `greenproof.testing`."""

import asyncio
import contextlib
import threading
from datetime import UTC, datetime, timedelta, timezone

import httpx
import pytest

from greenproof.testing import (
    AsyncScript,
    FakeClock,
    FixedRandom,
    Raises,
    Returns,
    Script,
    SequentialIds,
    Streams,
    UnexpectedCall,
)


def test_the_clocks_readings_move_together_and_exactly():
    clock = FakeClock(start := datetime(2031, 5, 1, tzinfo=timezone(timedelta(hours=9))))
    for _ in range(10):
        clock.sleep(0.1)
    clock.advance(timedelta(minutes=1))
    assert clock.sleeps == [0.1] * 10
    assert (clock.monotonic(), clock.time() - start.timestamp()) == (61, 61)
    assert clock.now().isoformat() == "2031-05-01T00:01:01+09:00"
    assert clock.now(UTC).hour == 15


@pytest.mark.parametrize("duration", [-1, float("nan"), float("inf"), timedelta(seconds=-1)])
def test_the_clock_never_goes_back(duration):
    with pytest.raises(ValueError, match="finite and not negative"):
        FakeClock().advance(duration)


def test_the_clock_needs_a_time_zone():
    with pytest.raises(ValueError, match="time zone"):
        FakeClock(datetime(2031, 5, 1))


def test_concurrent_sleeps_overlap_and_a_cancelled_one_takes_no_time():
    clock, woken = FakeClock(), []

    async def worker(name, *delays):
        for delay in delays:
            await clock.sleep(delay)
            await asyncio.sleep(0)
            woken.append((name, clock.monotonic()))

    async def main():
        never = asyncio.create_task(clock.async_sleep(3600))
        await asyncio.gather(worker("slow", 10), worker("quick", -1, 3, 3))
        never.cancel()
        for _ in range(100):
            await asyncio.sleep(0)

    asyncio.run(main())
    assert woken == [("quick", 0), ("quick", 3), ("quick", 6), ("slow", 10)]
    asyncio.run(clock.async_sleep(1))
    assert clock.monotonic() == 11


def test_ids_count():
    ids = SequentialIds("req-")
    assert [ids(), str(ids.uuid()), ids()] == ["req-1", "00000000-0000-4000-8000-000000000002", "req-3"]


def test_fixed_random_cycles_and_the_rest_follows_the_seed():
    rng = FixedRandom(0.5, 0.25)
    assert [rng.random(), rng.uniform(0, 8), rng.random()] == [0.5, 2, 0.5]
    assert rng.sample(range(10_000), 5) == FixedRandom().sample(range(10_000), 5)
    assert FixedRandom(seed=1).random() != FixedRandom(seed=2).random()
    with pytest.raises(ValueError, match="not including 1"):
        FixedRandom(1)


def test_steps_and_recorded_arguments_are_copies():
    reply, messages, connection = {"choices": []}, ["hi"], threading.Lock()
    script = Script(reply, step := Returns(reply), step)
    reply["choices"].append("later")
    for _ in range(3):
        answer = script(messages, self=connection)
        assert answer == {"choices": []}
        answer["choices"].append("mine")
        messages.append("again")
    assert [len(call.args[0]) for call in script.calls] == [1, 2, 3]
    assert script.calls[0].kwargs["self"] is connection
    with pytest.raises(TypeError, match="cannot be copied"):
        Script(connection)


class Formats(Exception):
    def __init__(self, status):
        super().__init__(f"status {status}")


def test_errors_are_raised_as_faithful_copies():
    request = httpx.Request("GET", "http://localhost")
    keyword_only = httpx.HTTPStatusError("no", request=request, response=httpx.Response(503))
    keyword_only.__cause__, keyword_only.lock = KeyError(), threading.Lock()
    script = Script(keyword_only, Formats(429), Raises(OSError(2, "gone")), TimeoutError, Returns(KeyError()))
    with pytest.raises(httpx.HTTPStatusError, match="no") as caught:
        script()
    assert caught.value is not keyword_only
    assert (caught.value.response.status_code, type(caught.value.__cause__)) == (503, KeyError)
    for error, text in ((Formats, "^status 429$"), (FileNotFoundError, "gone"), (TimeoutError, "^$")):
        with pytest.raises(error, match=text):
            script()
    assert isinstance(script(), KeyError)


def test_a_stream_is_read_either_way_and_knows_whether_it_was_closed():
    cut, whole = Streams("a", OSError("cut"), "never"), Streams("a", "b")
    with Script(cut)() as stream:
        assert (next(stream), cut.closed) == ("a", False)
        with pytest.raises(OSError, match="cut"):
            next(stream)
        assert list(stream) == []

    async def read():
        async with await AsyncScript(whole)() as stream:
            return [chunk async for chunk in stream]

    assert not whole.closed
    assert asyncio.run(read()) == ["a", "b"]
    assert cut.closed and whole.closed


def test_on_call_fixes_the_order_of_concurrent_calls():
    second_is_done, finished = asyncio.Event(), []

    async def hold_the_first(call):
        if call.index == 0:
            await second_is_done.wait()

    async def ask():
        finished.append(await script())
        second_is_done.set()

    async def main():
        await asyncio.gather(ask(), ask())

    script = AsyncScript("first", "second", on_call=hold_the_first)
    asyncio.run(main())
    assert finished == ["second", "first"]


def test_verify_tells_each_fault_once_and_no_argument():
    script = Script(name="model")
    with pytest.raises(UnexpectedCall):
        script("secret", key="secret")
    script.add(Streams(1), KeyError)
    with pytest.raises(AssertionError) as caught:
        script.verify()
    assert str(caught.value).splitlines() == [
        "model: unexpected call 1 (str, key=...): no step is left",
        "model: steps left unused: Streams(1), Raises(KeyError())",
    ]
    script.verify()


def refuse(call):
    assert call.args == ("right",)


@pytest.mark.parametrize(("hook", "words"), [(refuse, "on_call failed"), (asyncio.sleep, "not awaited")])
def test_a_hook_that_fails_is_not_swallowed(hook, words):
    script = Script(1, on_call=hook)
    with contextlib.suppress(UnexpectedCall, AssertionError):
        script("wrong")
    with pytest.raises(AssertionError, match=words), script:
        pass


def test_an_endless_retry_is_stopped():
    script = Script()
    with pytest.raises(pytest.fail.Exception, match="call 101"):
        for _ in range(200):
            with contextlib.suppress(Exception):
                script()
    with pytest.raises(AssertionError):
        script.verify()
