"""Python source as a syntax tree. Nothing is imported or run."""

import ast
import codecs
import contextlib
import sys
import warnings

from greenproof.core.finding import Place, Unjudged


def _parse_any_version(path: str, data: bytes) -> ast.Module:
    try:
        return ast.parse(data, path)
    except SyntaxError:
        from greenproof.formats.python.newer import in_older_syntax

        with contextlib.suppress(SyntaxError):
            return ast.parse(in_older_syntax(data.removeprefix(codecs.BOM_UTF8)), path)
        raise


def parse_python(path: str, data: bytes, *, any_version: bool = False) -> ast.Module:
    """With `any_version`, syntax that is newer than this interpreter is read as its older equivalent."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _parse_any_version(path, data) if any_version else ast.parse(data, path)
    except SyntaxError as error:
        python = "Python {}.{}".format(*sys.version_info)
        fix = "mend the syntax or, if it is newer, run greenproof with the project's Python"
        raise Unjudged(
            f"{python} cannot parse this: {error.msg}", Place(path, error.lineno or 0), fix
        ) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise Unjudged(f"cannot be parsed: {error or 'it is nested too deeply'}", Place(path)) from None


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c` and for `a.b.c(...)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def place_of(path: str, node: ast.expr | ast.stmt) -> Place:
    on_one_line = node.end_lineno == node.lineno and node.end_col_offset
    width = (node.end_col_offset or 0) - node.col_offset if on_one_line else 0
    return Place(path, node.lineno, node.col_offset + 1, width)
