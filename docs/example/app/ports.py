"""What the service needs from the world. Tests pass fakes, and `system.py` passes the real things."""

from collections.abc import AsyncGenerator
from typing import Protocol


class ProviderError(Exception):
    """The provider gave no whole answer."""


class TryAgain(ProviderError):
    def __init__(self, cause: str, after: float | None = None) -> None:
        super().__init__(cause)
        self.after = after  # seconds, when the provider named them


class Provider(Protocol):
    def stream(self, prompt: str, request_id: str) -> AsyncGenerator[str]:
        """The answer in pieces, none of them empty. Raises `ProviderError`, also halfway."""
        ...


class Clock(Protocol):
    def monotonic(self) -> float: ...

    async def sleep(self, seconds: float) -> None: ...
