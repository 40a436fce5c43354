"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from typing import Any, Self

LOG_SECONDS = 10


class Progress:
    def __init__(self, total: int, unit: str) -> None:
        self.total, self.unit, self.last = total, unit, time.monotonic()
        self.bar: Any = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            layout = f"{{bar:20}} {{n}}/{{total}} {unit} {{desc}}"
            self.bar = tqdm(total=total, leave=False, bar_format=layout, miniters=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def show(self, done: int, doing: str = "") -> None:
        if self.bar is not None:
            self.bar.set_description_str(doing, refresh=False)
            self.bar.update(min(done, self.total) - self.bar.n)
        elif time.monotonic() - self.last >= LOG_SECONDS:
            self.last = time.monotonic()
            print(f"{done} of {self.total} {self.unit}", file=sys.stderr, flush=True)
