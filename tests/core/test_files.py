import os

import pytest

from greenproof.core.cache import cached_map
from greenproof.core.edits import apply_edits
from greenproof.core.files import decode, read_bytes, write_atomically
from greenproof.core.finding import Edit, Problem, Unjudged


def test_edits_keep_every_other_byte(tmp_path):
    (tmp_path / "real").write_bytes("é one\r\ntwo\r\n".encode("utf-8-sig"))
    (tmp_path / "real").chmod(0o750)
    (tmp_path / "link").symlink_to("real")
    edits = [
        Edit("link", 2, 5, "1"),
        Edit("link", 7, 10, "2"),
        Edit("link", 2, 5, "1"),
        Edit("link", 6, 8, "x"),
    ]
    assert apply_edits(tmp_path, edits) == ["link"]
    assert (tmp_path / "real").read_bytes() == "é 1\r\n2\r\n".encode("utf-8-sig")
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o750


def test_a_file_with_two_names_is_edited_once(tmp_path):
    (tmp_path / "real").write_text("ab")
    (tmp_path / "link").symlink_to("real")
    apply_edits(tmp_path, [Edit("link", 0, 1, "aa"), Edit("real", 0, 1, "aa"), Edit("link", 1, 2, "c")])
    assert (tmp_path / "real").read_text() == "aac"


def test_python_source_keeps_the_encoding_that_it_declares(tmp_path):
    (tmp_path / "a.py").write_bytes(b"# coding: latin-1\n'\xe9a'")
    apply_edits(tmp_path, [Edit("a.py", 20, 21, "b")])
    assert (tmp_path / "a.py").read_bytes() == b"# coding: latin-1\n'\xe9b'"
    for data, says in (
        (b"# coding: nope", "a.py:1: unknown encoding"),
        (b"\n\n\xe9", "a.py:3: is not UTF-8"),
    ):
        with pytest.raises(Unjudged, match=says):
            decode("a.py", data)


def test_a_failed_write_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    (tmp_path / "a").write_text("old")
    monkeypatch.setattr(os, "replace", full_disk)
    with pytest.raises(Unjudged, match="No space left"):
        write_atomically(tmp_path / "a", b"new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_reading_refuses_what_is_missing_or_too_large(tmp_path):
    (tmp_path / "a").write_bytes(bytes((1 << 20) + 1))
    with pytest.raises(Unjudged, match="a: is larger than the limit of 1 MiB"):
        read_bytes(tmp_path, "a", limit=1 << 20)
    with pytest.raises(Unjudged, match="b: cannot be read"):
        read_bytes(tmp_path, "b")


def measure(data):
    if not data:
        raise Unjudged("empty")
    return len(data), os.getpid()


def test_the_cache_recomputes_what_changed_or_is_damaged(tmp_path):
    calls = []

    def lengths(*inputs, **options):
        calls.clear()
        jobs = [(data,) for data in inputs]
        return cached_map(tmp_path, "n", lambda data: calls.append(data) or len(data), jobs, int, **options)

    assert lengths(b"a", b"bb") == [1, 2]
    assert (lengths(b"a", b"ccc"), calls) == ([1, 3], [b"ccc"])
    assert (lengths(b"a", b"ccc", fresh=lambda n: n != 1), calls) == ([1, 3], [b"a"])
    stored = tmp_path / ".greenproof/cache/n"
    stored.write_bytes(stored.read_bytes()[:-1] + b"\x07")
    assert (lengths(b"a", b"ccc"), len(calls)) == ([1, 3], 2)
    assert (lengths(b"a", salt="other"), calls) == ([1], [b"a"])


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.skipif(os.cpu_count() < 2, reason="one core starts no pool")
def test_only_much_work_starts_a_pool(tmp_path):
    jobs = [(b"a",), (b"",), (b"bb",)]
    first, problem, last = cached_map(tmp_path, "pool", measure, jobs, tuple[int, int], pool_bytes=3)
    assert (first[0], problem, last[0]) == (1, Problem("empty"), 2)
    assert first[1] != os.getpid()
    assert cached_map(tmp_path, "small", measure, jobs, tuple[int, int])[0] == (1, os.getpid())
