"""Registers and recorded runs for the tests of the quarantine area."""

import datetime
import json

from greenproof.core.clock import today
from greenproof.core.evidence import Receipt, save_receipt
from greenproof.core.project import Project
from greenproof.formats.register import parse_register

TEST = "tests/test_a.py::test_flaky"
SUITE = {"greenproof.toml": "", "tests/test_a.py": "def test_ok(): assert 1\ndef test_flaky(): assert 0\n"}
# Other plugins double the time that each child takes to start.
QUICK = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "greenproof.plugin"}
UNISOLATED = QUICK | {"GREENPROOF_MODE": "unguarded"}


def entry(test=TEST, **changes):
    """A date is a number of days from today, and None leaves a field out."""
    fields = {"id": test, "owner": "@team", "reason": "Races", "cause": "order", "first-seen": "3f2a9c1"}
    fields |= {"evidence": {"seed": 1}, "repro": "pytest", "added": -3, "expires": 10}
    fields |= {name.replace("_", "-"): value for name, value in changes.items()}
    for name in ("added", "expires"):
        if isinstance(fields[name], int):
            fields[name] = str(today() + datetime.timedelta(fields[name]))
    lines = [f"{name}: {json.dumps(value)}" for name, value in fields.items() if value is not None]
    return "  - " + "\n    ".join(lines) + "\n"


def register(*entries):
    return {"quarantine.yaml": "version: 1\ntests:\n" + "".join(entries)}


def listed(repo):
    return {e.id: e for e in parse_register("quarantine.yaml", repo.read("quarantine.yaml").encode()).entries}


def record(repo, *sessions, mode="guarded", exit_code=0):
    receipt = Receipt(
        command="pytest", mode=mode, isolation="kernel", exit_code=exit_code, sessions=list(sessions)
    )
    save_receipt(Project(repo.path), receipt)


def found(result):
    """Each finding as `rule path:line`."""
    return [f"{f['rule'].partition('/')[2]} {f['path']}:{f['line']}" for f in result.findings]
