"""The local driver, and its temporary file."""

import errno
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetmix._stream import spool as _spool
from hetmix._stream import stream as _stream
from hetmix._stream.stream import Batches, collect, total


@given(st.lists(st.lists(st.integers(), min_size=1, max_size=4), min_size=1, max_size=9))
def test_order_holds_on_any_number_of_threads(monkeypatch, parts):
    expected = [2 * value for part in parts for value in part]
    for n_threads in (1, 3):
        monkeypatch.setattr(_stream, "n_threads", lambda n=n_threads: n)
        stream = Batches(parts, iter).map(lambda value: 2 * value)
        assert list(stream.each()) == list(collect(stream, int)) == expected


def test_few_batches_are_read_ahead_on_many_cores(monkeypatch):
    monkeypatch.setattr(_stream, "n_threads", lambda: 64)
    made = []

    def read(part):
        for _ in range(10):
            made.append(part)
            yield part

    for n_used, _ in enumerate(Batches(range(20), read).each(), 1):
        assert len(made) - n_used <= 4
    assert len(made) == 200


@pytest.mark.parametrize("disk", ["roomy", "small", "full"])
def test_kept_batches_are_made_once_if_there_is_room(disk, monkeypatch):
    made = Counter()

    def read(part):
        made[part] += 1
        return [np.full(1000, part), np.ones(1000)]

    def refuse(content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(_stream, "n_threads", lambda: 1)
    stream = Batches(range(4), read).kept()
    spool = stream.read.__self__
    assert isinstance(spool, _spool.Spool)
    if disk == "small":
        spool._room = 20_000
    if disk == "full":
        monkeypatch.setattr(spool._file, "write", refuse)
    assert stream.first()[0] == 0  # a part that is left half read is not kept
    assert [total(stream, np.sum) for _ in range(3)] == [10_000] * 3
    expected = {"roomy": [2, 1, 1, 1], "small": [2, 3, 3, 3], "full": [4, 3, 3, 3]}
    assert list(made.values()) == expected[disk]
