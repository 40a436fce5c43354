"""Reading the settings from either of their files."""

import functools
import operator
import re
from pathlib import Path
from typing import Any

import msgspec
import tomli
from msgspec import Struct

from greenproof.core.files import conflict_in, decode, read_bytes
from greenproof.core.finding import Place, Unjudged
from greenproof.core.locate import PYPROJECT, SETTINGS_FILE, settings_files
from greenproof.core.settings import Settings
from greenproof.core.suggest import did_you_mean

_WORDING = {
    "Object missing required field": "needs the key",
    r"Expected `str` matching regex '\\S'": "must not be empty",
    "Invalid RFC3339 encoded date": "expected a date such as 2027-03-01",
    "Expected": "expected",
    " | null": "",
    "`object`": "a table",
    "`array`": "a list",
    "`str`": "text",
    "`float`": "a number",
    "`int`": "a whole number",
}


class SettingsFile(Struct, frozen=True):
    path: str = SETTINGS_FILE
    text: str | None = None  # None when the project has no settings
    settings: Settings = msgspec.field(default_factory=Settings)

    def place(self, *keys: str | int) -> Place:
        from greenproof.core.settings.positions import line_of

        prefix = ("tool", "greenproof") if self.path == PYPROJECT else ()
        return Place(self.path, line_of(self.text or "", (*prefix, *keys)))


def _type_at(keys: list[str | int]) -> Any:
    """What msgspec knows of the type of a setting, without its annotations and its None."""
    from msgspec import inspect

    def bare(info: Any) -> Any:
        while isinstance(info, inspect.Metadata | inspect.UnionType):
            info = info.type if isinstance(info, inspect.Metadata) else info.types[0]
        return info

    info: Any = inspect.type_info(Settings)
    for key in keys:
        if isinstance(info, inspect.StructType):
            info = bare(next(field.type for field in info.fields if field.encode_name == key))
        else:
            info = bare(info.value_type if isinstance(info, inspect.DictType) else info.item_type)
    return info


def _explain(error: msgspec.ValidationError, file: SettingsFile, table: Any) -> Unjudged:
    cause, _, where = str(error).partition(" - at `$")
    keys: list[str | int] = [name or int(index) for name, index in re.findall(r"\.([\w-]+)|\[(\d+)\]", where)]
    name = where.strip(".`").partition("[...]")[0]
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        fix = did_you_mean(unknown[1], [field.encode_name for field in _type_at(keys).fields])
        return Unjudged(
            f"unknown setting `{name}{name and '.'}{unknown[1]}`", file.place(*keys, unknown[1]), fix
        )
    if cause.startswith("Invalid enum value"):
        in_mapping = where.endswith("[...]`")  # msgspec does not say under which key
        choices = _type_at([*keys, ""] if in_mapping else keys).values
        if in_mapping:
            entries = functools.reduce(operator.getitem, keys, table)
            keys.append(next(key for key, value in entries.items() if value not in choices))
        cause = f"{cause.removeprefix('Invalid enum value ')} is not one of {', '.join(choices)}"
    for theirs, ours in _WORDING.items():
        cause = cause.replace(theirs, ours)
    return Unjudged(f"`{name or 'settings'}`: {cause}", file.place(*keys))


def parse_settings(path: str, data: bytes) -> SettingsFile:
    text = decode(path, data)
    try:
        table = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        place = Place(path, error.lineno, error.colno)
        raise conflict_in(path, text) or Unjudged(f"invalid TOML: {error.msg}", place) from None
    except (RecursionError, ValueError) as error:
        raise Unjudged(f"invalid TOML: {error}", Place(path)) from None
    if path == PYPROJECT:
        table = table.get("tool", {}).get("greenproof", {})
    try:
        return SettingsFile(path, text, msgspec.convert(table, Settings))
    except msgspec.ValidationError as error:
        raise _explain(error, SettingsFile(path, text), table) from None


def load_settings(root: Path) -> SettingsFile:
    names = settings_files(str(root))
    if len(names) > 1:
        raise Unjudged(f"has settings, and so has {SETTINGS_FILE}", Place(PYPROJECT), "keep them in one file")
    return parse_settings(names[0], read_bytes(root, names[0])) if names else SettingsFile()
