"""Images in Kubernetes manifests."""

from collections.abc import Iterator

from greenproof.core.project import Project
from greenproof.formats.containers.kubernetes import Container
from greenproof.formats.containers.kustomize import Kustomize
from greenproof.formats.containers.variables import expand_or_unknown
from greenproof.formats.containers.yaml_files import documents_with, is_template
from greenproof.guards.images.found import Found, Use

_SUFFIXES = (".yaml", ".yml", ".json", "Kustomization")


def _built_by_skaffold(project: Project, path: str) -> Iterator[str]:
    """Skaffold puts its own build in the place of each of these names when it deploys."""
    for document in documents_with(project, path, b"apiVersion") if "skaffold" in path else ():
        profiles = document.get("profiles")
        for holder in (document, *(profiles.items if profiles else ())):
            artifacts = holder.get("build", "artifacts")
            yield from (
                artifact.text_at("image") or "" for artifact in (artifacts.items if artifacts else ())
            )


def find(project: Project, found: Found) -> None:
    kustomize = Kustomize(project)
    by_file: dict[str, list[Container]] = {}
    built: set[str] = set()
    for path in (
        path for path in project.files if path.endswith(_SUFFIXES) and not is_template(project, path)
    ):
        with found.reading():
            by_file[path] = kustomize.build(path)
            built.update(_built_by_skaffold(project, path))
    for container in (c for path, listed in by_file.items() if path not in kustomize.parts for c in listed):
        image = expand_or_unknown(container.image, lambda _: None)  # filled in by envsubst or Flux
        what = f"container `{container.name or container.position}`"
        use = Use(image, container.place, what, (container.name,), always_pulled="/" in image.text)
        (found.uses if container.is_pulled and image.text not in built else found.own).append(use)
        found.files.add(container.place.path)
