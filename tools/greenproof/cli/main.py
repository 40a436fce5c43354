"""The entry point, and the one place where an error becomes an exit code."""

import atexit
import gc
import os
import sys

import greenproof

VERSION = f"greenproof {greenproof.__version__}"


def _dispatch(argv: list[str]) -> int:
    from greenproof.cli.parser import parse

    args = parse(argv)
    code: int = args.entry(args)
    sys.stdout.flush()
    return code


def _report(error: Exception) -> int:
    from greenproof.core.finding import Unjudged
    from greenproof.guards.masking import masked_problem
    from greenproof.report.terminal import printable

    if isinstance(error, Unjudged):
        problem = masked_problem(error.problem)
        print(f"greenproof: {printable(str(problem))}", file=sys.stderr)
        if problem.fix:
            print(f"   = fix: {printable(problem.fix)}", file=sys.stderr)
        return 2
    import traceback

    traceback.print_exception(error)
    print(f"{VERSION}: this is a bug in greenproof, and nothing was judged", file=sys.stderr)
    return 3


def _set_up_process() -> None:
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        # Settings and baselines name files in UTF-8, whatever the locale.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Our trees are many small objects and no garbage, so collecting is wasted time.
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)


def main(argv: list[str] | None = None) -> int:
    if argv is None:
        _set_up_process()
        argv = sys.argv[1:]
    if argv == ["--version"]:
        print(VERSION)
        return 0
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    try:
        return _dispatch(argv)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
        return 141
    except Exception as error:
        return _report(error)
