"""`greenproof images list | pin | verify`."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from greenproof.core.finding import Place, Problem, counted
from greenproof.core.project import Project
from greenproof.formats.containers.reference import Reference
from greenproof.formats.secrets import redact
from greenproof.guards.images.inventory import Entry, Inventory, take_inventory
from greenproof.guards.images.listing import list_images
from greenproof.guards.images.pinning import what_to_pin, write_plan
from greenproof.guards.images.rewrite import plan_edits
from greenproof.guards.images.rules import brief, broken_modules
from greenproof.report.terminal import Paint, printable
from greenproof.report.text import TextReport

if TYPE_CHECKING:
    from greenproof.guards.images.registry.lookups import Answer

_GOOD = ("ok", "pinned", "built")
_VERDICTS = {
    "ok": "",
    "moved": "the digest exists, but the tag has moved to {digest}",
    "tag-gone": "the digest exists, but the tag does not",
    "missing": "the registry does not have this digest",
    "unknown": "{cause}",
}


def _seconds(text: str) -> float:
    if not 0 < float(text) <= 3600:
        raise argparse.ArgumentTypeError("must be above 0 and at most 3600")
    return float(text)


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, dest="action", metavar="ACTION")
    listing = actions.add_parser("list", help="show each image, where it is used and whether the uses agree")
    pin = actions.add_parser("pin", help="resolve tags at their registries and write name:tag@digest")
    verify = actions.add_parser("verify", help="ask whether each digest exists and whether its tag has moved")
    pin.add_argument(
        "--update", action="store_true", help="also move existing digests to where their tags point"
    )
    pin.add_argument("--dry-run", action="store_true", help="write nothing")
    verify.add_argument("--allow-moved", action="store_true", help="fail only for a digest that is missing")
    for action in (listing, verify):
        action.add_argument("--format", choices=("text", "json"), default="text")
    for action in (pin, verify):
        action.add_argument(
            "--timeout", type=_seconds, default=20, metavar="SECONDS", help="per request (default: 20)"
        )


def _where(project: Project, place: Place) -> str:
    return f"{os.path.relpath(project.root / place.path)}:{place.line}"


def _say(state: str, text: str, indent: str = "") -> None:
    label = Paint(sys.stdout)("green" if state in _GOOD else "red", f"{state:<12}")
    print(f"{indent}{label} {printable(text)}")


def _say_problems(project: Project, problems: Iterable[Problem]) -> None:
    report = TextReport(project.root, Paint(sys.stderr))
    for problem in problems:
        print(*report.problem(problem, "could not judge"), sep="\n", file=sys.stderr)


def _print_json(**members: Any) -> None:
    print(json.dumps({"version": 1, **members}, indent=2, default=msgspec.to_builtins))


def _ask(
    question: Callable[..., "Answer"], references: Collection[Reference], timeout: float
) -> dict[Reference, "Answer"]:
    from greenproof.guards.images.registry.lookups import ask_all

    total = len(set(references))
    if sys.stderr.isatty():
        from tqdm import tqdm

        with tqdm(total=total, unit="image", leave=False) as bar:
            return ask_all(question, references, timeout, bar.update)
    if total:
        print(f"asking about {counted(total, 'image')}", file=sys.stderr)
    return ask_all(question, references, timeout, lambda: None)


def _list(project: Project, inventory: Inventory, args: argparse.Namespace) -> int:
    images = list_images(project, inventory)
    if args.format == "json":
        _print_json(images=images)
        return 0
    for image in images:
        verdict = "" if len(image.uses) == 1 else ", which agree" if image.agree else ", which DIFFER"
        name = Paint(sys.stdout)("bold", printable(image.repository))
        print(f"{name}: {counted(len(image.uses), 'use')}{verdict}")
        for row in image.uses:
            where = _where(project, Place(row.path, row.line))
            _say(row.state, f"{brief(row.reference)}  {where}  {', '.join(row.used_by[:3])}", indent="  ")
    print(
        f"{counted(len(images), 'image')}, of which the uses of {sum(not i.agree for i in images):,} differ"
    )
    return 0


def _report_pin(project: Project, entry: Entry, reference: Reference) -> None:
    _say("pinned", f"{reference}  {_where(project, entry.place)}")
    for warning in broken_modules(entry):
        _say("warning", f"{_where(project, warning.place)}: {warning.message}")


def _pin(project: Project, inventory: Inventory, args: argparse.Namespace) -> int:
    from greenproof.guards.images.registry.lookups import resolve_tag

    wanted = what_to_pin(project, inventory, update=args.update)
    answers = _ask(resolve_tag, wanted.asked.values(), args.timeout)
    resolved = {e: replace(r, digest=answers[r].digest) for e, r in wanted.asked.items() if answers[r].digest}
    pins = {entry: pin for entry, pin in (wanted.copied | resolved).items() if pin != entry.reference}
    plan = plan_edits(project, inventory, pins)
    failures = {} if args.dry_run else write_plan(project, plan)
    done = {entry for entry, edits in plan.items() if not any(edit.path in failures for edit in edits)}
    left = [(e, "not written", f"write {pin} yourself") for e, pin in pins.items() if e not in done]
    left += [
        (e, "not pinned", f"{brief(redact(e.image.text))} is invalid or cannot be worked out")
        for e in wanted.unreadable
    ]
    left += [
        (entry, "not pinned", f"{reference}: {answers[reference].cause or 'the registry has no such tag'}")
        for entry, reference in wanted.asked.items()
        if entry not in resolved
    ]
    for entry in filter(done.__contains__, inventory.entries):
        _report_pin(project, entry, pins[entry])
    for entry, state, why in left:
        _say(state, f"{_where(project, entry.place)}: {why}")
    print(
        f"{'would pin' if args.dry_run else 'pinned'} {counted(len(done), 'reference')}, {len(left):,} left"
    )
    _say_problems(project, dict.fromkeys(failures.values()))
    return (
        2 if failures or any(answer.status == "unknown" for answer in answers.values()) else int(bool(left))
    )


def _verify(project: Project, inventory: Inventory, args: argparse.Namespace) -> int:
    from greenproof.guards.images.registry.lookups import verify_pin

    places: dict[Reference, list[str]] = {}
    for entry in inventory.entries:
        if entry.reference and entry.reference.digest:
            places.setdefault(entry.reference, []).append(_where(project, entry.place))
    answers = _ask(verify_pin, places, args.timeout)
    unpinned = sum(not (e.reference and e.reference.digest) and not e.is_frontend for e in inventory.entries)
    if args.format == "json":
        rows = [
            {"reference": str(r), **msgspec.to_builtins(a), "places": places[r]} for r, a in answers.items()
        ]
        _print_json(images=rows, unpinned=unpinned)
    else:
        for reference, answer in answers.items():
            verdict = _VERDICTS[answer.status].format(digest=answer.digest, cause=answer.cause)
            _say(answer.status, f"{brief(reference)}  {places[reference][0]}  {verdict}".rstrip())
        good = sum(answer.status == "ok" for answer in answers.values())
        print(
            f"{good:,} of {counted(len(answers), 'digest')} ok; {counted(unpinned, 'reference')} without one"
        )
    if not answers:
        _say_problems(project, [Problem("no reference has a digest to verify", fix="greenproof images pin")])
    accepted = ("ok", "moved", "tag-gone") if args.allow_moved else ("ok",)
    faults = {answer.status for answer in answers.values()}.difference(accepted)
    return 2 if "unknown" in faults or not answers else int(bool(faults))


def run(args: argparse.Namespace) -> int:
    project = Project()
    inventory = take_inventory(project)
    code = {"list": _list, "pin": _pin, "verify": _verify}[args.action](project, inventory, args)
    _say_problems(project, inventory.problems)
    return 2 if inventory.problems else code
