"""The rules' pages, which ship from `checks/`."""

# Each area has these two, as in `images/waiver-unused`. No setting turns them off.
WAIVER_RULES = ("waiver-expired", "waiver-unused")


def page(rule: str) -> str:
    from importlib.resources import files

    area, name = rule.split("/")
    folder = "any" if name in WAIVER_RULES else area
    return (files("greenproof_checks") / folder / f"{name}.md").read_text(encoding="utf-8")


def summary(rule: str) -> str:
    """The page's first paragraph."""
    return " ".join(page(rule).split("\n\n")[1].split())
