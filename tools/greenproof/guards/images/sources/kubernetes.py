"""Images in Kubernetes manifests."""

from greenproof.core.project import Project
from greenproof.formats.kubernetes import Container, Kustomize
from greenproof.formats.variables import expand_or_unknown
from greenproof.formats.yaml_files import yaml_files
from greenproof.guards.images.found import Found, Use


def find(project: Project, found: Found) -> None:
    kustomize = Kustomize(project)
    by_file: dict[str, list[Container]] = {}
    for path in yaml_files(project):
        with found.reading():
            by_file[path] = kustomize.build(path)
    for container in (c for path, listed in by_file.items() if path not in kustomize.parts for c in listed):
        image = expand_or_unknown(container.image, lambda _: None)  # filled in by envsubst or Flux
        use = Use(
            image,
            container.place,
            f"container `{container.name}`",
            (container.name,),
            always_pulled="/" in image.text,
        )
        (found.uses if container.is_pulled else found.own).append(use)
        found.files.add(container.place.path)
