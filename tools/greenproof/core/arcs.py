"""Executed jumps between lines, by file: the coverage data of a run."""

import hashlib
from collections.abc import Iterable

import msgspec

from greenproof.core.evidence import RUN_AGAIN, Receipt, run_folder
from greenproof.core.files import read_bytes, write_atomically
from greenproof.core.finding import Place, Unjudged
from greenproof.core.measuring import import_coverage
from greenproof.core.project import Project

Arc = tuple[int, int]
Arcs = dict[str, bytes]  # packed, so that only a file that must be analysed again is unpacked
ARCS_FILE = "arcs.msgpack"  # its version is the receipt's


def pack(arcs: Iterable[Arc]) -> bytes:
    return msgspec.msgpack.encode(sorted(set(arcs)))


def unpack(packed: bytes) -> list[Arc]:
    return msgspec.msgpack.decode(packed, type=list[Arc]) if packed else []


def merge(parts: Iterable[tuple[str, bytes]]) -> Arcs:
    found: dict[str, set[bytes]] = {}
    for path, packed in parts:
        found.setdefault(path, set()).add(packed)
    return {
        path: pack(arc for packed in several for arc in unpack(packed)) if len(several) > 1 else several.pop()
        for path, several in sorted(found.items())
    }


def read_coverage_file(path: str) -> Arcs | None:
    """A data file of coverage.py's, by the names in it. None if it has lines only. It may be written to."""
    import sqlite3

    import_coverage()
    from coverage import CoverageData, CoverageException

    stored, data = CoverageData(path), CoverageData(no_disk=True)
    try:
        stored.read()
        data.update(stored)  # as each query of a file on disk connects anew
        names = data.measured_files()
        if names and not data.has_arcs():
            return None
        found = ((name, data.arcs(name) or []) for name in names if not data.file_tracer(name))
        return {name: pack(msgspec.convert(arcs, list[Arc])) for name, arcs in found}
    except (CoverageException, sqlite3.Error, msgspec.ValidationError, ValueError, TypeError) as error:
        raise Unjudged(str(error).rpartition(f"{path!r}: ")[2].replace(path, "it")) from None
    finally:
        stored.close()
        data.close(force=True)


def save_arcs(project: Project, receipt: Receipt, arcs: Arcs) -> None:
    data = msgspec.msgpack.encode(arcs)
    write_atomically(run_folder(project.root, receipt) / ARCS_FILE, data)
    receipt.arcs_digest = hashlib.sha256(data).hexdigest()


def load_arcs(project: Project, receipt: Receipt) -> Arcs:
    name = project.relative(run_folder(project.root, receipt) / ARCS_FILE)
    data = read_bytes(project.root, name, limit=1 << 30) if project.is_file(name) else b""
    if hashlib.sha256(data).hexdigest() != receipt.arcs_digest:
        raise Unjudged(f"the coverage data of {receipt.label} is damaged or missing", Place(name), RUN_AGAIN)
    return msgspec.msgpack.decode(data, type=Arcs)
