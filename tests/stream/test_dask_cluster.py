"""Dask with real worker processes on loopback. One cluster serves all, as it is slow to start."""

import os
import signal
import socket

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.base import clone

from hetmix import HetmixError
from hetmix._cli import scheduler as _scheduler
from hetmix._stream.dask import OnDask
from hetmix._stream.stream import collect
from hetmix.cluster import EmbeddingClustering, KPrototypes
from hetmix.embed import GraphSpectralEmbedding
from hetmix.encode import BinEncoder, OccurrenceEncoder, TableEncoder, TargetEncoder
from hetmix.graph import MarkovGraph, WassersteinGraph
from hetmix.select import PenalizedSelector, StructureSelector
from tests.contract.cases import results
from tests.encode.tables import RICH, rich
from tests.stream.tables import awkward, partitioned
from tests.tables import independent, planted

pytestmark = [
    pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning"),
    pytest.mark.xdist_group("dask"),
    pytest.mark.slow,
]
X, GROUP = awkward()


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize(
    "model",
    [
        TableEncoder({"city": TargetEncoder(), "age": BinEncoder(strategy="tree")}),
        OccurrenceEncoder("inverse_probability"),
        MarkovGraph(),
        WassersteinGraph(),
        GraphSpectralEmbedding(),
        EmbeddingClustering(),
        KPrototypes(3),
        StructureSelector(3),
        PenalizedSelector(n_features_to_select=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_workers_give_what_memory_gives(client, model):
    y = GROUP + np.cos(np.arange(len(X)))
    whole = partitioned(X.assign(y=y))
    on_dask, expected = clone(model).fit(whole.drop(columns="y"), whole["y"]), model.fit(X, y)
    assert_allclose(results(on_dask, X), results(expected, X), rtol=1e-7, atol=1e-7)
    if hasattr(model, "predict"):
        assert on_dask.predict(whole).compute().tolist() == expected.labels_.tolist()


def test_text_dates_and_vectors(client):
    table = rich(missing=0.05)[0]
    on_dask = GraphSpectralEmbedding(schema=RICH).fit_transform(partitioned(table, [0, 0, 120]))
    expected = GraphSpectralEmbedding(schema=RICH).fit_transform(table)
    assert_allclose(on_dask.compute(), expected, atol=1e-6)


def test_a_long_iteration_on_a_persisted_frame(client):
    table = independent(1500, 0)[["normal", "flat"]]
    model = EmbeddingClustering(4, max_samples=100)
    on_dask = clone(model).fit(partitioned(table, [0, 700]).persist())
    assert on_dask.n_iter_ > 4
    assert_allclose(on_dask.transform(table), model.fit(table).transform(table), atol=1e-7)


def test_what_crosses_between_workers_does_not_grow_with_the_rows(client):
    def sent(dask_worker):
        n_bytes = sum(entry["compressed"] or 0 for entry in dask_worker.transfer_outgoing_log)
        dask_worker.transfer_outgoing_log.clear()
        return n_bytes

    def crossing(n_rows, work):
        client.run(sent)
        work(dd.from_map(lambda seed: planted(n_rows, seed=seed)[0], range(4)))
        return sum(client.run(sent).values())

    # Summaries cross, and a sample for the test of direct edges. Who merges them is Dask's choice.
    for n_rows in (25_000, 200_000):
        assert 0 < crossing(n_rows, GraphSpectralEmbedding().fit) < 5_000_000
    assert crossing(200_000, lambda lazy: lazy["age"].compute()) > 6_000_000


def test_a_pass_pickles_its_function_once_for_all_parts(client, tmp_path):
    tally = tmp_path / "tally"

    class Square:
        def __call__(self, value):
            return value**2

        def __reduce__(self):
            with tally.open("a") as file:
                file.write("|")
            return type(self), ()

    parts = OnDask(list(range(12)), lambda part: [part])
    assert list(collect(parts, Square())) == [value**2 for value in range(12)]
    assert tally.read_text() == "|"


def test_an_error_on_a_worker_comes_back_as_it_is(client):
    with pytest.raises(HetmixError, match=r'Row 425 .*"age": the value is infinite'):
        MarkovGraph().fit(partitioned(X.assign(age=X["age"].where(X.index != 425, np.inf))))


@pytest.mark.parametrize(
    "arguments",
    [
        "cluster t.csv --save m.hetmix",
        "embed t.csv",
        "encode t.csv --method tree-bins --target y",
        "select t.csv --target y --features 2",
        "apply m.hetmix t.csv",
    ],
)
def test_commands_take_a_scheduler(client, hetmix_command, monkeypatch, arguments):
    X.assign(y=GROUP).to_csv("t.csv", index=False)
    hetmix_command("cluster", "t.csv", "-o", "memory.csv", "--save", "m.hetmix")
    hetmix_command(*arguments.split(), "-o", "memory.csv")
    monkeypatch.setenv("HETMIX_BATCH_ROWS", "150")
    n_before = client.cluster.scheduler.n_tasks
    hetmix_command(*arguments.split(), "-o", "dask.csv", "--scheduler", client.scheduler.address)
    assert client.cluster.scheduler.n_tasks > n_before
    pd.testing.assert_frame_equal(pd.read_csv("dask.csv"), pd.read_csv("memory.csv"), atol=1e-8)


def test_analyze_takes_a_scheduler_and_other_methods_refuse_it(client, hetmix_command):
    X.to_parquet("t.parquet")
    scheduler = ("--scheduler", client.scheduler.address)
    assert "on Dask" in hetmix_command("analyze", "t.parquet", "-o", "out", *scheduler).stderr
    assert len(pd.read_csv("out/rows.csv")) == len(X)
    arguments = ("cluster", "t.parquet", "-o", "o.csv", "--method", "ocil", *scheduler)
    assert "OCIL does not fit on Dask" in hetmix_command(*arguments, status=2).stderr


def test_an_absent_scheduler_is_a_plain_error(hetmix_command, monkeypatch):
    monkeypatch.setattr(_scheduler, "_SECONDS_TO_CONNECT", 0.2)
    X.to_csv("t.csv", index=False)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        result = hetmix_command("embed", "t.csv", "-o", "o.csv", "--scheduler", address, status=2)
        piped = hetmix_command("embed", "-", "-o", "o.csv", "--scheduler", address, status=2)
    assert "No Dask scheduler answers" in result.stderr
    assert "takes a CSV or Parquet file" in piped.stderr


def test_a_worker_killed_during_the_fit_changes_nothing(client, tmp_path):
    def kill_at_the_fourth_reading(part, partition_info=None):
        if partition_info and partition_info["number"] == 4:
            (tmp_path / f"{len(list(tmp_path.iterdir()))}-{os.getpid()}").touch()
            if len(list(tmp_path.iterdir())) == 4:
                os.kill(os.getpid(), signal.SIGKILL)
        return part

    pids = set(client.run(os.getpid).values())
    lazy = partitioned(X)
    lazy = lazy.map_partitions(kill_at_the_fourth_reading, meta=lazy._meta)
    on_dask = EmbeddingClustering(3).fit(lazy)
    killed = int(next(tmp_path.glob("3-*")).name.partition("-")[2])
    assert killed in pids and killed not in client.run(os.getpid).values()
    assert_allclose(on_dask.transform(X), EmbeddingClustering(3).fit(X).transform(X), atol=1e-7)
