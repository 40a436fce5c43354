"""Choosing the renderer, and where its text goes."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from greenproof.core.locate import checkout_top
from greenproof.core.report import Report
from greenproof.report.terminal import Paint

STYLES = ("text", "json", "sarif", "github", "markdown")


def _path_from_top(root: str) -> Callable[[str], str]:
    top = checkout_top(root) or root
    return lambda path: Path(os.path.relpath(os.path.join(root, path), top)).as_posix()


def _render(report: Report, style: str, root: str) -> str:
    if style == "json":
        from greenproof.report.as_json import render_json

        return render_json(report)
    if style == "sarif":
        from greenproof.report.sarif import render_sarif

        return render_sarif(report, _path_from_top(root))
    if style == "markdown":
        from greenproof.report.markdown import render_markdown

        return render_markdown(report)
    from greenproof.report.text import TextReport

    return TextReport(Path(root), Paint(sys.stdout)).render(report)


def _append_step_summary(path: str, markdown: str) -> None:
    try:
        with open(path, "a", encoding="utf-8") as file:
            print(markdown, end="\n\n", file=file)
    except OSError as error:
        print(f"greenproof: the step summary was not written: {error}", file=sys.stderr)


def publish(report: Report, style: str, root: str) -> None:
    on_github = os.environ.get("GITHUB_ACTIONS") == "true" or style == "github"
    if on_github:
        from greenproof.report.github import annotations

        # The runner reads both streams, and a document must be alone on standard output.
        stream = sys.stdout if style in ("text", "github") else sys.stderr
        stream.writelines(f"{line}\n" for line in annotations(report, _path_from_top(root)))
    print(_render(report, style, root))
    if on_github and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        _append_step_summary(summary, _render(report, "markdown", root))
