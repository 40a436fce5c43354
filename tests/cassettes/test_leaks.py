"""Each leak is found once, by the right way in, is never shown, and is gone after a scrub."""

import base64
import html
import json
import zlib
from urllib.parse import quote, urlencode

import brotli
import pytest
import zstandard

from greenproof.guards.cassettes.scrub import scrub
from greenproof.guards.cassettes.verdict import judge_file
from support.cassettes import (
    CARD,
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
    gz,
    har,
    made_up,
    noise,
    sse,
    tape,
)

SAID = f"Use {TOKEN} next."
CHAT = json.dumps({"text": SAID})
PHONE = "+1 415 " + "236 7890"
PEM = (
    "-----BEGIN PRIVATE" + f" KEY-----\n{base64.encodebytes(noise(200)).decode()}-----END PRIVATE KEY-----\n"
)
LOGIN = json.dumps({"client_secret": OPAQUE})
IN = "a GitHub token in response 1"


def own(**response):
    return {"entries": [{"response": response}]}


def interleaved():
    one, other = deltas(SAID, 6), deltas("The other choice says something else at some length.", 6, index=1)
    return [event for pair in zip(one, other, strict=False) for event in pair]


def bedrock(text):
    events = (json.dumps({"index": 0, "delta": {"text": piece}}) for piece in cut(text, 7))
    return aws_frames(json.dumps({"bytes": b64(event), "p": "abc"}) for event in events)


