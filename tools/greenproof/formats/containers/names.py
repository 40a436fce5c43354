"""What a file's name says about it."""

import posixpath
import re

# In the order in which Compose looks for them.
COMPOSE_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
OVERRIDE_NAMES = tuple(
    f"{stem}.override.{suffix}" for stem in ("compose", "docker-compose") for suffix in ("yml", "yaml")
)
_COMPOSE = re.compile(r"(?:^|[._-])compose(?:[._-].*)?\.ya?ml$")
_DOCKERFILE = re.compile(r"(?:.*[._-])?(?:dockerfile|containerfile)(?:[._-].*)?", re.IGNORECASE)
_NOT_BUILT = re.compile(
    r"\.(?:dockerignore|md|rst|txt|adoc|html?|json|ya?ml|toml|xml|svg|png|jpe?g|gif"
    r"|j2|jinja2?|tmpl|tpl|template|in|erb|snap|patch|diff|bak|orig)$",
    re.IGNORECASE,
)
_SOURCE_CODE = re.compile(r"\.(?:py[ic]?|go|rs|rb|[jt]sx?|java|kt|cs|c|cpp|h|php|lua|vim|sh|css)$")


def is_default_compose_name(path: str) -> bool:
    return posixpath.basename(path) in COMPOSE_NAMES + OVERRIDE_NAMES


def has_compose_name(path: str) -> bool:
    return _COMPOSE.search(posixpath.basename(path)) is not None


def has_dockerfile_name(path: str) -> bool:
    name = path.rpartition("/")[2]
    return "erfile" in name.lower() and bool(_DOCKERFILE.fullmatch(name)) and not _NOT_BUILT.search(name)


def may_be_dockerfile(path: str) -> bool:
    """Only the content tells: `Dockerfile.go` may build a Go service or be a Go file."""
    if has_dockerfile_name(path):
        return _SOURCE_CODE.search(path) is not None
    return "ockerfiles/" in path and not _NOT_BUILT.search(path)
