"""Cassettes for tests. Every credential is made up at run time."""

import base64
import gzip
import json
import random
import string
import struct
import zlib

import yaml

PATH = "tests/cassettes/chat.yaml"
URL = "https://api.example.com/v1/chat"


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def noise(length):
    return random.Random(length).randbytes(length)


TOKEN = "gh" + "p_" + made_up(36)
OPAQUE = made_up(32)
EMAIL = made_up(7, string.ascii_lowercase) + "@" + made_up(14, string.ascii_lowercase) + ".com"
CARD = "4" + "012301230123" + "010"  # passes the Luhn test


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def b64(data):
    return base64.b64encode(as_bytes(data)).decode()


def gz(data):
    return gzip.compress(as_bytes(data), mtime=0)


def cut(data, size):
    return [data[i : i + size] for i in range(0, len(data), size)]


def sse(events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"


def deltas(text, size=5, index=0):
    return [{"choices": [{"delta": {"content": piece}, "index": index}]} for piece in cut(text, size)]


def aws_frames(payloads):
    frames = b""
    for payload in map(as_bytes, payloads):
        headers = b"\x0b:event-type\x07\x00\x05chunk"
        prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
        frames += message + struct.pack(">I", zlib.crc32(message))
    return frames


def tape(body="{}", *, uri=URL, send=None, request=None, response=None):
    """One interaction as vcrpy stores it. A body that is not text or bytes is sent as JSON."""

    def headers(given):
        return {name: [value] for name, value in (given or {}).items()}

    body = body if isinstance(body, str | bytes) else json.dumps(body)
    asked = {"method": "POST", "uri": uri, "body": send, "headers": headers(request)}
    answer = {
        "status": {"code": 200, "message": "OK"},
        "headers": headers(response),
        "body": {"string": body},
    }
    return {"interactions": [{"request": asked, "response": answer}], "version": 1}


def har(**response):
    request = {"method": "GET", "url": URL, "headers": [{"name": ":authority", "value": "api.example.com"}]}
    return {"log": {"version": "1.2", "entries": [{"request": request, "response": response}]}}


def dump(document):
    return yaml.dump(document, Dumper=yaml.CSafeDumper, encoding="utf-8")


def errors(result):
    return [finding for finding in result.findings if finding["severity"] == "error"]
