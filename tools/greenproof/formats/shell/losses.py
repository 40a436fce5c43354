"""The ways in which a script loses a command's failure, each with its cause and its fix."""

LOSSES = {
    "": ("the script does not end with its status", "exit with its status"),
    "next": ("the shell goes on, and a later command sets the status", "start the script with `set -e`"),
    "tested": ("`set -e` does not act before `&&` or in a condition", "run it on a line of its own"),
    "or": ("the command after `||` sets the status", "remove the `||`, or save `$?` and exit with it"),
    "if": ("`if` only tests its status", "add `exit 1` to the branch for its failure"),
    "not": ("`!` turns its status round", "exit with 1 when it fails"),
    "loop": ("the loop goes on", "exit with 1 when it fails"),
    "pipe": ("a pipe has the status of its last command", "add `set -o pipefail`, or set `shell: bash`"),
    "substitution": ("the command around `$(...)` sets the status", "assign `$(...)` on a line of its own"),
    "background": ("it runs in the background", "run it in the foreground, or `wait` for its process id"),
    "trap": ("a trap exits with 0", "exit from the trap with the `$?` that it found"),
    "make": ("make is told to ignore errors", "remove the `-` before the recipe's line, `-i` or `.IGNORE`"),
    "tox": ("tox is told to ignore it", "remove the `-` before the command, or `ignore_outcome`"),
    "windows": ("in PowerShell and cmd only the last command sets the status", "set `shell: bash`"),
}
