"""Finding banned names with ruff's TID251, and the few forms that it does not resolve."""

import ast
import builtins
import json
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any

from greenproof.core.finding import Place, Problem, Unjudged
from greenproof.formats.python.scopes import Scope
from greenproof.formats.python.source import last_name, parse_python, place_of

Hit = tuple[str, Place]
_ISOLATED = ("--isolated", "--ignore-noqa", "--no-cache", "--no-fix", "--exit-zero", "--output-format=json")
_NEWER_SYNTAX = re.compile(r"\b(on|before|in) Python 3\.\d+")


def _run_ruff(root: str, apis: list[str], paths: list[str]) -> Any:
    table = ", ".join(f'"{api}" = {{ msg = "{index}" }}' for index, api in enumerate(apis))
    options = [*_ISOLATED, "--select=TID251", f"--config=lint.flake8-tidy-imports.banned-api = {{ {table} }}"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RUFF_")}
    try:
        from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

        command = [find_ruff_bin(), "check", *options, "--", *paths]
        done = subprocess.run(command, cwd=root, env=environment, capture_output=True, check=False)
    except (ImportError, OSError) as error:
        raise Unjudged(
            f"ruff, which finds banned names, cannot run: {error}", fix="pip install ruff"
        ) from None
    if done.returncode or b"Failed to lint" in done.stderr:
        raise Unjudged(f"ruff failed: {' '.join(done.stderr.decode(errors='replace').split())}")
    return json.loads(done.stdout)


def _from_ruff(root: str, apis: list[str], paths: list[str]) -> Iterator[Hit | Problem]:
    names = {
        os.path.normpath(os.path.join(top, p)): p for top in (root, os.path.realpath(root)) for p in paths
    }
    broken = set()
    for item in _run_ruff(root, apis, paths) if paths else ():
        path, start, end = names[item["filename"]], item["location"], item["end_location"]
        if item["code"] == "TID251":
            width = end["column"] - start["column"] if end["row"] == start["row"] else 0
            # In a notebook, rows count from the start of a cell.
            place = Place(path) if item.get("cell") else Place(path, start["row"], start["column"], width)
            yield apis[int(item["message"].rpartition(" ")[2])], place
        elif path not in broken and not _NEWER_SYNTAX.search(item["message"]):
            broken.add(path)
            fix = "mend the syntax, or list the file under the ban's `except`"
            yield Problem(f"cannot be parsed: {item['message']}", Place(path, start["row"]), fix)


def _absolute(path: str, node: ast.ImportFrom) -> str:
    package = path.removeprefix("src/").split("/")[: -node.level]
    return ".".join(filter(None, [*package, node.module]))


def _escapes_ruff(bindings: Sequence[object], node: ast.expr) -> bool:
    """For `now = datetime.now`, ruff has found the assignment. For `D = datetime`, it has found nothing."""
    return not bindings or (isinstance(bindings[-1], ast.expr) and isinstance(node, ast.Attribute))


def _unresolved_uses(path: str, tree: ast.Module) -> Iterator[tuple[ast.expr | ast.stmt, set[str]]]:
    """Builtins, `import *`, aliases by assignment, imports by a string, and relative imports."""
    for scope in Scope(path, tree, as_script=True).with_nested():
        for node in (*scope.reads, *(call.func for call in scope.calls)):
            base: ast.expr = node
            while isinstance(base, ast.Attribute):
                base = base.value
            if isinstance(base, ast.Name) and _escapes_ruff(scope.lookup(base.id)[1], node):
                yield node, scope.meanings(node)
        for call in scope.calls:
            match last_name(call), call.args:
                case "import_module" | "__import__" | "importorskip", [ast.Constant(str() as module), *_]:
                    yield call, {module}
    for statement in ast.walk(tree):
        if isinstance(statement, ast.ImportFrom) and statement.level:
            yield statement, {f"{_absolute(path, statement)}.{alias.name}" for alias in statement.names}


def _beyond_ruff(path: str, data: bytes, apis: list[str]) -> Iterator[Hit]:
    full = {api: f"builtins.{api}" if hasattr(builtins, api) else api for api in apis}
    names_a_builtin = any(name.startswith("builtins.") for name in full.values())
    owners = "|".join(part for api in apis for part in api.split(".")[:-1]) or "(?!)"
    signs = (
        rf"(?m)import\s*\*|import_module|__import__|importorskip|from\s+\.|[=.] *({owners})\s*(#|$)".encode()
    )
    if path.endswith(".ipynb") or not (names_a_builtin or re.search(signs, data)):
        return
    for node, meanings in _unresolved_uses(path, parse_python(path, data, any_version=True)):
        for api, name in full.items():
            if any(f"{meaning}.".startswith(f"{name}.") for meaning in meanings):
                yield api, place_of(path, node)


def find_apis(root: str, apis: list[str], contents: dict[str, bytes]) -> list[Hit | Problem]:
    problems: dict[str, Problem] = {}
    for path, data in contents.items():
        try:
            data.decode()  # ruff passes over any other encoding
        except UnicodeDecodeError as error:
            place = Place(path, data.count(b"\n", 0, error.start) + 1)
            problems[path] = Problem("is not UTF-8 text, which ruff needs", place, "save the file as UTF-8")
    hits: list[Hit] = []
    for item in _from_ruff(root, apis, [path for path in contents if path not in problems]):
        if not isinstance(item, Problem):
            hits.append(item)
        elif item.place:
            problems[item.place.path] = item
    lines = {(api, place.path, place.line) for api, place in hits}
    for path in sorted(contents.keys() - problems.keys()):
        try:
            for api, place in _beyond_ruff(path, contents[path], apis):
                if (api, path, place.line) not in lines:
                    lines.add((api, path, place.line))
                    hits.append((api, place))
        except Unjudged as error:
            problems[path] = error.problem
    return [*hits, *problems.values()]
