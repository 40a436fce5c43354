"""The rules that read test code. In each case, a comment names the rule that its line must get."""

import re
from textwrap import dedent

import pytest

from support.repo import Repo

HEADER = "import asyncio, contextlib, time, unittest, pytest\nfrom unittest import mock\n"

WAITS = """
    from time import sleep as nap
    import asyncio as aio
    import anyio
    from tests.helpers import SETTLE, INSTANT
    DELAY = 0.25
    TWICE = DELAY * 2
    NONE = 0
    pause = time.sleep

    def test_aliases():
        nap(0.1)  # real-wait
        pause(1)  # real-wait
        time.sleep(2 if slow else 1)  # real-wait
        time.sleep(2 if slow else 0)
        aio.to_thread(time.sleep, 1)  # real-wait
        time.sleep(TWICE)  # real-wait
        time.sleep(1 / 100)  # real-wait
        time.sleep(10**-3)  # real-wait
        time.sleep(SETTLE)  # real-wait
        time.sleep(INSTANT)
        assert f()

    async def test_async():
        await aio.sleep(delay=1)  # real-wait
        await asyncio.sleep(30, "result")  # real-wait
        await anyio.sleep(0.1)  # real-wait
        await asyncio.wait_for(asyncio.sleep(5), 10)  # real-wait
        assert f()

    def test_local_import_and_constant():
        from time import sleep
        wait = 2
        sleep(wait)  # real-wait
        assert f(lambda: time.sleep(1))  # real-wait

    class TestClass:
        PAUSE = 0.5
        def test_attribute(self):
            time.sleep(self.PAUSE)  # real-wait
            assert f()

    @pytest.fixture
    async def settled():
        await asyncio.sleep(5)  # real-wait

    async def warm_up():
        await asyncio.sleep(10)  # real-wait

    async def test_awaits_a_helper():
        assert await warm_up()

    async def test_no_wait(clock, seconds):
        await asyncio.sleep(0)
        time.sleep(0.0)
        time.sleep(NONE)
        time.sleep(1 / NONE)
        time.sleep(seconds)
        await clock.sleep(30)
        assert "time.sleep(1)" in f()

    def test_shadowed(time, nap):
        time.sleep(1)
        nap(1)
        assert f()

    async def test_cancelled():
        task = asyncio.create_task(asyncio.sleep(3600))
        task.cancel()
        async with asyncio.timeout(0.01):
            await asyncio.sleep(60)
        async def handler():
            await asyncio.sleep(60)  # real-wait?
        assert f(handler)

    if __name__ == "__main__":
        time.sleep(1)
"""

COMPUTED_WAITS = """
    import os, random
    from datetime import timedelta
    from app.settings import TTL

    def pause(seconds, extra=0):
        time.sleep(seconds)  # real-wait
        time.sleep(extra)

    class Slow:
        def __init__(self, delay=0, lag=0):
            self.delay, self.lag = delay, lag
            self.wait = delay
        def run(self):
            time.sleep(self.wait)  # real-wait
            time.sleep(self.lag)

    @pytest.mark.parametrize("none, some", [(0, 0), pytest.param(0, 0.2)])
    def test_computed(cache, none, some, loop):
        pause(2)
        time.sleep(some)  # real-wait
        time.sleep(+60 // 10)  # real-wait
        time.sleep(none)
        time.sleep(TTL)  # real-wait
        time.sleep(cache.ttl + 0.1)  # real-wait
        time.sleep(cache.ttl * 2)
        time.sleep(1 - cache.age)
        time.sleep(max(0, cache.age))
        time.sleep(random.uniform(0, 0.5))  # real-wait
        time.sleep(float(os.getenv("SETTLE", "0.5")))  # real-wait
        time.sleep(timedelta(milliseconds=50).total_seconds())  # real-wait
        loop.run_in_executor(None, time.sleep, 1)  # real-wait
        for attempt in range(3):
            time.sleep(0.1 * 2**attempt)  # real-wait
        assert Slow(0.1)
"""

