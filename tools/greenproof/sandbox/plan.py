"""What a guard enforces, as a file that every process below it can read. It holds no secret."""

import marshal

from greenproof.sandbox.unmocked import os

GUARD_VARIABLE = "GREENPROOF_GUARD"  # the guard's temporary folder
FOLDERS_FILE = "folders"  # those of the tree that are compared, with NUL between them
PERIODS_FOLDER = "periods"
VERSION = 2
HostRule = tuple[str, int | None, int | None]


class Plan:
    folder: str
    root: str  # the project's root. This and all other paths are real and absolute
    tree: str  # the working tree, which holds the root
    hosts: list[HostRule]
    proxy_ports: list[int]  # loopback ports that forward to the outside
    keep_env: list[str]
    removed: list[str]  # names of the variables that tests do not get
    hidden_files: list[str]  # untracked `.env*` files
    writable: list[str]  # patterns, relative to the tree
    is_alone: bool  # this is CI, and no other program was at work in the tree

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)

    def path(self, *names: str) -> str:
        return os.path.join(self.folder, *names)

    def save(self) -> None:
        with open(self.path(f"plan-{VERSION}"), "wb") as file:
            marshal.dump(vars(self), file, 4)

    @classmethod
    def load(cls, folder: str | None) -> "Plan | None":
        """None if there is no guard, or it has ended."""
        if not folder:
            return None
        try:
            with open(os.path.join(folder, f"plan-{VERSION}"), "rb") as file:
                return cls(**marshal.load(file))
        except OSError:
            return None

    def mark_supervised(self) -> None:
        os.mkdir(self.path("supervised"))

    @property
    def is_supervised(self) -> bool:
        """Whether the kernel layer has started."""
        return os.path.isdir(self.path("supervised"))
