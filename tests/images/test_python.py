import sys
from textwrap import dedent

import pytest

from support.images import PG, A, B, compose, found, listed, unjudged

HEAD = """\
import os, docker, functools, pytest
from testcontainers.core.container import DockerContainer as Box
from testcontainers.core.image import DockerImage
from testcontainers.postgres import PostgresContainer
"""
CASES = {
    "keyword": ("Box(image='a:1')", "a:1"),
    "module alias": ("import testcontainers.community.redis as r\nr.RedisContainer('a:1')", "a:1"),
    "dotted": ("import testcontainers.redis\ntestcontainers.redis.RedisContainer()", "redis:latest"),
    "star": ("from testcontainers.mysql import *\nMySqlContainer()", "mysql:latest"),
    "importorskip": ("m = pytest.importorskip('testcontainers.redis')\nm.RedisContainer('a:1')", "a:1"),
    "second and third parameter": (
        "from testcontainers.generic import ServerContainer as S\n"
        "from testcontainers.selenium import BrowserWebDriverContainer as W\nS(80, 'a:1')\n"
        "W({}, None, 'b:1')",
        "a:1 b:1",
    ),
    "unknown library default": ("from testcontainers.new import NewContainer\nNewContainer()", "?"),
    "other arguments only": ("PostgresContainer(driver=None)", "postgres:latest"),
    "formats": (
        "N, V = 'a', 2\nBox(f'{N}:{V}' '-x')\nBox('b:%s' % V)\nBox('{}:{v}'.format('c', v=V))\n"
        "Box('d' + ':1')\nBox(':'.join(['e', '1']))\nBox(' f:1 '.strip())\nBox('g\\x3a1')",
        "a:2-x b:2 c:2 d:1 e:1 f:1 g:1",
    ),
    "a format that is not plain": ("V = 2\nBox(f'a:{V:02}')\nBox('b:%02d' % V)", "? ?"),
    "environment": (
        "from os import getenv\nBox(os.environ.get('A', 'a:1'))\nBox(getenv('B', default='b:1'))\n"
        "Box(os.getenv('C') or 'c:1')",
        "a:1 b:1 c:1",
    ),
    "environment without a default": ("Box(os.environ['A'])\nBox(os.getenv('B'))", "? ?"),
    "options": (
        "import argparse, decouple\np = argparse.ArgumentParser()\n"
        "p.add_argument('--db-image', default='a:1')\n"
        "p.add_argument('--other', default='z:1')\nBox(p.parse_args().db_image)\n"
        "def pytest_addoption(parser): parser.addoption('--cache', default='b:1')\n"
        "def f(config):\n    Box(config.getoption('--cache'))\n    Box(config.getoption('x') or 'c:1')\n"
        "Box(decouple.config('I', default='d:1'))",
        "a:1 b:1 c:1 d:1",
    ),
    "an option without a default": ("def f(config): Box(config.getoption('--x'))", "?"),
    "a fallback in an if": ("i = os.getenv('I')\nif not i:\n    i = 'a:1'\nBox(i)", "a:1"),
    "set afterwards": ("c = Box('a:1')\nc.image = 'a:2'\nother.image = 'z:1'", "a:1 a:2"),
    "called by another function": (
        "import asyncio\nasyncio.to_thread(docker.from_env().containers.run, 'a:1')\n"
        "def start(i): Box(i)\nloop.run_in_executor(None, start, 'b:1')",
        "a:1 b:1",
    ),
    "nested settings": (
        "import pydantic\nclass D:\n    i = 'a:1'\nclass S:\n"
        "    d: D = pydantic.Field(default_factory=D)\nBox(S().d.i)",
        "a:1",
    ),
    "a field by position": ("class S:\n    port: int\n    image: str\nBox(S(1, 'a:1').image)", "a:1"),
    "reassigned": ("I = 'a:1'\nI = 'a:2'\nI += '-x'\ndef f(): Box(I)", "a:2-x"),
    "branches": (
        "if X:\n    i = 'a:1'\nelse:\n    i = 'a:2'\nBox(i)\nBox('b:1' if X else 'b:2')",
        "a:1 a:2 b:1 b:2",
    ),
    "an unknown branch is kept": ("i = 'a:1'\nif X:\n    i = read()\nBox(i)", "? a:1"),
    "changed later": (
        "I, D, L = 'a:1', {'x': 'b:1'}, []\nD['x'] = 'b:2'\nD['y'] = 'z:1'\nL.append('c:1')\n"
        "def f():\n    global I\n    I = 'a:2'\n    L.extend(['c:2'])\n"
        "Box(I)\nBox(D['x'])\n[Box(i) for i in L]",
        "a:1 a:2 b:1 b:2 c:1 c:2",
    ),
    "shadowed": ("i = 'a:1'\ndef f():\n    i = 'a:2'\n    Box(i)", "a:2"),
    "containers": (
        "D = {'x': 'a:1', 'y': 'z:1'}\nE = dict(x='b:1')\nL = ['z:1', 'c:1']\nBox(D['x'])\n"
        "Box(E.get('x'))\nBox(L[-1])",
        "a:1 b:1 c:1",
    ),
    "frozen containers": (
        "import types\nBox(frozendict(x='a:1')['x'])\nBox(frozendict({'x': 'b:1'})['x'])\n"
        "Box(types.MappingProxyType({'x': 'c:1'})['x'])\n[Box(i) for i in frozenset(['d:1'])]\n"
        "Box(frozendict({'x': 'z:1'}, x=read())['x'])",
        "? a:1 b:1 c:1 d:1",
    ),
    "unpacking in a comprehension": (
        "for i in [*g for g in (['a:1'], ['b:1'])]: Box(i)",
        "a:1 b:1" if sys.version_info >= (3, 15) else "?",
    ),
    "loops keep pairs together": (
        "for n, t in {'a': '1', 'b': '2'}.items():\n    Box(f'{n}:{t}')\n[Box(i) for i in ('c:1', *['d:1'])]",
        "a:1 b:2 c:1 d:1",
    ),
    "parametrize": (
        "@pytest.mark.parametrize('n,t', [('a', '1'), pytest.param('b', '2', id='x')])\n"
        "def test(n, t): Box(f'{n}:{t}')",
        "a:1 b:2",
    ),
    "fixture params": (
        "@pytest.fixture(params=['1', '2'])\ndef db(request): Box(f'a:{request.param}')",
        "a:1 a:2",
    ),
    "indirect": (
        "@pytest.fixture\ndef db(request): Box(request.param)\n"
        "@pytest.mark.parametrize('db', ['a:1'], indirect=True)\ndef test(db): ...",
        "a:1",
    ),
    "fixture value": ("@pytest.fixture\ndef image(): yield 'a:1'\ndef test(image): Box(image)", "a:1"),
    "wrapper": ("def start(n, tag='1'): Box(f'{n}:{tag}')\nstart('a')", "a:1"),
    "wrapper with two callers": (
        "def start(n, tag): Box(f'{n}:{tag}')\nstart('a', '1')\nstart('b', tag='2')",
        "a:1 b:2",
    ),
    "wrapper without a caller": ("def start(image): Box(image)", "?"),
    "None default": (
        "def start(image=None):\n    if image is None:\n        image = 'a:1'\n    Box(image)",
        "a:1",
    ),
    "a lambda": ("start = lambda image: Box(image)\nstart('a:1')", "a:1"),
    "function result": ("def name(v): return f'a:{v}'\nBox(name(1))\nname(2)", "a:1"),
    "method": ("class H:\n    def go(self, image): Box(image)\nH().go('a:1')", "a:1"),
    "a method of an annotated or unknown object": (
        "class H:\n    def go(self, image): Box(image)\ndef f(h: 'H', other):\n    h.go('a')\n"
        "    other.go('b:1')\n    other.go('home')",
        "a:latest b:1",
    ),
    "a command as a list": (
        "import subprocess as s\nI = 'a:1'\n"
        "s.run(['docker', 'run', '-p', f'{P}:1', f'--name={N}', *ARGS, I, 'z:1'])\n"
        "c = ['podman', 'pull', 'b:1']\ns.check_call(c)\ns.run(['docker', 'build', '-t', 'app:t', '.'])\n"
        "s.run(['docker', 'run', 'app:t'])\nassert c == ['docker', 'run', 'z:1']",
        "a:1 b:1",
    ),
    "Python 2": (
        "try:\n    print 'x', Box('a:1'), 10L\nexcept (A, B), e:\n    raise E, os.chmod(ur'p', 0755)",
        "a:1",
    ),
    "attributes": (
        "class S:\n    i: str = 'a:1'\n    def __init__(self): self.j = 'b:1'\n    @property\n"
        "    def k(self): return 'c:1'\n    def go(self): Box(self.j)\ns = S()\nBox(s.i)\nBox(s.k)",
        "a:1 b:1 c:1",
    ),
    "enum and field": (
        "import enum, pydantic\nclass E(enum.Enum):\n    X = 'a:1'\nclass S:\n"
        "    i: str = pydantic.Field(default='b:1')\nBox(E.X.value)\nBox(S().i)\nBox(S(i='c:1').i)",
        "a:1 b:1 c:1",
    ),
    "subclass attribute": (
        "class Base:\n    i = None\n    def go(self): Box(self.i)\nclass T(Base):\n    i = 'a:1'",
        "a:1",
    ),
    "plain subclass": ("class P(PostgresContainer): ...\nP()\nP('a:1')", "a:1 postgres:latest"),
    "subclass default": (
        "class P(PostgresContainer):\n"
        "    def __init__(self, image='a:1', **kw): super().__init__(image=image, **kw)\nP()\n"
        "P('a:2')",
        "a:1 a:2",
    ),
    "subclass passes all on": (
        "class P(PostgresContainer):\n"
        "    def __init__(self, x, *a, **kw): super().__init__(*a, **kw)\nP(0, 'a:1')\n"
        "P(0, image='a:2')\nP(0)",
        "a:1 a:2 postgres:latest",
    ),
    "subclass sets a default": (
        "class P(PostgresContainer):\n    def __init__(self, **kw):\n"
        "        kw.setdefault('image', 'a:1')\n        PostgresContainer.__init__(self, **kw)\nP()",
        "a:1",
    ),
    "unpacked": ("o = {'image': 'a:1'}\nBox(**o)\nBox(*['b:1'])\nPostgresContainer(**load())", "? a:1 b:1"),
    "the class is a parameter": ("def f(container=Box): container('a:1')", "a:1"),
    "partial": ("functools.partial(Box, 'a:1')\nfunctools.partial(PostgresContainer, port=1)", "a:1"),
    "sdk": (
        "c = docker.from_env()\nc.containers.run('a:1', 'z:1')\nc.containers.create(image='b:1')\n"
        "c.services.create('c:1')\nc.images.pull('d', tag='1')\nc.images.pull('e:1')\n"
        "c.images.get_registry_data('f:1')\ndocker.APIClient().pull('g', '1')",
        "a:1 b:1 c:1 d:1 e:1 f:1 g:1",
    ),
    "sdk digest as tag": (f"docker.from_env().images.pull('a', tag='{A}')", f"a@{A}"),
    "sdk client of unknown origin": ("def go(client): client.containers.run('a:1')", "a:1"),
    "another sdk": (
        "import openai\nopenai.OpenAI().containers.create('z:1')\nimport subprocess\nsubprocess.run('z:1')",
        "",
    ),
    "built": (
        "with DockerImage('.', tag='app:t') as i:\n    Box(str(i))\n    Box('app:t')\n"
        "c = docker.from_env()\nj, _ = c.images.build(path='.', tag='app:u')\n"
        "c.containers.run(j.id)\nBox('app:u')",
        "",
    ),
    "a class of the same name": (
        "class RedisContainer:\n    def __init__(self, x): ...\nRedisContainer('z:1')",
        "",
    ),
    "cycles": ("def f(): return g()\ndef g(): return f()\nBox(f())", "?"),
    "doubling": ("a = 'x'\n" + "a = a + a\n" * 40 + "Box(a)", "?"),
    "constants": (
        "CACHE_IMAGE = 'a:1'\nclass T:\n    IMAGE_NAME: str = 'b:1'\nIMAGES = {'x': 'c:1'}",
        "a:1 b:1 c:1",
    ),
    "a constant that is filled later": ("IMAGES = []\nIMAGES.append(os.sep)\nIMAGES.append('a:1')\n", "a:1"),
    "a part of a reference": (f"BASE_IMAGE = 'a:1'\nIMAGE = f'{{BASE_IMAGE}}@{A}'", f"a:1@{A}"),
    "look-alikes": (
        "IMAGE = 'cat.png'\nLOGO_IMAGE = 'assets:logo.png'\nIMAGE_MODEL = 'llava:13b'\n"
        "BG_IMAGE = '16:9'\nURL_IMAGE = 'https://x/y'\nADDR = 'redis:6379'\n"
        "ADD_IMAGE = 'images:create'\nGPT_IMAGE = 'openai:gpt-image-1'",
        "",
    ),
}


