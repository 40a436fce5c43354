"""A provider behind a chat-completions API that streams server-sent events."""

import json
from collections.abc import AsyncGenerator

import httpx

from app.ports import ProviderError, TryAgain


def _refuse_failure(response: httpx.Response) -> None:
    cause = f"HTTP {response.status_code}"
    if response.status_code == 429 or response.is_server_error:
        seconds = response.headers.get("retry-after", "")
        raise TryAgain(cause, float(seconds) if seconds.isdecimal() else None)
    if not response.is_success:
        raise ProviderError(cause)


def _text(event: str) -> str:
    try:
        return "".join(choice["delta"].get("content") or "" for choice in json.loads(event)["choices"])
    except (ValueError, LookupError, TypeError) as error:
        raise TryAgain("malformed event") from error


class HttpProvider:
    def __init__(self, client: httpx.AsyncClient, model: str) -> None:
        self._client, self._model = client, model

    async def stream(self, prompt: str, request_id: str) -> AsyncGenerator[str]:
        body = {"model": self._model, "stream": True, "messages": [{"role": "user", "content": prompt}]}
        headers = {"x-request-id": request_id}
        try:
            async with self._client.stream("POST", "/chat/completions", json=body, headers=headers) as reply:
                _refuse_failure(reply)
                async for line in reply.aiter_lines():
                    if line == "data: [DONE]":
                        return
                    if line.startswith("data: ") and (text := _text(line.removeprefix("data: "))):
                        yield text
        except httpx.TransportError as error:
            raise TryAgain(type(error).__name__) from error
        raise TryAgain("the reply has no end mark")
