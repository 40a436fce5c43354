"""The one place that reads the date. Rules get it from `Project.today`."""

from datetime import UTC, date, datetime


def today() -> date:
    return datetime.now(UTC).date()
