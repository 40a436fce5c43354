"""The nearest known name, for a message about an unknown one."""

from collections.abc import Iterable


def did_you_mean(name: str, known: Iterable[str]) -> str:
    import difflib

    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0)
    return f"did you mean `{nearest[0]}`?" if nearest else ""
