"""Reading and writing one file, with errors that name it."""

import codecs
import io
import os
import stat
from pathlib import Path

from greenproof.core.finding import Place, Unjudged

MAX_FILE_BYTES = 64 << 20
STATE_FOLDER = ".greenproof"


def read_bytes(root: Path, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
    full = os.path.join(root, path)
    try:
        status = os.stat(full)
        if not stat.S_ISREG(status.st_mode):
            raise Unjudged("is not a regular file", Place(path))
        if status.st_size > limit:
            raise Unjudged(f"is larger than the limit of {limit >> 20} MiB", Place(path))
        with open(full, "rb") as file:
            return file.read()
    except OSError as error:
        raise Unjudged(f"cannot be read: {error.strerror}", Place(path)) from None


def encoding_of(path: str, data: bytes) -> str:
    if path.endswith(".py"):
        import tokenize

        return tokenize.detect_encoding(io.BytesIO(data).readline)[0]
    return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"


def decode(path: str, data: bytes) -> str:
    """The text without a byte order mark. Line ends stay, so offsets suit an edit in place."""
    try:
        return data.decode(encoding_of(path, data))
    except UnicodeDecodeError as error:
        place = Place(path, data.count(b"\n", 0, error.start) + 1)
        raise Unjudged(f"is not {error.encoding.upper()} text", place, "save the file as UTF-8") from None
    except (SyntaxError, LookupError) as error:
        raise Unjudged(str(error), Place(path, 1), "save the file as UTF-8") from None


def conflict_in(path: str, text: str) -> Unjudged | None:
    """The likelier cause, for a file that does not parse."""
    offset = f"\n{text}".find("\n<<<<<<< ")
    place = Place(path, text.count("\n", 0, offset) + 1)
    return Unjudged("holds merge conflict markers", place, "resolve the conflict") if offset >= 0 else None


def write_atomically(path: Path, data: bytes) -> None:
    """Leave the old content or the new, never a part. A symlink and the file's mode stay."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "xb") as file:
            file.write(data)
            if target.exists():
                os.chmod(draft, stat.S_IMODE(target.stat().st_mode))
        os.replace(draft, target)
    except OSError as error:
        raise Unjudged(f"{path} cannot be written: {error.strerror}") from None
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def state_folder(root: Path, *parts: str) -> Path:
    """A folder under `.greenproof/`, which keeps itself out of git."""
    folder = root.joinpath(STATE_FOLDER, *parts)
    ignore = root / STATE_FOLDER / ".gitignore"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not ignore.exists():
            ignore.write_bytes(b"*\n")
    except OSError as error:
        raise Unjudged(f"{folder} cannot be written: {error.strerror}") from None
    return folder
