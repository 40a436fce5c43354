"""Finding the tests that both passed and failed on one commit."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from greenproof.core.files import STATE_FOLDER, read_bytes
from greenproof.core.finding import Place, Unjudged, counted
from greenproof.core.outcomes import FAILURES, PASSES, Session
from greenproof.core.project import Project
from greenproof.formats.junit import Key, NotJUnit, junit_key, read_junit
from greenproof.formats.pytest_config import folders_of
from greenproof.guards.quarantine.adding import Known, from_failure
from greenproof.guards.quarantine.history import Stored

MAX_RECEIPT_BYTES = 1 << 30


class Verdict(Struct):
    id: str
    failed: int
    passed: int
    commits: list[str]  # those that the counts are about; a report may name none
    known: Known
    is_found: bool  # False when no file of the project fits a report's name for it

    @property
    def reason(self) -> str:
        commits = "one commit" if len(self.commits) == 1 else counted(len(self.commits), "commit")
        return f"Failed {self.failed} of {self.failed + self.passed} runs on {commits}"


class JUnitNames:
    """Maps the project's files forwards to the names that pytest gives them, from any rootdir."""

    def __init__(self, project: Project) -> None:
        self.files: dict[str, set[str]] = defaultdict(set)
        above = project.root.relative_to(project.top).as_posix()
        for path in (path for path in project.files if path.endswith(".py")):
            spellings = [path.removeprefix(f"{folder}/") for folder in folders_of(path)]
            for spelling in [*spellings, f"{above}/{path}"]:
                self.files[junit_key(f"{spelling}::_")[0]].add(path)
        self.files.update(
            {junit_key(f"{path}::_")[0]: {path} for path in project.files if path.endswith(".py")}
        )
        self.known: dict[str, str | None] = {}

    def _owner(self, classname: str) -> str | None:
        parts = classname.split(".")
        for end in range(len(parts), 0, -1):
            if len(paths := self.files.get(".".join(parts[:end]), ())) == 1:
                return "::".join([*paths, *parts[end:]])
        return None

    def test_id(self, key: Key) -> str | None:
        if key[0] not in self.known:
            self.known[key[0]] = self._owner(key[0])
        return (owner := self.known[key[0]]) and f"{owner}::{key[1]}"


def _report_files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for pattern in ("*.xml", "receipt.json", "history/*.json"):
            yield from sorted(path.rglob(pattern))


class Run(Struct):
    """One report, or one session of a receipt."""

    commit: str
    passed: set[Key]
    failed: dict[Key, int]
    source: Path
    session: Session | None = None

    def known_about(self, test: str) -> Known:
        if self.session and test in self.session.failures:
            return from_failure(self.session, test)
        return Known(trace=self.source.as_posix(), commit=self.commit)


def _sessions_in(path: Path) -> list[Session]:
    try:
        return msgspec.json.decode(read_bytes(Path(), str(path), MAX_RECEIPT_BYTES), type=Stored).sessions
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Unjudged(
            f"is cut short or is not a receipt: {error}", Place(str(path)), "leave it out"
        ) from None


def _read_runs(named: list[Path]) -> Iterator[Run]:
    seen: set[str] = set()
    for path in dict.fromkeys(_report_files(named)):
        if path.suffix != ".json":
            try:
                report = read_junit(path)
            except NotJUnit:
                if path in named:
                    raise
                continue  # a folder of reports holds other XML too, such as coverage's
            yield Run(report.commit, report.passed, report.failed, path)
            continue
        for session in _sessions_in(path):
            if not session.id or session.id not in seen:  # a run is in its receipt and in the history
                seen.add(session.id)
                later = [test for test, failure in session.failures.items() if failure.passed_later]
                passed = [test for test, outcome in session.outcomes.items() if outcome in PASSES]
                failed = {
                    junit_key(test): 1 for test, outcome in session.outcomes.items() if outcome in FAILURES
                }
                yield Run(session.revision, set(map(junit_key, passed + later)), failed, path, session)


class Tally:
    """It holds one run at a time, each test's name once, and four bytes for each test and commit."""

    def __init__(self, project: Project) -> None:
        self.names = JUnitNames(project)
        self.runs = 0
        self.numbers: dict[Key, int] = {}
        self.passed: dict[str, array[int]] = {}  # by commit, then by the test's number
        self.failed: dict[Key, Counter[str]] = defaultdict(Counter)  # then by commit
        self.first: dict[Key, Verdict] = {}

    def add(self, run: Run) -> None:
        self.runs += 1
        for key in run.passed.difference(self.numbers):
            self.numbers[key] = len(self.numbers)
        counts = self.passed.setdefault(run.commit, array("I"))
        counts.extend([0] * (len(self.numbers) - len(counts)))
        for number in map(self.numbers.__getitem__, run.passed):
            counts[number] += 1
        recorded = {junit_key(test): test for test in run.session.failures} if run.session else {}
        for key, count in run.failed.items():
            self.failed[key][run.commit] += count
            if key not in self.first or key in recorded:
                test = recorded.get(key) or self.names.test_id(key)
                self.first[key] = Verdict(
                    test or ".".join(key), 0, 0, [], run.known_about(test or ""), bool(test)
                )

    def _passes(self, key: Key, commit: str) -> int:
        number, counts = self.numbers.get(key), self.passed[commit]
        return counts[number] if number is not None and number < len(counts) else 0

    def verdicts(self) -> tuple[list[Verdict], list[Verdict]]:
        """The flaky tests, and the broken ones: those that never passed on a commit where they failed."""
        flaky: list[Verdict] = []
        broken: list[Verdict] = []
        for key, failures in self.failed.items():
            verdict, mixed = self.first[key], [commit for commit in failures if self._passes(key, commit)]
            verdict.commits = mixed or list(failures)
            verdict.failed = sum(failures[commit] for commit in verdict.commits)
            verdict.passed = sum(self._passes(key, commit) for commit in verdict.commits)
            (flaky if mixed else broken).append(verdict)
        return sorted(flaky, key=lambda v: (-v.failed, v.id)), sorted(broken, key=lambda v: v.id)


def tally_of(project: Project, paths: list[Path]) -> Tally:
    """Without paths, of the runs that are recorded in this checkout."""
    state, tally = project.root / STATE_FOLDER, Tally(project)
    for run in _read_runs(paths or [state] * state.is_dir()):
        tally.add(run)
    if not (tally.numbers or tally.failed):
        fix = "name JUnit reports, or run `greenproof run -- pytest` a few times"
        raise Unjudged("found no test results", fix=fix)
    return tally
