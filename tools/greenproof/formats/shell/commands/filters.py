"""Text tools, worked out on known input. Each gives a status and output, or raises ValueError."""

import getopt
import itertools
import posixpath
import re
from collections.abc import Callable

from greenproof.formats.shell.grammar.scanner import unescape
from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.paths.choices import decide
from greenproof.formats.shell.paths.state import State
from greenproof.formats.shell.text import UNKNOWN, Origin, TooMuch, derived, is_known, unknown
from greenproof.formats.shell.words.expansion import MAX_WORDS
from greenproof.formats.shell.words.patterns import from_posix, matcher

Result = tuple[int, str]
_GREP_NAMES = {
    "quiet": "q", "silent": "q", "invert-match": "v", "ignore-case": "i", "word-regexp": "w",
    "line-regexp": "x", "count": "c", "only-matching": "o", "extended-regexp": "E", "fixed-strings": "F",
    "perl-regexp": "P",
}  # fmt: skip


def _options(call: Call, letters: str) -> tuple[dict[str, str], list[str]]:
    options, operands = getopt.gnu_getopt(list(call.arguments), letters)
    return {name[1:]: value for name, value in options}, operands


def _lines(text: str) -> list[str]:
    if not is_known(text):
        raise ValueError(text)
    return text.removesuffix("\n").split("\n") if text else []


def _joined(lines: list[str]) -> Result:
    return 0, "".join(f"{line}\n" for line in lines)


def _grep_regex(patterns: list[str], flags: set[str]) -> str:
    extended = bool(flags & {"E", "P"})
    regex = "|".join(
        re.escape(each) if "F" in flags else from_posix(each, extended=extended) for each in patterns
    )
    if "x" in flags:
        return f"^(?:{regex})$"
    if "w" in flags:  # only `-o` needs look-arounds, which RE2 lacks
        return rf"(?<!\w)(?:{regex})(?!\w)" if "o" in flags else rf"(?:^|\W)(?:{regex})(?:\W|$)"
    return regex


def _grep(call: Call) -> Result:
    options, operands = getopt.gnu_getopt(list(call.arguments), "qvicowxEFPse:", list(_GREP_NAMES))
    flags = {_GREP_NAMES.get(name[2:], name[1:]) for name, _ in options}
    flags.add(call.argv[0][-5:-4].upper())  # `egrep` is `grep -E`
    patterns = [value for name, value in options if name == "-e"] or [operands.pop(0)]
    regex, text = _grep_regex(_lines("\n".join(patterns) + "\n"), flags), call.input(operands)
    pattern = matcher(regex, max(text.split("\n"), key=len), "i" * ("i" in flags))
    if not is_known(text) and not flags & {"v", "c"}:  # a match in the known parts settles it
        whole = [line for line in text.split("\n") if is_known(line)]
        sure = whole if re.search(r"[$^]|\(\?", regex) else UNKNOWN.sub("\n", text).split("\n")
        if any(line and pattern.search(line) for line in sure):
            return 0, "" if "q" in flags else derived(call.written, text)
    printed = chosen = [line for line in _lines(text) if bool(pattern.search(line)) != ("v" in flags)]
    if flags & {"q", "c"}:
        printed = [] if "q" in flags else [str(len(chosen))]
    elif "o" in flags:
        printed = [found[0] for line in chosen for found in pattern.finditer(line) if found[0]]
    return int(not chosen), _joined(printed)[1]


def _characters(text: str) -> str:
    members = re.compile(from_posix(f"[{unescape(text)}]", extended=True))
    if "[:" in text:
        return "".join(filter(members.match, map(chr, range(128))))
    return re.sub(r"(.)-(.)", lambda m: "".join(map(chr, range(ord(m[1]), ord(m[2]) + 1))), unescape(text))


def _tr(call: Call) -> Result:
    options, operands = _options(call, "ds")
    source, target = _characters(operands[0]), _characters(operands[1]) if operands[1:] else ""
    _lines(text := call.input())
    if "d" in options:
        text = text.translate(dict.fromkeys(map(ord, source)))
    elif target:
        text = text.translate(str.maketrans(source, target.ljust(len(source), target[-1])[: len(source)]))
    return 0, re.sub(rf"([{re.escape(target or source)}])\1+", r"\1", text) if "s" in options else text


def _cut(call: Call) -> Result:
    options, operands = _options(call, "d:f:")
    separator, field = options.get("d", "\t"), int(options["f"])
    rows = [line.split(separator) for line in _lines(call.input(operands))]
    return _joined(["".join(row[field - 1 : field]) if row[1:] else row[0] for row in rows])