POLLING = """
    async def test_polls_and_gives_up(server):
        deadline = time.monotonic() + 5
        while not server.ready and time.monotonic() < deadline:
            time.sleep(0.01)
        while not server.ready:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        for _ in range(50):
            try:
                server.ping()
                break
            except OSError:
                time.sleep(0.1)
        async with asyncio.timeout(5):
            while not server.ready:
                await asyncio.sleep(0.01)

    @pytest.mark.timeout(5)
    def test_polls_under_a_mark(server):
        while not server.ready:
            time.sleep(0.01)
        assert server.up

    def test_loops_that_only_wait(server):
        while not server.ready:
            time.sleep(0.01)  # real-wait
        while time.monotonic() < server.start + 5:
            time.sleep(0.01)  # real-wait
        for step in range(50):
            if step > 20:
                break
            assert server.ping()
            time.sleep(0.1)  # real-wait
"""

VIRTUAL_WAITS = """
    import anyio
    from trio.testing import MockClock
    jumping = pytest.mark.parametrize("anyio_backend", [("trio", {"clock": MockClock(autojump_threshold=0)})])

    @jumping
    async def test_marked():
        async def handler():
            await anyio.sleep(2)
        time.sleep(1)  # real-wait
        assert await handler()

    async def test_with_the_fixture(autojump_clock):
        assert await anyio.sleep(1)

    class TestLoopTime:
        pytestmark = [pytest.mark.looptime]

        async def test_a(self):
            assert await asyncio.sleep(1)

        @pytest.mark.looptime(False)
        async def test_the_nearest_mark_wins(self):
            assert await asyncio.sleep(1)  # real-wait

    @pytest.mark.parametrize(
        "anyio_backend", ["asyncio", ("trio", {"clock": MockClock(autojump_threshold=0)})]
    )
    async def test_one_leg_is_real():
        assert await anyio.sleep(1)  # real-wait

    @pytest.mark.looptime(False)
    async def test_switched_off():
        assert await asyncio.sleep(1)  # real-wait

    @pytest.mark.parametrize("anyio_backend", [("trio", {"clock": MockClock(rate=1)})])
    async def test_a_clock_that_does_not_jump():
        assert await anyio.sleep(1)  # real-wait
"""

VIRTUAL_BACKEND = """
    import anyio, trio.testing

    @pytest.fixture
    def clock():
        return trio.testing.MockClock(autojump_threshold=0)

    @pytest.fixture
    def anyio_backend(clock):
        return "trio", {"clock": clock}

    async def test_a():
        time.sleep(1)  # real-wait
        assert await anyio.sleep(1)

    @pytest.mark.asyncio
    async def test_on_another_loop():
        assert await asyncio.sleep(1)  # real-wait

    @pytest.mark.parametrize("anyio_backend", ["trio"])
    async def test_with_a_backend_of_its_own():
        assert await anyio.sleep(1)  # real-wait
"""

PATCHED_WAITS = """
    from time import *

    @mock.patch("time.sleep")
    def test_decorated(_):
        time.sleep(1)
        sleep(1)  # real-wait
        assert f()

    def test_block():
        with mock.patch("app.time.sleep"):
            time.sleep(1)
        time.sleep(1)  # real-wait
        assert f()

    def test_monkeypatch(monkeypatch):
        time.sleep(1)  # real-wait
        monkeypatch.setattr(time, "sleep", f)
        monkeypatch.setattr(f, "other", f)
        time.sleep(1)
        assert f()

    @pytest.fixture
    def instant(monkeypatch):
        monkeypatch.setattr("time.sleep", f)

    def test_fixture_of_a_conftest(no_sleep):
        time.sleep(1)
        assert f()

    def test_fixture(instant):
        time.sleep(1)
        assert f()
"""

