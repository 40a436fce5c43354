"""Findings about the references of an inventory."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

from msgspec.structs import replace

from greenproof.core.finding import Finding, Place, Related, counted
from greenproof.core.globs import path_matches
from greenproof.core.project import Project
from greenproof.formats.containers.reference import (
    Reference,
    parse_reference,
    reference_or_none,
    split_reference,
)
from greenproof.formats.traced import Piece, place_at
from greenproof.guards.images import RULES
from greenproof.guards.images.agreement import compare
from greenproof.guards.images.bindings import bound_services
from greenproof.guards.images.inventory import Entry, Inventory, is_in_checkout
from greenproof.guards.images.rewrite import plan_edits

FIX, PIN = "greenproof check images --fix", "greenproof images pin"
MAX_RELATED = 5

Slot = tuple[Place, str, str]  # a use, a repository, and the file that spells out its name


def brief(text: object) -> str:
    """A reference with its digest shortened."""
    name, tag, digest = split_reference(str(text))
    return (name + tag)[:300] + (f"{digest[:20]}..." if len(digest) > 20 else digest)


def is_let_through(project: Project, rule: str, entry: Entry) -> bool:
    """Whether the rule is off, or waived for the entry's file."""
    waivers = (
        w for w in project.settings.waiver if w.rule == rule and (w.expires or date.max) >= project.today
    )
    return project.settings.rules.get(rule, RULES[rule.partition("/")[2]].severity) == "off" or any(
        waiver.path is None or path_matches(entry.place.path, waiver.path) for waiver in waivers
    )


def _used_at(entry: Entry, place: Place) -> tuple[Related, ...]:
    elsewhere = (use for use in entry.uses if (use.site.path, use.site.line) != (place.path, place.line))
    sites = {
        use.site: use.what
        for use in elsewhere
        if use.what != entry.uses[0].what or use.site.path != place.path
    }
    return tuple(Related(site, f"used by {what}") for site, what in sites.items())[:MAX_RELATED]


