"""The area through the command line: places, settings, secrecy, bad input and limits."""

import json
import sys
import zlib

import brotli
import pytest
import zstandard

from support.cassettes import EMAIL, OPAQUE, PATH, TOKEN, aws_frames, b64, dump, errors, gz, tape


def test_a_project_without_cassettes_is_not_applicable(repo):
    repo.write({"app/cassettes/__init__.py": f"'{TOKEN}'", "tests/cassettes/.gitkeep": ""})
    assert repo.check("cassettes").area("cassettes")["status"] == "not-applicable"


def test_recordings_in_other_folders_are_found_by_default(repo):
    found = ["fixtures/vcr_cassettes/a.json", "tests/b.har", "tests/tapes/c.yml"]
    repo.write(dict.fromkeys(found[:2], json.dumps(tape(TOKEN))) | {found[2]: dump(tape(TOKEN))})
    repo.write({"tests/other.yaml": f"interactions:\n- name: {TOKEN}"})
    assert [finding["path"] for finding in errors(repo.check("cassettes"))] == found
    repo.write({"greenproof.toml": '[cassettes]\npaths = ["tests/tapes"]'})
    assert [finding["path"] for finding in errors(repo.check("cassettes"))] == found[2:]


def test_a_finding_names_the_line_and_the_way_in(repo):
    document = tape(f"{'word ' * 40}{TOKEN} and {TOKEN}")
    document["interactions"] += tape(gz(EMAIL))["interactions"]
    repo.write({PATH: dump(document)})
    lines = repo.read(PATH).split("\n")
    secret, personal = errors(repo.check("cassettes"))
    assert lines[secret["line"] - 1][secret["column"] - 1 :].startswith(TOKEN)
    assert secret["message"] == "a GitHub token in response 1 (and 1 more like it)"
    assert "!!binary" in lines[personal["line"] - 1]
    assert personal["message"] == "an e-mail address in response 2 > gzip"


def test_no_format_and_no_cache_holds_a_value(repo):
    headers = {"Authorization": OPAQUE, OPAQUE: "yes", f"x-{TOKEN}": "yes"}
    repo.write({PATH: dump(tape({f"{OPAQUE}_secret": TOKEN[4:], "to": EMAIL}, request=headers))})
    outputs = [
        repo.cli("check", "cassettes", "--format", f).output
        for f in ("text", "json", "sarif", "github", "markdown")
    ]
    caches = [path.read_bytes().decode("latin-1") for path in repo.path.glob(".greenproof/cache/*")]
    assert all("cassettes/secret" in text for text in outputs + caches) and caches
    for value in (OPAQUE, TOKEN[4:], EMAIL):
        assert value.lower() not in "".join(outputs + caches).lower()


def test_a_fingerprint_survives_new_interactions_and_other_values(repo):
    before = errors(repo.write({PATH: dump(tape(EMAIL))}).check("cassettes"))
    document = tape()
    document["interactions"] += tape("x" + EMAIL)["interactions"]
    after = errors(repo.write({PATH: dump(document)}).check("cassettes"))
    assert [f["fingerprint"] for f in before] == [f["fingerprint"] for f in after] != []


@pytest.mark.parametrize(
    "text",
    [
        f"a: 1  # was {TOKEN}\nb: 2\n",
        f"body: {TOKEN}\nbody: fine\n",
        f"a: &x {OPAQUE}\napi_key: *x\n",
        f"a: &h {{x-auth: {OPAQUE}, accept: b}}\nheaders:\n  <<: *h\n",
        f"a: 1\n---\nbody: |\n  one\n\n  {TOKEN}\nz: 1\n",
        f"body: >-\n  one\n  {TOKEN}\nz: 1\n",
        f"body: !!binary '{b64(gz(TOKEN))}'\n",
        f"? [{TOKEN}]\n: 1\n",
        f"body: !!python/object/apply:os.mkdir [constructed, {TOKEN}]\n",
        f"body: !!python/object/new:_io.BytesIO\n  state: !!python/tuple\n"
        f"  - !!binary |\n    {b64(gz(TOKEN))}\n  - 0\n",
    ],
    ids=lambda text: text[:12],
)
def test_yaml_as_people_and_old_recorders_write_it(repo, text):
    repo.write({PATH: text.encode()})
    assert [f["rule"] for f in errors(repo.check("cassettes"))] == ["cassettes/secret"]
    assert repo.cli("cassettes", "scrub").code == 0
    assert repo.check("cassettes").code == 0
    assert repo.read(PATH).count("\n") == text.count("\n") or ">-" in text or "binary" in text
    assert not (repo.path / "constructed").exists()


