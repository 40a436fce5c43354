"""docs/example, copied out and used as its README says."""

import http.server
import shutil
import threading
from pathlib import Path

import pytest

from greenproof.guards import AREAS

pytestmark = pytest.mark.unguarded
EXAMPLE = Path(__file__).parents[2] / "docs/example"


@pytest.fixture
def example(repo):
    leftovers = shutil.ignore_patterns(".greenproof", "eval.json", "__pycache__", ".*_cache")
    shutil.copytree(EXAMPLE, repo.path, ignore=leftovers, dirs_exist_ok=True)
    return repo.branch()


def change(repo, path, old, new):
    assert old in repo.read(path)
    repo.write({path: repo.read(path).replace(old, new)})


def test_make_check_passes_and_every_area_has_work(example):
    made = example.sh("make check")
    assert made.code == 0, made.output
    assert "7 of 7 must-pass rows proven" in made.out
    report = example.check("--base", "main")
    idle = {area for area in AREAS if report.area(area)["status"] != "pass"}
    assert (report.rules, idle - {"quarantine"}) == (["cassettes/unreviewed"], set())
    assert example.git("status", "--porcelain") == ""


def test_make_check_fails_when_the_tests_pass_but_prove_less(example):
    change(example, "tests/test_faults.py", "test_cut_stream_is_not_answered_twice", "test_other")
    change(example, "app/assistant.py", "ATTEMPTS = 3", "import random\nATTEMPTS = 3")
    change(example, "app/handbook.py", "max(PAGES", "min(PAGES")
    made = example.sh("make check")
    assert made.code != 0
    assert "23 passed" in made.out
    errors = {finding["rule"] for finding in example.check().findings if finding["severity"] == "error"}
    assert errors == {"hygiene/banned-api", "hygiene/unproven-row", "hygiene/metric-out-of-bounds"}


class Provider(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.keys.append(self.headers["authorization"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'data: {"choices": [{"delta": {"content": "Five days"}}]}\n\ndata: [DONE]\n\n')


def test_make_live_gives_the_live_test_its_key(example):
    with http.server.HTTPServer(("127.0.0.1", 0), Provider) as server:
        server.keys = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        made = example.sh("make live", env={"LLM_API_KEY": "stub", "LLM_URL": url, "FALLBACK_URL": url})
        server.shutdown()
    assert "1 passed, 23 deselected" in made.out, made.output
    assert (made.code, server.keys) == (0, ["Bearer stub"])
