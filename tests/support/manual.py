"""A project that has what the manual's commands name."""

from support.service import SERVICE

CASE = '<testsuite><testcase classname="tests.test_stream" name="test_resume">{}</testcase></testsuite>'
STREAM = """
    EVENTS = []

    def test_start():
        {setup}
        assert len(EVENTS) < 2

    def test_resume():
        assert not EVENTS
"""
PROJECT = SERVICE | {
    "greenproof.toml": 'coverage.source = ["app"]',
    "pytest.ini": "[pytest]\npythonpath = .",
    "Makefile": "test:\n\tpytest -q\n",
    "evals.py": "",
    # A closed port on loopback, so that no command reaches for a real registry.
    "compose.yaml": f"services: {{db: {{image: '127.0.0.1:9/db:1@sha256:{'a' * 64}'}}}}",
    "conftest.py": "def pytest_addoption(parser):\n    parser.addoption('--record-mode')\n",
    "tests/api/test_api.py": SERVICE["tests/test_app.py"],
    "tests/worker/test_worker.py": SERVICE["tests/test_app.py"],
    "tests/test_live.py": "import pytest\n\n\n@pytest.mark.live\ndef test_live():\n    assert len('a')\n",
    "tests/test_stream.py": STREAM.format(setup="pass"),
    "tests/cassettes/chat.yaml": "interactions: [{request: {uri: 'https://example.com/v1/chat'}}]\n",
    "reports/1.xml": CASE.format(""),
    "reports/2.xml": CASE.format("<failure/>"),
    ".github/workflows/ci.yml": """
        on: [pull_request, push]
        jobs:
          changes: {runs-on: ubuntu-latest, steps: [run: git diff]}
    """,
}
