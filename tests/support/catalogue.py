"""Playing the examples on a rule's page. docs/architecture.md has the format."""

import re
import shlex

from greenproof.core.pages import WAIVER_RULES, page
from greenproof.guards import all_rules

RULES = [*all_rules(), *(f"images/{name}" for name in WAIVER_RULES)]
BLOCK = re.compile(
    r"^(?:`(?P<path>[^`\n]+)`:\n\n)?```(?P<kind>\w*)\n(?P<body>.*?)^```$", re.MULTILINE | re.DOTALL
)


def sections(rule):
    parts = re.split(r"^## (.+)\n", page(rule), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def play(repo, section, area):
    """Write the section's files and run its commands, in order. Return the last check."""
    result = None
    for block in BLOCK.finditer(section):
        if block["path"]:
            repo.write({block["path"]: block["body"].encode()})
        elif block["kind"] == "console":
            for command in re.findall(r"^\$ (.+)", block["body"], re.MULTILINE):
                if command.startswith("greenproof check"):
                    result = repo.check(*shlex.split(command)[2:])
                else:
                    done = repo.sh(command)
                    assert (done.code != 0) == command.endswith("# fails"), done.output
    return result or repo.check(area, "--static")