@pytest.mark.parametrize(("code", "expected"), CASES.values(), ids=CASES)
def test_finds(repo, code, expected):
    assert listed(repo.write({"tests/conftest.py": HEAD + code})) == expected.split()


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("from app.images import DB", "DB"),
        ("from app import images", "images.DB"),
        ("import app.images", "app.images.DB"),
        ("from app import DB as X", "X"),
        ("from .pins import *", "DB"),
        ("from . import pins", "pins.DB"),
        ("import pins", "pins.DB"),
        ("import tests.pins", "tests.pins.DB"),
    ],
)
def test_imports_lead_to_where_the_value_is_written(repo, line, name):
    files = {
        "src/app/__init__.py": "from .images import DB",
        "src/app/images.py": "\n# the database\nDB = 'a:1'",
        "src/app/os.py": "not Python",
        "tests/pins.py": "from app.images import DB",
        "tests/conftest.py": f"{HEAD}{line}\nBox(os.getenv('X', {name}))",
    }
    assert found(repo.write(files)) == ["unpinned src/app/images.py:2"]


def test_files_that_never_name_testcontainers(repo):
    helpers = (
        "class Mine(PostgresContainer): ...\ndef start(image): Box(image)\n@pytest.fixture\n"
        "def client(): return docker.from_env()"
    )
    test = (
        "from conftest import Mine, start\nMine('a:1')\nstart('b:1')\n"
        "def test(client): client.containers.run('c:1')"
    )
    assert listed(repo.write({"conftest.py": HEAD + helpers, "test_x.py": test})) == ["a:1", "b:1", "c:1"]


