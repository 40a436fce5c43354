"""Calls, imports and text that are forbidden under a path."""

import itertools
import os
import sys
from collections import defaultdict
from importlib.util import find_spec

from greenproof.core.baseline import BASELINE_FILE
from greenproof.core.cache import cached_map
from greenproof.core.finding import Finding, Judgement, Place, Problem, Unjudged, counted
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.core.settings.hygiene import Ban

Hit = tuple[str, Place]  # the banned name or pattern, and where it is
Bans = dict[str, dict[str, Ban]]  # by file, then by name or pattern
_PYTHON = (".py", ".pyi", ".pyw", ".ipynb")
_FILES_PER_RUFF = 200  # a command line has a limit


def _api_hits(root: str, apis: list[str], paths: list[str], *contents: bytes) -> list[Hit | Problem]:
    from greenproof.guards.hygiene.banned_api import find_apis

    return find_apis(root, apis, dict(zip(paths, contents, strict=True)))


def _text_hits(path: str, data: bytes, patterns: list[str]) -> list[Hit]:
    from greenproof.guards.hygiene.banned_text import find_text

    return find_text(path, data, patterns)


def _covered(project: Project, ban: Ban) -> list[str]:
    own = (project.settings_file.path, BASELINE_FILE)
    return [
        path
        for path in project.files
        if (path.endswith(_PYTHON) if ban.api else path not in own)
        and path_matches(path, ban.path)
        and not path_matches(path, ban.spared)
    ]


def _read(project: Project, paths: list[str], judgement: Judgement) -> dict[str, bytes]:
    contents = {}
    for path in paths:
        try:
            contents[path] = project.data(path)
        except Unjudged as error:
            judgement.problems.append(error.problem)
    return contents


def _ruff_stamp() -> str:
    spec = find_spec("ruff")
    return str(os.stat(spec.origin).st_mtime_ns) if spec and spec.origin else ""


def _find_apis(project: Project, bans: Bans, contents: dict[str, bytes]) -> list[Hit | Problem]:
    """ruff names one ban for each place, so files go to it in groups that have the same bans."""
    groups = defaultdict(list)
    for path, apis in bans.items():
        if any(api.rpartition(".")[2].encode() in contents.get(path, b"") for api in apis):
            groups[tuple(apis)].append(path)
    jobs = [
        (str(project.root), list(apis), batch, *(contents[path] for path in batch))
        for apis, paths in groups.items()
        for batch in (paths[i : i + _FILES_PER_RUFF] for i in range(0, len(paths), _FILES_PER_RUFF))
    ]
    kind = list[Hit | Problem]
    results = cached_map(
        project.root, "hygiene-api", _api_hits, jobs, kind, salt=_ruff_stamp(), pool_bytes=sys.maxsize
    )
    return [item for result in results for item in (result if isinstance(result, list) else [result])]


def _find_text(project: Project, bans: Bans, contents: dict[str, bytes]) -> list[Hit | Problem]:
    jobs = [(path, contents[path], list(patterns)) for path, patterns in bans.items() if path in contents]
    results = cached_map(project.root, "hygiene-text", _text_hits, jobs, list[Hit], pool_bytes=50 << 20)
    return [item for result in results for item in (result if isinstance(result, list) else [result])]


def _finding(ban: Ban, place: Place) -> Finding:
    if ban.api:
        return Finding(
            "hygiene/banned-api", f"`{ban.api}` is banned in {ban.path}", place, ban.reason, ban.api
        )
    message = f"text that matches `{ban.text}` is banned in {ban.path}"
    return Finding("hygiene/banned-text", message, place, ban.reason, ban.text or "")


def judge_bans(project: Project, judgement: Judgement) -> str:
    apis: Bans = defaultdict(dict)
    texts: Bans = defaultdict(dict)
    for index, ban in enumerate(project.settings.hygiene.ban):
        if not (paths := _covered(project, ban)):
            cause = f"`{ban.path}` matches no {'Python ' if ban.api else ''}file, so this ban checks nothing"
            place = project.setting_place("hygiene", "ban", index, "path")
            judgement.problems.append(Problem(cause, place, "correct the path, or remove the ban"))
        for path in paths:
            (apis if ban.api else texts)[path].setdefault(ban.api or ban.text or "", ban)
    contents = _read(project, list(dict.fromkeys(itertools.chain(apis, texts))), judgement)
    for bans, find in ((apis, _find_apis), (texts, _find_text)):
        for hit in find(project, bans, contents) if bans else ():
            if isinstance(hit, Problem):
                judgement.problems.append(hit)
            else:
                judgement.findings.append(_finding(bans[hit[1].path][hit[0]], hit[1]))
    return f"{counted(len(project.settings.hygiene.ban), 'ban')} on {counted(len(contents), 'file')}"
