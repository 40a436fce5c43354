"""coverage.py's HTML report, on the true denominator."""

from pathlib import Path

from greenproof.core.finding import Unjudged
from greenproof.core.project import Project


def write_html(project: Project, folder: Path) -> None:
    raise Unjudged("there is no coverage data to report on")
