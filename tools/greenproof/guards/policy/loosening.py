"""One way in which a gate became weaker."""

import json

import msgspec
from msgspec import Struct

from greenproof.core.finding import Place


class Loosening(Struct, frozen=True):
    key: str  # the same for the same setting in any two commits
    message: str  # with the old and the new value
    where: Place | tuple[str | int, ...]  # or the keys of a setting, whose line is looked up only if needed


def shown(value: object) -> str:
    """A setting's value, about as TOML has it."""
    if value is None:
        return "unset"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, Struct):
        fields = [f for f in msgspec.structs.fields(value) if getattr(value, f.name) not in (None, [], {})]
        return "{ " + ", ".join(f"{f.encode_name} = {shown(getattr(value, f.name))}" for f in fields) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
