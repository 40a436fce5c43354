"""What a job's GITHUB_TOKEN may do."""

from collections.abc import Iterator

from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.core.project import Project
from greenproof.formats.actions.model import Job
from greenproof.formats.steps import Chain, callee_of
from greenproof.formats.yaml_tree import Node

LEVELS = ("none", "read", "write")
EVERY_SCOPE = "*"


class Grant(Struct, frozen=True):
    scope: str
    level: str
    place: Place
    is_default: bool = False  # nothing is written, so a repository setting decides, and it may be write

    def __str__(self) -> str:
        return f"{self.level}-all" if self.scope == EVERY_SCOPE else f"{self.scope}: {self.level}"


def _written(node: Node) -> list[Grant]:
    if (node.text or "").lower() in ("read-all", "write-all"):
        return [Grant(EVERY_SCOPE, (node.text or "").lower().removesuffix("-all"), node.place)]
    if not isinstance(node.value, dict):
        raise Unjudged("`permissions` must be `read-all`, `write-all` or a mapping", node.place)
    grants = []
    for scope, value in node.entries.items():
        if (level := (value.text or "").lower()) not in LEVELS:
            raise Unjudged(f"the permission `{scope}` must be `read`, `write` or `none`", value.place)
        grants.append(Grant(scope.lower(), level, node.keys[scope].place))
    return grants


def grants(project: Project, chain: Chain) -> Iterator[Grant]:
    """Those of the chain's last job, or of the jobs in the local workflow that it calls."""
    if callee := callee_of(project, chain[-1]):
        for job in callee.jobs.values():
            yield from grants(project, (*chain, job))
        return
    holders = (node for job in reversed(chain) for node in (job.node, job.workflow.node))
    if nearest := next(filter(None, (holder.get("permissions") for holder in holders)), None):
        yield from _written(nearest)
    else:
        yield Grant(EVERY_SCOPE, "write", chain[0].place, is_default=True)


def _own(job: Job) -> list[Grant] | None:
    node = job.node.get("permissions") or job.workflow.node.get("permissions")
    return _written(node) if node else None


def overreach(project: Project, job: Job, limit: list[Grant] | None = None) -> Iterator[Grant]:
    """What called jobs ask for beyond their caller's grants. GitHub then refuses to start the workflow."""
    own = _own(job) if job.uses or limit is not None else None
    for grant in own if own and limit is not None else ():
        given = (each.level for each in limit or () if each.scope in (grant.scope, EVERY_SCOPE))
        if LEVELS.index(grant.level) > LEVELS.index(next(given, "none")) and grant.scope != "metadata":
            yield grant
    if callee := callee_of(project, job):
        for inner in callee.jobs.values():
            yield from overreach(project, inner, limit if own is None else own)
