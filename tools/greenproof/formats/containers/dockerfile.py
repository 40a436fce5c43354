"""The images that a Dockerfile pulls, as BuildKit reads it."""

import itertools
import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from greenproof.formats.containers.variables import expand_or_unknown
from greenproof.formats.traced import Traced

MAX_CHARACTERS = 1_000_000
_DIRECTIVE = re.compile(r"#[ \t]*(syntax|escape|check)[ \t]*=[ \t]*(\S.*?)\s*", re.IGNORECASE)
_WORD = re.compile(r"""<<-?[ \t]+["']?[A-Za-z_]\w*["']?(?!\S)|(?:\\.|"(?:\\.|[^"\\])*+"|'[^']*+'|\S)++""")
_HEREDOC = re.compile(r"\d*<<(-?)[ \t]*([^<]+)")
_PLATFORM = {"PLATFORM": "linux/amd64", "OS": "linux", "ARCH": "amd64", "VARIANT": ""}


class Instruction(Struct, frozen=True):
    keyword: str
    words: list[Traced]


class Dockerfile(Struct, frozen=True):
    frontend: Traced | None  # the image of `# syntax=`
    instructions: list[Instruction]


class Pull(Struct, frozen=True):
    image: Traced
    written: Traced  # the word in the instruction
    keyword: str
    stage: str = ""

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(re.findall(r"\$\{?(\w+)", self.written.text))


class BadDockerfile(ValueError):
    def __init__(self, cause: str, where: Traced) -> None:
        super().__init__(cause)
        self.where = where


def starts_like_dockerfile(data: bytes) -> bool:
    return re.match(rb"(?:\xef\xbb\xbf)?(?:\s|#.*)*+(?:FROM|ARG) ", data) is not None


def _lines(source: Traced) -> Iterator[Traced]:
    return (source.cut(*line.span(1)) for line in re.finditer(r"([^\r\n]*)(?:\r\n?|\n|\Z)", source.text))


def _directives(source: Traced) -> dict[str, Traced]:
    found = {}
    for line in itertools.islice(_lines(source), int(source.text.startswith("#!")), None):
        if not (match := _DIRECTIVE.fullmatch(line.text)):
            break
        found[match[1].lower()] = line.cut(*match.span(2))
    return found


def _is_skipped(line: Traced) -> bool:
    return line.text.lstrip()[:1] in ("", "#")


def _joined(first: Traced, lines: Iterator[Traced], escape: str) -> Traced:
    parts, line = [], first
    while (text := line.text.rstrip(" \t")).endswith(escape) and not text.endswith(escape * 2):
        parts.append(line.cut(0, len(text) - 1))
        line = next((following for following in lines if not _is_skipped(following)), Traced())
    return Traced.join([*parts, line])


def _skip_heredocs(line: Traced, words: list[str], lines: Iterator[Traced]) -> None:
    for match in filter(None, map(_HEREDOC.fullmatch, words)):
        terminator = re.sub(r"""["'\\]""", "", match[2])
        if not any(body.text.lstrip("\t" if match[1] else "") == terminator for body in lines):
            raise BadDockerfile(f"the heredoc `{terminator}` is not closed", line)


def parse_dockerfile(source: Traced) -> Dockerfile:
    """Keeps the instructions that can name an image. Raises BadDockerfile."""
    if len(source.text) > MAX_CHARACTERS:
        raise BadDockerfile(f"is longer than the limit of {MAX_CHARACTERS:,} characters", source.cut(0, 1))
    directives = _directives(source)
    escape = "`" if directives.get("escape", Traced()).text == "`" else "\\"
    instructions, lines = [], _lines(source)
    for first in lines:
        if _is_skipped(first):
            continue
        if first.text.startswith("<<<<<<< "):
            raise BadDockerfile("holds merge conflict markers", first)
        line = _joined(first, lines, escape)
        words = list(_WORD.finditer(line.text))
        if words and words[0][0].upper() == "ONBUILD":
            del words[0]
        keyword = words.pop(0)[0].upper() if words else ""
        if keyword in ("RUN", "COPY", "ADD"):
            _skip_heredocs(line, [word[0] for word in words], lines)
            del words[next((i for i, word in enumerate(words) if not word[0].startswith("--")), len(words)) :]
        elif keyword not in ("FROM", "ARG"):
            continue
        if keyword == "FROM" and all(word[0].startswith("--") for word in words):
            raise BadDockerfile("FROM names no image", line)
        if words:
            instructions.append(Instruction(keyword, [line.cut(*word.span()) for word in words]))
    return Dockerfile(directives.get("syntax"), instructions)


def _unquoted(word: Traced) -> Traced:
    quotes = [match.span() for match in re.finditer("[\"']", word.text)]
    ends = [0, *(offset for span in quotes for offset in span), len(word.text)]
    return Traced.join(word.cut(start, end) for start, end in zip(ends[::2], ends[1::2], strict=True))


def _evaluated(word: Traced, variables: Mapping[str, Traced]) -> Traced:
    if literal := re.fullmatch(r"'([^']*)'", word.text):
        return word.cut(*literal.span(1))
    return expand_or_unknown(_unquoted(word), variables.get, patterns=True)


def _global_arguments(dockerfile: Dockerfile, given: Mapping[str, Traced]) -> dict[str, Traced]:
    variables = {
        f"{side}{name}": first.words[0].stand_in(value, "implied")
        for first in dockerfile.instructions[:1]
        for side in ("BUILD", "TARGET")
        for name, value in _PLATFORM.items()
    }
    for instruction in dockerfile.instructions:
        if instruction.keyword != "ARG":
            break
        for word in instruction.words:
            name, equals, _ = word.text.partition("=")
            if name in given:
                variables[name] = given[name]
            elif equals:
                variables[name] = _evaluated(word.cut(len(name) + 1), variables)
    return variables


def _sources(instruction: Instruction) -> Iterator[Traced]:
    for flag in map(_unquoted, instruction.words):
        if match := re.match(r"--from=(.+)|--mount=(?:.*,)?(?i:from)=([^,]+)", flag.text):
            yield flag.cut(*match.span(match.lastindex or 0))


def pulls(dockerfile: Dockerfile, arguments: Mapping[str, Traced]) -> list[Pull]:
    """For a build with these `--build-arg` values, on linux/amd64. Stages and `scratch` are left out."""
    variables = _global_arguments(dockerfile, arguments)
    stages, bases, sources = {"scratch"}, [], []
    for instruction in dockerfile.instructions:
        if instruction.keyword == "FROM":
            written, *rest = (word for word in instruction.words if not word.text.startswith("--"))
            image, stage = _evaluated(written, variables), rest[1].text if len(rest) > 1 else ""
            if image.without_unset().text.lower() not in stages:
                bases.append(Pull(image, written, "FROM", stage))
            stages.update([stage.lower()] if stage else [])
        elif instruction.keyword != "ARG":
            sources += [Pull(source, source, instruction.keyword) for source in _sources(instruction)]
    return bases + [s for s in sources if s.image.text.lower() not in stages and not s.image.text.isdigit()]
