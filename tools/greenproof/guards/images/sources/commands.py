"""What a CI job's `docker` commands build, and which images they pull."""

import itertools
import posixpath
import re
from collections.abc import Callable

from msgspec.structs import replace

from greenproof.core.finding import Place, Problem
from greenproof.core.project import Project
from greenproof.formats.containers.docker_cli import PROGRAMS, Argument, DockerCall, parse_docker
from greenproof.formats.containers.reference import digest_fault, split_reference
from greenproof.formats.shell.results import Command, Word
from greenproof.formats.traced import Traced, offset_at
from greenproof.guards.images.found import IMAGE_CONTEXT, Build, Found, Use, local_name

# The values of a text that holds the CI system's own expressions.
Evaluate = Callable[[Traced], list[Traced]]

_DEPOT = "registry.depot.dev/"  # where Depot saves a build, with its id as the tag
# How the shell shows what it does not know. `{}` is what xargs and find fill in.
_GAP = re.compile(r"\$\{\{.*?\}\}|\$\[\[.*?\]\]|\$\{.*?\}|\$\(.*\)|`.*`|\$[\w@*]+|\{\}")
_OWN_REGISTRY = re.compile(r"\$\{?CI_REGISTRY(?:_IMAGE)?\b|[\w.]+/\$\{\{\s*github\.repository")
_GITLAB_RUN = re.compile(r":.*\$\{?CI_(?:COMMIT|PIPELINE)_")
_OUTPUT = re.compile(r"\b(?:steps|needs)\.")
_STEP = re.compile(r"\bsteps\.[\w-]+\.")  # one that names a build's tags can name its image too
_DIGEST_OUTPUT = re.compile(r"@\$(?:steps|needs)\.")


def traced_word(project: Project, word: Word) -> Traced:
    if word.start >= 0:
        return Traced.at(word.text, word.place.path, word.start)
    return Traced.at(word.text, word.place.path, offset_at(project, word.place), "implied")


def assignments(items: list[Traced]) -> dict[str, Traced]:
    pairs = ((item, item.text.partition("=")) for item in items)
    return {name: item.cut(len(name) + 1) for item, (name, equals, _) in pairs if equals}


def unread(script: str, problem: Problem | None) -> list[Problem]:
    """A script that cannot be followed matters only if it can start a container."""
    return [problem] if problem and any(program in script for program in PROGRAMS) else []


def _with_gaps(text: Traced) -> Traced:
    parts, done = [], 0
    for gap in _GAP.finditer(text.text):
        parts += [text.cut(done, gap.start()), text.cut(*gap.span()).stand_in(gap[0], "unknown")]
        done = gap.end()
    return Traced.join([*parts, text.cut(done)])


def _marked(word: Word) -> Word:
    """Some unknown words are shown by their origin, such as the file that they are read from."""
    if word.known or _GAP.search(word.text) or word.text.startswith("-"):
        return word
    return replace(word, text=f"$({word.text})", start=-1)


def _docker_part(command: Command) -> Command | None:
    """Also behind a wrapper that is not known, such as `retry`."""
    if command.program in PROGRAMS:
        return replace(command, words=tuple(map(_marked, command.words)))
    for index, (word, action) in enumerate(() if command.followed else itertools.pairwise(command.argv)):
        if word in PROGRAMS and action in ("run", "pull", "build"):
            return replace(command, words=tuple(map(_marked, command.words[index:])))
    return None


def _is_pull(use: Use) -> bool:
    return use.what.endswith(" pull`")


def _compact(text: str) -> str:
    """`${NAME}` and `$NAME` read alike, and so does an expression however it is spaced."""
    return re.sub(r"[\s{}]", "", text)


def _name(text: str) -> str:
    return split_reference(local_name(_compact(text)))[0]


