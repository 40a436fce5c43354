"""`greenproof schema`."""

import argparse
import json

import msgspec

from greenproof.core.settings import Settings
from greenproof.formats.register import RegisterFile
from greenproof.guards import all_rules


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", choices=("settings", "register"))


def run(args: argparse.Namespace) -> int:
    schema = msgspec.json.schema(Settings if args.file == "settings" else RegisterFile)
    if args.file == "settings":
        rules = {"enum": sorted(all_rules())}
        schema["$defs"]["Settings"]["properties"]["rules"]["propertyNames"] = rules
        schema["$defs"]["Waiver"]["properties"]["rule"] |= rules
    print(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2))
    return 0
