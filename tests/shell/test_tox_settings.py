"""The commands that tox's settings give. The expected ones are what `tox config` 4.71 prints."""

import random

import pytest

from support.shell import damaged, follow

INI = r"""
[tox]
env_list = py3{11-13}-{a,b}, lint
[base]
set_env =
  SHARED = shared
[testenv]
set_env =
  {[base]set_env}
  a: MODE = fast  # a comment
commands =
  say {env_name} {env:MODE:slow} {env:SHARED} \
    {posargs:"one word"} \{b\}
  a-!py311: say only\#some
  linux: say linux
[testenv:lint]
commands =
  docs: say docs
[testenv:again]
base = lint
commands_pre = {[testenv:other]commands}
[testenv:other]
commands = say other 'a "b"'
"""

TOML = """
env_list = ["a"]
[env_run_base]
set_env = { MODE = { replace = "env", name = "GIVEN", default = "slow" } }
commands = [["say", "{env:MODE}", { replace = "posargs", default = ["x", "y"], extend = true }]]
[env.b]
commands = [{ replace = "ref", of = ["env_run_base", "commands"], extend = true }, ["say", "{env_name}"]]
[env.c]
commands = { replace = "ref", env = "b", key = "commands" }
"""
CASES = [
    ("tox.ini", "-e py311-a", ["py311-a|fast|shared|one word|{b}", "linux"]),
    ("tox.ini", "-e py312-a -- 'a b' c", ["py312-a|fast|shared|a b|c|{b}", "only#some", "linux"]),
    ("tox.ini", "-f py313 b", ["py313-b|slow|shared|one word|{b}", "linux"]),
    ("tox.ini", "-e lint", ["lint|slow|shared|one word|{b}", "linux"]),
    ("tox.ini", "-e again", ['other|a "b"']),
    ("tox.toml", "", ["slow|x|y"]),
    ("tox.toml", "-e b -- z", ["slow|z", "b"]),
    ("tox.toml", "-e c", ["slow|x|y", "b"]),
]


@pytest.mark.parametrize(("file", "arguments", "expected"), CASES)
def test_commands(tmp_path, file, arguments, expected):
    commands = follow(tmp_path, f"tox {arguments}", {file: INI if file == "tox.ini" else TOML}).commands
    assert ["|".join(each.argv[1:]) for each in commands if each.program == "say"] == expected


def test_damaged_settings_never_crash(tmp_path):
    chance = random.Random(1)
    for index, (file, arguments, _) in enumerate(CASES * 6):
        files = {file: damaged(chance, INI if file == "tox.ini" else TOML)}
        assert follow(tmp_path / str(index), f"tox {arguments}", files).exits