class Rules:
    def __init__(self, project: Project, inventory: Inventory) -> None:
        self.project, self.inventory = project, inventory
        self.comparisons = compare(project, inventory)
        self.tags_at: dict[Slot, set[str]] = defaultdict(set)
        for entry, comparison in self.comparisons.items():
            for slot in self._slots(entry):
                self.tags_at[slot].add(comparison.reference.tag)
        wanted = {
            entry: comparison.target
            for entry, comparison in self.comparisons.items()
            if comparison.target and (comparison.same_tag or not self._matrix(entry))
        }
        self.plan = plan_edits(project, inventory, wanted)
        self.bound = {service for entry in inventory.entries for service in bound_services(project, entry)}
        self.used = {e.reference.repository for e in inventory.entries if e.reference and not e.is_canonical}

    def _slots(self, entry: Entry) -> list[Slot]:
        repository = self.comparisons[entry].reference.repository
        return [(use.site, repository, entry.place.path) for use in entry.uses]

    def _matrix(self, entry: Entry) -> Slot | None:
        """Where several versions of this entry's repository are taken. `--fix` would make them one."""
        return next((slot for slot in self._slots(entry) if len(self.tags_at[slot]) > 1), None)

    def _is_foreign(self, entry: Entry) -> bool:
        """In another checkout, and of no concern to this one."""
        if not entry.is_canonical or self.bound.intersection(entry.services):
            return False
        name = entry.image.cut(0, len(split_reference(entry.image.text)[0]))
        named = None if name.gaps else reference_or_none(name.text)
        return bool(
            named and named.repository not in self.used and not is_in_checkout(self.project, entry.place.path)
        )

    def _finding(self, rule: str, entry: Entry, message: str, fix: str) -> Finding:
        key = str(entry.reference or entry.image.text)
        related, warns = _used_at(entry, entry.place), self._is_foreign(entry)
        return Finding(f"images/{rule}", message, entry.place, fix, key, related, only_warns=warns)

    def _unreadable(self, entry: Entry) -> Finding:
        what, text = entry.uses[0].what, brief(entry.image.text)
        if gaps := entry.image.gaps:
            why = "has no value" if gaps[0].kind == "unset" else "is known only at run time"
            message = f"the image of {what} cannot be worked out: {gaps[0].text[:80]} {why}"
            return self._finding(
                "unresolvable", entry, message, "write a pinned reference, or give one as the default"
            )
        try:
            parse_reference(entry.image.text)
        except ValueError as error:
            text = f"`{text}` is not an image reference: {error}"
        return self._finding("invalid", entry, text, "write it as name:tag@sha256:<64 digits>")

    def _how_to_copy(self, entry: Entry) -> str:
        comparison = self.comparisons[entry]
        if entry in self.plan:
            return FIX
        if self._matrix(entry) and not comparison.same_tag:
            return "if these versions are kept on purpose, waive images/drift for this file"
        if comparison.target:
            return f"write {comparison.target}"
        if len(comparison.choices.references) > 1:
            return "copy one of compose's references"
        return f"pin compose's image, then run {FIX}"

    def _compose_has(self, entry: Entry) -> tuple[Related, ...]:
        comparison = self.comparisons[entry]
        others = (comparison.choices.first_entry[other] for other in comparison.closest[:MAX_RELATED])
        return tuple(Related(e.place, f"{e.uses[0].what} runs {brief(e.reference)}") for e in others)

    def _unpinned(self, entry: Entry, reference: Reference) -> Finding:
        rule = "unpinned-frontend" if entry.is_frontend else "unpinned"
        message = f"{reference} has no digest, so its tag can be moved"
        comparison = self.comparisons.get(entry)
        if comparison and not comparison.drifts and comparison.target and comparison.target.digest:
            related = self._compose_has(entry) + _used_at(entry, entry.place)
            fix, edits = self._how_to_copy(entry), self.plan.get(entry, ())
            return Finding(f"images/{rule}", message, entry.place, fix, str(reference), related, edits)
        if entry.image.pieces[0].kind == "implied" and len(entry.image.pieces) == 1:
            message = f"{entry.uses[0].what} takes {reference}, which has no digest"
            return self._finding(rule, entry, message, "pass the image as name:tag@digest")
        return self._finding(rule, entry, message, PIN)

    def _drift(self, entries: list[Entry]) -> Finding:
        entry, place = entries[0], entries[0].place
        edits = tuple(edit for each in entries for edit in self.plan.get(each, ()))
        if edits and all(edit.path != place.path for edit in edits):
            place = place_at(self.project, Piece("", edits[0].path, edits[0].start))
        versions = ", ".join(brief(each.reference) for each in entries[:MAX_RELATED])
        use, fault = entry.uses[0], "is not the image that compose runs"
        if all(self.comparisons[each].same_digest for each in entries):
            fault = "has compose's digest, but not its tag"
        is_constant = use.what in use.names and use.site.path.endswith(".py")
        return Finding(
            "images/drift",
            f"{use.what} {fault}: it is {versions}"
            if is_constant
            else f"{use.what} uses {versions}, which {fault}",
            place,
            self._how_to_copy(entry),
            " ".join(sorted(str(each.reference) for each in entries)),
            self._compose_has(entry) + _used_at(entry, place),
            edits,
        )

    def _drift_covers_pin(self, entry: Entry) -> bool:
        """Mending the drift brings the digest, unless compose has none or the drift is let through."""
        comparison = self.comparisons.get(entry)
        return bool(
            comparison
            and comparison.drifts
            and comparison.choices.are_pinned
            and not is_let_through(self.project, "images/drift", entry)
            and self.project.settings.rules.get("images/drift") != "warning"
        )

    def findings(self) -> Iterator[Finding]:
        drifting: dict[object, list[Entry]] = defaultdict(list)
        by_place: dict[object, list[Finding]] = defaultdict(list)
        for entry in self.inventory.entries:
            if not entry.reference:
                finding = self._unreadable(entry)
                by_place[entry.place, finding.rule, finding.fix].append(finding)
                continue
            if entry in self.comparisons and self.comparisons[entry].drifts:
                drifting[self._matrix(entry) or entry].append(entry)
            if not entry.reference.digest and not self._drift_covers_pin(entry):
                finding = self._unpinned(entry, entry.reference)
                by_place[entry if finding.edits else (entry.place, finding.rule, finding.fix)].append(finding)
            yield from broken_modules(entry) if entry.reference.digest else ()
        yield from map(_as_one, by_place.values())
        yield from map(self._drift, drifting.values())


def _as_one(findings: list[Finding]) -> Finding:
    """For the values of one expression, as over a matrix."""
    first, *others = findings
    more = f" (and {counted(len(others), 'more value')} here)" if others else ""
    return replace(first, message=first.message + more, key=" ".join(sorted(f.key for f in findings)))


def broken_modules(entry: Entry) -> Iterator[Finding]:
    for use in entry.uses:
        if use.digest_breaks:
            message = (
                f"Testcontainers reads the version after the last colon, so with a digest {use.digest_breaks}"
            )
            fix = "start the image with DockerContainer, or keep the tag and waive images/unpinned"
            yield Finding("images/digest-breaks-module", message, use.site, fix)