ALWAYS_TRUE = """
    def check_json(text):
        if not f(text):
            raise AssertionError
        assert True

    def test_with_a_stub():
        def accepts():
            assert 1 == 1

        assert f(accepts)
        assert len(f()) > -1  # always-true
        assert bool("text")  # always-true

    def test_forms(x, m):
        assert True  # always-true
        assert "text"  # always-true
        assert (x == 2, "why")  # always-true
        assert [x == 2]  # always-true
        assert {"a": x}  # always-true
        assert f"{x} items"  # always-true
        assert (i > 0 for i in x)  # always-true
        assert lambda: x  # always-true
        assert not False  # always-true
        assert not []  # always-true
        assert 1 == 1  # always-true
        assert [1] != [-1]  # always-true
        assert 'x is %s' % x  # always-true
        assert test_forms  # always-true
        async def answer(): return 0
        assert answer()  # always-true
        assert pytest.raises(KeyError)  # always-true
        assert pytest.raises(KeyError, f)
        assert x == 1 or 2  # always-true
        assert x or True  # always-true
        assert x or not x  # always-true
        assert x is None or x is not None  # always-true
        assert 1 and "a"  # always-true
        assert len(x) >= 0  # always-true
        assert isinstance(x, object)  # always-true
        assert m.called_once_with(1)  # always-true
        assert m.assert_called_once  # always-true
        m.assert_called_once  # always-true
        m.called_once_with(1)  # always-true
        m.assert_called_once()

    def test_switched_off(x):
        return  # always-true
        assert x

    def test_order_total(result):
        assert result.total == result.total  # always-true

    class Case(unittest.TestCase):
        def test_unittest(self):
            self.assertTrue(True)  # always-true
            self.assertTrue((f(), "why"))  # always-true
            self.assertFalse(False)  # always-true
            self.assertEqual(1, 1)  # always-true
            self.assertIsNotNone("x")  # always-true
            self.assertEqual(f(), 1)
            self.assertIsNone(f())
            self.assertTrue(f(), "why")

    def test_can_fail(x, m):
        assert (x == 2), "why"
        assert False
        assert ()
        assert [*x]
        assert {**x}
        assert f"{x}"
        assert [i for i in x]
        assert 1 == 2
        assert 1 < "a"
        assert x and True
        assert x.pop() or not x.pop()
        assert len(x) > 0
        assert f() == f()
        assert x.a == m.a
        assert x.a is x.a
        assert [x] == [1]
        assert m.called_once
        assert pytest.skip.Exception == pytest.skip.Exception
        assert True or explode

    def test_equality(a):
        assert a == a

    def test_versions(a, b):
        assert a == a
        assert a != b

    def test_old_idiom():
        try:
            f()
            assert False
        except ValueError:
            assert True
"""

SWALLOWED = """
    FLAKES = (OSError, AssertionError)

    def test_kept_and_never_looked_at():
        errors = []
        try:
            assert f()
        except AssertionError as error:  # swallowed-assertion
            errors.append(error)

    def test_named_tuple_of_errors():
        try:
            assert f()
        except FLAKES:  # swallowed-assertion
            pass

    def test_broad():
        try:
            assert f()
            assert f()
        except Exception:  # swallowed-assertion
            pass
        try:
            m.assert_called()
        except:  # swallowed-assertion
            print("failed")
        try:
            assert f()
        except (KeyError, AssertionError) as error:  # swallowed-assertion
            log.warning("failed: %s", str(error))
            unused = error
            db.rollback()
        try:
            assert f()
        except* Exception:  # swallowed-assertion
            pass

    def test_turned_into_a_skip():
        try:
            assert f()
        except Exception as error:  # swallowed-assertion
            pytest.skip(f"no: {error}")
        try:
            assert f()
        except Exception:  # swallowed-assertion
            raise unittest.SkipTest

    def test_assigns_what_nothing_reads():
        try:
            if f():
                return
            result = f()
            assert result
        except Exception as error:  # swallowed-assertion
            result = None
            warnings.warn(UserWarning(error))
        assert f()

    def test_returns():
        try:
            assert f()
            return True
        except Exception:  # swallowed-assertion
            return False

    def test_other_ways():
        with contextlib.suppress(Exception):  # swallowed-assertion
            assert f()
        with pytest.raises(Exception):  # swallowed-assertion
            x = f()
            assert x
        try:
            pytest.fail("no error")
        except BaseException:  # swallowed-assertion
            pass
        try:
            assert f()
        finally:
            return  # swallowed-assertion

    def test_retries_and_gives_up_quietly():
        for _ in range(3):
            try:
                assert f()
                break
            except AssertionError:  # swallowed-assertion
                continue

    def looks_right(x):
        assert x

    async def test_helper():
        try:
            looks_right(f())
        except Exception:  # swallowed-assertion
            pass

    class Case(unittest.TestCase):
        def test_unittest(self):
            try:
                f()
                self.fail("no error")
            except Exception:  # swallowed-assertion
                pass
"""