class JobImages:
    """Reads commands in order. Each job has a machine of its own, so only what it builds is there."""

    def __init__(self, project: Project, earlier: list["JobImages"]) -> None:
        self.project = project
        self.uses: list[Use] = []
        self.own: list[Use] = []
        self.builds: list[Build] = []
        self.loads = False  # so that an image built elsewhere can be there too
        self.pushes = False
        self._local_tags: set[str] = set()
        # Of this job and of those before it, which can have pushed them.
        self._tags: set[str] = set().union(*(job._tags for job in earlier))
        self._names: set[str] = set().union(*(job._names for job in earlier))
        self._has_built: bool = any(job._has_built for job in earlier)

    def add_build(self, build: Build) -> None:
        self.builds.append(build)
        self._has_built = True
        self._local_tags.update(map(local_name, build.tags))
        self._tags.update(local_name(_compact(tag)) for tag in build.tags)
        self._names.update(map(_name, build.tags))
        self._names.update(step for tag in build.tags for step in _STEP.findall(tag))

    def _is_own(self, use: Use, *, is_local: bool) -> bool:
        """Built by this run: on this machine, or pushed by an earlier job."""
        image = use.image
        if is_local and local_name(image.text) in self._local_tags:
            return True
        if not image.gaps:
            return "/" in image.text and local_name(image.text) in self._tags
        text, name = _compact(image.text), _name(image.text)
        # Only CI knows the address of the project's own registry, but a digest pins the image all the same.
        # A bare pull from there fetches a cache, or an image to promote.
        if _OWN_REGISTRY.match(image.text) and (
            not digest_fault(text.partition("@")[2]) or _GITLAB_RUN.search(text) or _is_pull(use)
        ):
            return True
        is_output = _OUTPUT.search(text if name.startswith(_DEPOT) else name) or _DIGEST_OUTPUT.search(text)
        is_named = not self._names.isdisjoint((name, *_STEP.findall(text)))
        return bool(is_named or (self._has_built and is_output))

    def add(self, use: Use, *, is_local: bool = False) -> None:
        (self.own if self._is_own(use, is_local=is_local) else self.uses).append(use)

    def add_caches(self, caches: list[Traced]) -> None:
        """What is pulled only to speed up a build is never run."""
        texts = {_compact(cache.text) for cache in caches}
        texts -= {_compact(use.image.text) for use in self.uses if not _is_pull(use)}
        self.own += [use for use in self.uses if _compact(use.image.text) in texts]
        self.uses = [use for use in self.uses if _compact(use.image.text) not in texts]

    def path_from_top(self, *parts: str) -> str:
        return self.project.relative(self.project.top / posixpath.join(*parts))

    def read_command(self, whole: Command, evaluate: Evaluate = lambda text: [text]) -> None:
        self.loads |= whole.program in ("docker-compose", "podman-compose")
        if not (command := _docker_part(whole)):
            return

        def texts(arguments: list[Argument]) -> list[Traced]:
            found: list[Traced] = []
            for index, skip in arguments:
                word = command.words[index]
                text = traced_word(self.project, word).cut(skip)
                is_plain = word.known and "{}" not in text.text
                found += [text] if is_plain else map(_with_gaps, evaluate(text))
            return [text for text in found if text.text]

        call = parse_docker(command.argv)
        operands = [(index, 0) for index in call.operands]
        self.loads |= call.action in ("load", "import", "compose", "bake")
        self.pushes |= call.action == "push" or "--push" in command.argv
        what = f"`{command.program} {call.action}`"
        if call.action == "build":
            self._read_build(command, call, texts)
        elif call.action in ("tag", "commit", "import"):
            self.add_build(Build(tuple(tag.text for tag in texts(operands[1:]))))
        elif call.action in ("run", "create", "pull"):
            for image in texts(operands[:1]):
                self._add_started(image, command.place, what, is_local=call.action != "pull")

    def _add_started(self, image: Traced, site: Place, what: str, *, is_local: bool) -> None:
        self.add(Use(image, site, what, always_pulled=not (is_local and self.loads)), is_local=is_local)

    def _read_build(
        self, command: Command, call: DockerCall, texts: Callable[[list[Argument]], list[Traced]]
    ) -> None:
        files = [text.text for text in texts(call.values("-f", "--file"))]
        files += [f"{command.argv[index]}/Dockerfile" for index in call.operands]
        contexts = assignments(texts(call.values("--build-context")))
        self.add_contexts(contexts, command.place, f"`{command.program} build`")
        self.add_caches(texts(call.values("--cache-from")))
        self.add_build(
            Build(
                tuple(text.text for text in texts(call.values("-t", "--tag"))),
                self.path_from_top(command.cwd, files[0]) if files and command.cwd is not None else None,
                assignments(texts(call.values("--build-arg"))),
                tuple(contexts),
            )
        )

    def add_contexts(self, contexts: dict[str, Traced], site: Place, what: str) -> None:
        for context in contexts.values():
            if context.text.startswith(IMAGE_CONTEXT):
                self._add_started(context.cut(len(IMAGE_CONTEXT)), site, what, is_local=True)

    def report(self, found: Found) -> None:
        found.uses += self.uses
        found.own += self.own
        # Other files pull a name that is pushed, so for them it is not a local image.
        found.builds += [
            replace(build, tags=tuple(tag for tag in build.tags if not (self.pushes and "/" in tag)))
            for build in self.builds
        ]
