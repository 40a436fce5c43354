"""A scratch git repository, and greenproof run on it as a user would."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from unittest import mock

from greenproof.cli.main import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def output(self):
        return self.out + self.err

    @property
    def json(self):
        assert self.out.startswith("{"), self.output
        return json.loads(self.out)

    @property
    def findings(self):
        return self.json["findings"]

    @property
    def rules(self):
        return [finding["rule"] for finding in self.findings]

    def area(self, name):
        return self.json["areas"][name]


class Repo:
    def __init__(self, folder, git=True):
        self.path, self.home = Path(folder, "project"), Path(folder, "home")
        self.path.mkdir(parents=True)
        self.home.mkdir()
        (self.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
        self.env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            # So that child processes count towards this project's own coverage.
            **{name: value for name, value in os.environ.items() if name.startswith("COVERAGE_PROCESS_")},
        }
        if git:
            self.git("init", "-qb", "main", "--template=")

    def write(self, files):
        """Text is dedented, bytes are written as they are, and None deletes."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return self

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def git(self, *args):
        return subprocess.check_output(["git", *args], cwd=self.path, env=self.env, text=True).strip()

    def commit(self, message="change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self

    def branch(self, name="change"):
        """Commit what is there as the base, and go on in a new branch."""
        self.commit("base").git("checkout", "-qb", name)
        return self

    def sh(self, command, env=None, cwd="."):
        """A real shell, for `greenproof run`, pytest and make."""
        done = subprocess.run(
            ["bash", "-ec", command],
            cwd=self.path / cwd,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def cli(self, *args, env=None, cwd="."):
        """The command line in this process, which is far quicker than `sh`."""
        out, err = io.StringIO(), io.StringIO()
        with (
            contextlib.chdir(self.path / cwd),
            mock.patch.dict(os.environ, self.env | (env or {}), clear=True),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            try:
                code = main(list(args))
            except SystemExit as stop:
                code = stop.code
        assert code != 3, err.getvalue()
        return Result(code, out.getvalue(), err.getvalue())

    def check(self, *args, **options):
        return self.cli("check", *args, "--format", "json", **options)
