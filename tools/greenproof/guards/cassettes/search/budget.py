"""How much work one cassette may take, so that a small file cannot unfold into hours."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from greenproof.core.finding import Unjudged

T = TypeVar("T")

MAX_LAYERS = 20
MAX_DECODED_BYTES = 256 << 20  # over all layers
MAX_STEPS = 300_000  # a step is a value that is decoded or looked at closely
STEPS_PER_LEAK = 5


class Budget:
    def __init__(self) -> None:
        self._steps = self._bytes = 0

    def spend(self, steps: int, size: int = 0) -> None:
        self._steps, self._bytes = self._steps + steps, self._bytes + size
        if self._steps > MAX_STEPS or self._bytes > MAX_DECODED_BYTES:
            limit = f"{MAX_STEPS:,} values" if self._steps > MAX_STEPS else f"{MAX_DECODED_BYTES >> 20} MiB"
            raise Unjudged(
                f"decoding goes past the limit of {limit} for a file", fix="record less in one file"
            )

    def counted(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.spend(1)
            yield item
