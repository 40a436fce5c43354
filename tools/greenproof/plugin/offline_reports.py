"""What the other parts of the plugin may ask about the guard's verdicts."""

import pytest

BREACH_ATTRIBUTE = "greenproof_breach"
LIVE_MARK = "live"


def broke_isolation(report: pytest.TestReport | pytest.CollectReport) -> bool:
    """Whether the guard failed this report. xdist carries the answer to its controller."""
    return bool(getattr(report, BREACH_ATTRIBUTE, False))


def is_live(item: pytest.Item) -> bool:
    return item.get_closest_marker(LIVE_MARK) is not None
