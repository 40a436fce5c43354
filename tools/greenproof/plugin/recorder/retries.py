"""Watches what tests really raise, as a plugin or a hook can retry them or report something else."""

import contextlib
from collections.abc import Generator

import pytest

from greenproof.plugin.quarantine import LISTED, mask

MESSAGE = (
    "greenproof: this test failed, and passed only on a later try. A retry leaves the race in place.\n"
    "Find the cause with `greenproof quarantine diagnose`, or list it with `greenproof quarantine add`."
)
_OPTIONS = ("--reruns", "--force-reruns", "--retries", "--rerun-class-max", "--force-flaky")


def retry_options(config: pytest.Config) -> list[str]:
    values = {option: config.getoption(option, None) for option in _OPTIONS}
    for key in ("reruns", "retries"):
        with contextlib.suppress(ValueError):  # its plugin is not installed
            values[f"--{key}"] = config.getini(key) if values[f"--{key}"] is None else values[f"--{key}"]
    return [option for option, value in values.items() if value not in (None, 0, "0", "")]


def is_subtest(report: pytest.TestReport) -> bool:
    return type(report).__name__.lower() == "subtestreport"  # pytest's, or that of pytest-subtests


def _is_unittest_skip(error: BaseException) -> bool:
    return any(kind.__name__ == "SkipTest" for kind in type(error).__mro__)  # without importing unittest


class RetryWatch:
    def __init__(self) -> None:
        self.failed: set[pytest.Item] = set()
        self.retried: dict[str, pytest.Item] = {}
        self.raised: set[str] = set()  # node ids, where it was neither a skip nor an xfail

    def _note(self, item: pytest.Item, error: BaseException) -> None:
        self.failed.add(item)
        if not isinstance(error, pytest.skip.Exception | pytest.xfail.Exception) and not _is_unittest_skip(
            error
        ):
            self.raised.add(item.nodeid)

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if call.excinfo:
            self._note(item, call.excinfo.value)

    def pytest_runtest_call(self, item: pytest.Item) -> None:
        if item in self.failed:
            self.retried[item.nodeid] = item

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        """Sees the tries that a hook makes with `item.runtest()`, which leave no report."""
        __tracebackhide__ = True
        self.pytest_runtest_call(pyfuncitem)
        try:
            return (yield)
        except (Exception, pytest.fail.Exception) as error:
            self._note(pyfuncitem, error)
            raise

    def overrule(self, report: pytest.TestReport) -> None:
        """Called as the report is logged, when each plugin that retries has had its say."""
        item = self.retried.get(report.nodeid)
        if item and report.when == "call" and report.passed and not is_subtest(report):
            report.outcome, report.longrepr = "failed", MESSAGE
            vars(report).pop("wasxfail", None)
            vars(report)["greenproof_passed_later"] = True
            if LISTED in item.stash:
                mask(report, item.stash[LISTED])
