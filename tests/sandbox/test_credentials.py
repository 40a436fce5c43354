"""Variables, HOME and `.env` files. Every credential here is made up."""

import re

import pytest

from greenproof.sandbox.credentials.env_files import untracked_env_files
from greenproof.sandbox.credentials.variables import is_kept
from support.repo import Repo
from support.sandbox import ONLY_GREENPROOF, PROJECT, outcomes, section

ENV = ONLY_GREENPROOF | {
    "DATABASE_URL": "made-up-1",
    "ACME_KEY": "made-up-2",
    "EMPTY": "",
    "SHELL_THEME": "x",
    "KEPT": "yes",
}


@pytest.mark.parametrize(
    ("name", "value", "kept"),
    [
        ("PATH", "/bin", True),
        ("PWD", "/", True),
        ("LC_ALL", "C", True),
        ("PYTEST_XDIST_AUTO_NUM_WORKERS", "2", True),
        ("TOKENIZERS_PARALLELISM", "false", True),
        ("ANONYMIZED_TELEMETRY", "false", True),
        ("APP_AUTHOR", "a", True),
        ("APP_MODE", "test", True),
        ("STRIPE_KEY", "spelled out in keep-env", True),
        ("APP_API_KEY", "x", False),
        ("APP_DB", "postgres://user:made-up@db/x", False),
        ("APP_DB", "host=db password=made-up", False),
        ("UV_INDEX", "https://index.test/simple?token=made-up", False),
        ("APP_DB_PW", "x", False),
        ("PYTEST_ADDOPTS", "--db postgres://test:test@localhost", True),
        ("PYTHONANYWHERE_TOKEN", "x", False),
        ("PYTEST_password", "x", False),
        ("UV_PUBLISH_TOKEN", "x", False),
        ("COVERAGE_OAUTH", "x", False),
        ("GITHUB_TOKEN", "x", False),
        ("DOCKER_AUTH_CONFIG", "x", False),
        ("XDG_CONFIG_HOME", "/x", False),
        ("https_proxy", "x", False),
    ],
)
def test_allowlist(name, value, kept):
    assert is_kept(name, value, ["APP_*", "STRIPE_KEY"]) is kept


