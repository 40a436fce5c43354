"""The real clock, ids, random numbers and providers. The bans in the settings spare this file alone."""

import asyncio
import random
import time
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import httpx

from app.assistant import Assistant
from app.http_provider import HttpProvider

DEFAULTS = {
    "LLM_URL": "https://api.openai.com/v1",
    "LLM_MODEL": "gpt-4o-mini",
    "FALLBACK_URL": "http://localhost:11434/v1",  # compose.yaml
    "FALLBACK_MODEL": "llama3.2",
}


class SystemClock:
    def monotonic(self) -> float:
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


@asynccontextmanager
async def open_assistant(environment: Mapping[str, str]) -> AsyncIterator[Assistant]:
    settings = {**DEFAULTS, **environment}
    key = {"authorization": f"Bearer {settings['LLM_API_KEY']}"}
    async with (
        httpx.AsyncClient(base_url=settings["LLM_URL"], headers=key, timeout=15) as paid,
        httpx.AsyncClient(base_url=settings["FALLBACK_URL"], timeout=60) as local,
    ):
        providers = [
            HttpProvider(paid, settings["LLM_MODEL"]),
            HttpProvider(local, settings["FALLBACK_MODEL"]),
        ]
        yield Assistant(providers, SystemClock(), lambda: str(uuid.uuid4()), random.random)
