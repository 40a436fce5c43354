"""Coverage evidence made in this process, which is far quicker than a real run."""

import os
import sys
import time

from coverage import CoverageData

from greenproof.core.arcs import pack, save_arcs
from greenproof.core.evidence import Receipt, save_receipt
from greenproof.core.project import Project
from greenproof.core.tree import snapshot, unlisted_digests
from greenproof.formats.layout import source_files, watched_folders

SETTINGS = '[coverage]\nsource = ["app"]\n'
NO_FLOORS = SETTINGS + "line = 0\nbranch = 0\n"


def functions(count, name="f", tail=""):
    """Each has 4 statements and 2 branches, on 5 lines."""
    return "".join(
        f"def {name}{i}(x):{tail}\n    if x:\n        return {i}\n    return -1\n\n" for i in range(count)
    )


def trace(path, values):
    """The arcs of importing the file and calling each of its `f*` functions with each of `values`."""
    arcs, last = set(), {}

    def record(frame, event, _):
        if frame.f_code.co_filename != "traced":
            return None
        edge = -frame.f_code.co_firstlineno
        line = frame.f_lineno if event == "line" else edge
        if event in ("line", "return"):
            arcs.add((last.get(frame, edge), line))
            last[frame] = line
        return record

    code, names, outer = compile(path.read_bytes(), "traced", "exec"), {}, sys.gettrace()
    sys.settrace(record)
    try:
        exec(code, names)
        for name in [name for name in names if name.startswith("f")]:
            for value in values:
                names[name](value)
    finally:
        sys.settrace(outer)
    return arcs


def record_run(repo, *paths, values=(0, 1), **fields):
    project = Project(repo.path)
    tree = snapshot(project, watched_folders(project))
    tree.unlisted.update(unlisted_digests(project, source_files(project, project.settings.coverage.source)))
    usual = {"command": "pytest", "mode": "guarded", "isolation": "kernel", "exit_code": 0, "tree": tree}
    receipt = Receipt(**usual | fields)
    save_receipt(project, receipt)
    save_arcs(project, receipt, {path: pack(trace(repo.path / path, values)) for path in paths})
    save_receipt(project, receipt)
    return receipt


def write_own_data(repo, *paths, values=(0, 1), name=".coverage", prefix=None):
    """A file as `coverage run --branch` leaves it, with the source in the folder `prefix`."""
    prefix = f"{repo.path}/" if prefix is None else prefix
    data = CoverageData(repo.path / name)
    data.add_arcs({prefix + path: trace(repo.path / path, values) for path in paths})
    data.close()


def age(path, seconds):
    moment = time.time() - seconds
    os.utime(path, (moment, moment))


def counts(result, *names):
    facts = result.area("coverage")["facts"]
    return [(facts[name]["covered"], facts[name]["total"]) for name in names or ("line", "branch")]


def refusal(repo, *args, **options):
    """What `check` says when it cannot judge."""
    result = repo.cli("check", "coverage", *args, **options)
    assert result.code == 2, result.output
    return result.output