NOT_SWALLOWED = """
    try:
        pytest.fail()
    except BaseException as error:
        Failed = type(error)

    def test_with_the_type_of_a_failure():
        with pytest.raises(Failed):
            f()

    def test_handlers(errors, state):
        try:
            assert f()
        except KeyError:
            pass
        try:
            assert f()
        except Exception:
            cleanup()
            raise
        try:
            assert f()
        except AssertionError:
            raise
        except Exception:
            pass
        try:
            assert f()
        except Exception as error:
            pytest.fail(str(error))
        try:
            assert f()
        except Exception as error:
            assert "boom" in str(error)
        try:
            assert f()
        except Exception as error:
            errors.append(error)
        try:
            assert f()
        except Exception as error:
            report(error)
        try:
            assert f()
        except Exception:
            state.failed = True
        try:
            assert f()
        except Exception:
            ok = False
        assert ok

    def test_not_in_the_block():
        try:
            f()
            def later():
                assert f()
        except Exception:
            pass
        else:
            assert f()
        with contextlib.suppress(KeyError):
            assert f()
        with pytest.raises(AssertionError):
            f()
            assert f()
        with other(Exception), lock:
            assert f()

    def test_pytest_fail_is_not_an_exception():
        try:
            f()
            pytest.fail("no error")
        except Exception:
            pass

    def test_expects_the_failure():
        try:
            m.assert_called()
        except AssertionError:
            pass
        else:
            pytest.fail("was called")
        try:
            m.assert_called()
        except AssertionError:
            return
        raise RuntimeError

    def test_retries():
        for _ in range(3):
            try:
                assert f()
                return
            except AssertionError:
                pass
        pytest.fail("never")

    def test_retries_until_it_holds():
        while True:
            try:
                assert f()
                break
            except AssertionError:
                pass

    def test_flag():
        done = False
        try:
            assert f()
            done = True
        except Exception:
            pass
        assert done

    def holds(x):
        try:
            assert x
        except AssertionError:
            return False
        return True

    def test_clean_up():
        assert holds(1)
        try:
            holds(2)
        except Exception:
            pass
"""

SILENT = """
    from app import run
    from tests.helpers import looks_right as fine, build

    def test_nothing():  # no-assertion?
        run() == 1

    async def test_only_builds(client):  # no-assertion?
        def broken():
            raise OSError
        build(client, broken)

    def test_never_calls_its_check():  # no-assertion?
        def later():
            assert run()

    def check_nothing(x):
        return check_nothing(x)

    def test_helper_that_only_sounds_right():  # no-assertion?
        check_nothing(1)

    class Case(unittest.TestCase):
        def test_unittest(self):  # no-assertion?
            with self.subTest():
                self.client.get("/")
        def test_own_helper(self):
            self.same(1)
        def same(self, x):
            self.assertEqual(x, 1)
        def test_inherited_helper(self):
            self.get_check_200("/")
        def test_alias(self):
            eq = self.assertEqual
            eq(run(), 1)

    class TestCheckedAfterwards:
        def teardown_method(self):
            assert run()
        def test_it(self):
            run()

    def test_raises():
        with pytest.raises(KeyError):
            run()

    def test_helper_in_another_file():
        fine(run())

    def test_library_helper():
        numpy.testing.assert_allclose(run(), 1)

    def test_callback():
        run(then=fine)

    class Handler:
        def on_request(self, request):
            assert request

    def test_callbacks_in_other_forms():
        run(Handler)

    def test_callback_in_a_table():
        run({"done": fine})

    def test_callback_of_a_library():
        from library import invoke_and_assert
        run(invoke_and_assert, 1)

    def test_runs_a_test_of_the_docs():
        from docs.tour import test_tour as tour
        tour()

    def test_fixture_with_a_handler_that_asserts(strict_client):
        strict_client.get("/")

    def test_checker_object(checker):
        checker.same(run())

    def test_fixture_that_checks(leak_free):
        run()

    @pytest.mark.usefixtures("finalized")
    def test_marked():
        run()

    def test_fixture_that_hands_over_a_checker(same):
        same(run(), 1)

    def test_script(script):
        run(script.add(1))

    def test_process():
        subprocess.run(["x"], check=True)

    @pytest.mark.filterwarnings("error")
    def test_no_warning():
        run()

    @pytest.mark.xfail
    def test_expected_to_fail():
        run()

    def test_doctest():
        '''>>> run()'''

    @pytest.fixture
    def test_client():
        return run()

    class Fake:
        def test_connection(self):
            return True
"""

