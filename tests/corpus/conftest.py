import os

import pytest

import support
from support.corpus import shrink_tasks


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    """Only a loss of power could show a sync, and these jobs make thousands."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def small_tasks(monkeypatch):
    shrink_tasks(monkeypatch.setattr)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    distributed = support.require("distributed")
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    workers = {"n_workers": 2, "threads_per_worker": 1, "worker_dashboard_address": "127.0.0.1:0"}
    scratch = str(tmp_path_factory.mktemp("dask"))
    with (
        distributed.LocalCluster(processes=True, local_directory=scratch, **loopback, **workers) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
