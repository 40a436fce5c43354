"""For tests of the guard: a private network, and reading what a child pytest said of each test."""

import functools
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from greenproof.sandbox.plan import GUARD_VARIABLE

UNSHARE = "unshare --net --mount --map-root-user"
INSIDE = shlex.join([sys.executable, str(Path(__file__).with_name("sandbox_network.py"))])
SYSTEM_PATH = 'PATH="$PATH:/usr/sbin:/sbin"'
# Other plugins double the time that each child takes to start.
ONLY_GREENPROOF = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "greenproof.plugin"}
PROJECT = {
    "greenproof.toml": "",
    "pytest.ini": "[pytest]\naddopts = -rA --strict-markers\n",
    # Python keeps tracers out of an audit hook, so our own coverage would miss the Python layer.
    "conftest.py": "from greenproof.sandbox import layer\nlayer._hook.__cantrace__ = True\n",
}


@functools.cache
def _can_make_a_network():
    probe = f"{SYSTEM_PATH} {UNSHARE} sh -c 'ip link set lo up && mount --bind /etc/hosts /etc/hosts'"
    return subprocess.run(probe, shell=True, capture_output=True).returncode == 0


def in_private_network(repo, script, env=None):
    """Run `script` where nothing leads outside. `arrived` lists what reached the stand-ins for it."""
    if GUARD_VARIABLE in os.environ:
        pytest.skip("it needs a supervisor of its own: use `greenproof run --unguarded`")
    if not _can_make_a_network():
        pytest.skip("no network namespace can be made here")
    command = f"{SYSTEM_PATH} {UNSHARE} {INSIDE} {shlex.quote(str(repo.home))} {shlex.quote(script)}"
    # In there we are root, and the real root may own pytest's usual temporary folder.
    result = repo.sh(command, ONLY_GREENPROOF | {"TMPDIR": str(repo.home)} | (env or {}))
    result.arrived = set((repo.home / "arrived").read_text().splitlines())
    return result


def outcomes(result):
    """The worst outcome of each test in the `-rA` summary, by its name."""
    found = {}
    for word, name in re.findall(r"^(PASSED|XFAIL|ERROR|FAILED) \S+?::(\S+)", result.out, re.MULTILINE):
        found[name] = word.lower()
    return found


def breaches(result):
    """The guard's closing lines about each test, by its name."""
    found = {}
    for name, text in re.findall(r"^greenproof: error: (?:\S+::)?(.+?): (.*)", result.err, re.MULTILINE):
        found[name] = f"{found[name]}; {text}" if name in found else text
    return found


def section(result, name):
    """What pytest printed about a failed test."""
    return re.search(rf" {name} _+\n(.*?)\n(?:_{{3,}}|={{3,}}) ", result.out, re.DOTALL)[1]