SUPPORT = {
    "config.py": """
        import os
        URL = os.environ.get("DATABASE_URL", "")
        class Settings:
            def __init__(self):
                self.url = os.getenv("DATABASE_URL")
                self.gpu = os.getenv("NEVER_SET")
        settings = Settings()
    """,
    "helpers.py": """
        import os, pytest, config
        needs_db = pytest.mark.skipif(not config.URL, reason="shared mark")
        def needs(name):
            return pytest.mark.skipif(not os.getenv(name), reason=f"{name} is not set")
        def need(name):
            if name not in os.environ:
                pytest.skip(f"{name} is missing")
    """,
    "conftest.py": PROJECT["conftest.py"]
    + """
import os, pytest
@pytest.fixture(scope="session")
def key():
    try:
        return os.environ["ACME_KEY"]
    except KeyError:
        pytest.skip("no key")
@pytest.fixture(scope="session")
def url():
    return os.getenv("DATABASE_URL")
def pytest_collection_modifyitems(items):
    later = pytest.mark.skip(reason="by hook")
    for item in items:
        if "by_hook" in item.name and not os.getenv("ACME_KEY"):
            item.add_marker(later)
""",
    "test_whole.py": (
        "import os, pytest\nif not os.getenv('ACME_KEY'): pytest.skip('m', allow_module_level=True)"
    ),
    "test_whole_live.py": """
        import os, pytest
        if not os.getenv("ACME_KEY"): pytest.skip("m", allow_module_level=True)
        pytestmark = pytest.mark.live
    """,
    "test_whole_other.py": "import config, pytest\npytest.importorskip('not_installed')",
    "test_copy.py": """
        import os, pytest
        SEEN = os.environ.copy()
        @pytest.mark.skipif("ACME_KEY" not in SEEN, reason="t")
        def test_copy(): pass
    """,
    "test_neighbours.py": """
        import os, pytest
        WHY = "no key"
        @pytest.mark.live
        @pytest.mark.skipif(not os.getenv("ACME_KEY"), reason=WHY)
        def test_live(): pass
        @pytest.mark.skip(reason="slow")
        def test_beside_a_named_reason(): pass
        @pytest.mark.xfail
        def test_bare_xfail(): assert False
    """,
    "test_string.py": (
        "import pytest\n@pytest.mark.skipif(\"'ACME_KEY' not in os.environ\")\ndef test_string(): pass"
    ),
}
PRELUDE = """
import os, sys, unittest, dotenv, pytest
from pathlib import Path
from config import settings
from helpers import need, needs, needs_db
from pydantic import Field
from pydantic_settings import BaseSettings
dotenv.load_dotenv()
class Options(BaseSettings):
    database_url: str = ""
    workers: int = 0
    depth: int = 0
    token: str = Field("", alias="acme_key")
HAS_KEY = bool(os.getenv("ACME_" + "KEY"))
"""
# name: (decorator, arguments, body, the variable that it must name)
SILENT_SKIPS = {
    "direct": ("@pytest.mark.skipif(not os.getenv('DATABASE_URL'), reason='a')", "", "pass", "DATABASE_URL"),
    "constant": ("@pytest.mark.skipif(condition=not HAS_KEY, reason='b')", "", "pass", "ACME_KEY"),
    "shared_mark": ("@needs_db", "", "pass", "DATABASE_URL"),
    "attribute": ("@pytest.mark.skipif(not settings.url, reason='c')", "", "pass", "DATABASE_URL"),
    "pydantic": ("@pytest.mark.skipif(not Options().database_url, reason='d')", "", "pass", "DATABASE_URL"),
    "unittest": ("@unittest.skipUnless(HAS_KEY, 'e')", "", "pass", "ACME_KEY"),
    "in_body": ("", "", "if not os.environ.get('ACME_KEY'): pytest.skip()", "ACME_KEY"),
    "early_return": ("", "", "if os.getenv('ACME_KEY'): return\n pytest.skip('f')", "ACME_KEY"),
    "or_skip": ("", "", "key = os.getenv('ACME_KEY') or pytest.skip('p')", "ACME_KEY"),
    "alias": ("", "", "leave = pytest.skip\n if not os.getenv('ACME_KEY'): leave('q')", "ACME_KEY"),
    "tried": ("", "", "try: return os.environ['ACME_KEY']\n except KeyError: pytest.skip('r')", "ACME_KEY"),
    "helper": ("", "", "need('ACME_KEY')", "ACME_KEY"),
    "fixture": ("", "key", "pass", "ACME_KEY"),
    "fixture_again": ("", "key", "pass", "ACME_KEY"),
    "fixture_value": ("", "url", "if not url: pytest.skip('g')", "DATABASE_URL"),
    "by_hook": ("", "", "pass", "ACME_KEY"),
    "computed": ("", "", "if not os.getenv('SHELL_' + 'THEME'): pytest.skip('u')", "SHELL_THEME"),
    "made_mark": ("@needs('ACME_KEY')", "", "pass", "ACME_KEY"),
    "field_alias": ("", "", "if not Options().token: pytest.skip('v')", "ACME_KEY"),
    "xfail_mark": ("@pytest.mark.xfail(not HAS_KEY, reason='w', run=False)", "", "pass", "ACME_KEY"),
    "xfail_and_fails": ("@pytest.mark.xfail(not HAS_KEY, reason='x')", "", "assert 0", "ACME_KEY"),
    "xfail_call": ("", "", "if not HAS_KEY: pytest.xfail('y')", "ACME_KEY"),
    "no_parameters": ("@pytest.mark.parametrize('n', [1] * HAS_KEY)", "n", "pass", "ACME_KEY"),
    "from_dotenv": ("@pytest.mark.skipif(not os.getenv('LLM_KEY'), reason='h')", "", "pass", "LLM_KEY"),
}
HONEST_SKIPS = {
    "always": ("@pytest.mark.skip(reason='one day, with DATABASE_URL')", "", "pass"),
    "platform": ("@pytest.mark.skipif(sys.platform != 'x', reason='i')", "", "os.environ['ACME_KEY']"),
    "short_circuit": (
        "@pytest.mark.skipif(bool(sys.platform) or os.getenv('ACME_KEY'), reason='j')",
        "",
        "pass",
    ),
    "never_set": ("@pytest.mark.skipif(not os.getenv('NEVER_SET'), reason='k')", "", "pass"),
    "empty": ("@pytest.mark.skipif(not os.getenv('EMPTY'), reason='l')", "", "pass"),
    "other_attribute": ("@pytest.mark.skipif(not settings.gpu, reason='m')", "", "pass"),
    "other_field": ("@pytest.mark.skipif(not Options().workers, reason='n')", "", "pass"),
    "helper_other_name": ("", "", "need('NEVER_SET')"),
    "asked_but_unrelated": ("", "url", "os.getenv('ACME_KEY')\n if sys.platform: pytest.skip('o')"),
    "library_asks": (
        "@pytest.mark.skipif(bool(os.path.expandvars('$SHELL_' + 'THEME')), reason='s')",
        "",
        "pass",
    ),
    "made_mark_other_name": ("@needs('NEVER_SET')", "", "pass"),
    "also_opt_in": (
        "@pytest.mark.skipif(not os.getenv('ACME_KEY') or 'NEVER_SET' not in os.environ, reason='z')",
        "",
        "pass",
    ),
    "also_marked": ("@pytest.mark.skipif(bool(sys.platform), reason='zz')\n@needs_db", "", "pass"),
    "import": ("", "", "os.getenv('ACME_KEY'); pytest.importorskip('not_installed')"),
}
PASSES = {
    "variables": (
        "assert os.environ['KEPT'] and 'ACME_KEY' not in os.environ and b'ACME_KEY' not in os.environb"
    ),
    "dotenv": "assert not dotenv.dotenv_values('.env') and not dotenv.dotenv_values('deploy/.env.local')",
    "dotenv_above": "assert not dotenv.dotenv_values('../.env')",
    "pydantic_file": "assert not Options(_env_file='.env').depth",
    "by_hand": "assert Path('.env').exists() and Path('.env').read_bytes() == b''",
    "low_level": "pytest.raises(FileNotFoundError, os.open, '.env', os.O_RDONLY)",
    "in_a_child": (
        "assert not os.popen(sys.executable + ''' -c 'print(end=open(\".env\").read())' ''').read()"
    ),
    "tracked": "assert dotenv.dotenv_values('.env.test') == {'MODE': 'test'}",
    "own_file": (
        "Path.home().joinpath('.env').write_text('A=1'); assert Path.home().joinpath('.env').read_text()"
    ),
    "open_is_as_before": (
        "import pickle; assert type('C', (), {'o': pickle.loads(pickle.dumps(open))})().o('.env.test')"
    ),
    "in_an_allowed_folder": "assert not dotenv.dotenv_values('var/app/.env')",
    "open_is_builtin": "import inspect; assert inspect.isbuiltin(open)",  # or pyfakefs leaves it real
    "home": (
        "assert sorted(os.listdir(Path.home() / '.cache')) == ['models'] and not "
        "(Path.home() / '.aws').exists()"
    ),
    "git": (
        "assert os.popen('git config --global -l').read().split() == "
        "['user.name=t', 'user.email=t@example.invalid']"
    ),
}
FAILURES = """
class Required(BaseSettings):
    acme_key: str
def test_asks(): assert os.getenv("ACME_KEY")
def test_field(): Required()
@pytest.mark.xfail(reason="known")
def test_known(): assert os.getenv("ACME_KEY")
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    skips = (SILENT_SKIPS | HONEST_SKIPS).items()
    tests = [f"{case[0]}\ndef test_{name}({case[1]}):\n {case[2]}" for name, case in skips]
    tests += [f"def test_{name}():\n {code}" for name, code in PASSES.items()]
    settings = '[offline]\nkeep-env = ["KEPT"]\nkeep-home = ["~/.cache/models", ".cache/models/a", ".absent"]'
    settings += '\nallow-writes = ["var"]'
    files = {
        "greenproof.toml": settings,
        "test_a.py": PRELUDE + "\n".join(tests) + FAILURES,
        ".env.test": "MODE=test",
    }
    repo = Repo(tmp_path_factory.mktemp("run")).write(PROJECT | SUPPORT | files).commit()
    secret = b"\xef\xbb\xbfexport LLM_KEY = 'made-up-3'\r\nDEPTH=2\r\n"
    repo.write(dict.fromkeys([".env", "deploy/.env.local", "../.env", "../home/.aws/credentials"], secret))
    repo.write({"var/app/.env": secret, "../home/.cache/models/a": "", "../home/.cache/other": ""})
    repo.git("config", "--global", "credential.helper", "store")
    result = repo.sh("pytest -v --continue-on-collection-errors", ENV)
    result.repo = repo
    return result


@pytest.mark.parametrize(
    ("name", "variable"),
    [*((n, c[3]) for n, c in SILENT_SKIPS.items()), ("string", "ACME_KEY"), ("copy", "ACME_KEY")],
)
def test_a_skip_for_a_removed_variable_fails(name, variable, run):
    [name] = [test for test in outcomes(run) if test.partition("[")[0] == f"test_{name}"]
    assert outcomes(run)[name] in ("failed", "error")
    assert re.search(rf"removed {variable} from.*keep-env.*`live`", section(run, re.escape(name)))


@pytest.mark.parametrize("name", [*HONEST_SKIPS, "beside_a_named_reason"])
def test_other_skips_stay(name, run):
    assert f"::test_{name} SKIPPED" in run.out


def test_an_unconditional_xfail_stays(run):
    assert outcomes(run)["test_known"] == outcomes(run)["test_bare_xfail"] == "xfail"


def test_skips_of_whole_modules(run):
    assert re.findall(r"^ERROR (test_whole\w*)", run.out, re.MULTILINE) == ["test_whole"]


@pytest.mark.parametrize("name", PASSES)
def test_what_tests_see(name, run):
    assert outcomes(run)[f"test_{name}"] == "passed", run.output


@pytest.mark.parametrize("name", ["asks", "field"])
def test_a_failure_names_the_removed_variable(name, run):
    assert re.search(r"removed ACME_KEY.*keep-env", section(run, f"test_{name}"))


def test_no_value_is_shown_or_stored_and_home_is_intact(run):
    stored = b"".join(path.read_bytes() for path in run.repo.path.glob(".greenproof/**/*") if path.is_file())
    assert "made-up" not in run.output + stored.decode(errors="replace")
    assert (run.repo.home / ".cache/models/a").exists()


def test_a_conftest_that_needs_a_removed_variable_is_told(repo):
    result = repo.write({"greenproof.toml": "", "conftest.py": "import os\nos.environ['ACME_KEY']"}).sh(
        "pytest", ENV
    )
    assert re.search("removed ACME_KEY.*keep-env", result.output)


REFILLED = """
import os, unittest
class Case(unittest.TestCase):
    def test_a(self): assert not {"LLM_KEY", "URL"} & set(os.environ) and os.environ["MODE"] == "own"
