"""The credentials that `docker login` stored."""

import base64
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from greenproof.formats.containers.reference import HUB
from greenproof.guards.images.registry import RegistryError

_HUB_KEY = "https://index.docker.io/v1/"
_TOKEN_USER = "<token>"


@dataclass(frozen=True)
class Credentials:
    user: str = field(repr=False)
    secret: str = field(repr=False)

    @property
    def is_identity_token(self) -> bool:
        return self.user == _TOKEN_USER

    def basic(self) -> str:
        return "Basic " + base64.b64encode(f"{self.user}:{self.secret}".encode()).decode()


class _Login(Struct):
    auth: str = ""
    username: str = ""
    password: str = ""
    identitytoken: str = ""


class _Config(Struct, rename="camel"):
    auths: dict[str, _Login] | None = None
    creds_store: str = ""
    cred_helpers: dict[str, str] | None = None


class _HelperAnswer(Struct, rename="pascal"):
    username: str = ""
    secret: str = ""


def _config() -> _Config:
    path = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "config.json")
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig").strip() or "{}", type=_Config)
    except FileNotFoundError:
        return _Config()
    except (OSError, ValueError):
        raise RegistryError(f"{path} is unreadable, or is not Docker's settings") from None


def _host_of(key: str) -> str:
    host = re.sub("^https?://", "", key).partition("/")[0]
    return HUB if host in ("index.docker.io", "registry-1.docker.io") else host


def _from_helper(name: str, server: str, timeout: float) -> Credentials | None:
    program = f"docker-credential-{name}"
    try:
        done = subprocess.run([program, "get"], input=server.encode(), capture_output=True, timeout=timeout)
        if done.returncode and b"credentials not found" in done.stdout:
            return None
        if done.returncode:
            raise RegistryError(f"{program} exited with {done.returncode}")
        answer = msgspec.json.decode(done.stdout, type=_HelperAnswer)
    except OSError as error:
        raise RegistryError(f"{program} cannot be started: {error.strerror}") from None
    except (subprocess.TimeoutExpired, ValueError):
        raise RegistryError(f"{program} gave no valid answer") from None
    return Credentials(answer.username, answer.secret) if answer.secret else None


def _from_login(login: _Login) -> Credentials | None:
    if login.identitytoken:
        return Credentials(_TOKEN_USER, login.identitytoken)
    try:
        user, _, secret = base64.b64decode(login.auth).decode().partition(":")
    except ValueError:
        raise RegistryError("an `auth` in Docker's config.json is not base64") from None
    return Credentials(user or login.username, secret or login.password) if secret or login.password else None


def credentials_for(host: str, timeout: float) -> Credentials | None:
    """From the host's own helper, else the general store, else the file itself."""
    config = _config()
    helpers = {_host_of(key): name for key, name in (config.cred_helpers or {}).items()}
    helper = helpers.get(host, config.creds_store)
    if helper and (found := _from_helper(helper, _HUB_KEY if host == HUB else host, timeout)):
        return found
    logins = (login for key, login in (config.auths or {}).items() if _host_of(key) == host)
    return next(filter(None, map(_from_login, logins)), None)