LIBRARY = """
def start(image): Box(image)
def launch(client, spec):
    name, tag = split(spec.image)
    client.images.pull(name, tag=tag)
"""


def test_code_that_starts_whichever_image_it_is_handed_names_none(repo):
    assert listed(repo.write({"app/run.py": HEAD + LIBRARY})) == []
    assert listed(repo.write({"app/use.py": "from app.run import start\nstart('a:1')"})) == ["a:1"]


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("tests/helpers.py", "def start(image): Box(image)"),
        ("app/run.py", "def start(version): Box(f'postgres:{version}')"),
        ("app/run.py", "def start(host): Box(f'{host}/postgres:17')"),
        ("app/run.py", "def start(port): Box(os.environ['IMAGE'])"),
    ],
)
def test_an_unknown_image_that_the_project_chooses_is_reported(repo, path, code):
    assert listed(repo.write({path: HEAD + code})) == ["?"]


STEP = "on: push\njobs:\n  t:\n    runs-on: x\n    steps:\n    - %s"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".github/workflows/ci.yml", STEP % "{run: ./go, env: {DB: 'postgres:16'}}"),
        (".github/workflows/ci.yml", STEP % "run: DB=postgres:16 pytest"),
        (".gitlab-ci.yml", "\n" * 3 + "t:\n  script: pytest\n  variables: {DB: 'postgres:16'}"),
    ],
)
def test_what_ci_puts_in_the_place_of_a_default(repo, path, text):
    files = {"compose.yaml": compose(db=PG), "conftest.py": f"{HEAD}Box(os.getenv('DB', '{PG}'))"}
    assert found(repo.write(files | {path: text.encode()})) == [f"drift {path}:6"]
    assert found(repo, "--fix") == []


