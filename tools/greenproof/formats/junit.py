"""JUnit XML reports, read as a stream."""

import re
from collections import Counter
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.core.outcomes import COMMIT_PROPERTY, MASKED_PREFIX

Key = tuple[str, str]  # a test case's `classname` and `name`
_COMMIT_PROPERTIES = frozenset(
    {COMMIT_PROPERTY, "commit", "commit_sha", "git.commit", "git_commit", "git_sha", "github_sha", "sha"}
    | {"ci_commit_sha", "git.commit.sha", "revision"}
)
_FAILURES = frozenset({"failure", "error", "rerunFailure", "rerunError"})
_FAILURES_BEFORE_A_PASS = frozenset({"flakyFailure", "flakyError"})  # Surefire's and Gradle's
_PASSED_LATER = "passed only on a later try"


class NotJUnit(Unjudged):
    """XML of another kind."""


class JUnitReport(Struct):
    commit: str = ""
    passed: set[Key] = set()
    failed: dict[Key, int] = {}  # how often. A test that passed on a later try is in both.


def junit_key(test: str) -> Key:
    """What pytest writes for an id. It cannot be turned back, as a dot may be a slash or `::`."""
    start, bracket, parameters = test.partition("[")
    path, *names = start.split("::")
    *owners, name = [re.sub(r"\.py$", "", path.replace("/", ".")), *names]
    return ".".join(owners), name + bracket + parameters


class _Reader:
    def __init__(self, name: str) -> None:
        self.name, self.report = name, JUnitReport()
        self.case: Key | None = None
        self.is_pytests = False
        # Of the suite that is being read. A merged report has one for each run.
        self.cases: list[Key] = []
        self.failed: set[Key] = set()
        self.skipped: set[Key] = set()
        self.passed_later: set[Key] = set()
        self.parser = expat.ParserCreate(intern=None)
        self.parser.StartElementHandler = self._root
        self.parser.EntityDeclHandler = lambda *_: self._refuse("declares an XML entity, as no report does")

    def _refuse(self, cause: str) -> NoReturn:
        raise Unjudged(cause, Place(self.name, self.parser.CurrentLineNumber))

    def _root(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in ("testsuites", "testsuite"):
            place = Place(self.name, self.parser.CurrentLineNumber)
            raise NotJUnit(f"is not a JUnit report: it begins with <{tag}>", place)
        self.parser.StartElementHandler = self._element
        self._element(tag, attributes)

    def _element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "testcase":
            case = self.case = attributes.get("classname", ""), attributes.get("name", "")
            if case[0]:  # a file that could not be collected, or was skipped whole, has no classname
                self.cases.append(case)
        elif tag == "testsuite":
            self.end_suite()
            self.case, self.is_pytests = None, attributes.get("name") == "pytest"
        elif tag == "property":
            if attributes.get("name", "").lower() in _COMMIT_PROPERTIES:
                self.report.commit = self.report.commit or attributes.get("value", "")
        elif self.case and self.case[0]:
            self._result(self.case, tag, attributes.get("message", ""))

    def _result(self, case: Key, tag: str, message: str) -> None:
        if tag in _FAILURES_BEFORE_A_PASS:
            self.report.failed[case] = self.report.failed.get(case, 0) + 1
        elif tag in _FAILURES or (tag == "skipped" and message.startswith(f"{MASKED_PREFIX} until ")):
            (self.passed_later if _PASSED_LATER in message else self.failed).add(case)
        elif tag == "skipped":
            self.skipped.add(case)

    def end_suite(self) -> None:
        """Several cases of one name are one run: pytest writes a second for an error in teardown."""
        distinct = set(self.cases)
        passed = distinct - self.failed - self.skipped
        if self.is_pytests and len(distinct) < len(self.cases):
            # Its retry plugins write each failed try as a case that looks passed.
            self.passed_later |= passed & {case for case, count in Counter(self.cases).items() if count > 1}
        self.report.passed |= passed
        for case in self.failed | self.passed_later:
            self.report.failed[case] = self.report.failed.get(case, 0) + 1
        self.cases, self.failed, self.skipped, self.passed_later = [], set(), set(), set()


def read_junit(path: Path) -> JUnitReport:
    reader = _Reader(str(path))
    try:
        with open(path, "rb") as file:
            while chunk := file.read(1 << 20):
                reader.parser.Parse(chunk)
            reader.parser.Parse(b"", True)
    except OSError as error:
        raise Unjudged(f"cannot be read: {error.strerror}", Place(str(path))) from None
    except (LookupError, ValueError) as error:
        raise Unjudged(f"cannot be decoded: {error}", Place(str(path), 1)) from None
    except expat.ExpatError as error:
        cause = f"is cut short or is not XML: {expat.ErrorString(error.code)}"
        raise Unjudged(cause, Place(str(path), error.lineno, error.offset + 1), "leave it out") from None
    finally:
        del reader.parser  # its handlers refer to the reader, which would live until a collection
    reader.end_suite()
    return reader.report