SUPPORT = {
    "tests/helpers.py": """
        from .deeper import compare
        SETTLE = 0.2
        INSTANT = 0
        def looks_right(x):
            compare(x)
        def build(*parts):
            return parts
    """,
    "app/settings.py": "TTL = 2",
    "tests/deeper.py": "def compare(x):\n    assert x\n",
    "tests/conftest.py": """
        import pytest
        @pytest.fixture
        def client():
            assert connect()
            yield
        @pytest.fixture
        def no_sleep(mocker):
            mocker.patch("time.sleep")
        @pytest.fixture
        def leak_free():
            yield
            assert not leaks()
        @pytest.fixture
        def finalized(request):
            def check():
                assert not leaks()
            request.addfinalizer(check)
        @pytest.fixture
        def strict_client():
            def handler(request):
                assert request.headers
            return Client(MockTransport(handler))
        @pytest.fixture
        def same():
            def compare(a, b):
                assert a == b
            return compare
    """,
}
CASES = {
    "waits": WAITS,
    "computed_waits": COMPUTED_WAITS,
    "polling": POLLING,
    "patched_waits": PATCHED_WAITS,
    "virtual_waits": VIRTUAL_WAITS,
    "virtual_backend": VIRTUAL_BACKEND,
    "always_true": ALWAYS_TRUE,
    "swallowed": SWALLOWED,
    "not_swallowed": NOT_SWALLOWED,
    "silent": SILENT,
}
SOURCES = {f"tests/test_{name}.py": HEADER + dedent(source) for name, source in CASES.items()}


def marks(source):
    lines = enumerate(source.splitlines(), 1)
    return [(number, found[1]) for number, line in lines if (found := re.search(r"# ([a-z-]+\??)$", line))]


def reported(findings, path):
    return [
        (f["line"], f["rule"].removeprefix("hygiene/") + "?" * (f["severity"] == "warning"))
        for f in findings
        if f["path"] == path
    ]


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("rules"), git=False).write(SOURCES | SUPPORT)
    cold, warm = repo.check("hygiene", "--static"), repo.check("hygiene", "--static")
    assert cold.json == warm.json
    assert cold.area("hygiene")["status"] == "fail"
    return cold.findings


@pytest.mark.parametrize("path", SOURCES)
def test_marked_lines_and_no_others_are_reported(findings, path):
    assert reported(findings, path) == marks(SOURCES[path])


def test_a_bom_and_crlf_change_nothing(repo):
    source = SOURCES["tests/test_swallowed.py"]
    repo.write({"my tests/test_é.py": b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode()})
    assert reported(repo.check("hygiene").findings, "my tests/test_é.py") == marks(source)


def test_fingerprints_survive_moved_lines_and_a_changed_delay(repo):
    source = "import time\ndef test_a():\n    time.sleep(1)\n    assert True\n"
    before = repo.write({"test_a.py": source}).check("hygiene").findings
    after = repo.write({"test_a.py": "# moved\n" + source.replace("(1)", "(2)")}).check("hygiene").findings
    assert len(before) == 2
    assert [f["fingerprint"] for f in before] == [f["fingerprint"] for f in after]


def test_looptime_in_addopts_covers_asyncio_sleeps_unless_a_file_switches_it_off(repo):
    test = "async def test_a():\n    assert await asyncio.sleep(1)\n    assert time.sleep(1)\n"
    files = {"test_on.py": HEADER + test, "test_off.py": f"{HEADER}@pytest.mark.looptime(False)\n{test}"}
    result = repo.write(files | {"pytest.ini": "[pytest]\naddopts = --looptime\n"}).check("hygiene")
    found = {(finding["path"], finding["line"]) for finding in result.findings}
    assert found == {("test_on.py", 5), ("test_off.py", 5), ("test_off.py", 6)}


def test_a_missing_assertion_alone_passes_with_a_warning(repo):
    result = repo.write({"test_a.py": "def test_a():\n    pass\n"}).check("hygiene")
    assert (result.code, result.rules) == (0, ["hygiene/no-assertion"])
