"""A scrubbed cassette keeps its form, and real vcrpy replays it."""

import base64
import gzip
import json
import random
import zlib

import httpx
import pytest
import requests
import vcr
import yaml

from greenproof.formats.cassettes.changes import Change, changed, changed_pieces
from greenproof.formats.cassettes.tree import parse_json
from greenproof.guards.cassettes.scrub import scrub
from support.cassettes import (
    EMAIL,
    OPAQUE,
    PATH,
    TOKEN,
    URL,
    aws_frames,
    b64,
    cut,
    deltas,
    dump,
    errors,
    gz,
    har,
    sse,
    tape,
)

BODY = json.dumps(
    {"text": f"é {TOKEN}", "to": EMAIL, "access_token": OPAQUE, "n": 1}, ensure_ascii=False
).encode()
SCRUBBED = {"text": "é REDACTED", "to": "redacted1@example.com", "access_token": "REDACTED", "n": 1}
STORED = {"identity": BODY, "gzip": gz(BODY), "deflate": zlib.compress(BODY)}


def scrubbed(document, path=PATH):
    data = dump(document) if path == PATH else json.dumps(document).encode()
    return yaml.safe_load(scrub(path, data, (), []).data)


def replaying(repo, client, **options):
    # vcrpy hands requests a stored body as it is, unless it is told to decompress it.
    options |= {"record_mode": "none", "decode_compressed_response": client is requests}
    return vcr.use_cassette(str(repo.path / PATH), **options)


def body_of(document):
    return document["interactions"][0]["response"]["body"]["string"]


@pytest.mark.parametrize("client", [requests, httpx], ids=["requests", "httpx"])
@pytest.mark.parametrize("coding", STORED)
def test_a_scrubbed_cassette_replays(repo, client, coding):
    stored = STORED[coding]
    headers = {
        "Content-Encoding": coding,
        "Content-Length": str(len(stored)),
        "Set-Cookie": f"sid={OPAQUE}; Path=/",
    }
    body = stored.decode() if coding == "identity" else stored
    document = tape(
        body, uri=f"{URL}?api_key={OPAQUE}", request={"Authorization": f"Bearer {TOKEN}"}, response=headers
    )
    result = repo.write({PATH: dump(document)}).cli("cassettes", "scrub")
    assert "filter_query_parameters=[('api_key', 'REDACTED')]" in result.out
    assert "revoke" in result.out

    with replaying(repo, client, filter_query_parameters=[("api_key", "REDACTED")]) as cassette:
        response = client.post("https://api.example.com/v1/chat?api_key=any")
    assert (response.json(), cassette.play_count) == (SCRUBBED, 1)
    assert response.headers["set-cookie"] == "sid=REDACTED; Path=/"
    assert int(response.headers["content-length"]) == len(cassette.responses[0]["body"]["string"])


@pytest.mark.parametrize("client", [requests, httpx], ids=["requests", "httpx"])
def test_a_scrubbed_stream_replays_with_all_its_events(repo, client):
    events = deltas(f"Use {TOKEN} or {EMAIL}, “then” stop.")
    repo.write({PATH: dump(tape(gz(sse(events)), response={"Content-Encoding": "gzip"}))}).cli(
        "cassettes", "scrub"
    )
    with replaying(repo, client):
        lines = client.post(URL).text.split("\n\n")[:-2]
    pieces = [json.loads(line.removeprefix("data: "))["choices"][0]["delta"]["content"] for line in lines]
    assert ("".join(pieces), len(pieces)) == (
        "Use REDACTED or redacted1@example.com, “then” stop.",
        len(events),
    )


def test_the_advised_filter_matches_a_query_value_that_changed_in_part(repo):
    repo.write({PATH: dump(tape(uri=f"{URL}?q=from:{EMAIL}"))})
    assert "[('q', 'REDACTED')]" in repo.cli("cassettes", "scrub").out
    with replaying(repo, requests, filter_query_parameters=[("q", "REDACTED")]):
        assert requests.post(f"{URL}?q=from:{EMAIL}").json() == {}


def test_stored_forms_stay():
    chunks = scrubbed({"chunks_base64": [b64(piece) for piece in cut(gz(BODY), 30)]})["chunks_base64"]
    assert all(chunks) and len(chunks) == len(cut(gz(BODY), 30))
    assert json.loads(gzip.decompress(b"".join(map(base64.b64decode, chunks)))) == SCRUBBED
    assert body_of(scrubbed(tape(aws_frames(["Use " + TOKEN[:9], TOKEN[9:] + "."])))) == aws_frames(
        ["Use REDACTED", "."]
    )
    assert body_of(scrubbed(tape(b"\xff\x28" + TOKEN.encode()))) == b"\xff\x28" + b"X" * 40
    assert json.loads(body_of(scrubbed(tape({"password": 73914682})))) == {"password": 0}


def test_har_keeps_its_encoding_and_states_the_new_size():
    document = har(content={"size": len(BODY), "encoding": "base64", "text": b64(BODY)})
    content = scrubbed(document, "a.har")["log"]["entries"][0]["response"]["content"]
    body = base64.b64decode(content["text"])
    assert (json.loads(body), content["size"]) == (SCRUBBED, len(body))


