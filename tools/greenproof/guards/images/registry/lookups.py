"""What registries say about a project's references, a few requests at a time."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Literal

from msgspec import Struct

from greenproof.formats.containers.reference import Reference
from greenproof.guards.images.registry import RegistryError
from greenproof.guards.images.registry.client import Client

AT_ONCE = 4
Status = Literal["ok", "moved", "tag-gone", "missing", "unknown"]


class Answer(Struct, frozen=True):
    status: Status
    digest: str = ""  # what the tag points to today
    cause: str = ""  # why the status is unknown


def resolve_tag(client: Client, reference: Reference) -> Answer:
    digest = client.digest(reference, reference.tag)
    return Answer("ok", digest) if digest else Answer("missing")


def verify_pin(client: Client, reference: Reference) -> Answer:
    today = client.digest(reference, reference.tag) if reference.tag else None
    if today == reference.digest:
        return Answer("ok", today)
    if not client.digest(reference, reference.digest):
        return Answer("missing", today or "")
    return Answer("moved", today) if today else Answer("tag-gone" if reference.tag else "ok")


def ask_all(
    question: Callable[[Client, Reference], Answer],
    references: Iterable[Reference],
    timeout: float,
    on_answer: Callable[[], object],
) -> dict[Reference, Answer]:
    """A failure is that reference's answer, and the others are still asked."""
    client = Client(timeout)

    def attempt(reference: Reference) -> Answer:
        try:
            return question(client, reference)
        except RegistryError as error:
            return Answer("unknown", cause=str(error))

    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        futures = {reference: pool.submit(attempt, reference) for reference in dict.fromkeys(references)}
        for _ in as_completed(futures.values()):
            on_answer()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        client.transport.close()
    return {reference: future.result() for reference, future in futures.items()}
