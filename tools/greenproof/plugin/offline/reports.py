"""What the other parts of the plugin may ask about the guard's verdicts."""

import pytest

BREACH_ATTRIBUTE = "greenproof_breach"
LIVE_MARK = "live"
EXPECTS_BLOCK_MARK = "expects_block"


def broke_isolation(report: pytest.TestReport | pytest.CollectReport) -> bool:
    """Whether the guard failed this report. xdist carries the answer to its controller."""
    return bool(getattr(report, BREACH_ATTRIBUTE, False))


def is_live(item: pytest.Item) -> bool:
    return item.get_closest_marker(LIVE_MARK) is not None


def fail(report: pytest.TestReport | pytest.CollectReport, message: str) -> None:
    """Fail the report, whatever xfail or the quarantine made of it. Its own traceback stays."""
    if add_section := getattr(report.longrepr, "addsection", None):
        add_section("greenproof", message)
    elif report.failed and report.longrepr:
        report.longrepr = f"{message}\n\n{report.longrepr}"
    else:
        report.longrepr = message
    report.outcome = "failed"
    vars(report).pop("wasxfail", None)
    vars(report)[BREACH_ATTRIBUTE] = True
