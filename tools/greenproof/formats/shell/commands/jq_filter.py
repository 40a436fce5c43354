"""The `jq` command. Its filter is the one thing from a workflow that is executed, in a child process."""

import atexit
import contextlib
import functools
import json
import os
import re
import sys
from typing import TYPE_CHECKING, Any

from greenproof.formats.shell.paths.call import Call
from greenproof.formats.shell.text import is_known

if TYPE_CHECKING:
    import subprocess

TIME_LIMIT = 5.0  # seconds
_FLAGS = {
    "--exit-status": "e", "--raw-output": "r", "--compact-output": "c", "--null-input": "n", "--slurp": "s",
    "--raw-input": "R", "--join-output": "j", "--sort-keys": "S", "--monochrome-output": "M",
    "--color-output": "C",
}  # fmt: skip
# The filter sees the step's variables, not the child's, and its errors and halts come back as values.
_PROGRAM = """
def halt_error($code): error({{greenproof_status: $code}});
def halt_error: halt_error(5); def halt: halt_error(0);
.named as $greenproof | .env as $ENV | def env: $ENV; {bindings}
.inputs[] | try ({filter}
| {{value: .}}) catch {{status: ((objects | .greenproof_status) // 5)}}"""
_LOOKS_UP = re.compile(r'\s*(?:\.\w+|\.?\[(?:\$\w+|"[\w-]+")\]|\."[\w-]+")+(?:\s*//\s*(?:"\w*"|empty))?\s*')
_too_slow: set[str] = set()


@functools.cache
def _worker() -> "subprocess.Popen[bytes]":
    import importlib.util
    import subprocess

    module = importlib.util.find_spec("jq")
    script = os.path.join(os.path.dirname(__file__), "jq_worker.py")
    argv = [sys.executable, "-ISB", script, os.path.dirname(module.origin or "") if module else ""]
    needed_to_start = {
        name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ
    }
    worker = subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=needed_to_start
    )
    atexit.register(_stop, worker)
    return worker


def _stop(worker: "subprocess.Popen[bytes]") -> None:
    worker.kill()
    with contextlib.suppress(OSError), worker:
        _worker.cache_clear()


@functools.lru_cache(maxsize=256)
def _ask(request: str) -> bytes:
    worker, answer = _worker(), b""
    assert worker.stdin and worker.stdout
    with contextlib.suppress(OSError):
        worker.stdin.write(f"{TIME_LIMIT} {request}\n".encode())
        worker.stdin.flush()
        answer = worker.stdout.readline()
    if not answer:
        _stop(worker)
    return answer


def _documents(text: str) -> list[Any]:
    documents, decoder = [], json.JSONDecoder()
    while text := text.lstrip():
        document, end = decoder.raw_decode(text)
        documents.append(document)
        text = text[end:]
    return documents


def _depends_on_unknown(program: str, text: str) -> bool:
    """Unknown text does not matter to a filter that only looks it up, nor in outputs that it ignores."""
    if is_known(text) or (_LOOKS_UP.fullmatch(program) and is_known(re.sub(r':\s*"[^"]*"', "", text))):
        return False
    return "outputs" in program or not is_known(re.sub(r'"outputs":\s*\{[^{}]*\}', "", text))


def _arguments(call: Call) -> tuple[str, dict[str, tuple[str, bool]], list[str]]:
    words, flags, operands = list(call.arguments), "", []
    named: dict[str, tuple[str, bool]] = {}
    while words:
        word = words.pop(0)
        if word in ("--arg", "--argjson"):
            name = words.pop(0)
            named[name] = (words.pop(0), word == "--argjson")
        elif word in _FLAGS or re.fullmatch("-[ercnsRjSMC]+", word):
            flags += _FLAGS.get(word, word)
        elif re.match("--?[a-zA-Z]", word):
            raise ValueError(word)
        else:
            operands.append(word)
    return flags, named, operands


def _printed(value: Any, flags: str) -> str:
    if not isinstance(value, str) or not set("rj") & set(flags):
        layout: dict[str, Any] = {"separators": (",", ":")} if "c" in flags else {"indent": 2}
        value = json.dumps(value, ensure_ascii=False, sort_keys="S" in flags, **layout)
    return str(value) + "\n" * ("j" not in flags)


def run(call: Call) -> tuple[int, str]:
    flags, named, operands = _arguments(call)
    source, text = operands[0] if operands else ".", "" if "n" in flags else call.input(operands[1:])
    env = {
        name: value
        for name, value in call.state.shell.env.items()
        if re.search(rf"\b{re.escape(name)}\b", source)
    }
    given = (text, *env.values(), *(value for value, _ in named.values()))
    if (
        not is_known(source)
        or source in _too_slow
        or any(_depends_on_unknown(source, each) for each in given)
    ):
        raise ValueError(source)
    try:
        values = {name: json.loads(value) if is_json else value for name, (value, is_json) in named.items()}
        inputs = ([text] if "s" in flags else text.splitlines()) if "R" in flags else _documents(text)
    except json.JSONDecodeError:
        return 2, ""
    inputs = [None] if "n" in flags else [inputs] if "s" in flags and "R" not in flags else inputs
    bindings = "".join(f"$greenproof.{name} as ${name} | " for name in named if name.isidentifier())
    program = _PROGRAM.format(bindings=bindings + "{named: $greenproof} as $ARGS |", filter=source)
    answer = _ask(json.dumps([program, {"named": values, "env": env, "inputs": inputs}]))
    _too_slow.update(() if answer else (source,))
    if (results := json.loads(answer)) is None or re.search(r"(?<![\w.\"$])inputs?\b", source):
        raise ValueError(source)
    printed = [result["value"] for result in results if "value" in result]
    status = 0 if "e" not in flags else 4 if not printed else int(printed[-1] is None or printed[-1] is False)
    return int(results[-1].get("status", status) if results else status), "".join(
        _printed(v, flags) for v in printed
    )