LEAKS = {
    "authorization": (
        tape(request={"Authorization": f"Bearer {OPAQUE}"}),
        "request 1 > header `authorization`",
    ),
    "header as bytes": (tape(request={"X-Api-Key": OPAQUE.encode()}), "a credential in"),
    "header beside a placeholder": (tape(request={"X-Acme-Token": f"REDACTED {OPAQUE}"}), "a credential in"),
    "header under an allowed pattern": (tape(request={"x-stainless-api-key": OPAQUE}), "a credential in"),
    "header of an account": (tape(response={"openai-organization": f"org-{OPAQUE}"}), "not a placeholder"),
    "allowed header": (tape(response={"Location": f"/cb#access_token={OPAQUE}"}), "header `location`"),
    "bare header": (own(headers={"X-Auth": OPAQUE}), "header `x-auth`"),
    "header pairs": (own(headers=[["Accept", "*/*"], ["X-Auth", OPAQUE]]), "header `x-auth`"),
    "header lines": (own(raw_headers=f"Accept: */*\r\nX-Auth: {OPAQUE}\r\n"), "under `x-auth`"),
    "flat layout": ([{"request_headers": {"X-Auth": OPAQUE}}], "entry 1 > header"),
    "second cookie": (tape(request={"Cookie": f"a=REDACTED; b={OPAQUE}"}), "a cookie"),
    "beside a load balancer's cookie": (
        tape(request={"Cookie": f"AWSALB=a1b2c3d4e5; b={OPAQUE}"}),
        "a cookie",
    ),
    "joined cookies": (
        tape(
            response={"Set-Cookie": f"a=; Expires=Wed, 21 Oct 2026 07:28:00 GMT; Secure, b={OPAQUE}; Path=/"}
        ),
        "a cookie",
    ),
    "HAR cookie": (har(cookies=[{"name": "sid", "value": OPAQUE, "path": "/app"}]), "response 1 > cookies"),
    "HAR header": (har(headers=[{"name": "X-Auth", "value": OPAQUE}]), "header `x-auth`"),
    "HAR parameter": (har(postData={"params": [{"name": "password", "value": OPAQUE}]}), "`password`"),
    "HAR base64": (har(content={"encoding": "base64", "text": b64(gz(CHAT))}), f"{IN} > base64 > gzip"),
    "query": (tape(uri=f"{URL}?page=2&key={OPAQUE}"), "`key` in request 1 > URL"),
    "signed URL": (tape({"url": f"{URL}?sv=2024&sig={quote(b64(noise(32)), safe='')}"}), "a URL's signature"),
    "URL in a URL": (tape(uri=f"{URL}?next=" + quote(f"/a?api_key={OPAQUE}", safe="")), "percent-encoding"),
    "URL login": (tape(uri=f"https://user:{OPAQUE}@api.example.com/"), "a password in a URL"),
    "URL user": (tape(uri=f"https://{OPAQUE}@api.example.com/"), "a token in a URL"),
    "form": (tape(send=urlencode({"user": "user", "password": "p@ss w0rd/+"})), "`password` in request 1"),
    "nested form": (tape(send=urlencode({"user[password]": OPAQUE})), "`password`"),
    "JSON in a form": (tape(send=urlencode({"payload": LOGIN})), "percent-encoding"),
    "all percent": (tape("".join(f"%{byte:02X}" for byte in TOKEN.encode())), f"{IN} > percent-encoding"),
    "multipart": (
        tape(send=f'--b\r\nContent-Disposition: form-data; name="api_key"\r\n\r\n{OPAQUE}\r\n'),
        "`api_key`",
    ),
    "XML": (tape(f"<R><SecretAccessKey>{OPAQUE}</SecretAccessKey></R>"), "`SecretAccessKey`"),
    "prose": (tape({"text": f"Your API key is {OPAQUE}."}), "`API key`"),
    "environment": (tape({"text": f"Run:\nexport ACME_TOKEN={OPAQUE}\nthen"}), "`ACME_TOKEN`"),
    "HTML field": (tape(f'<input name="api_key" value="{OPAQUE}">'), "`api_key`"),
    "HTML entities": (tape(f"<p>a &lt; b {html.escape(LOGIN)}</p>"), "HTML entities"),
    "CDATA": (tape(f"<password><![CDATA[{OPAQUE}]]></password>"), "`password`"),
    "Markdown": (tape({"text": f"**API key:** `{OPAQUE}`"}), "`API key`"),
    "option": (tape({"text": f"Run tool --api-key {OPAQUE} now"}), "`api-key`"),
    "pair": (tape([["Authorization", f"Token {OPAQUE}"]]), "`Authorization`"),
    "value and name": (tape([{"value": OPAQUE, "name": "DB_PASSWORD"}]), "`DB_PASSWORD`"),
    "echoed cookies": (tape({"Cookie": f"sid={OPAQUE}; a=b"}), "`Cookie`"),
    "provider's key": (tape({"OPENAI_KEY": OPAQUE}), "`OPENAI_KEY`"),
    "short name": (tape({"db_pass": OPAQUE}), "`db_pass`"),
    "assertion": (tape(send=urlencode({"client_assertion": OPAQUE})), "`client_assertion`"),
    "repr": (tape(repr({"password": OPAQUE})), "`password`"),
    "list": (tape({"api_keys": ["REDACTED", OPAQUE]}), "`api_keys`"),
    "name and value": (tape({"env": [{"name": "DB_PASSWORD", "value": OPAQUE}]}), "`DB_PASSWORD`"),
    "wrapped value": (tape({"client_secret": {"value": OPAQUE}}), "`client_secret`"),
    "numeric password": (tape({"password": 73914682}), "`password`"),
    "passphrase": (tape({"password": "correct horse battery staple"}), "`password`"),
    "escaped password": (tape({"password": f'é"{OPAQUE}'}), "`password`"),
    "parsed body": (own(parsed_body={"a": [{"accessToken": OPAQUE}]}), "`accessToken`"),
    "key": (own(parsed_body={TOKEN: 1}), f"{IN} > a key"),
    "twice escaped": (tape({"a": json.dumps({"b": LOGIN})}), "JSON string > JSON string"),
    "unicode escapes": (
        tape('{"a": "' + "".join(f"\\u{ord(c):04x}" for c in TOKEN) + '"}'),
        f"{IN} > JSON string",
    ),
    "half an emoji": (tape('{"a": "é \\ud83d ' + TOKEN + '"}'), f"{IN} > JSON string"),
    "inside a long field": (tape({"token": f"see api_key={OPAQUE} " + "and more " * 20}), "`api_key`"),
    "private key": (tape({"pem": PEM}), "a private key"),
    "gzip": (tape(gz(CHAT)), f"{IN} > gzip"),
    "second gzip member": (tape(gz("Nothing here. ") + gz(CHAT)), f"{IN} > gzip"),
    "gzip as Latin-1": (tape(gz(CHAT).decode("latin-1")), "Latin-1 > gzip"),
    "plain under gzip": (tape(CHAT, response={"Content-Encoding": "gzip"}), IN),
    "deflate": (tape(zlib.compress(CHAT.encode())), f"{IN} > deflate"),
    "raw deflate": (tape(zlib.compress(CHAT.encode() * 2, wbits=-15)), f"{IN} > deflate"),
    "Brotli": (tape(brotli.compress(CHAT.encode()), response={"Content-Encoding": "br"}), f"{IN} > Brotli"),
    "zstd": (tape(zstandard.compress(CHAT.encode())), f"{IN} > zstd"),
    "UTF-16": (tape(CHAT.encode("utf-16")), f"{IN} > UTF-16"),
    "binary": (tape(b"\x0a\x28" + TOKEN.encode() + b"\x10\x01\xff"), f"{IN} > binary"),
    "image metadata": (tape(b"\x89PNG\r\n\x1a\n\0" + SAID.encode()), f"{IN} > binary"),
    "base64 thrice": (tape({"a": b64(b64(b64(SAID)))}), f"{IN} > base64 > base64 > base64"),
    "base64 of the token": (tape({"a": b64(TOKEN)}), f"{IN} > base64"),
    "URL-safe base64": (
        tape({"a": base64.urlsafe_b64encode(b"???>>>" + CHAT.encode()).decode().strip("=")}),
        IN,
    ),
    "base64 in a path": (tape(uri=f"{URL}/state/{b64(LOGIN)}"), "URL > base64"),
    "wrapped base64": (tape({"a": base64.encodebytes((" " * 40 + SAID).encode()).decode()}), "> base64"),
    "base64 of gzip": (tape({"a": b64(gz(CHAT))}), f"{IN} > base64 > gzip"),
    "base64 of deflate": (tape({"a": b64(zlib.compress(CHAT.encode()))}), f"{IN} > base64 > deflate"),
    "chunks": (own(chunks_base64=[b64(piece) for piece in cut(CHAT, 7)]), f"{IN} > chunks > base64"),
    "unpadded chunks": (
        own(chunks_base64=[b64(piece).strip("=") for piece in cut(CHAT, 7)]),
        "chunks > base64",
    ),
    "cut base64": (own(chunks_base64=cut(b64(CHAT), 7)), f"{IN} > chunks > base64"),
    "cut base64 of gzip": (own(chunks_base64=cut(b64(gz(CHAT)), 31)), "chunks > base64 > gzip"),
    "chunks of gzip": (own(chunks_base64=[b64(piece) for piece in cut(gz(CHAT), 25)]), "base64 > gzip"),
    "chunks of SSE": (
        own(chunks_base64=[b64(p) for p in cut(sse(deltas(SAID)), 50)]),
        "base64 > SSE content",
    ),
    "chunks by another name": (own(x=[b64(piece) for piece in cut(CHAT, 7)]), f"{IN} > chunks > base64"),
    "chunks in a body": (tape({"chunks_base64": [b64(piece) for piece in cut(CHAT, 7)]}), "chunks > base64"),
    "timed chunks": (own(chunks=[{"ms": 3, "data": b64(piece)} for piece in cut(CHAT, 7)]), "data > base64"),
    "text chunks": (own(chunks=cut(CHAT, 7)), f"{IN} > chunks"),
    "binary chunks": (own(body=cut(gz(CHAT), 25)), "chunks > gzip"),
    "stored events": (own(events=deltas(SAID)), f"{IN} > streamed content"),
    "SSE": (tape(gz(sse(deltas(SAID, 1)))), f"{IN} > gzip > SSE content"),
    "SSE with CRLF": (tape(sse(deltas(SAID)).replace("\n", "\r\n")), f"{IN} > SSE content"),
    "two choices": (tape(sse(interleaved())), f"{IN} > SSE content"),
    "tool arguments": (tape(sse({"delta": {"partial_json": p}} for p in cut(LOGIN, 4))), "SSE partial_json"),
    "plain SSE": (tape("".join(f"data: {p}\n\n" for p in cut(SAID, 9))), f"{IN} > SSE data"),
    "NDJSON": (tape("\n".join(json.dumps({"response": p}) for p in cut(SAID, 5))), "streamed response"),
    "array of events": (tape(json.dumps([{"text": p} for p in cut(SAID, 5)], indent=2)), "streamed text"),
    "AWS": (
        tape(aws_frames(json.dumps({"delta": {"text": p}}) for p in cut(SAID, 5))),
        "stream > streamed text",
    ),
    "Bedrock": (tape(bedrock(SAID)), "AWS event stream > streamed bytes > base64 > streamed text"),
    "SageMaker": (tape(aws_frames(cut(sse(deltas(SAID)), 33))), "AWS event stream > SSE content"),
    "address": (tape({"text": f"Write to\n{EMAIL}."}), "an e-mail address"),
    "address at a university": (
        tape({"text": f"University of Somewhere\n{EMAIL}\nAbstract art"}),
        "an e-mail",
    ),
    "address over an abstract": (tape({"text": f"From: {EMAIL}\nAbstract\nWe show"}), "an e-mail address"),
    "address with accents": (tape({"text": "Ask jos" + "é@müller-bau.de"}), "an e-mail address"),
    "address by name": (tape({"email": EMAIL.replace(".com", ".plumbing")}), "an e-mail address"),
    "address in entities": (tape(EMAIL.replace("@", "&#64;")), "HTML entities"),
    "phone after its name": (tape({"text": "Phone: 0412 " + "367 891."}), "a phone number"),
    "phone, Korean": (tape({"text": "Call 010-" + "2367-8901"}), "a phone number"),
    "address in a query": (tape(uri=f"{URL}?{urlencode({'to': EMAIL})}"), "URL > percent-encoding"),
    "address in a stream": (tape(sse(deltas(f"Mail {EMAIL} now", 3))), "an e-mail address"),
    "phone": (tape({"text": f"Call {PHONE} today"}), "a phone number"),
    "phone, American": (tape({"text": "Call (415) " + "236-7890."}), "a phone number"),
    "phone, German": (tape({"text": "Call +49 30 " + "90182736."}), "a phone number"),
    "phone by name": (tape({"mobileNumber": 4152367890}), "a phone number"),
    "phone in a form": (tape(send=urlencode({"To": PHONE})), "a phone number"),
    "card": (tape({"text": f"Pay with {CARD}."}), "a card number"),
    "card in groups": (tape({"text": f"Pay {' '.join(cut(CARD, 4))} now"}), "a card number"),
    "card in a form": (tape(send=urlencode({"q": "Pay " + " ".join(cut(CARD, 4))})), "a card number"),
    "card as a number": (tape({"card": {"number": int(CARD)}}), "a card number"),
    "parsed card": (own(parsed_body={"number": CARD}), "a card number"),
}


