"""Fails a test that passed only on a later try, whatever retried it."""

from collections.abc import Generator

import pytest

from greenproof.plugin.quarantine import LISTED, mask

MESSAGE = (
    "greenproof: this test failed, and passed only on a later try. A retry leaves the race in place.\n"
    "Find the cause with `greenproof quarantine diagnose`, or list it with `greenproof quarantine add`."
)
_OPTIONS = ("--reruns", "--force-reruns", "--retries", "--rerun-class-max", "--force-flaky")


def retry_options(config: pytest.Config) -> list[str]:
    return [option for option in _OPTIONS if config.getoption(option, None) not in (None, 0, "0")]


def is_subtest(report: pytest.TestReport) -> bool:
    return type(report).__name__.lower() == "subtestreport"  # pytest's, or that of pytest-subtests


class RetryWatch:
    def __init__(self) -> None:
        self.failed: set[pytest.Item] = set()
        self.retried: dict[str, pytest.Item] = {}

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if call.excinfo:
            self.failed.add(item)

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
        except (Exception, pytest.fail.Exception):
            self.failed.add(pyfuncitem)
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
