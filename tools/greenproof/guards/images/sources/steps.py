"""What a job's steps build, and which images their `docker` commands pull."""

import itertools
import posixpath
import re
from collections.abc import Iterator

from msgspec.structs import replace

from greenproof.core.project import Project
from greenproof.formats.actions.model import Job, Step, from_top
from greenproof.formats.containers.docker_cli import PROGRAMS, Argument, DockerCall, parse_docker
from greenproof.formats.containers.reference import split_reference
from greenproof.formats.shell.results import Command, Word
from greenproof.formats.traced import Traced, offset_at, scalar
from greenproof.formats.yaml_tree import Node
from greenproof.guards.images.found import Build, Use, local_name

BUILD_ACTIONS = ("docker/build-push-action", "depot/build-push-action")
DEPOT = "registry.depot.dev/"  # where Depot saves a build, with its id as the tag
_GAP = re.compile(r"\$\{\{.*?\}\}|\$\{.*?\}|\$\(.*\)|`.*`|\$[\w@*]+")
_THIS_RUN = re.compile(r"(?i)github[._](?:sha|run_id|run_number)\b|\.head[._]sha\b|\$\(\w+ build ")
_OUTPUT = re.compile(r"\b(?:steps|needs)\.")


def possible_texts(
    project: Project, template: Traced, job: Job | None, step: Step | None = None
) -> list[Traced]:
    if "${{" not in template.text or not job:
        return [template] if template.text else []
    from greenproof.formats.steps.texts import possible

    return possible(project, template, job, step)


def _assignments(items: list[Traced]) -> dict[str, Traced]:
    pairs = ((item, item.text.partition("=")) for item in items)
    return {name: item.cut(len(name) + 1) for item, (name, equals, _) in pairs if equals}


def _docker_part(command: Command) -> Command:
    """Also behind a wrapper that is not known, such as `retry`. No words when there is none."""
    if command.program in PROGRAMS:
        return command
    pairs = enumerate(() if command.followed else itertools.pairwise(command.argv))
    starts = (
        index for index, (word, action) in pairs if word in PROGRAMS and action in ("run", "pull", "build")
    )
    return replace(command, words=command.words[next(starts, len(command.words)) :])


def _spaceless(text: str) -> str:
    return re.sub(r"[\s{}]", "", text)


