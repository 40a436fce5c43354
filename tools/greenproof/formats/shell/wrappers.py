"""Programs that run the rest of their arguments and end with that command's status."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from greenproof.formats.shell.text import cut, is_known


@functools.lru_cache(maxsize=4096)
def program(word: str) -> str:
    """One name for a program, wherever it is installed."""
    name = str(word).replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
    if re.fullmatch(r"py|(python|pypy)[\d.]*t?", name):
        return "python"
    name = re.sub(r"^(pip|coverage|pytest)-?[\d.]+$", r"\1", name)
    others = {"py.test": "pytest", "gmake": "make", "pre_commit": "pre-commit", "jaq": "jq", "gojq": "jq"}
    return others.get(name, name)


class _Wrapper(NamedTuple):
    valued: str = ""  # options that take the next word
    operands: int = 0  # words of its own after the options
    chdir: str = ""


_UV = _Wrapper(
    "--with -w --with-editable --with-requirements --python -p --extra --no-extra --group --no-group"
    " --only-group --package --project --env-file --index --index-url -i --default-index --extra-index-url"
    " --find-links -f --resolution --prerelease --exclude-newer --cache-dir --config-file --color"
    " --link-mode --from --index-strategy --python-preference --python-platform --upgrade-package -P"
    " --reinstall-package --refresh-package --constraints -c --overrides --config-setting -C"
    " --no-binary-package --no-build-package --keyring-provider --fork-strategy --exclude-newer-package"
    " --allow-insecure-host --config-settings-package --no-build-isolation-package --upgrade-group",
    chdir="--directory",
)
_CONDA = _Wrapper("-n --name -p --prefix -r --root-prefix", chdir="--cwd")
_CONTAINER = _Wrapper(
    "-e --env --env-file -v --volume -w --workdir -u --user -p --publish --name --network --net --mount -l"
    " --label --platform --entrypoint --add-host --cap-add --cap-drop --security-opt -m --memory --cpus"
    " --shm-size --gpus --device --ipc --pid --pull --tmpfs --ulimit -h --hostname --link --volumes-from"
    " --dns --group-add --userns -f --file --project-name --profile --project-directory --index --progress"
    " --ansi --restart --runtime --stop-timeout --expose --sysctl --log-driver",
    operands=1,
)
_CONTAINERS = ("docker", "podman", "docker compose", "docker-compose", "podman compose", "docker container")
_WRAPPERS = {
    "env": _Wrapper("-u --unset", chdir="-C --chdir"),
    "sudo": _Wrapper("-u --user -g --group"),
    "timeout": _Wrapper("-s --signal -k --kill-after", operands=1),
    "xvfb-run": _Wrapper("-s --server-args -n --server-num -e --error-file -f --auth-file -w --wait"),
    "time": _Wrapper("-f --format -o --output"),
    "nice": _Wrapper("-n --adjustment"),
    "stdbuf": _Wrapper("-i -o -e"),
    "arch": _Wrapper("-arch"),
    "xargs": _Wrapper("-n -P -I -L -d -a -s -E --max-args --max-procs --delimiter --arg-file"),
    "ionice": _Wrapper("-c --class -n --classdata"),
    **dict.fromkeys(("mpirun", "mpiexec"), _Wrapper("-n -np --np -x")),
    "direnv exec": _Wrapper(operands=1),
    "doppler run": _Wrapper("-p --project -c --config -t --token"),
    "op run": _Wrapper("--env-file"),
    "flock": _Wrapper("-w --timeout", operands=1),
    "taskset": _Wrapper(operands=1),
    **dict.fromkeys(("nohup", "chronic", "unbuffer", "dbus-run-session", "unshare", "catchsegv"), _Wrapper()),
    **dict.fromkeys(("uv run", "uv tool run", "uvx"), _UV),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _CONDA),
    **dict.fromkeys(("pipenv run", "rye run", "mise exec", "devbox run"), _Wrapper()),
    **dict.fromkeys(("ddtrace-run", "opentelemetry-instrument"), _Wrapper()),
    "poetry run": _Wrapper("-P --project", chdir="-C --directory"),
    "pdm run": _Wrapper("-p --project --venv"),
    "hatch run": _Wrapper("-e --env -p --project"),
    "pixi run": _Wrapper("-e --environment --manifest-path"),
    "pipx run": _Wrapper("--spec --python --pip-args --index-url"),
    "dotenv run": _Wrapper("-f --file"),
    "coverage run": _Wrapper(
        "--source --include --omit --rcfile --data-file --context --concurrency --debug"
    ),
    "greenproof run": _Wrapper("--shard"),
    **{f"{tool} {verb}": _CONTAINER for tool in _CONTAINERS for verb in ("run", "exec")},
}
_PREFIXES = {" ".join(name.split()[:end]): spec for name, spec in _WRAPPERS.items() for end in (1, 2, 3)}
SHELLS = ("bash", "sh", "dash", "zsh", "ash", "ksh")
TASK_RUNNERS = ("pdm", "hatch", "pixi", "rye", "pipenv", "devbox")  # their `run` may name a task instead
ISOLATING = ("uvx", "uv tool run", "pipx run")  # they install a tool apart from the project
CONTAINER_TOOLS = ("docker", "podman", "docker-compose")


class Peeled(NamedTuple):
    own: Sequence[str]
    inner: Sequence[str]
    env: dict[str, str | None] = {}  # None for a variable that it removes
    folder: str = "."
    options: dict[str, str] = {}


def _python(argv: Sequence[str]) -> Peeled | None:
    index = 1
    while index < len(argv) and argv[index].startswith("-"):
        if module := re.match(r"-[bBdEiIOPqsSuv]*m", argv[index]):
            joined = [cut(argv[index], module.end())] if argv[index] != module[0] else []
            inner = [*joined, *argv[index + 1 :]]
            return Peeled([*argv[:index], "-m"], inner) if inner else None
        if re.fullmatch(r"-|-[bBdEiIOPqsSuv]*[chV].*|--help|--version", argv[index], re.DOTALL):
            return None
        index += 2 if argv[index] in ("-W", "-X") else 1
    return Peeled(argv[:index], argv[index:]) if index < len(argv) else None


def _inner_command(name: str, words: Sequence[str], options: list[tuple[str, str]]) -> Sequence[str]:
    if name in ISOLATING:  # `pytest@8` or `pytest==8.3`
        return [cut(words[0], 0, len(re.split(r"[@=<>\[]", words[0])[0])), *words[1:]]
    if name == "hatch run":  # `env:command`
        return [cut(words[0], words[0].find(":") + 1), *words[1:]]
    return [*(value for option, value in options if option == "--entrypoint" and value), *words]


def is_wrapper(word: str) -> bool:
    """Whether some arguments make it one."""
    return program(word) == "python" or program(word) in _PREFIXES


def peel(argv: Sequence[str]) -> Peeled | None:
    """The outermost wrapper and the command that it runs."""
    name = program(argv[0])
    if name == "python" or (not is_known(name) and "".join(argv[1:2]).startswith("-m")):
        return _python(argv)
    if name not in _PREFIXES:
        return None
    spec, index, operands = _PREFIXES[name], 1, 0
    options: list[tuple[str, str]] = []
    env: dict[str, str | None] = {}
    while index < len(argv):
        word, index = argv[index], index + 1
        option, equals, _ = word.partition("=")
        if word == "--":
            if operands >= spec.operands:
                break
        elif word.startswith("-") and not (operands and operands == spec.operands):
            takes_next = not equals and f" {option} " in f" {spec.valued} {spec.chdir} " and index < len(argv)
            options.append((option, argv[index] if takes_next else cut(word, len(option) + 1)))
            index += takes_next
        elif name not in _WRAPPERS:
            name = f"{name} {word}"
            if name not in _PREFIXES:
                return None
            spec = _PREFIXES[name]
        elif equals and name in ("env", "sudo"):
            env[option] = cut(word, len(option) + 1)
        elif operands < spec.operands:
            operands += 1
        elif not (name == "hatch run" and word.startswith("+")):
            index -= 1
            break
    flags = {option for option, _ in options}
    if name not in _WRAPPERS or index >= len(argv) or flags & {"--help", "--version"}:
        return None
    if spec is _CONTAINER:
        if any(re.fullmatch(r"--detach|-[it]*d[it]*", flag) for flag in flags) or argv[index].startswith("-"):
            return None
        settings = [value for option, value in options if option in ("-e", "--env") and "=" in value]
        env = {value.partition("=")[0]: cut(value, value.index("=") + 1) for value in settings}
    if name == "env":
        env = {value: None for option, value in options if option in ("-u", "--unset")} | env
    folder = next((value for option, value in options if option in spec.chdir.split()), ".")
    return Peeled(argv[:index], _inner_command(name, argv[index:], options), env, folder, dict(options))