@pytest.mark.parametrize(
    ("name", "data", "line"),
    [
        ("a body.txt", f"one\n{TOKEN}\n".encode(), 2),
        ("body.gz", gz(TOKEN), None),
        ("log.jsonl", f'{{"a": 1}}\n{{"a": "\\ud83d\\ude00", "a": "{TOKEN}"}}\n'.encode(), 2),
        ("not-json.txt", f"[{TOKEN}".encode(), 1),
    ],
    ids=lambda value: str(value)[:8],
)
def test_other_files_among_the_cassettes(repo, name, data, line):
    (finding,) = errors(repo.write({f"cassettes/{name}": data}).check("cassettes"))
    assert (finding["rule"], finding["line"] or None) == ("cassettes/secret", line)


def test_allowing_a_header_takes_a_credentials_exact_name(repo):
    repo.write(
        {PATH: dump(tape(request={"X-Acme-Shard": "eu7", "X-Acme-Token": OPAQUE, "X-Acme-Note": TOKEN}))}
    )
    repo.write({"greenproof.toml": '[cassettes]\nallow-headers = ["X-Acme-*"]'})
    assert len(errors(repo.check("cassettes"))) == 2
    repo.write({"greenproof.toml": '[cassettes]\nallow-headers = ["X-Acme-*", "X-Acme-Token"]'})
    assert [f["message"] for f in errors(repo.check("cassettes"))] == [
        "a GitHub token in request 1 > header `x-acme-note`"
    ]


def test_a_cdns_cookie_is_not_called_a_secret(repo):
    repo.write({PATH: dump(tape(response={"Set-Cookie": f"__cf_bm={OPAQUE}; Path=/"}))})
    assert [f["rule"] for f in errors(repo.check("cassettes"))] == ["cassettes/header"]


def test_a_path_that_matches_nothing_is_not_judged(repo):
    result = repo.write({"greenproof.toml": '[cassettes]\npaths = ["tapes/**"]'}).cli("check", "cassettes")
    assert result.code == 2
    assert "greenproof.toml:2: `tapes/**` matches no cassette" in result.out


def test_a_large_file_is_still_searched(repo):
    repo.write({"greenproof.toml": "[cassettes]\nmax-kb = 1", PATH: dump(tape("word " * 300 + TOKEN))})
    assert {f["rule"] for f in errors(repo.check("cassettes"))} == {"cassettes/too-large", "cassettes/secret"}


def nested(wrap, times, data=b"some text in the middle"):
    for _ in range(times):
        data = wrap(data)
    return data


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
STACKED = "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} {'[' * 150}*a{i}{']' * 150}\n" for i in range(12))
BAD = {
    "YAML": (f"a: 1\nb: '{TOKEN}\n", ":3:1: invalid YAML"),
    "YAML character": (f"a: 1\nb: {TOKEN}\x01\n", ":2: invalid YAML"),
    "alias": (f"a: *{OPAQUE}\n", "alias names no value"),
    "alias to itself": ("a: &a [*a]\n", "alias names no value"),
    "aliases": (LAUGHS, "aliases expand past"),
    "long aliases": (f"a: &a {'x' * 100_000}\nchunks: [{'*a, ' * 1000}]\n", "aliases expand past"),
    "stacked aliases": (STACKED, "nested deeper"),
    "deep": ("a: " + "[" * 50_000, "nested deeper"),
    "not UTF-8": (b"a: 1\nb: \xff\n", ":2: is not UTF-8"),
    "not base64": ("a: !!binary '%%%%'\n", "is not base64"),
    "LFS": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "cut gzip": (dump(tape(gz(TOKEN * 9)[:-12])), "response 1: a gzip body is broken"),
    "gzip checksum": (dump(tape(gz(TOKEN)[:-8] + bytes(range(1, 9)))), "gzip body is broken"),
    "gzip method": (
        dump(tape(b"\x1f\x8bnonsense", response={"Content-Encoding": "gzip"})),
        "gzip body is broken",
    ),
    "gzip as text": (dump(tape(gz(TOKEN).decode(errors="replace"))), "damaged"),
    "cut deflate": (
        dump(tape(zlib.compress(f"Use {TOKEN} and {OPAQUE}".encode())[:-9])),
        "deflate body is broken",
    ),
    "declared deflate": (
        dump(tape(b"\xff" * 30, response={"Content-Encoding": "deflate"})),
        "deflate body is broken",
    ),
    "Brotli": (dump(tape(b"\xff" * 30, response={"Content-Encoding": "br"})), "Brotli body is broken"),
    "zstd": (dump(tape(zstandard.compress(TOKEN.encode())[:-4])), "zstd body is broken"),
    "AWS": (dump(tape(aws_frames(["{}", TOKEN])[:-9])), "event stream is broken"),
    "layers": (dump(tape(nested(gz, 30))), "nested deeper than the limit of 20"),
    "base64 layers": (dump(tape(nested(b64, 25))), "nested deeper than the limit of 20"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input_is_not_judged_and_other_files_still_are(repo, name):
    data, said = BAD[name]
    repo.write({PATH: data, "tests/cassettes/other.yaml": dump(tape(EMAIL))})
    before = repo.path.joinpath(PATH).read_bytes()
    checked, scrubbed = repo.cli("check", "cassettes"), repo.cli("cassettes", "scrub")
    assert (checked.code, scrubbed.code) == (2, 2)
    assert said in checked.out and PATH in checked.out and "personal-data" in checked.out
    assert TOKEN not in checked.output + scrubbed.output and OPAQUE not in checked.output
    assert repo.path.joinpath(PATH).read_bytes() == before


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f'{{"a":\n "{TOKEN}" "b"}}', ":2:"),
        ("[" * 300 + "]" * 300, "nested deeper"),
        ("[" * 200_000, "nested deeper"),
    ],
    ids=["syntax", "deep", "deeper"],
)
def test_bad_json(repo, text, said):
    result = repo.write({"cassettes/a.json": text}).cli("check", "cassettes")
    assert (result.code, said in result.out, TOKEN in result.output) == (2, True, False)


