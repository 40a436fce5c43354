"""The temporary HOME."""

import contextlib
import os
import posixpath
import subprocess

# Programs and their caches, none of which holds a credential.
TOOLS = (
    *(".pyenv", ".asdf", ".tool-versions", ".nvm", ".volta", ".rustup", ".cargo/bin", ".local/bin"),
    *(".local/share/mise", ".local/share/uv/python", ".local/share/virtualenvs", ".local/share/hatch"),
    *(".cache/uv", ".cache/pypoetry/virtualenvs", ".cache/ms-playwright"),
    *("Library/Caches/pypoetry/virtualenvs", "Library/Caches/ms-playwright"),
    *(".testcontainers.properties", ".docker/run", ".docker/desktop", ".docker/cli-plugins"),
)
_GIT_SETTINGS = r"^(user\.name|user\.email|init\.defaultbranch|safe\.directory)$"


def _link(real: str, home: str, paths: list[str]) -> None:
    linked: list[str] = []
    for path in sorted({posixpath.normpath(path.removeprefix("~/")) for path in paths}):
        source, link = os.path.join(real, path), os.path.join(home, path)
        if os.path.exists(source) and not path.startswith(tuple(linked)):
            os.makedirs(os.path.dirname(link), exist_ok=True)
            with contextlib.suppress(OSError):  # Windows lets few users make links
                os.symlink(source, link, os.path.isdir(source))
                linked.append(f"{path}/")


def _copy_git_identity(real: str, home: str) -> None:
    """The rest of git's settings can hold tokens and credential helpers."""
    if not any(os.path.exists(os.path.join(real, path)) for path in (".gitconfig", ".config/git/config")):
        return
    with contextlib.suppress(OSError), open(os.path.join(home, ".gitconfig"), "xb") as file:
        command = ["git", "config", "--global", "--includes", "-z", "--get-regexp", _GIT_SETTINGS]
        for entry in subprocess.run(command, capture_output=True).stdout.split(b"\0")[:-1]:
            key, _, value = entry.partition(b"\n")
            quoted = value.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
            file.write(b'[%s]\n%s = "%s"\n' % (*key.split(b"."), quoted))


def make_home(home: str, keep_home: list[str]) -> dict[str, str]:
    """Make the folder, and give the variables that lead to it."""
    import site

    real = os.path.expanduser("~")
    os.mkdir(home)
    _link(real, home, [*TOOLS, *keep_home])
    _copy_git_identity(real, home)
    variables = {"HOME": home, "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring"}
    if site.ENABLE_USER_SITE:
        variables["PYTHONUSERBASE"] = site.getuserbase()
    if os.name == "nt":
        variables |= {"USERPROFILE": home, "APPDATA": home, "LOCALAPPDATA": home}
    if os.path.exists("/etc/boto.cfg"):
        variables["BOTO_CONFIG"] = os.devnull
    return variables
