import threading

import pytest
from threadpoolctl import threadpool_info

from hetmix._utils.threads import in_threads, n_threads, spans


def test_results_keep_their_order_and_blas_its_threads():
    before = [pool["num_threads"] for pool in threadpool_info()]
    assert list(in_threads(lambda n: sum(range(n)), range(50, 0, -1))) == [
        n * (n - 1) // 2 for n in range(50, 0, -1)
    ]
    assert [pool["num_threads"] for pool in threadpool_info()] == before


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(in_threads(lambda n: 1 / n, [3, 2, 0, 1]))


def test_threads_are_capped_and_never_nest(monkeypatch):
    assert set(in_threads(lambda _: n_threads(), range(4))) == {1}
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert set(in_threads(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}


def test_spans_cover_the_rows():
    assert spans(5, 2) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert spans(0, 2) == []
