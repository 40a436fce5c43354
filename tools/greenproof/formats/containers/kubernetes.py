"""The containers of Kubernetes manifests, in YAML or JSON."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from greenproof.core.finding import Place, Unjudged
from greenproof.core.project import Project, once
from greenproof.formats.containers.yaml_files import documents_with, has_template_syntax, searchable_data
from greenproof.formats.traced import Traced, scalar
from greenproof.formats.yaml_tree import Node, parse_yaml

MAX_JSON_BYTES = 4 << 20
# The last three are Argo's and Tekton's.
_CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers", "container", "sidecars", "steps")
_RECORDED = re.compile(r"(?:^|[/_])(?:fixtures|testdata|cassettes|snapshots)[/_]")
_STARTS_AS_MANIFEST = re.compile(r'[^{[]*+\{\s*(?:"kind":\s*"\w+",\s*)?"apiVersion"')


class Container(Struct, frozen=True):
    resource: str  # the name of its Deployment or the like
    name: str
    position: str  # such as `containers/0`
    image: Traced
    place: Place
    is_pulled: bool  # False under `imagePullPolicy: Never`


def _holders(node: Node) -> Iterator[tuple[str, Node, Node | None]]:
    """At any depth, which covers pods, their controllers and custom resources."""
    for key, value in node.entries.items():
        for index, item in enumerate(value.items or [value]) if key in (*_CONTAINER_LISTS, "volumes") else ():
            yield (
                f"{key}/{index}",
                item,
                item.get("image", "reference") if key == "volumes" else item.get("image"),
            )
    for child in (*node.entries.values(), *node.items):
        if not isinstance(child.value, str):
            yield from _holders(child)


def containers_in(resource: Node, trace: Callable[[Node], tuple[Traced, Place]]) -> Iterator[Container]:
    """`trace` gives an image's text and place."""
    title = resource.text_at("metadata", "name") or ""
    for position, holder, image in _holders(resource):
        if image and image.text and not re.search(r"\{\{|\$\(\w+\.", image.text):  # a template's field
            is_pulled = holder.text_at("imagePullPolicy") != "Never"
            yield Container(title, holder.text_at("name") or "", position, *trace(image), is_pulled)


def _json_documents(project: Project, path: str) -> list[Node]:
    """What a cluster answered, as tests keep it, is not something to deploy."""
    data = b"" if _RECORDED.search(path) else searchable_data(project, path, MAX_JSON_BYTES)
    if b'"apiVersion"' not in data or b'"image"' not in data or b'"resourceVersion"' in data:
        return []
    text = project.text(path)
    try:
        # JSON is YAML, but for the halves of an escaped surrogate pair.
        documents = parse_yaml(path, re.sub(r"(?i)\\ud[89a-f]", r"\\u00", text), last_wins=True)
        if not any(document.text_at("apiVersion") for document in documents):
            raise Unjudged("a manifest must be one JSON object", Place(path, 1))
    except Unjudged:
        if _STARTS_AS_MANIFEST.match(text) and not has_template_syntax(project, path):
            raise
        return []
    return documents


@once
def containers(project: Project, path: str) -> list[Container]:
    """Empty for a file that is not a manifest."""
    is_json = path.endswith(".json")
    documents = _json_documents(project, path) if is_json else documents_with(project, path, b"apiVersion")
    return [
        container
        for document in documents
        for container in containers_in(document, lambda node: (scalar(project, node), node.place))
    ]
