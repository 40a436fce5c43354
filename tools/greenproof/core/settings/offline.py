"""The `[offline]` table."""

import re
from typing import Annotated, Literal

from greenproof.core.settings.declare import Safe, Table, setting

_HOST = r"\[(?P<bracketed>[^\]]+)\]|(?P<plain>[^:]*)"
_PORTS = r"(?::(?P<low>\d{1,5})(?:-(?P<high>\d{1,5}))?)?"


def parse_allowed_host(entry: str) -> tuple[str, int | None, int | None]:
    """The name or network of an `allow-hosts` entry, with its lowest and highest port if it has any."""
    import ipaddress

    parts = re.fullmatch(f"(?:{_HOST}){_PORTS}", entry)
    host = (parts["bracketed"] or parts["plain"] if parts else entry).lower().removesuffix(".")
    low = int(parts["low"]) if parts and parts["low"] else None
    high = int(parts["high"]) if parts and parts["high"] else low
    try:
        if low is not None and high is not None and not 0 < low <= high < 65536:
            raise ValueError
        if re.fullmatch(r"(\*\.)?([\w-]+\.)*[\w-]*[^\W\d][\w-]*", host):
            return host.encode("idna").decode(), low, high
        return str(ipaddress.ip_network(host, strict=False)), low, high
    except ValueError:
        raise ValueError(
            f"`{entry}` in allow-hosts is not a name, an address or a range with an optional port, "
            "such as db:5432, *.internal, 10.0.0.0/8 or [fd00::1]:8000-8010"
        ) from None


class OfflineSettings(Table):
    allow_hosts: Annotated[list[str], setting(Safe.FEWER, "Destinations that tests may reach.")] = []
    keep_env: Annotated[list[str], setting(Safe.FEWER, "Variables that tests may see.")] = []
    keep_home: Annotated[list[str], setting(Safe.FEWER, "Paths under HOME that tests may see.")] = []
    allow_writes: Annotated[list[str], setting(Safe.FEWER, "Paths in the tree that tests may change.")] = []
    jobs: Annotated[
        list[str] | None,
        setting(Safe.COMPUTED, "CI jobs that may reach no secret. Default: those with a guarded run."),
    ] = None
    allow_secrets: Annotated[
        list[str], setting(Safe.FEWER, "Secrets that an offline job may use in steps that run no tests.")
    ] = []
    accept_isolation: Annotated[
        list[Literal["python"]], setting(Safe.FEWER, "Levels below the kernel layer that CI may get.")
    ] = []

    def __post_init__(self) -> None:
        for entry in self.allow_hosts:
            parse_allowed_host(entry)
        for path in self.keep_home:
            parts = path.removeprefix("~/").split("/")
            if path.startswith("/") or ".." in parts or not set(parts) - {"", ".", "~"}:
                raise ValueError(f"`{path}` in keep-home is not a path below HOME, such as .cache/models")
        if any("=" in name for name in self.keep_env):
            raise ValueError("keep-env takes names of variables, without values")
