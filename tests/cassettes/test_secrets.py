import string

import pytest

from greenproof.formats.placeholders import is_placeholder
from greenproof.formats.secrets import redact, shape_of
from support.cassettes import OPAQUE, TOKEN, b64, made_up, noise

JWT = ".".join(b64(part).rstrip("=") for part in ('{"alg":"HS256"}', '{"sub":"made-up"}', "signature"))
PEM = "-----BEGIN RSA PRIVATE" + f" KEY-----\n{b64(noise(48))}\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("text", "what"),
    [
        (TOKEN, "a GitHub token"),
        ("glued" + TOKEN, "a GitHub token"),
        ("sk" + "-proj-" + made_up(150), "an OpenAI key"),
        ("sk" + "-ant-api03-" + made_up(95), "an Anthropic key"),
        ("sk" + "-or-v1-" + made_up(64), "an API key"),
        ("AK" + "IA" + made_up(16, string.ascii_uppercase), "an AWS access key"),
        ("AI" + "za" + made_up(35), "a Google API key"),
        (JWT, "a JWT"),
        (PEM, "a private key"),
        (PEM.partition("\n-----END")[0], "a private key"),
        (f"postgres://app:{OPAQUE}@db/app", "a password in a URL"),
        (f"Bearer {OPAQUE}", "a bearer token"),
        (f"Bearer {TOKEN}", "a GitHub token"),
        (f"Basic {b64('user:' + OPAQUE)}", "a Basic credential"),
        ("task-" + made_up(40), None),
        ("gh" + "p_" + "x" * 36, None),
        ("AK" + "IAIOSFODNN7EXAMPLE", None),
        (made_up(200) + "AI" + "za" + made_up(200), None),
        ("postgres://app:${PASSWORD}@db/app", None),
        ("Bearer authentication-is-required", None),
        ("Basic information and Basic arithmetic, Basic Functions", None),
        ("-----BEGIN PRIVATE" + " KEY-----\n...\n-----END PRIVATE KEY-----", None),
        ("docker://redis:7@sha256:" + "ab12" * 16, None),
        ("docker://redis@sha256:" + "ab12" * 16, None),
    ],
    ids=lambda value: str(value)[:8],
)
def test_shapes(text, what):
    assert shape_of(f"use {text} now".encode()) == what


def test_redact_keeps_columns_and_other_text():
    assert redact(f"é\udcff run: x {TOKEN} https://a:{OPAQUE}@h") == (
        f"é\udcff run: x {'*' * 40} https://a:{'*' * 32}@h"
    )


@pytest.mark.parametrize(
    "value",
    [
        "",
        "REDACTED",
        "<REDACTED>",
        "[FILTERED]",
        "Bearer DUMMY",
        "********",
        "xxxx",
        "test-api-key",
        "DUMMY_ACME_KEY",
        "${ACME}",
        "<acme key>",
        "sk-proj-****abcd",
        "sk-...",
        "00000000-0000",
        "fake_key_123",
        "OPENAI_API_KEY",
        "not-a-real-key",
        "{{ token }}",
    ],
)
def test_placeholders(value):
    assert is_placeholder(value.encode())


@pytest.mark.parametrize(
    "value",
    [
        OPAQUE,
        f"test-{OPAQUE}",
        f"REDACTED {OPAQUE}",
        f"<{OPAQUE}>",
        f"{OPAQUE}...",
        "hunter2",
        "пароль",
        "$%&!?",
    ],
)
def test_values_that_may_be_real(value):
    assert not is_placeholder(value.encode())
