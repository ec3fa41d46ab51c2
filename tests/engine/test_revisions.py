"""The times that people give."""

import time
from datetime import UTC, datetime

import pytest

from replicator.engine.revisions import is_revision, period_of
from replicator.system.errors import UsageError


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("yesterday", "03-09 00:00", "03-09 23:59"),
        ("Yesterday 9:30", "03-09 09:30", "03-09 09:30"),
        ("today", "03-10 00:00", "03-10 23:59"),
        ("3d", "03-07 12:00", "03-07 12:00"),
        ("2 hours  ago", "03-10 10:00", "03-10 10:00"),
        ("an hour ago", "03-10 11:00", "03-10 11:00"),
        ("last week", "03-03 12:00", "03-03 12:00"),
        ("2026-01-31", "01-31 00:00", "01-31 23:59"),
        ("2026-01-31T14:00+02:00", "01-31 12:00", "01-31 12:00"),
    ],
)
def test_times(text, start, end, monkeypatch):
    monkeypatch.setattr(time, "time", datetime(2026, 3, 10, 12, tzinfo=UTC).timestamp)
    assert [f"{datetime.fromtimestamp(each, UTC):%m-%d %H:%M}" for each in period_of(text, UTC)] == [start, end]


@pytest.mark.parametrize("text", ["", "3", "soon", "-3d", "yesterday noon", "999999999999d", "2026-02-30"])
def test_what_is_no_time(text):
    with pytest.raises(UsageError, match="not a time"):
        period_of(text)


def test_days_are_not_taken_for_a_commit():
    assert not is_revision("365d") and is_revision("123456d")
