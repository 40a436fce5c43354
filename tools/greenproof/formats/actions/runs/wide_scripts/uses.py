"""All that a script's text shows of how it may tell results apart, and count them."""

import re
from collections import defaultdict

from msgspec import Struct, field

from greenproof.formats.actions.runs.needs import RESULTS
from greenproof.formats.actions.symbolic.combinations import MARK, position_of

VALUE = "§"  # stands for text that is only known when the script runs. A value that varies is its mark
WORD = re.compile(r"[\w-]+")
_ITEM = re.compile(rf"(?:([\w-]+)[:=])?({MARK})")
_ESCAPE = re.compile(r"\\.|\[:\w+:\]")
_WILDCARD = re.compile(r"\[\^?[\w-]+\]|\{\d|\\d|\?|\.\.")
_ONLY_NAMES = re.compile(r"[\w\s,|\"\[\]()^$-]*")


def result_words(text: str) -> list[str]:
    """The words in it that could match a result, or a part of one."""
    words = re.findall(r"[a-z\d]+", _ESCAPE.sub(" ", text).lower())
    pieces = (piece for word in words for piece in re.findall("|".join(RESULTS), word) or [word])
    return [piece for piece in pieces if piece in " ".join(RESULTS)]


class Uses(Struct):
    obstacles: list[str] = []  # code that may depend on the order of the results
    wholes: list[set[int]] = []  # results that come as one list or object, by their positions
    lists: list[set[int]] = []  # values that are written out one after the other, or alone
    labels: defaultdict[int, set[str]] = field(
        default_factory=lambda: defaultdict(set)
    )  # as in `unit:RESULT`
    # Values that belong to one result, such as whether its job had work to do.
    switches: defaultdict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    names: list[list[str]] = []  # words that may name jobs, those of one list together
    output_names: list[list[str]] = []  # which name jobs too, as in `.changes.outputs[$job]`
    wildcards: list[str] = []  # patterns that may pick names without spelling them
    sees_names: bool = False
    counts: bool = False
    largest_number: int = 0
    relates_values: bool = False  # it compares or combines two values, which may be counts
    compares_a_list: bool = False  # with one result, which tells one such result from several
    exits_with_a_value: bool = False
    loops_over_words: bool = False

    def add_numbers(self, code: str) -> None:
        """At least 1 is more than 0."""
        numbers = re.findall(r"(?<![\w-])\d{1,9}(?![\w-])", re.sub(r"(?:>=|<|-ge|-lt)\s*1\b", "", code))
        self.largest_number = max([self.largest_number, *map(int, numbers)])

    def add_text(self, text: str, *, is_pattern: bool = False) -> None:
        """Takes in the results, names and numbers of one word, or of a list of words."""
        items, rest = _ITEM.findall(text), _ITEM.sub("", text)
        for label, result in (item for item in items if item[0]):
            self.labels[position_of(result)].add(label)
            self.sees_names = True
        positions = [position_of(result) for _, result in items]
        is_list = not rest.strip(" \t\n,;|") and len(set(positions)) == len(positions)
        self.lists += [set(positions)] if is_list else [{position} for position in positions]
        words = WORD.findall(_ESCAPE.sub(" ", rest))
        self.names += [words] if _ONLY_NAMES.fullmatch(rest) else [[word] for word in words]
        self.add_numbers(" ".join(words))
        if is_pattern and _WILDCARD.search(rest):
            self.wildcards.append(text)
        alternatives = rest.split("|")
        in_sequence = is_pattern and any(result_words(each)[1:] for each in alternatives)
        if in_sequence or any(each.count(result) > 1 for each in alternatives for result in RESULTS):
            self.obstacles.append(text)
