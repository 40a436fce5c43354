"""`greenproof cassettes scrub` and `review`."""

import argparse
import os
import re
import sys
from datetime import timedelta

from greenproof.core.files import write_atomically
from greenproof.core.finding import Problem, Unjudged, counted
from greenproof.core.git import git_answer
from greenproof.core.project import Project
from greenproof.guards.cassettes import HEADER, PERSONAL, SECRET
from greenproof.guards.cassettes.files import REVIEW_SUFFIX, cassette_paths, is_excused, may_be_cassette
from greenproof.guards.cassettes.reviews import Review, content_hash, judge_review, read_review, write_review
from greenproof.guards.cassettes.scrub import Scrubbed, scrub
from greenproof.report.terminal import printable

_MOST_DAYS = 3650
_STATED_VERSIONS = (
    rb"(?i)(?:api|anthropic|openai|stripe)-version[\"']?[:=][\s\[\"'-]*(\d{4}-\d\d-\d\d(?:-preview)?)\b",
    rb"(?i)ur[il][\"']?:\s*[\"']?https?://\S*?/(v\d{1,2}(?:alpha|beta)?\d?)/",
)


def _days(text: str) -> int:
    if not text.isdecimal() or int(text) > _MOST_DAYS:
        raise argparse.ArgumentTypeError(f"give a number from 0 to {_MOST_DAYS}")
    return int(text)


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    scrubbing = actions.add_parser("scrub", help="replace secrets and personal data with placeholders")
    scrubbing.add_argument(
        "paths", nargs="*", metavar="PATH", help="files or folders (default: every cassette)"
    )
    scrubbing.set_defaults(action=_scrub)
    reviewing = actions.add_parser("review", help="record that you have read cassettes")
    add = reviewing.add_argument
    add("paths", nargs="*", metavar="PATH", help="files or folders (default: those with no valid review)")
    add("--reviewer", metavar="NAME", help="default: git's user.name")
    add("--api-version", metavar="VERSION", help="the provider's (default: what the cassette states)")
    add("--days", type=_days, default=180, help="until the review expires (default: 180)")
    reviewing.set_defaults(action=_review)


def _chosen(project: Project, names: list[str]) -> list[str]:
    """A folder stands for the cassettes in it. A file that is named is taken as one."""
    known = cassette_paths(project)
    chosen = []
    for name in names:
        path = project.relative(os.path.abspath(name))
        below = [p for p in known if path == "." or p.startswith(f"{path}/")]
        if not (found := [path] if project.is_file(path) and may_be_cassette(path) else below):
            raise Unjudged(f"{name} is not a cassette and holds none", fix="check `paths` under [cassettes]")
        chosen += found
    return list(dict.fromkeys(chosen)) if names else known


def _say(project: Project, path: str, text: str) -> None:
    print(printable(f"{os.path.relpath(project.root / path)}: {text}"))


def _complain(problem: Problem) -> None:
    fix = f"\n   = fix: {printable(problem.fix)}" if problem.fix else ""
    print(f"greenproof: {printable(str(problem))}{fix}", file=sys.stderr)


def _scrubbed(project: Project, path: str) -> Scrubbed:
    ignored = [rule for rule in (SECRET, PERSONAL, HEADER) if is_excused(project, rule, path)]
    return scrub(path, project.data(path), tuple(project.settings.cassettes.allow_headers), ignored)


def _scrub(project: Project, args: argparse.Namespace) -> int:
    paths, written, failed = _chosen(project, args.paths), [], False
    for path in paths:
        try:
            if not (result := _scrubbed(project, path)).replaced:
                continue
            write_atomically(project.root / path, result.data)
        except Unjudged as error:
            _complain(error.problem)
            failed = True
            continue
        written.append(result)
        _say(project, path, f"replaced {counted(result.replaced, 'value')}")
        for advice in result.advice:
            print(f"   = {advice}")
        if project.is_file(path + REVIEW_SUFFIX):
            print("   = it needs a new review")
    print(f"scrubbed {len(written):,} of {counted(len(paths), 'cassette')}")
    if any(result.had_secret for result in written):
        print("A key that was ever committed is still in git's history: revoke it.")
    return 2 if failed else 0


def _needs_review(project: Project, path: str) -> bool:
    try:
        review = read_review(project, path)
    except Unjudged:
        return True
    return not review or bool(judge_review(review, path, content_hash(project.data(path)), project.today))


def _api_version(path: str, data: bytes) -> str:
    for pattern in _STATED_VERSIONS:
        if versions := set(re.findall(pattern, data)):
            return b", ".join(sorted(versions)).decode()
    raise Unjudged(f"{path} states no API version", fix="pass --api-version")


def _review(project: Project, args: argparse.Namespace) -> int:
    reviewer = args.reviewer or git_answer(project.root, "config", "user.name") or ""
    if not reviewer.strip():
        raise Unjudged("git has no user.name to record as the reviewer", fix="pass --reviewer")
    paths = [path for path in _chosen(project, args.paths) if args.paths or _needs_review(project, path)]
    expires, code = project.today + timedelta(args.days), 0
    for path in paths:
        try:
            if (result := _scrubbed(project, path)).replaced:
                _say(project, path, "not reviewed, as it still has findings: run greenproof cassettes scrub")
                code = max(code, 1)
                continue
            version = (args.api_version or "").strip() or _api_version(path, result.data)
            write_review(
                project, path, Review(1, content_hash(result.data), reviewer, project.today, version, expires)
            )
            _say(project, path, f"reviewed by {reviewer} for API {version}, until {expires}")
        except Unjudged as error:
            _complain(error.problem)
            code = 2
    if not paths:
        print("no cassette needs a review")
    return code


def run(args: argparse.Namespace) -> int:
    code: int = args.action(Project(), args)
    return code
