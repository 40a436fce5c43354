"""`greenproof cassettes scrub` and `review`."""

import argparse
import os
import sys
from datetime import timedelta

from greenproof.core.finding import Problem, Unjudged, counted
from greenproof.core.git import git_answer
from greenproof.core.project import Project
from greenproof.guards.cassettes.files import (
    REVIEW_SUFFIX,
    cassette_paths,
    excused_rules,
    map_cassettes,
    may_be_cassette,
)
from greenproof.guards.cassettes.reviews import (
    Candidate,
    Review,
    content_hash,
    judge_review,
    read_candidate,
    read_review,
    write_review,
)
from greenproof.guards.cassettes.scrub import Scrubbed, scrub_in_place
from greenproof.report.terminal import printable

_MOST_DAYS = 3650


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


def _scrub(project: Project, args: argparse.Namespace) -> int:
    paths, written, failed = _chosen(project, args.paths), [], False
    results = map_cassettes(
        project,
        paths,
        scrub_in_place,
        Scrubbed,
        lambda path: (excused_rules(project, path), project.root),
        fresh=lambda result: not result.replaced,
    )
    for path, result in results.items():
        if isinstance(result, Problem):
            _complain(result)
            failed = True
            continue
        if not result.replaced:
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
        return not review or bool(judge_review(review, path, content_hash(project.data(path)), project.today))
    except Unjudged:
        return True


def _review_one(
    project: Project, path: str, cassette: Candidate, reviewer: str, args: argparse.Namespace
) -> int:
    if cassette.needs_scrub:
        _say(project, path, "not reviewed, as it still has findings: run greenproof cassettes scrub")
        return 1
    if not (version := (args.api_version or "").strip() or cassette.api_version):
        _complain(Problem(f"{path} states no API version", fix="pass --api-version"))
        return 2
    expires = project.today + timedelta(args.days)
    write_review(project, path, Review(1, cassette.sha256, reviewer, project.today, version, expires))
    _say(project, path, f"reviewed by {reviewer} for API {version}, until {expires}")
    return 0


def _review(project: Project, args: argparse.Namespace) -> int:
    reviewer = args.reviewer or git_answer(project.root, "config", "user.name") or ""
    if not reviewer.strip():
        raise Unjudged("git has no user.name to record as the reviewer", fix="pass --reviewer")
    paths = [path for path in _chosen(project, args.paths) if args.paths or _needs_review(project, path)]
    found = map_cassettes(
        project, paths, read_candidate, Candidate, lambda path: (excused_rules(project, path),)
    )
    code = 0
    for path, cassette in found.items():
        if isinstance(cassette, Problem):
            _complain(cassette)
            code = 2
        else:
            code = max(code, _review_one(project, path, cassette, reviewer, args))
    if not paths:
        print("no cassette needs a review")
    return code


def run(args: argparse.Namespace) -> int:
    code: int = args.action(Project(), args)
    return code
