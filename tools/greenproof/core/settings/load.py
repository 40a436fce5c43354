"""Reading the settings from either of their files."""

import re
from pathlib import Path
from typing import Any

import msgspec
import tomli
from msgspec import Struct

from greenproof.core.files import decode, read_bytes
from greenproof.core.finding import Place, Unjudged
from greenproof.core.locate import PYPROJECT, SETTINGS_FILE, settings_files
from greenproof.core.settings import Settings
from greenproof.core.suggest import did_you_mean


class SettingsFile(Struct, frozen=True):
    path: str = SETTINGS_FILE
    text: str | None = None  # None when the project has no settings
    settings: Settings = msgspec.field(default_factory=Settings)

    def place(self, *keys: str | int) -> Place:
        from greenproof.core.settings.positions import line_of

        prefix = ("tool", "greenproof") if self.path == PYPROJECT else ()
        return Place(self.path, line_of(self.text or "", (*prefix, *keys)))


def _known_keys(keys: list[str | int]) -> list[str]:
    from msgspec import inspect

    info: Any = inspect.type_info(Settings)
    for key in [*keys, None]:
        while not isinstance(info, inspect.StructType | inspect.CollectionType):
            info = info.type if isinstance(info, inspect.Metadata) else info.types[0]
        if isinstance(info, inspect.CollectionType):
            info = info.item_type
        elif key is not None:
            info = next(field.type for field in info.fields if field.encode_name == key)
    return [field.encode_name for field in info.fields]


def _explain(error: msgspec.ValidationError, file: SettingsFile) -> Unjudged:
    cause, _, where = str(error).partition(" - at `$")
    keys: list[str | int] = [name or int(index) for name, index in re.findall(r"\.([\w-]+)|\[(\d+)\]", where)]
    table = where.strip(".`").removesuffix("[...]")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        name = f"{table}.{unknown[1]}".lstrip(".")
        fix = did_you_mean(unknown[1], _known_keys(keys))
        return Unjudged(f"unknown setting `{name}`", file.place(*keys, unknown[1]), fix)
    cause = cause.replace("Object missing required field", "needs the key").replace(" | null", "")
    cause = cause.replace(r"Expected `str` matching regex '\\S'", "must not be empty").replace(
        "`object`", "a table"
    )
    return Unjudged(f"`{table or 'settings'}`: {cause[0].lower()}{cause[1:]}", file.place(*keys))


def parse_settings(path: str, data: bytes) -> SettingsFile:
    text = decode(path, data)
    try:
        table = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        raise Unjudged(f"invalid TOML: {error.msg}", Place(path, error.lineno, error.colno)) from None
    except (RecursionError, ValueError) as error:
        raise Unjudged(f"invalid TOML: {error}", Place(path)) from None
    if path == PYPROJECT:
        table = table.get("tool", {}).get("greenproof", {})
    try:
        return SettingsFile(path, text, msgspec.convert(table, Settings))
    except msgspec.ValidationError as error:
        raise _explain(error, SettingsFile(path, text)) from None


def load_settings(root: Path) -> SettingsFile:
    names = settings_files(str(root))
    if len(names) > 1:
        raise Unjudged(f"has settings, and so has {SETTINGS_FILE}", Place(PYPROJECT), "keep them in one file")
    return parse_settings(names[0], read_bytes(root, names[0])) if names else SettingsFile()