def spellings(document):
    yield PATH, dump(document)
    yield PATH, b"\xef\xbb\xbf" + dump(document).replace(b"\n", b"\r\n")
    yield "cassettes/no suffix", b"---\n" + dump(document)
    yield PATH + ".gz", gz(dump(document))
    if b"!!binary" not in dump(document):
        yield "cassettes/chat.json", json.dumps(document, indent=2).encode()


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_found_once_and_scrubbed(name):
    document, said = LEAKS[name]
    for path, data in spellings(document):
        verdict = judge_file(path, data, ())
        assert [said in finding.message for finding in verdict.findings] == [True], verdict.findings
        assert verdict.findings[0].place.line

        scrubbed = scrub(path, data, (), []).data
        after = judge_file(path, scrubbed, ())
        assert (after.findings, after.identity) == ([], verdict.identity)
        for value in (TOKEN[4:], OPAQUE, EMAIL, CARD, PHONE):
            assert value not in repr(verdict)
            assert value.encode() not in scrubbed


CLEAN = {
    "provider's headers": tape(
        request={"X-Stainless-OS": "Linux", "anthropic-version": "2023-06-01", "Idempotency-Key": OPAQUE},
        response={
            "CF-RAY": OPAQUE,
            "x-ratelimit-remaining-tokens": "99",
            "Access-Control-Allow-Credentials": "true",
        },
    ),
    "placeholders": tape(
        {
            "access_token": "<REDACTED>",
            "password": "********",
            "api_key": None,
            "secret": "",
            "token": "test-token",
        },
        uri=f"{URL}?api_key=%3CREDACTED%3E",
        request={"Authorization": "Bearer test-key", "Cookie": "a=REDACTED; b=xxx", "X-Acme": None},
        response={"Set-Cookie": "sid=[FILTERED]; Path=/; Expires=Wed, 21 Oct 2026 07:28:00 GMT; HttpOnly"},
    ),
    "cursors": tape(
        {"nextPageToken": OPAQUE, "next_token": OPAQUE, "continuation_token": OPAQUE, "ClientToken": OPAQUE},
        uri=f"{URL}?pageToken={OPAQUE}&cursor={b64('offset:100:created_at')}&key=name",
    ),
    "ids": tape(
        {
            "id": CARD,
            "key": OPAQUE,
            "session_id": OPAQUE,
            "public_key": OPAQUE,
            "sizes": [int(CARD), 1],
            "ids": ["1", CARD],
        }
    ),
    "paging": tape({"pagination": {"size": 3, "token": OPAQUE}}, uri=f"{URL}?key=up/2026/{OPAQUE}.pdf"),
    "loose names": tape(
        {"text": "Run --api-key your-api-key-goes-here", "required": ["api_key", "number_of_results"]}
    ),
    "thinking signature": tape({"signature": b64(noise(300)), "code": OPAQUE, "token_type": "Bearer"}),
    "tool schema": tape(
        {"properties": {"password": {"type": "string"}}, "required": ["password", "api_key"]}
    ),
    "parsed tool schema": own(
        parsed_body={"password": {"type": "string", "title": "Password"}, "headers": {"a": "b"}}
    ),
    "validation error": tape(
        {"password": ["This field is required."], "api_key": "default", "has_password": "maybe"}
    ),
    "code": tape(
        {
            "text": 'c = C(api_key=os.environ["K"], password=password)\n'
            "@app.route\nx = a@b.dot(c)\nmy@agent.tool"
        }
    ),
    "masked key": tape({"message": "Incorrect API key provided: sk-proj-****abcd."}),
    "log probabilities": tape(
        sse({"token": word, "logprob": -0.1} for word in ("Hello", "user", "@", "b.com"))
    ),
    "embedding": tape(
        {"data": [{"embedding": b64(noise(60_000))}, {"embedding": [float(f"0.{CARD}"), 1e22]}]}
    ),
    "image": tape(b"\xff\xd8\xff\xe0\0Photo by " + EMAIL.encode() + noise(50_000)),
    "decoded under a header": tape(b"%PDF-1.7" + noise(99), response={"Content-Encoding": "br"}),
    "decoded HAR": har(
        headers=[{"name": "Content-Encoding", "value": "br"}],
        content={"mimeType": "a/b", "encoding": "base64", "text": b64(noise(99))},
    ),
    "random bytes": tape(noise(200_000)),
    "encrypted reasoning": tape({"encrypted_content": base64.urlsafe_b64encode(noise(200_000)).decode()}),
    "nobody's addresses": tape(
        "a@example.com b@mail.example.org c@shop.test logo@2x.png git@github.com support@a.io"
    ),
    "records": tape("\n".join(json.dumps({"text": f"{name}@example.com"}) for name in ("user", "other"))),
    "nobody's phones": tape("+1 202 555 0142, (800) 236-7890, +44 7700 900123, 123-456-7890, 4152367890"),
    "numbers": tape("2026-01-05 10:00:00+01:00 +12.3456789012 1e+2345678901 978-316-1484-100 +1767607200"),
    "test cards": tape("4242 4242 4242 4242, 4111111111111111 and 378282246310005"),
    "not Luhn": tape(f"Pay {CARD[:-1]}{(int(CARD[-1]) + 1) % 10}"),
    "escapes that are not JSON": tape('say "C:\\path\\x" and \\ more'),
    "word lists": own(content=["text", "json", "html"], sizes=list(range(30))),
    "streamed addresses": tape(sse(deltas("Ask cy@shop.test", 14))),
    "hashes": tape({"sha256": made_up(64, "0123456789abcdef")}),
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_cassette_passes_and_is_left_alone(name):
    for path, data in spellings(CLEAN[name]):
        assert judge_file(path, data, ()).findings == []
        assert scrub(path, data, (), []).data is data


BYLINE = f"A Title\n\nAn Author\nUniversity of Somewhere\n{EMAIL}\n\n"
HARMLESS = {
    "load balancer": tape(
        response={"Set-Cookie": f"AWSALB={OPAQUE}; Path=/"}, request={"Cookie": "SERVERID=w3|Zx"}
    ),
    "proxy's header": tape(response={"X-Forwarded-Proto": "https"}),
    "message id": tape({"id": f"<{made_up(32, '0123456789abcdef')}@mail.gmail.com>"}),
    "test account": tape({"email": "test" + "@user.com"}),
    "test card": tape("Pay with 4000 0025 0000 3155"),
    "byline": tape({"markdown": BYLINE + "## Abstract\n\nWe show"}),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_value_passes_and_keeps_the_files_baseline_entry(name):
    data = dump(HARMLESS[name])
    verdict = judge_file(PATH, data, ())
    assert (verdict.findings, scrub(PATH, data, (), []).data) == ([], data)
    leaky = data + f"# {TOKEN}\n".encode()
    scrubbed = scrub(PATH, leaky, (), []).data
    assert judge_file(PATH, leaky, ()).identity == judge_file(PATH, scrubbed, ()).sha256
    assert verdict.identity != verdict.sha256
