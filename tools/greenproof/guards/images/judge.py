"""The images area's verdict."""

from greenproof.core.finding import Judgement, counted
from greenproof.core.project import Project
from greenproof.guards.images.bindings import empty_bindings
from greenproof.guards.images.inventory import Inventory, take_inventory
from greenproof.guards.images.rules import Rules


def _ignored_sources(project: Project, inventory: Inventory) -> list[str]:
    paths = {piece.path for entry in inventory.entries for piece in entry.image.pieces}
    ignored = sorted(path for path in paths.difference(project.all_files) if not path.startswith("../"))
    return [f"{path} decides an image but is not in git, so CI may judge otherwise" for path in ignored]


def judge(project: Project) -> Judgement:
    inventory = take_inventory(project)
    rules = Rules(project, inventory)
    findings = [*rules.findings(), *empty_bindings(project, inventory)]
    if not (inventory.files or inventory.entries or inventory.problems or findings):
        return Judgement("no container images found", applicable=False)
    entries = [entry for entry in inventory.entries if not entry.is_frontend]
    facts = {
        "references": len(entries),
        "pinned": sum(bool(entry.reference and entry.reference.digest) for entry in entries),
        "compared": len(rules.comparisons),
        "built": len(inventory.built),
    }
    files = counted(len({entry.place.path for entry in entries} or inventory.files), "file")
    summary = (
        f"{counted(len(entries), 'reference')} in {files}, {facts['pinned']:,} pinned, "
        f"{facts['compared']:,} compared with compose"
    )
    return Judgement(summary, findings, inventory.problems, _ignored_sources(project, inventory), facts)
