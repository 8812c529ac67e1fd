"""A real Dask cluster of two worker processes, on the loopback interface."""

import os
import signal

import newcomb as nc
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin

pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=50,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


class Killer(SchedulerPlugin):
    """Kills the worker that is handed the job's third task."""

    def __init__(self, pids):
        self.pids, self.started = pids, 0

    def start(self, scheduler):
        self.scheduler = scheduler

    def transition(self, key, start, finish, *_, **__):
        if finish == "processing" and "run_parcel" in str(key):
            self.started += 1
            if self.started == 3:
                os.kill(self.pids[self.scheduler.tasks[key].processing_on.address], signal.SIGKILL)


def with_a_worker_killed(client, job):
    client.wait_for_workers(2)
    before = client.run(os.getpid)
    client.register_plugin(Killer(before), name="killer")
    outcome = job()
    client.unregister_scheduler_plugin("killer")
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != set(before.values())
    return outcome


@pytest.mark.parametrize("test", ["rescaling", "market"])
def test_a_screen_by_address_equals_one_machine(client, frame, test):
    spread = nc.screen(frame, test, scheduler=client.scheduler.address)
    assert spread.traders.equals(nc.screen(frame, test).traders)


def test_a_screen_survives_a_killed_worker(client, frame):
    spread = with_a_worker_killed(client, lambda: nc.screen(frame, "basket", scheduler=client))
    assert spread.traders.equals(nc.screen(frame, "basket").traders)


def test_a_study_survives_a_killed_worker(client, planted):
    study = nc.Study(
        traders=[{"kind": "grid", "m": [2, 9], "n": [50, 80]}],
        tests=["rescaling", "market"],
        contaminations=["dirac"],
        count=2_600,
    )
    spread = with_a_worker_killed(
        client, lambda: nc.run_study(study, planted.market, scheduler=client)
    )
    assert spread.rates.equals(nc.run_study(study, planted.market).rates)
