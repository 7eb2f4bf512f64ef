"""`--scheduler` on a real Dask cluster on the loopback interface."""

import shutil
import socket
import threading
from contextlib import contextmanager

import psutil
import pytest
from distributed import Client, Event

from cluster_support import local_cluster
from gate_support import fill, is_gone, outcomes, started, statuses, until

pytestmark = pytest.mark.needs("gl")


@pytest.fixture
def cluster(tmp_path_factory):
    """With no worker yet. Its workers hang, once, in the case `waits`."""
    folder = tmp_path_factory.mktemp("cluster")
    with local_cluster(folder, 0, HANG_MARKER=str(folder / "marker")) as running:
        running.marker = folder / "marker"
        yield running


@contextmanager
def workers_occupied(cluster, count):
    """No job can start before the function that this gives is called."""
    with Client(cluster) as client:
        client.wait_for_workers(count)
        gate = Event()
        tasks = [client.submit(gate.wait, workers=[one], pure=False) for one in client.nthreads()]
        until(lambda: all(w.executing for w in list(cluster.scheduler.workers.values())))

        def release():
            gate.set()
            client.gather(tasks)
            client.cancel(tasks)

        yield release


def hanging(cluster, process):
    """The process that runs the reference, and the Dask worker that started it."""
    until(cluster.marker.exists, process)
    child = psutil.Process(int(cluster.marker.read_text()))
    _, dask_worker, *_ = child.parents()  # the fork server is between them
    assert dask_worker.pid in {nanny.pid for nanny in cluster.workers.values()}
    return child, dask_worker


def test_workers_without_the_files_and_one_killed_midway_give_the_plain_verdicts(
    plain, project, cluster
):
    fill(project)
    cluster.scale(2)
    words = ("run", "k.yaml", "--scheduler", cluster.scheduler_address, "--json", "dask.json")
    with workers_occupied(cluster, 2) as release, started(project, *words) as process:
        until(lambda: "run_parcel" in cluster.scheduler.task_prefixes, process)
        for path in project.folder.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        assert not cluster.scheduler.task_prefixes["run_parcel"].states["memory"]
        release()
        child, worker = hanging(cluster, process)
        worker.kill()
        output, _ = process.communicate(timeout=300)
    assert outcomes(project.json("dask.json")) == outcomes(plain.json("plain.json")), output
    assert process.returncode == plain.json("plain.json")["exit_code"]
    until(lambda: is_gone(child))


def test_a_variant_that_costs_every_worker_is_an_error_and_the_rest_run(project, cluster):
    fill(project, "stored", "waits")
    cluster.scheduler.allowed_failures = 0
    cluster.scale(1)
    words = ("run", "k.yaml", "--scheduler", cluster.scheduler_address, "--json", "r.json")
    with started(project, *words) as process:
        for _ in ("the whole job", "the variant alone"):
            _, worker = hanging(cluster, process)
            cluster.marker.unlink()
            worker.kill()
        output, _ = process.communicate(timeout=300)
    assert statuses(project.folder / "r.json") == {"k/stored": "pass", "k/waits": "error"}
    assert "every cluster worker that ran this variant was lost" in output


@pytest.mark.parametrize(
    ("timeout", "cause"), [("5", "has had no worker for 5 s"), ("600", "the scheduler was lost")]
)
def test_a_lost_cluster_ends_the_run_red(project, cluster, timeout, cause):
    fill(project, "waits")
    cluster.scale(1)
    until(lambda: cluster.scheduler.running)
    words = ("run", "k.yaml", "--scheduler", cluster.scheduler_address, "--json", "r.json")
    with started(project, *words, "--timeout", timeout) as process:
        _, worker = hanging(cluster, process)
        cluster.workers[0].close_gracefully()  # so that it starts no other worker
        worker.kill()
        if "scheduler" in cause:
            cluster.close()
        output, _ = process.communicate(timeout=300)
    assert (process.returncode, statuses(project.folder / "r.json")) == (2, {"k/waits": "error"})
    assert cause in output and "Traceback" not in output, output


def test_a_cluster_without_workers_or_a_dead_address_is_an_error(project, command, cluster):
    fill(project, "good")
    done = command("run", "k.yaml", "--scheduler", cluster.scheduler_address, "--timeout", "2")
    assert (done.exit_code, "has had no worker for 2 s" in done.output) == (2, True)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        done = command("run", "k.yaml", "--scheduler", address, "--timeout", "0.3")
    assert (done.exit_code, f"cannot connect to '{address}'" in done.output) == (2, True)


def test_an_address_that_accepts_and_says_nothing_is_an_error(project):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"tcp://127.0.0.1:{mute.getsockname()[1]}"
        done = fill(project, "good").cli("run", "k.yaml", "--scheduler", address, "--timeout", 0.3)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
    assert f"cannot connect to '{address}'" in done.stderr


def test_a_scheduler_that_freezes_ends_the_run_red(project, cluster):
    fill(project, "waits")
    cluster.scale(1)
    until(lambda: cluster.scheduler.running)
    words = ("run", "k.yaml", "--scheduler", cluster.scheduler_address, "--json", "r.json")
    thaw = threading.Event()
    with started(project, *words, "--timeout", "3", env={"KHARNESS_MAX_SILENCE": "1"}) as process:
        _, worker = hanging(cluster, process)
        cluster.loop.add_callback(thaw.wait)
        try:
            output, _ = process.communicate(timeout=300)
        finally:
            thaw.set()
            cluster.workers[0].close_gracefully()
            worker.kill()
    assert (process.returncode, statuses(project.folder / "r.json")) == (2, {"k/waits": "error"})
    assert "did not answer for 3 s" in output and "Traceback" not in output, output


def test_workers_that_never_get_to_the_job_end_the_run_red(project, command, cluster):
    fill(project, "stored")
    cluster.scale(1)
    words = ("run", "k.yaml", "--scheduler", cluster.scheduler_address, "--timeout", "2")
    with workers_occupied(cluster, 1) as release:
        done = command(*words, env={"KHARNESS_MAX_CLUSTER_WAIT": "0"})
        release()
    assert (done.exit_code, "has finished no variant for 2 s" in done.output) == (2, True)
