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

_DB = f"postgres:17@sha256:{'b' * 64}"
# What the manual's settings name, and its Python examples.
CONFIGURED = SERVICE | {
    "app/billing/__init__.py": "",
    "app/gen/__init__.py": "",
    "app/clock.py": "",
    "tests/integration/test_db.py": SERVICE["tests/test_app.py"],
    "tests/conftest.py": f'PGVECTOR_IMAGE = "{_DB}"\n',
    "tests/cassettes/chat.json": '{"interactions": []}',
    "tests/cassette.schema.json": '{"required": ["interactions"]}',
    "../back/compose.yaml": f"services: {{db: {{image: '{_DB}'}}}}",
    ".github/workflows/ci.yml": """
        on: {pull_request: {}, push: {branches: [main]}}
        permissions: {contents: read}
        jobs:
          build: {runs-on: ubuntu-latest, steps: [run: pip wheel .]}
          docs: {runs-on: ubuntu-latest, if: github.event_name == 'push', steps: [run: mkdocs build]}
          test:
            runs-on: ubuntu-latest
            services: {postgres: {image: 'DB'}}
            steps: [run: greenproof run -- pytest, run: greenproof check]
          shared: {uses: acme/ci/.github/workflows/python.yml@v1}
          gate: {needs: test, if: always(), runs-on: ubuntu-latest, steps: [run: python ci/gate.py]}
          ci:
            needs: [build, docs, test]
            if: always()
            runs-on: ubuntu-latest
            steps:
              - if: needs.build.result != 'success' || needs.test.result != 'success'
                run: exit 1
              - if: contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')
                run: exit 1
          publish:
            needs: test
            if: github.event_name == 'push'
            runs-on: ubuntu-latest
            permissions: {contents: read, packages: write}
            steps:
              - uses: docker/build-push-action@v7
                with: {push: true, tags: 'ghcr.io/acme/app:${{ github.sha }}'}
    """.replace("DB", _DB),
}
