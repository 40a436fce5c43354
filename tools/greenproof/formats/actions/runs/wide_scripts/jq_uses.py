"""Reading a jq filter for how it may tell results apart."""

import re

from greenproof.formats.actions.runs.wide_scripts.uses import VALUE, Uses
from greenproof.formats.actions.symbolic.combinations import MARK

_INTERPOLATION = r"\\\(((?:[^()]|\([^()]*\))*+)\)"
_STRING = re.compile(rf'"((?:[^"\\]|{_INTERPOLATION}|\\.)*+)"')
# None of these picks an item by its position, unless it is the first.
_HARMLESS = {
    "IN", "add", "all", "and", "any", "arrays", "as", "ascii_downcase", "ascii_upcase", "contains", "csv",
    "debug", "del", "elif", "else", "empty", "end", "endswith", "error", "false", "first", "flatten",
    "from_entries", "fromjson", "group_by", "halt", "halt_error", "has", "if", "in", "index", "inside",
    "isempty", "join", "json", "keys", "keys_unsorted", "length", "map", "map_values", "not", "null",
    "objects", "or", "select", "sh", "sort", "sort_by", "startswith", "stderr", "strings", "test", "text",
    "then", "to_entries", "tojson", "tostring", "true", "tsv", "type", "unique", "unique_by", "values",
    "with_entries",
}  # fmt: skip
_BY_POSITION = re.compile(
    r"""(?<!\band)(?<!\bor)(?<!\bif)[\w.\])?]\[[-\s\d]*[\d:]  # an index or a slice
    | \bindex\(""\)[\s)]*[<>=!]=?\s*[-\d] | [<>]=?\s*" | "\s*[<>] | \bas\s*\[ | \$ENV""",
    re.VERBOSE,
)
_EQUALS_A_LIST = re.compile(r'[=!]=\s*\[\s*"')
_RELATES = re.compile(
    r"""[^"\d\s]\s*(?:[=!]=|[<>]=?+)\s*+(?!["\d\[]|null\b|true\b|false\b)  # with a literal on neither side
    | [*%] | (?<!/)/(?!/) | -(?!\s*\[)""",
    re.VERBOSE,
)
_LIST_OF_NAMES = re.compile(
    r"""del\((?:\.(?:\w+|\[?"[\w-]+"\]?)[\s,]*)+\)
    | (?:"[\w-]+"\s*,\s*)+"[\w-]+"
    | \.key\s*==\s*"[\w-]+"(?:\s+or\s+\.key\s*==\s*"[\w-]+")+(?!\s+and)
    | \.key\s*!=\s*"[\w-]+"(?:\s+and\s+\.key\s*!=\s*"[\w-]+")+""",
    re.VERBOSE,
)
_OF_EVERY_NEED = ("key", "value", "result", "outputs")


def add_filter(uses: Uses, source: str) -> None:
    strings = [found[1] for found in _STRING.finditer(source)]
    interpolated = " | ".join(part for string in strings for part in re.findall(_INTERPOLATION, string))
    source += f"\n| {interpolated}"
    code = re.sub(r"#.*|(?<=halt_error)\(\d+\)", "", _STRING.sub('""', source))
    functions = set(re.findall(r"(?<![\w.$])[A-Za-z_]\w*+(?!\s*:)", code))
    uses.obstacles += [*sorted(functions - _HARMLESS), *_BY_POSITION.findall(code)]
    uses.obstacles += [] if "unique" in functions else _EQUALS_A_LIST.findall(code)
    uses.obstacles += [source] if re.search(rf"(?<!\.){VALUE}|{MARK}", code) else []  # code from elsewhere
    uses.counts |= not functions.isdisjoint(("length", "add"))
    uses.relates_values |= _RELATES.search(re.sub(r"\.(?:key|result)\b", '""', code)) is not None
    uses.compares_a_list |= (
        "join" in functions and re.search(r"join\([^()]*\)[\s)|.]*[=!]=", code) is not None
    )
    uses.add_numbers(code)
    rest = _LIST_OF_NAMES.sub("", source)
    names = [re.findall(r'[."]([\w-]+)', listed) for listed in _LIST_OF_NAMES.findall(source)]
    names += [[field] for field in re.findall(r"\.([A-Za-z_]\w*)", _STRING.sub("", rest))]
    uses.names += [[name for name in each if name not in _OF_EVERY_NEED] for each in names]
    uses.names += uses.output_names if "outputs" in source else []
    for found in _STRING.finditer(rest):
        uses.add_text(re.sub(_INTERPOLATION, VALUE, found[1]), is_pattern="\\(" not in found[1])
