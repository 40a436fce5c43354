import json

import httpx
from greenproof.testing import AsyncScript, faults

from app.http_provider import HttpProvider


class FakeProvider:
    """test_contract.py holds it to the same behaviour as `HttpProvider`."""

    def __init__(self, *steps, on_call=None):
        self.script = AsyncScript(*steps, name="provider", on_call=on_call)

    async def stream(self, prompt, request_id):
        async with await self.script(prompt, request_id) as pieces:
            async for piece in pieces:
                yield piece


def events(*pieces):
    return [f"data: {json.dumps({'choices': [{'delta': {'content': piece}}]})}\n\n" for piece in pieces]


def reply(*pieces):
    return httpx.Response(200, text="".join(events(*pieces)) + "data: [DONE]\n\n")


def http_provider(*steps):
    """The real adapter, over a transport that plays these responses and faults."""
    client = httpx.AsyncClient(transport=faults.ScriptedTransport(*steps), base_url="https://llm.example/v1")
    return HttpProvider(client, "test-model")


async def read(pieces):
    return "".join([piece async for piece in pieces])
