"""What a scripted call does: return, raise or stream."""

import contextlib
import copy
from collections import deque
from typing import Generic, Self, TypeVar

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


def _copy_error(error: BaseException) -> BaseException:
    # `deepcopy` calls the class with `args`, which SDKs' errors refuse or format a second time.
    try:
        twin = copy.deepcopy(error)
    except Exception:
        twin = type(error).__new__(type(error))
        vars(twin).update(vars(error))
        for name, value in vars(error).items():
            with contextlib.suppress(Exception):
                vars(twin)[name] = copy.deepcopy(value)
    if str(twin) != str(error):
        twin.args = error.args
    if error.__cause__:
        twin.__cause__ = error.__cause__
    return twin


def copied(value: T) -> T:
    if isinstance(value, BaseException):
        return _copy_error(value)  # type: ignore[return-value]
    try:
        return copy.deepcopy(value)
    except TypeError as error:
        raise TypeError(f"a step is given as a deep copy, but {value!r} cannot be copied: {error}") from None


class Returns(Generic[T_co]):
    """The same as the bare value, and the way to return an exception."""

    def __init__(self, value: T_co) -> None:
        self.value = copied(value)

    def __repr__(self) -> str:
        return f"Returns({self.value!r})"

    def play(self) -> T_co:
        return copied(self.value)


class Raises:
    """The same as the bare exception, or its class."""

    def __init__(self, error: BaseException | type[BaseException]) -> None:
        self.error = error() if isinstance(error, type) else copied(error)

    def __repr__(self) -> str:
        return f"Raises({self.error!r})"

    def play(self) -> None:
        raise copied(self.error)


class Stream(Generic[T]):
    """For `for` and `async for`, and `with` and `async with`. `closed` says whether the reader let it go."""

    def __init__(self, chunks: list[T | BaseException]) -> None:
        self._chunks = deque(chunks)
        self.closed = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        if self.closed or not self._chunks:
            raise StopIteration
        chunk = self._chunks.popleft()
        if isinstance(chunk, BaseException):
            self._chunks.clear()
            raise chunk
        return chunk

    def close(self) -> None:
        self.closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        import asyncio

        await asyncio.sleep(0)  # as between real chunks, other tasks run and a cancellation arrives
        for chunk in self:
            return chunk
        raise StopAsyncIteration

    async def aclose(self) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


class Streams(Generic[T]):
    """Gives a `Stream` of the chunks. An exception among them is raised in its turn."""

    def __init__(self, *chunks: T | BaseException) -> None:
        self.chunks = [copied(chunk) for chunk in chunks]
        self._opened: list[Stream[T]] = []

    def __repr__(self) -> str:
        return f"Streams({', '.join(map(repr, self.chunks))})"

    @property
    def closed(self) -> bool:
        """Whether it was opened, and closed each time."""
        return bool(self._opened) and all(stream.closed for stream in self._opened)

    def play(self) -> Stream[T]:
        self._opened.append(stream := Stream([copied(chunk) for chunk in self.chunks]))
        return stream