def test_the_cache_follows_other_modules_and_ci(repo):
    files = {"conftest.py": HEAD + "from pins import DB\nBox(os.getenv('DB', DB))", "pins.py": "DB = 'a:1'"}
    assert listed(repo.write(files)) == listed(repo) == ["a:1"]
    assert listed(repo.write({"pins.py": "DB = 'a:2'"})) == ["a:2"]
    assert listed(repo.write({".gitlab-ci.yml": "t: {variables: {DB: 'a:3'}}"})) == ["a:2", "a:3"]


def test_an_image_that_is_read_from_the_compose_file_cannot_drift(repo):
    code = "import yaml\nBox(yaml.safe_load(open('compose.yaml'))['services']['db']['image'])"
    assert listed(repo.write({"conftest.py": HEAD + code})) == ["?"]
    assert listed(repo.write({"compose.yaml": compose(db=PG)})) == [PG]


def test_callers_are_found_in_the_index_of_words_too(repo, monkeypatch):
    monkeypatch.setattr("greenproof.formats.python.values.modules._SEARCHES_BEFORE_INDEX", 0)
    files = {"lib.py": HEAD + "def start(image): Box(image)", "use.py": "import lib\nlib.start('a:1')"}
    assert listed(repo.write(files)) == ["a:1"]


