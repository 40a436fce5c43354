"""The quarantine register: its types, and reading it with positions."""

import os
import posixpath
import re
from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from greenproof.core.files import decode
from greenproof.core.finding import Place, Unjudged
from greenproof.core.project import Project, once
from greenproof.core.suggest import did_you_mean
from greenproof.formats.yaml_tree import Node, parse_yaml

MAX_REGISTER_BYTES = 1 << 20
DEFAULT_DAYS = 14  # the term of a new entry
EMPTY_REGISTER = """\
# Flaky tests that still run but do not block. Edit with `greenproof quarantine add`, `renew` and `release`.
version: 1
tests: []
"""
Cause = Literal["clock", "network", "random", "order", "concurrency", "resource", "unknown"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
Day = date  # for a type with a field named `date`
Text = Annotated[str, Meta(pattern=r"\S")]


class _Fields(Struct, rename="kebab", forbid_unknown_fields=True, omit_defaults=True):
    pass


class Evidence(_Fields):
    """What shows that the test is flaky. At least one is needed."""

    seed: int | None = None
    cassette: Text | None = None
    trace: Text | None = None

    def __post_init__(self) -> None:
        if self.seed is None and not (self.cassette or self.trace):
            raise ValueError("needs at least one of `seed`, `cassette` and `trace`")


class Renewal(_Fields):
    date: Annotated[Day, Meta(description="The day of the renewal, in UTC.")]
    reason: Text
    was: Annotated[Day | None, Meta(description="What `expires` was until then.")] = None


class Entry(_Fields, kw_only=True):
    """A flaky test."""

    id: Annotated[str, Meta(pattern=r"\S::\S", description="Its id, with the path from the settings file.")]
    owner: Text
    reason: Text
    cause: Cause
    issue: Text | None = None
    first_seen: Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{7,64}$", description="A commit where it failed.")]
    evidence: Evidence
    repro: Annotated[Text, Meta(description="A command that shows the failure.")]
    added: date
    expires: Annotated[date, Meta(description="The last day on which the entry holds, in UTC.")]
    renewals: list[Renewal] = []


class RegisterFile(_Fields):
    """The register of flaky tests."""

    version: Literal[1]
    tests: list[Entry] = []


class Fault(Struct, frozen=True):
    message: str
    place: Place


class Row(Struct):
    """An item under `tests`. It has an entry, or faults that say why not."""

    node: Node
    entry: Entry | None
    faults: list[Fault]

    @property
    def id(self) -> str:
        return self.node.text_at("id") or ""

    def place(self, key: str = "id") -> Place:
        node = self.node.get(key)
        return node.place if node else Place(self.node.path, self.node.line)


class Register(Struct):
    path: str
    text: str = ""
    document: Node | None = None
    rows: list[Row] = []

    @property
    def entries(self) -> list[Entry]:
        """The well-formed ones, expired or not."""
        return [row.entry for row in self.rows if row.entry]

    def lists(self, test: str) -> bool:
        return any(covers(row.id, test) for row in self.rows)


def covers(listed: str, test: str) -> bool:
    """An id without parameters covers all of that test's parameters."""
    return test == listed or without_parameters(test) == listed


def project_id(project: Project, typed: str) -> str:
    """The register's spelling of an id whose path is from the current folder, or from the project's root."""
    path, separator, name = typed.partition("::")
    path = project.relative(os.path.abspath(path)) if os.path.exists(path) else path
    return posixpath.normpath(path) + separator + name


def without_parameters(test: str) -> str:
    path, separator, name = test.partition("::")
    return path + separator + name.partition("[")[0]


_WANTED = {
    "id": "a test's id, such as tests/test_api.py::test_login",
    "cause": f"one of {', '.join(CAUSES)}",
    "first-seen": "a commit's hash, of at least 7 digits",
    "evidence": "a mapping with at least one of `seed` (a whole number), `cassette` and `trace`",
    "added": "a date, as YYYY-MM-DD",
    "expires": "a date, as YYYY-MM-DD",
    "renewals": "a list of mappings, each with `date` and `reason`",
}


def plain_value(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: plain_value(value) for key, value in node.entries.items() if not value.is_null}
    return [plain_value(item) for item in node.items] if isinstance(node.value, list) else node.text


def _faults(node: Node, values: Any) -> Iterator[Fault]:
    start = Place(node.path, node.line)
    if not isinstance(values, dict):
        yield Fault("is not a mapping of fields", start)
        return
    fields = {field.encode_name: field for field in msgspec.structs.fields(Entry)}
    for key in [key for key in values if key not in fields]:
        yield Fault(f"has the unknown field `{key}` ({did_you_mean(key, fields)})", node.keys[key].place)
    if missing := [f"`{key}`" for key, field in fields.items() if field.required and key not in values]:
        yield Fault(f"has no {', '.join(missing)}", start)
    for key in [key for key in values if key in fields]:
        try:
            msgspec.convert(values[key], fields[key].type, strict=False)
        except msgspec.ValidationError:
            yield Fault(f"needs `{key}` to be {_WANTED.get(key, 'some text')}", node.entries[key].place)


def _row(node: Node) -> Row:
    values = plain_value(node)
    try:
        return Row(node, msgspec.convert(values, Entry, strict=False), [])
    except msgspec.ValidationError:
        return Row(node, None, list(_faults(node, values)))


def _check_header(document: Node) -> None:
    start = Place(document.path, document.line)
    if not isinstance(document.value, dict):
        raise Unjudged("is not a mapping with `version` and `tests`", start)
    for key, node in document.keys.items():
        if key not in ("version", "tests"):
            raise Unjudged(f"unknown key `{key}`", node.place, did_you_mean(key, ("version", "tests")))
    if not (version := document.get("version")):
        raise Unjudged("has no `version`", start, "add `version: 1`")
    if version.text != "1":
        raise Unjudged("this greenproof reads only version 1", version.place, "upgrade greenproof")
    tests = document.get("tests")
    if tests and not tests.is_null and not isinstance(tests.value, list):
        raise Unjudged("`tests` is not a list", tests.place)


def parse_register(path: str, data: bytes) -> Register:
    """A faulty entry is a row with faults. A file that cannot be read as a register raises."""
    if len(data) > MAX_REGISTER_BYTES:
        raise Unjudged(f"is larger than the limit of {MAX_REGISTER_BYTES >> 20} MiB", Place(path))
    text = decode(path, data)
    if marker := re.search(r"^(<{7}|>{7}|={7})( |\r?$)", text, re.MULTILINE):
        place = Place(path, text.count("\n", 0, marker.start()) + 1)
        raise Unjudged("holds merge conflict markers", place, "resolve the conflict")
    documents = [document for document in parse_yaml(path, text, merge_keys=True) if not document.is_null]
    if not documents:
        return Register(path, text)
    if len(documents) > 1:
        raise Unjudged("holds a second YAML document", Place(path, documents[1].line), "join the two")
    _check_header(documents[0])
    tests = documents[0].get("tests")
    return Register(path, text, documents[0], [_row(node) for node in (tests.items if tests else [])])


@once
def load_register(project: Project) -> Register:
    """Empty when there is no file. One that plainly lists nothing is not parsed, which spares an import."""
    path = project.settings.quarantine.register
    data = project.data(path) if (project.root / path).exists() else b""
    if re.sub(rb"(?m)^#[^\r\n]*", b"", data).split() in ([], [b"version:", b"1", b"tests:", b"[]"]):
        return Register(path, decode(path, data))
    return parse_register(path, data)