@pytest.mark.parametrize(
    ("limit", "body", "coding"),
    [
        ("formats.cassettes.compression.MAX_UNPACKED_BYTES", gz(bytes(100_000)), "gzip"),
        ("formats.cassettes.compression.MAX_UNPACKED_BYTES", zstandard.compress(bytes(100_000)), "zstd"),
        ("formats.cassettes.compression.MAX_UNPACKED_BYTES", brotli.compress(bytes(100_000)), "br"),
        ("guards.cassettes.search.budget.MAX_DECODED_BYTES", gz("word " * 100), "gzip"),
        (
            "guards.cassettes.search.budget.MAX_STEPS",
            json.dumps([f"line\nnumber {i}" for i in range(200)]),
            "",
        ),
        ("guards.cassettes.search.budget.MAX_STEPS", f"{EMAIL} " * 200, ""),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_limits(repo, monkeypatch, limit, body, coding):
    monkeypatch.setattr(f"greenproof.{limit}", 100)
    result = repo.write({PATH: dump(tape(body, response={"Content-Encoding": coding}))}).cli(
        "check", "cassettes"
    )
    assert (result.code, "the limit of" in result.out) == (2, True)


def test_a_missing_decoder_is_named(repo, monkeypatch):
    repo.write({PATH: dump(tape(brotli.compress(TOKEN.encode()), response={"Content-Encoding": "br"}))})
    monkeypatch.setitem(sys.modules, "brotli", None)
    assert "install brotli" in repo.cli("check", "cassettes").out


SCHEMA = {"greenproof.toml": '[[cassettes.schema]]\npath = "cassettes/*"\nfile = "cassettes/schema.json"'}


def test_a_schema_error_gives_the_place_and_no_value(repo):
    item = {
        "properties": {"status": {"type": "integer"}},
        "additionalProperties": {"type": "null"},
        "required": ["url"],
    }
    repo.write(SCHEMA | {"cassettes/schema.json": json.dumps({"items": item})})
    repo.write(
        {
            "cassettes/a.yaml": "- &a {url: null, status: 200}\n- <<: *a\n"
            f"- status: {OPAQUE}\n  {OPAQUE}: 1\n"
        }
    )
    result = repo.write({"cassettes/b.txt": "text"}).check("cassettes")
    assert [(f["line"] or 0, f["message"].replace(" of cassettes/schema.json", "")) for f in errors(result)][
        :3
    ] == [
        (3, "$[2] breaks `required`: it lacks url"),
        (3, "$[2].status breaks `type`"),
        (4, "$[2].(name withheld) breaks `type`"),
    ]
    assert errors(result)[3]["path"] == "cassettes/b.txt"
    assert OPAQUE not in result.output


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ("{", "invalid JSON"),
        ('{"type": 7}', "not a valid JSON Schema"),
        ('{"$ref": "other.json"}', "not in the file"),
        ('{"$ref": "#"}', "never ends"),
    ],
)
def test_a_bad_schema_is_not_judged(repo, schema, said):
    repo.write(SCHEMA | {"cassettes/schema.json": schema, "cassettes/a.json": "{}", "cassettes/b.json": "[]"})
    result = repo.cli("check", "cassettes")
    assert (result.code, result.out.count(said)) == (2, 1)