def test_a_latin_1_file_is_read_and_fixed(repo):
    source = "# coding: latin-1\nimport docker\nN = 'é'; docker.from_env().containers.run('%s')\n"
    repo.write({"compose.yaml": compose(db=PG), "x.py": (source % "postgres:16").encode("latin-1")})
    assert found(repo, "--fix") == []
    assert (repo.path / "x.py").read_text("latin-1") == source % PG


def test_any_constant_with_a_repository_that_compose_runs(repo):
    files = {
        "compose.yaml": compose(db=PG, v=f"acme/v:2@{A}"),
        "x.py": f"V = 'acme/v:1@{A}'\nPG = 'postgres:17@{B}'\nDSN = 'postgres:5432'",
    }
    assert found(repo.write(files)) == ["drift x.py:1", "drift x.py:2"]


@pytest.mark.parametrize(
    "code",
    [
        "DB = 'postgres:16-alpine'",
        "DB_IMAGE = (\n'postgres:16')",
        "lambda c: (c.containers\n.run('postgres:16'))",
        "import os\nDB_IMAGE = os.getenv(\n  'X', default='postgres:16')",
    ],
)
def test_a_constant_is_enough_to_parse_a_file(repo, code):
    assert repo.write({"compose.yaml": compose(db=PG), "x.py": code}).check("images").rules == [
        "images/drift"
    ]


def test_only_files_that_can_hold_a_reference_are_parsed(repo):
    assert listed(repo.write({"old.py": "print 'IMAGE of docker, see testcontainers'\nIMAGE_SIZE = 3"})) == []
    assert "bad.py:5" in unjudged(repo.write({"bad.py": HEAD + "Box("}))


def test_an_unrelated_import_with_newer_syntax_does_not_matter(repo):
    files = {"x.py": HEAD + "from app import run\nLIMIT = run()\nBox('a:1')", "app.py": "def run[T]( ..."}
    assert listed(repo.write(files)) == ["a:1"]


def test_values_nested_too_deeply(repo):
    chain = "v0 = 'a:1'\n" + "".join(f"v{n + 1} = v{n}\n" for n in range(2000)) + "Alias = v1000\n"
    assert "nested too deeply" in unjudged(repo.write({"x.py": f"{HEAD}{chain}Box(v2000)"}))


def test_a_digest_in_a_module_that_it_breaks_only_warns(repo):
    code = f"""
        from testcontainers.elasticsearch import ElasticSearchContainer
        ElasticSearchContainer("elasticsearch:7.17.0@{A}")
    """
    result = repo.write({"x.py": dedent(code)}).check("images")
    assert (result.code, result.rules) == (0, ["images/digest-breaks-module"])