def test_a_copy_of_a_secret_goes_too():
    document = tape(gz(f"You sent {OPAQUE}."), uri=f"{URL}/{OPAQUE}", request={"x-api-key": OPAQUE})
    result = scrub(PATH, dump(document), (), [])
    assert gzip.decompress(body_of(yaml.safe_load(result.data))) == b"You sent REDACTED."
    assert OPAQUE.encode() not in result.data
    assert "path changed" in result.advice[0]


def test_only_the_values_change(repo):
    text = "\ufeff# é\r\nheaders:   {x-auth: %s, accept: 'é'}  # keep\r\nbody: |\r\n  one %s\r\n  two\r\n"
    repo.write({PATH: (text % (OPAQUE, TOKEN)).encode(), "cassettes/clean.yaml": "a:   1"})
    before = (repo.path / "cassettes/clean.yaml").stat()
    assert "scrubbed 1 of 2" in repo.cli("cassettes", "scrub").out
    assert repo.read(PATH) == text % ("REDACTED", "REDACTED")
    assert (repo.path / "cassettes/clean.yaml").stat().st_ino == before.st_ino


def test_paths_and_waivers_narrow_a_scrub(repo):
    waiver = '[[waiver]]\nrule = "cassettes/personal-data"\npath = "tests/**"\nreason = "ours"\nowner = "@a"'
    leaky = dump(tape(send=f"{EMAIL} {TOKEN}"))
    repo.write({"greenproof.toml": waiver, PATH: leaky, "cassettes/b.yaml": leaky, PATH + ".review": "{}"})
    result = repo.cli("cassettes", "scrub", PATH)
    assert "new review" in result.out and "`body`" in result.out
    assert (EMAIL in repo.read(PATH), TOKEN in repo.read(PATH)) == (True, False)
    assert {f["path"] for f in errors(repo.check("cassettes"))} == {"cassettes/b.yaml"}


def test_a_failed_write_leaves_the_file(repo, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    repo.write({PATH: dump(tape(TOKEN))})
    monkeypatch.setattr("os.replace", refuse)
    assert repo.cli("cassettes", "scrub").code == 2
    assert [path.read_bytes() for path in repo.path.glob("tests/cassettes/*")] == [dump(tape(TOKEN))]


def random_text(rng):
    return "".join(rng.choices([*"ab \n\t\r'\"\\:#-{é\x85\u2028😀", "  ", "word " * 9], k=rng.randrange(25)))


@pytest.mark.parametrize("style", [None, "'", '"', "|", ">"])
def test_any_text_in_any_style_changes_only_where_the_token_is(style):
    rng = random.Random(style or "")
    for _ in range(60):
        text = f"{random_text(rng)} {TOKEN} {random_text(rng)}"
        document = {"a": [{"body": text, "z": "1"}]}
        options = {"allow_unicode": rng.random() < 0.5, "default_flow_style": rng.random() < 0.2}
        data = yaml.dump(document, Dumper=yaml.CSafeDumper, default_style=style, encoding="utf-8", **options)
        expected = {"a": [{"body": text.replace(TOKEN, "REDACTED"), "z": "1"}]}
        assert yaml.load(scrub(PATH, data, (), []).data, yaml.CSafeLoader) == expected


def test_changed_pieces_join_up_to_the_changed_whole():
    rng = random.Random(1)
    for _ in range(300):
        pieces = [rng.randbytes(rng.randrange(9)) for _ in range(rng.randrange(1, 9))]
        whole = b"".join(pieces)
        edges = sorted(rng.sample(range(len(whole) + 1), min(4, len(whole) + 1)))
        changes = [
            Change(a, b, rng.randbytes(rng.randrange(90)))
            for a, b in zip(edges[::2], edges[1::2], strict=False)
        ]
        new = changed_pieces(pieces, changes)
        assert (b"".join(new), len(new)) == (changed(whole, changes), len(pieces))


def test_every_json_node_spans_its_own_source():
    rng = random.Random(2)

    def value(depth):
        kind = rng.randrange(5 if depth else 3)
        if kind < 3:
            return [random_text(rng), rng.random(), None][kind]
        items = [value(depth - 1) for _ in range(rng.randrange(4))]
        return items if kind == 3 else {random_text(rng): item for item in items}

    def rebuilt(node):
        if node.is_mapping:
            return {key.text: rebuilt(child) for key, child in node.pairs}
        return (
            json.loads(text[node.start : node.end])
            if node.children is None
            else list(map(rebuilt, node.items))
        )

    for _ in range(200):
        text = json.dumps(
            original := value(3), indent=rng.choice([None, "\t"]), ensure_ascii=rng.random() < 0.5
        )
        assert list(map(rebuilt, parse_json("a.json", text))) == [original]


def test_a_leak_that_comes_back_is_scrubbed_again(repo):
    for _ in range(2):
        repo.write({PATH: dump(tape(TOKEN))})
        assert "scrubbed 1 of 1" in repo.cli("cassettes", "scrub").out
        assert TOKEN not in repo.read(PATH)
    assert not any(b"interactions" in path.read_bytes() for path in repo.path.glob(".greenproof/cache/*"))
