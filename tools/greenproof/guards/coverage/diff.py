"""Which statements differ from the base. They compare as tokens, without comments or wrapping."""

import difflib
import io
import tokenize
from collections.abc import Iterator

from greenproof.core.cache import cached_map
from greenproof.core.git import git, git_paths
from greenproof.core.project import Project, once
from greenproof.formats.layout import source_files
from greenproof.guards.coverage.analysis import source_text

Statement = tuple[int | str, ...]  # its depth, then its tokens
_EXACT_DIFF_STATEMENTS = 3000  # past this, difflib skips the commonest statements to stay quick
_LAYOUT = frozenset({tokenize.COMMENT, tokenize.NL, tokenize.ENDMARKER})


def _statements(data: bytes) -> Iterator[tuple[int, Statement]]:
    depth, first = 0, 0
    words: list[str] = []
    for kind, text, start, _, _ in tokenize.generate_tokens(io.StringIO(source_text(data)).readline):
        if kind == tokenize.NEWLINE:
            yield first, (depth, *words)
            first, words = 0, []
        elif kind in (tokenize.INDENT, tokenize.DEDENT):
            depth += 1 if kind == tokenize.INDENT else -1
        elif kind not in _LAYOUT:
            first = first or start[0]
            words.append(text)


def _shared_start(old: list[Statement], new: list[Statement]) -> int:
    return next(
        (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
    )


def changed_statements(before: bytes, after: bytes) -> list[int]:
    found = list(_statements(after))
    new = [statement for _, statement in found]
    try:
        old = [statement for _, statement in _statements(before)]
    except (tokenize.TokenError, SyntaxError):
        old = []
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > _EXACT_DIFF_STATEMENTS)
    spans = (range(start, end) for tag, _, _, start, end in matcher.get_opcodes() if tag != "equal")
    return [found[head + index][0] for span in spans for index in span]


def _blobs(project: Project, names: list[str]) -> Iterator[bytes]:
    stream = io.BytesIO(
        git(project.top, "cat-file", "--batch", stdin="".join(f"{n}\n" for n in names).encode())
    )
    for _ in names:
        size = stream.readline().split()[-1]
        yield stream.read(int(size) + 1)[:-1] if size.isdigit() else b""


def _tracked_changes(project: Project, commit: str) -> Iterator[tuple[str | None, str]]:
    """Each changed file's present path, or None if it is gone, and its blob in the base."""
    options = ("--raw", "-z", "--no-abbrev", "--no-relative", "--no-ext-diff", "--find-renames", "-l5000")
    fields = iter(git_paths(project.top, "diff", *options, commit, "--", "*.py", "*.pyw"))
    for record in fields:
        _, _, blob, _, status = record.split()
        path = [next(fields) for _ in range(2 if status[0] in "RC" else 1)][-1]
        yield None if status == "D" else project.relative(project.top / path), blob


def _take_likeliest(data: bytes, removed: dict[bytes, set[bytes]]) -> bytes:
    """The removed file that an untracked one was, if half their lines agree, as git would say."""
    lines = set(data.splitlines())
    likeness = {old: len(lines & had) / max(len(lines), len(had), 1) for old, had in removed.items()}
    best = max(likeness, key=likeness.__getitem__, default=b"")
    if likeness.get(best, 0) < 0.5:
        return b""
    del removed[best]
    return best


@once
def earlier_versions(project: Project) -> dict[str, bytes]:
    """Each source file that differs from the base, as it was there, under its present name."""
    if project.base is None:
        return {}
    commit, sources = project.base.commit, set(source_files(project, project.settings.coverage.source))
    listed = git_paths(
        project.root, "ls-files", "-z", "--others", "--exclude-standard", "--", "*.py", "*.pyw"
    )
    untracked = [path for path in listed if path in sources]
    changes = [c for c in _tracked_changes(project, commit) if c[0] in sources or (untracked and not c[0])]
    blobs = list(
        zip((path for path, _ in changes), _blobs(project, [blob for _, blob in changes]), strict=True)
    )
    removed = {data: set(data.splitlines()) for path, data in blobs if not path}
    return {path: data for path, data in blobs if path} | {
        path: _take_likeliest(project.data(path), removed) for path in untracked
    }


def changed_lines(project: Project, sources: dict[str, bytes]) -> dict[str, set[int]]:
    """The first line of each statement in `sources` that is not as it was in the base."""
    earlier = {path: data for path, data in earlier_versions(project).items() if path in sources}
    jobs = [(data, sources[path]) for path, data in earlier.items()]
    found = cached_map(project.root, "coverage-changes", changed_statements, jobs, list[int])
    return {path: set(lines) for path, lines in zip(earlier, found, strict=True) if isinstance(lines, list)}