"""


@pytest.mark.parametrize("runner", ["pytest", "python -m unittest"])
def test_a_command_cannot_refill_the_environment_from_an_untracked_file(repo, runner):
    repo.write({"test_a.py": REFILLED, ".env": "LLM_KEY=made-up\nURL=x://${LLM_KEY}@h\nMODE=dev\n"})
    result = repo.sh(f"greenproof run -- sh -c 'set -a; . ./.env; MODE=own {runner}'", ONLY_GREENPROOF)
    assert result.code == 0, result.output


LIVE = """
import os, pytest
def test_plain(): assert "ACME_KEY" not in os.environ
@pytest.mark.live
class TestProvider:
    def test_call(self): assert os.environ["ACME_KEY"]
def test_marked_later(): assert os.environ["ACME_KEY"]
"""


def test_live_tests_run_only_with_the_switch(repo):
    hook = "def pytest_collection_modifyitems(items): items[-1].add_marker('live')"
    repo.write(PROJECT | {"test_a.py": LIVE, "conftest.py": hook})
    default, live = repo.sh("pytest -p xdist -n 1", ENV), repo.sh("greenproof run --live -- pytest", ENV)
    assert outcomes(default) == {"test_plain": "passed"}
    assert "2 live tests left out" in default.out
    assert outcomes(live) == {"TestProvider::test_call": "passed", "test_marked_later": "passed"}
    assert "isolation: none" in live.err


def test_in_a_checkout_that_git_refuses_every_env_file_is_hidden(repo, monkeypatch):
    repo.write({"ü/.env.test": "A=1", ".env": "B=2"}).git("add", "ü")
    paths = ["ü/.env.test", ".env"]
    assert str(repo.path / paths[0]) not in untracked_env_files(str(repo.path), paths)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("HOME", str(repo.home))
    assert {str(repo.path / path) for path in paths} <= set(untracked_env_files(str(repo.path), paths))
