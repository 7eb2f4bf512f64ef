"""A real Dask cluster on the loopback interface."""

from contextlib import contextmanager

import dask
from distributed import LocalCluster


@contextmanager
def local_cluster(folder, workers, **env):
    with (
        dask.config.set({"temporary-directory": str(folder)}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            env=env,
        ) as running,
    ):
        yield running