def _sed(call: Call) -> Result:
    options, operands = _options(call, "Ere:")
    script = options.get("e") or operands.pop(0)
    found = re.fullmatch(r"s([/|#,])((?:(?!\1)[^\\]|\\.)*)\1((?:(?!\1)[^\\&]|\\\d)*)\1(g?)", script)
    if not found or list(call.arguments).count("-e") > 1 or not is_known(script):
        raise ValueError(script)
    regex = from_posix(found[2], extended=bool(options.keys() & {"E", "r"}))
    lines = _lines(call.input(operands))
    pattern = matcher(regex, max(lines, key=len, default=""))
    return _joined([pattern.sub(found[3], line, count=int(not found[4])) for line in lines])


def _wc(call: Call) -> Result:
    _lines(text := call.input())
    counts = {"-l": text.count("\n"), "-w": len(text.split()), "-c": len(text.encode())}
    return 0, f"{counts[' '.join(call.arguments)]}\n"


def _sort(call: Call) -> Result:
    options, operands = _options(call, "ur")
    lines = _lines(call.input(operands))
    return _joined(sorted(set(lines) if "u" in options else lines, reverse="r" in options))


def _end(call: Call) -> Result:
    (count,) = re.findall(r"^(?:-n ?|-)([1-9]\d*)$", " ".join(call.arguments))
    lines = _lines(call.input())
    return _joined(lines[: int(count)] if call.argv[0].endswith("head") else lines[-int(count) :])


def _seq(call: Call) -> Result:
    *start, last = map(int, call.arguments)
    first, step = [*start, 1, 1][:2] if start else (1, 1)
    return _joined([str(number) for number in range(first, last + (1 if step > 0 else -1), step)[:MAX_WORDS]])


def _basename(call: Call) -> Result:
    path, *suffix = _options(call, "")[1]
    return _joined([posixpath.basename(path.rstrip("/")).removesuffix("".join(suffix))])


def _xargs(call: Call) -> Result:
    _options(call, "")
    return _joined([" ".join(" ".join(_lines(call.input())).split())])


def _uniq(call: Call) -> Result:
    lines = _lines(call.input(_options(call, "")[1]))
    return _joined([line for line, _ in itertools.groupby(lines)])


def _jq(call: Call) -> Result:
    from greenproof.formats.shell.commands import jq_filter

    return jq_filter.run(call)


_TOOLS: dict[str, Callable[[Call], Result]] = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), _grep),
    **dict.fromkeys(("head", "tail"), _end),
    **dict.fromkeys(("realpath", "readlink"), lambda call: _joined([call.path(call.argv[-1])])),
    "cat": lambda call: (0, call.input(_options(call, "")[1])),
    "dirname": lambda call: _joined([posixpath.dirname(call.argv[-1].rstrip("/")) or "."]),
    "tr": _tr, "cut": _cut, "sed": _sed, "wc": _wc, "sort": _sort, "seq": _seq, "basename": _basename,
    "uniq": _uniq, "xargs": _xargs, "jq": _jq,
}  # fmt: skip
# These answer a question with their status.
_JUDGES = ("grep", "egrep", "fgrep", "jq", "awk", "gawk", "yq", "rg", "expr", "diff", "cmp")
FILTERS = {*_TOOLS, *_JUDGES, "tee", "paste", "bc", "base64", "column", "rev", "comm"}


def run_filter(call: Call, name: str) -> list[State]:
    if name == "tee":
        state, text = call.state, call.input()
        for path in (call.path(word) for word in call.operands):
            appends = "-a" in call.arguments or "--append" in call.arguments
            state = (state if appends else state.with_file(path, "")).write(path, text)
        return call.done(0, text, state)
    try:
        files = [call.path(word) for word in call.arguments if name == "cat" and word[:1] != "-"]
        return call.done(*_TOOLS[name](call)) + call.mishap(not all(map(call.is_there, files)))
    except (ValueError, LookupError, getopt.GetoptError, re.error, TooMuch):
        output = _unknown_output(call)
        failed = name in _JUDGES and not decide(call.state, "is successful", bool, output)
        return call.done(int(failed), output)


def _unknown_output(call: Call) -> str:
    """It can be anything only where the input can: known text in it may settle what the tool says."""
    files = [word for word in call.arguments if call.path(word) in call.state.files]
    reads_nothing = any(re.fullmatch(r"-[a-z]*n[a-z]*|--null-input", word) for word in call.arguments)
    fed = call.input(files) if files or call.frame.stdin or not reads_nothing else ""
    if re.search(r"\w", fed):
        return unknown(call.written, Origin.OPAQUE, (fed, *call.arguments), (fed, *call.arguments))
    return derived(call.written, fed, *call.arguments)
