"""Streams an answer, with retries and then the next provider."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from app.handbook import search
from app.ports import Clock, Provider, ProviderError, TryAgain

ATTEMPTS = 3
PATIENCE_SECONDS = 20  # for each provider


@dataclass
class Assistant:
    providers: Sequence[Provider]
    clock: Clock
    new_id: Callable[[], str]
    jitter: Callable[[], float]

    async def answer(self, question: str) -> AsyncGenerator[str]:
        prompt = f"Answer from this text: {search(question).text}\nQuestion: {question}"
        request_id, failure = self.new_id(), None
        for provider in self.providers:
            deadline = self.clock.monotonic() + PATIENCE_SECONDS
            for attempt in range(1, ATTEMPTS + 1):
                has_begun = False
                try:
                    async with aclosing(provider.stream(prompt, request_id)) as pieces:
                        async for piece in pieces:
                            has_begun = True
                            yield piece
                    return
                except ProviderError as error:
                    if has_begun:
                        raise  # another attempt would repeat what the reader already has
                    failure = error
                if not await self._wait_to_retry(failure, attempt, deadline):
                    break
        raise ProviderError("no provider answered") from failure

    async def _wait_to_retry(self, failure: ProviderError, attempt: int, deadline: float) -> bool:
        if not isinstance(failure, TryAgain) or attempt == ATTEMPTS:
            return False
        delay = 2**attempt * self.jitter() if failure.after is None else failure.after
        if self.clock.monotonic() + delay > deadline:
            return False
        await self.clock.sleep(delay)
        return True
