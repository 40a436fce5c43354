"""What the sources report: where an image is used, and what is built."""

import contextlib
from collections.abc import Iterator

from msgspec import Struct

from greenproof.core.finding import Place, Problem, Unjudged
from greenproof.formats.containers.reference import reference_or_none, split_reference
from greenproof.formats.traced import Traced

IMAGE_CONTEXT = "docker-image://"  # before a named build context that is an image


class Use(Struct, frozen=True):
    image: Traced
    site: Place
    what: str  # for messages, such as "service `db`"
    names: tuple[str, ...] = ()  # what a binding may call it, after `site.path` and a colon
    is_canonical: bool = False  # a canonical compose file runs it
    always_pulled: bool = False  # a local build of the same name would not be used
    is_frontend: bool = False
    digest_breaks: str = ""  # what goes wrong in the Testcontainers module when the image has a digest


class Build(Struct, frozen=True):
    tags: tuple[str, ...] = ()
    dockerfile: str | Traced | None = None  # a path, or the text
    arguments: dict[str, Traced] = {}
    contexts: tuple[str, ...] = ()  # names that stand for something else than an image


class Found(Struct):
    uses: list[Use] = []
    own: list[Use] = []  # of images that are known to be built, not pulled
    builds: list[Build] = []
    files: set[str] = set()  # that can name an image, and were read
    problems: list[Problem] = []
    compose_is_known: bool = True

    def add(self, other: "Found") -> None:
        self.uses += other.uses
        self.own += other.own
        self.builds += other.builds
        self.files |= other.files
        self.problems += other.problems

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Bad input in one file is noted, and the others are still read."""
        try:
            yield
        except Unjudged as error:
            self.problems.append(error.problem)


def local_name(text: str) -> str:
    """What a built image and a use of it have in common."""
    return str(reference_or_none(text) or text)


def settled(image: Traced) -> Traced:
    """Take unset variables as empty, as the real program does, when a pinned reference remains."""
    if not image.gaps:
        return image
    rest = image.without_unset()
    is_pinned = split_reference(rest.text)[2] and not rest.gaps and reference_or_none(rest.text)
    return rest if is_pinned else image
