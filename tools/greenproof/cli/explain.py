"""`greenproof explain`."""

import argparse

from greenproof.core.finding import Unjudged
from greenproof.core.pages import page, summary
from greenproof.core.suggest import did_you_mean
from greenproof.guards import AREAS, all_rules, rule_ids


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", nargs="?", metavar="RULE", help="a rule's id, or an area to list its rules")


def run(args: argparse.Namespace) -> int:
    if args.rule in rule_ids():
        print(page(args.rule), end="")
    elif args.rule is None or args.rule in AREAS:
        for name, rule in all_rules().items():
            if name.startswith(args.rule or ""):
                print(f"{name} ({rule.severity})\n    {summary(name)}")
    else:
        raise Unjudged(f"unknown rule `{args.rule}`", fix=did_you_mean(args.rule, rule_ids()))
    return 0
