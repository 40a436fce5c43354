"""Jobs as a Mermaid flowchart."""

import re
from collections.abc import Iterable, Mapping

from greenproof.formats.actions.model import Job

_COLOURS = {"failure": "#cf222e", "cancelled": "#bf8700", "skipped": "#8c959f", "success": "#1a7f37"}


def _escaped(text: str) -> str:
    return re.sub(r"[^\w .,/:()@-]", lambda match: f"#{ord(match[0])};", text)


def flowchart(jobs: Iterable[Job], results: Mapping[Job, str] = {}) -> str:
    """Nodes are numbered, as a job may be called `end` or anything else that Mermaid reserves."""
    nodes = {job: f"j{number}" for number, job in enumerate(jobs)}
    lines = ["flowchart LR"]
    for job, node in nodes.items():
        label = _escaped(f"{job.id}: {results[job]}" if job in results else job.id)
        lines.append(f'  {node}[["{label}"]]' if job.uses else f'  {node}["{label}"]')
    lines += [
        f"  {nodes[need]} --> {node}" for job, node in nodes.items() for need in job.needs if need in nodes
    ]
    for job, node in nodes.items():
        if colour := _COLOURS.get(results.get(job, "")):
            lines.append(f"  style {node} stroke:{colour},stroke-width:3px")
    return "\n".join(lines)
