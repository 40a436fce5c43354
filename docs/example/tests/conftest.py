import pytest

from app.assistant import Assistant


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def assistant_with(clock, ids, rng):
    """`clock`, `ids` and `rng` are greenproof's fixtures."""
    return lambda *providers: Assistant(providers, clock, ids, rng.random)
