"""What the environment says about nearby hosts: the Docker daemon's, and proxies."""

import contextlib
import os
import re
import socket
from collections.abc import Mapping

from greenproof.core.settings.offline import parse_allowed_host
from greenproof.sandbox.network.destinations import config_lines
from greenproof.sandbox.plan import HostRule

_LOCAL_PROXY = r"(?:^|[/@])(?:localhost|127\.[\d.]+|\[::1\]):(\d{1,5})/?$"


def proxy_ports(variables: Mapping[str, str]) -> list[int]:
    names = (name for name in variables if name.lower().endswith("_proxy") and name.lower() != "no_proxy")
    return sorted({int(found[1]) for name in names if (found := re.search(_LOCAL_PROXY, variables[name]))})


def _gateways() -> list[str]:
    routes = config_lines("/proc/net/route")[1:]
    return [socket.inet_ntoa(bytes.fromhex(route[2])[::-1]) for route in routes if route[1] == "00000000"]


def docker_hosts(variables: Mapping[str, str]) -> list[HostRule]:
    """Where Testcontainers finds its containers' ports, when that is not loopback."""
    hosts = [variables.get("TESTCONTAINERS_HOST_OVERRIDE", ""), variables.get("TC_HOST", "")]
    if daemon := variables.get("DOCKER_HOST"):
        hosts += re.findall(r"^(?:tcp|https?)://(\[[^\]]+\]|[^:/]+)", daemon)
    if os.path.exists("/.dockerenv") and os.path.exists("/var/run/docker.sock"):
        hosts += [*_gateways(), "host.docker.internal"]
    rules = []
    for host in filter(None, hosts):
        with contextlib.suppress(ValueError):
            rules.append(parse_allowed_host(host))
    return rules
