import threading
import time
from itertools import count

import pytest

from skysieve.base.errors import SkysieveError
from skysieve.review.app import desk


def test_a_quick_value_is_renewed_at_once():
    cached = desk.Cached(count().__next__, fresh_s=60)
    assert [cached.get(), cached.get()] == [0, 0]
    cached.expire()
    assert cached.get() == 1


def test_nobody_waits_for_a_slow_value_and_a_failure_is_not_hidden(monkeypatch):
    monkeypatch.setattr(desk, "_SLOW_S", -1)
    go, values = threading.Event(), ["old", "new"]

    def work_out():
        if not values:
            raise SkysieveError("The store is down.")
        assert len(values) == 2 or go.wait(10)
        return values.pop(0)

    def ask_until(wanted):
        deadline_s = time.monotonic() + 10
        while cached.get() != wanted:
            assert time.monotonic() < deadline_s

    cached = desk.Cached(work_out, fresh_s=0)
    assert {cached.get() for _ in range(10_000)} == {"old"}
    go.set()
    ask_until("new")
    with pytest.raises(SkysieveError, match="down"):
        ask_until("never")
