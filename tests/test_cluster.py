"""A real Dask cluster of two worker processes, on the loopback interface."""

import os
import signal

import newcomb as nc
import polars as pl
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from newcomb.base import cluster as on_cluster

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
            dashboard_address="127.0.0.1:0",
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


@pytest.fixture(scope="module")
def export(frame):
    """A few megabytes, which is enough to be cut into shares, with the faults of a real export."""
    place = pl.int_range(pl.len())
    return frame.sample(fraction=1, shuffle=True, seed=0).with_columns(
        trader=pl.when(place % 7 == 0)
        .then(pl.col("trader").str.to_lowercase())
        .otherwise("trader"),
        value=pl.when(place % 9_001 == 9_000)
        .then(pl.lit("tbc"))
        .otherwise(pl.col("value").cast(pl.String)),
        date=pl.format("{}/03/2026", place % 28 + 1),
        description=pl.format("café, size {} " + "x" * 70, place % 5),
    )


def written(export, path):
    text = export.write_csv()
    if path.stem == "parquet":
        export.write_parquet(path, row_group_size=4_000, compression="uncompressed")
    elif path.stem == "second-header":
        path.write_text(export.head(20_000).write_csv() + export.slice(20_000)[:, ::-1].write_csv())
    else:
        text = (
            text.replace(", size", ",\n\n\nsize".replace("\n", "\n" * 40))
            if path.stem == "line-breaks"
            else text
        )
        path.write_bytes(
            text.encode({"windows": "cp1252", "unicode": "utf-16"}.get(path.stem, "utf-8"))
        )
    return nc.scan(path)


@pytest.mark.parametrize(
    "kind", ["plain", "windows", "unicode", "second-header", "line-breaks", "parquet"]
)
def test_workers_read_the_files_as_one_machine_does(client, export, kind, tmp_path, monkeypatch):
    files, stages = written(export, tmp_path / f"{kind}.dat"), []
    alone = nc.screen(files)
    monkeypatch.setattr(type(files), "tables", None)
    spread = nc.screen(files, scheduler=client, progress=lambda *stage: stages.append(stage))
    assert spread.traders.equals(alone.traders)
    assert spread.low_rows.equals(alone.low_rows)
    assert spread.set_aside.equals(alone.set_aside)
    assert spread.set_aside["reason"].to_list().count("unreadable value") == 3
    assert spread.quality.manifest == alone.quality.manifest
    if kind in ("plain", "windows"):
        assert [stage for stage in stages if stage[0] == "Reading files"][-2] == (
            "Reading files",
            2,
            2,
        )


def test_a_fault_in_a_later_share_is_told_as_on_one_machine(client, export, tmp_path):
    (path := tmp_path / "cut.csv").write_text(export.write_csv()[:-60])
    errors = []
    for scheduler in (None, client):
        with pytest.raises(nc.FileError, match="row 30001") as refusal:
            nc.screen(nc.scan(path), scheduler=scheduler)
        errors.append(str(refusal.value))
    assert errors[0] == errors[1]


def test_a_job_can_be_cancelled_in_every_stage(client, export, tmp_path):
    files, stages = written(export, tmp_path / "plain.csv"), {}
    nc.screen(files, scheduler=client, progress=lambda name, *_: stages.setdefault(name))
    assert {"Counting rows", "Reading files", "Settling digits", "Gathering evidence"} < set(stages)
    (folder := tmp_path / "work").mkdir()
    for stage in stages:
        with pytest.raises(ZeroDivisionError):
            nc.screen(
                files,
                scheduler=client,
                work_dir=folder,
                progress=lambda name, *_, stage=stage: 1 / (name != stage),
            )
        assert not list(folder.iterdir())


def test_cancelling_frees_workers_that_would_run_for_hours(client, frame):
    polls = iter(range(8))

    def cancel(name, *_):
        return name == "Looking at traders" and next(polls, None) is None and 1 / 0

    with pytest.raises(ZeroDivisionError):
        nc.screen(
            frame, nc.BasketTest(replicates=10**7), alpha=0.01, scheduler=client, progress=cancel
        )
    assert [
        client.submit(int, workers=own, pure=False).result(20) for own in client.nthreads()
    ] == [0, 0]


def test_workers_of_another_version_or_without_the_folder_are_refused(client, frame):
    worker = [min(client.nthreads())]
    client.run(lambda: setattr(nc, "__version__", "0.0.1"), workers=worker)
    with pytest.raises(nc.ClusterError, match=r"has newcomb 0\.0\.1, and this job needs"):
        nc.screen(frame, scheduler=client)
    client.run(lambda version=nc.__version__: setattr(nc, "__version__", version), workers=worker)

    def deny(is_denied):
        import posix

        posix.usual_access = getattr(posix, "usual_access", posix.access)
        posix.access = (lambda *_: False) if is_denied else posix.usual_access

    client.run(deny, True, workers=worker)
    with pytest.raises(nc.ClusterError, match="give a --work-dir that all share"):
        nc.screen(frame, scheduler=client)
    client.run(deny, False, workers=worker)


def test_a_cluster_without_workers_is_an_error(frame, monkeypatch):
    monkeypatch.setattr(on_cluster, "_PATIENCE", 0.5)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty,
        pytest.raises(nc.ClusterError, match="has had no worker"),
    ):
        nc.screen(frame, scheduler=empty.scheduler_address)