class JobImages:
    """Reads steps in order. Each job has a machine of its own, so only what it builds is there."""

    def __init__(self, project: Project, job: Job | None) -> None:
        self.project, self.job = project, job
        self.uses: list[Use] = []
        self.own: list[Use] = []
        self.builds: list[Build] = []
        self.earlier: list[Build] = []  # of the jobs that it needs
        self.loads = False  # so that an image built elsewhere can be there too
        self.pushes = False

    def _is_own(self, image: Traced, *, is_local: bool) -> bool:
        """Built by this run: on this machine, or pushed by an earlier job."""
        if is_local and any(local_name(image.text) == local_name(t) for b in self.builds for t in b.tags):
            return True
        builds = [*self.builds, *self.earlier]
        tags = {_spaceless(tag) for build in builds for tag in build.tags}
        text = _spaceless(image.text)
        if not image.gaps:
            return "/" in text and local_name(text) in map(local_name, tags)
        name = split_reference(text)[0]
        is_output = _OUTPUT.search(text if name.startswith(DEPOT) else name) or re.search(
            r"@\$(?:steps|needs)\.", text
        )
        is_named = name in {split_reference(tag)[0] for tag in tags}
        return bool(_THIS_RUN.search(image.text) or is_named or (builds and is_output))

    def add(self, use: Use, *, is_local: bool = False) -> None:
        (self.own if self._is_own(use.image, is_local=is_local) else self.uses).append(use)

    def _texts(self, word: Word, step: Step, skip: int = 0) -> list[Traced]:
        start = word.start if word.start >= 0 else offset_at(self.project, word.place)
        text = Traced.at(word.text, word.place.path, start, "written" if word.start >= 0 else "implied").cut(
            skip
        )
        if word.known:
            return [text] if text.text else []
        return [_with_gaps(each) for each in possible_texts(self.project, text, self.job, step)]

    def _path(self, *parts: str | None) -> str | None:
        return None if None in parts else from_top(self.project, posixpath.join(*map(str, parts)))

    def _command_build(self, command: Command, call: DockerCall, step: Step) -> Build:
        def texts(arguments: list[Argument]) -> list[Traced]:
            return [
                text for index, skip in arguments for text in self._texts(command.words[index], step, skip)
            ]

        files = [text.text for text in texts(call.values("-f", "--file"))]
        files += [f"{command.argv[index]}/Dockerfile" for index in call.operands]
        return Build(
            tuple(text.text for text in texts(call.values("-t", "--tag"))),
            self._path(command.cwd, files[0]) if files else None,
            _assignments(texts(call.values("--build-arg"))),
            tuple(_assignments(texts(call.values("--build-context")))),
        )

    def read_command(self, command: Command, step: Step) -> None:
        self.loads |= command.program in ("docker-compose", "podman-compose")
        if not (command := _docker_part(command)).words:
            return
        call = parse_docker(command.argv)
        operands = [command.words[index] for index in call.operands]
        self.loads |= call.action in ("load", "import", "compose", "bake")
        self.pushes |= call.action == "push" or "--push" in command.argv
        if call.action == "build":
            self.builds.append(self._command_build(command, call, step))
            for context in call.values("--build-context"):
                word = command.words[context[0]]
                if (start := word.text.find("=docker-image://")) >= 0:
                    self._add_word(word, command, step, "build", start + len("=docker-image://"))
        elif call.action in ("tag", "commit", "import"):
            self.builds.append(Build(tuple(t.text for word in operands[1:] for t in self._texts(word, step))))
        elif call.action in ("run", "create", "pull") and operands:
            self._add_word(operands[0], command, step, call.action)

    def _add_word(self, word: Word, command: Command, step: Step, action: str, skip: int = 0) -> None:
        for image in self._texts(word, step, skip):
            is_local = action != "pull"
            use = Use(
                image,
                command.place,
                f"`{command.program} {action}`",
                always_pulled=not (is_local and self.loads),
            )
            self.add(use, is_local=is_local)

    def _lines(self, node: Node | None, step: Step, separators: str = "\n") -> Iterator[Traced]:
        whole = scalar(self.project, node)
        for line in re.finditer(rf"(?:\$\{{\{{.*?\}}\}}|[^{separators}])+", whole.text):
            yield from possible_texts(self.project, whole.cut(*line.span()).strip(), self.job, step)

    def read_action(self, step: Step) -> None:
        def lines(name: str, separators: str = "\n") -> list[Traced]:
            return list(self._lines(step.input(name), step, separators))

        self.loads |= step.action == "docker/bake-action"
        if step.action in BUILD_ACTIONS:
            self.pushes |= any(line.text != "false" for line in lines("push"))
            files = [line.text for line in lines("file")] or [
                f"{c.text}/Dockerfile" for c in lines("context")
            ]
            tags, contexts = (
                tuple(tag.text for tag in lines("tags", "\n,")),
                tuple(_assignments(lines("build-contexts"))),
            )
            arguments = lines("build-args")
            for path in files or ["Dockerfile"]:
                # One build for each value that the matrix gives an argument.
                variants = [_assignments([*arguments, argument]) for argument in arguments] or [{}]
                self.builds += [Build(tags, self._path(path), given, contexts) for given in variants]

    def shared_builds(self) -> Iterator[Build]:
        """Other files pull a name that is pushed, so for them it is not a local image."""
        for build in self.builds:
            tags = tuple(tag for tag in build.tags if not (self.pushes and "/" in tag))
            yield Build(tags, build.dockerfile, build.arguments, build.contexts)


def _with_gaps(text: Traced) -> Traced:
    """A shell's word shows what is unknown as it was written."""
    parts, done = [], 0
    for gap in _GAP.finditer(text.text):
        parts += [text.cut(done, gap.start()), text.cut(*gap.span()).stand_in(gap[0], "unknown")]
        done = gap.end()
    return Traced.join([*parts, text.cut(done)])
