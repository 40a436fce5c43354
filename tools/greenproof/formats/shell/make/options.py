"""Make's command line, and the MAKEFLAGS that hand it to a make below."""

import re

from greenproof.formats.shell.text import cut, is_known
from greenproof.formats.shell.tree import absolute

_LETTERS = {
    "--directory": "C", "--file": "f", "--makefile": "f", "--ignore-errors": "i", "--keep-going": "k",
    "--dry-run": "n", "--just-print": "n", "--recon": "n", "--question": "q", "--touch": "t",
    "--always-make": "B", "--help": "h", "--version": "v", "--jobs": "j", "--load-average": "l",
    "--old-file": "o", "--assume-old": "o", "--include-dir": "I", "--environment-overrides": "e",
}  # fmt: skip


class Options:
    def __init__(self) -> None:
        self.flags: set[str] = set()
        self.folder = "."
        self.files: list[str] = []
        self.old: list[str] = []  # targets that are not to be made
        self.targets: list[str] = []
        self.variables: dict[str, str] = {}

    def read(self, words: list[str]) -> None:
        while words:
            word = words.pop(0)
            name, equals, _ = word.partition("=")
            if word.startswith("--"):
                self._option(_LETTERS.get(name, ""), cut(word, len(name) + 1), words)
            elif found := re.match(r"-([^CfIoWjlO]*)(.?)(.*)", word):
                self.flags.update(found[1])
                self._option(found[2], found[3], words)
            elif equals:
                self.variables[name.rstrip(":+?")] = cut(word, len(name) + 1)
            else:
                self.targets.append(word)

    def _option(self, letter: str, value: str, words: list[str]) -> None:
        counts = letter in ("j", "l") and words and (words[0].isdigit() or not is_known(words[0]))
        if not value and words and (letter in ("C", "f", "I", "o", "W") or counts):
            value = words.pop(0)
        self.flags.add(letter)
        if letter == "C":
            self.folder = absolute(self.folder, value)
        elif letter in ("f", "o"):
            (self.files if letter == "f" else self.old).append(value)

    def inherit(self, makeflags: str) -> None:
        """Its first word may be letters with no dash."""
        words = [word.replace("\\ ", " ") for word in re.findall(r"(?:\\ |\S)+", makeflags)]
        if words and words[0].isalpha():
            words[0] = f"-{words[0]}"
        targets, self.targets = self.targets, []
        self.read(words)
        self.targets = targets

    @property
    def makeflags(self) -> str:
        settings = (f"{name}={value}".replace(" ", "\\ ") for name, value in self.variables.items())
        return " ".join(("-" + "".join(sorted(self.flags & set("eikB"))), "--", *settings))
