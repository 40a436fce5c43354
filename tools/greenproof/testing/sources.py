"""Ids and random numbers that are the same in every run."""

import itertools
import random
from uuid import UUID


class SequentialIds:
    """Call it for `id-1`, `id-2` and so on. `uuid` shares the count."""

    def __init__(self, prefix: str = "id-") -> None:
        self._prefix = prefix
        self._numbers = itertools.count(1)

    def __call__(self) -> str:
        return f"{self._prefix}{next(self._numbers)}"

    def uuid(self) -> UUID:
        return UUID(int=next(self._numbers), version=4)


class FixedRandom(random.Random):
    """`random()` cycles through `values`, and `uniform` follows it. All else comes from `seed`."""

    def __init__(self, *values: float, seed: int = 0) -> None:
        if not all(0 <= value < 1 for value in values):
            raise ValueError(f"random() gives values from 0 up to but not including 1, not {values}")
        super().__init__(seed)
        self._values = itertools.cycle(values) if values else None

    def random(self) -> float:
        return next(self._values) if self._values else super().random()

    def getrandbits(self, k: int, /) -> int:
        # Without this, `sample` would draw from `random()` until it differs, which may be never.
        return super().getrandbits(k)
