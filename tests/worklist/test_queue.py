"""The dispatcher, with real workers where they matter and otherwise with jobs that end when the test says."""

import errno
import os
import signal
from concurrent.futures import Future
from queue import SimpleQueue

import psutil
import pytest

from harness.builders import contents
from harness.serving import Server, image, until, zipped
from pulmo.executors import JobLost, open_executor
from pulmo.worklist import demo, dispatcher, listing
from pulmo.worklist.details import details
from pulmo.worklist.dispatcher import Dispatcher
from pulmo.worklist.intake import receive_instance
from pulmo.worklist.work import analyse_into
from tests.batch.cluster import cluster, configured


class Held:
    capacity = 1

    def __init__(self):
        self.jobs = SimpleQueue()

    def submit(self, work, *args):
        self.jobs.put((future := Future(), lambda: work(*args)))
        return future

    def take(self):
        return self.jobs.get(timeout=180)

    def finish(self):
        future, work = self.take()
        future.set_result(work())


@pytest.fixture
def held(store):
    store.quiet_s = 0
    with Dispatcher(store, executor := Held()):
        yield executor


def send(store, files):
    """The study is not due before the last file is in."""
    quiet_s, store.quiet_s = store.quiet_s, 3600
    for content in files[:-1]:
        receive_instance(store, content, "CT")
    store.quiet_s = quiet_s
    return receive_instance(store, files[-1], "CT")


def when(store, study_id, status):
    return until(lambda: (study := details(store, study_id)).status == status and study)


def test_a_study_that_is_still_arriving_holds_up_no_other(store, held):
    store.quiet_s = 3600
    arriving = receive_instance(store, image(), "CT")
    store.quiet_s = 0
    when(store, receive_instance(store, image(), "CT"), "analysing")
    assert details(store, arriving).status == "receiving"


def test_slices_that_come_during_the_analysis_bring_another(store, held, small_chest):
    files = list(demo.as_dicom(small_chest))
    study_id = send(store, files[:9] + files[10:])
    future, work = held.take()
    outcome = work()
    send(store, files[9:10])
    future.set_result(outcome)
    assert until(lambda: details(store, study_id).lacks) == "slices are missing"
    held.finish()
    study = when(store, study_id, "ready")
    assert (study.analysis, study.lacks) == (2, None)


def test_a_study_that_is_deleted_during_its_analysis_leaves_nothing(store, held, small_chest):
    study_id = send(store, list(demo.as_dicom(small_chest)))
    future, work = held.take()
    outcome = work()
    store.delete(study_id, "reader")
    future.set_result(outcome)
    until(lambda: not list(store.scratch.iterdir()))
    assert not contents(store.folder / "studies")


@pytest.mark.parametrize(
    ("error", "words"), [(OSError(errno.ENOSPC, "full"), "disk is full"), (ConnectionError(), "cluster doesn't answer")]
)
def test_what_is_no_fault_of_the_study_stands_out_and_is_tried_again(
    store, held, small_chest, monkeypatch, error, words
):
    monkeypatch.setattr(dispatcher, "POSTPONED_S", 0)
    study_id = send(store, list(demo.as_dicom(small_chest)))
    held.take()[0].set_exception(error)
    assert words in until(lambda: details(store, study_id).problem)
    assert details(store, study_id).priority == "attention"
    held.finish()
    assert when(store, study_id, "ready").problem is None


def test_an_error_of_pulmos_own_fails_the_study_until_it_is_sent_again(store, held):
    study_id = receive_instance(store, content := image(), "CT")
    held.take()[0].set_exception(KeyError("Testname"))
    assert "error of its own (KeyError)" in when(store, study_id, "failed").problem
    assert when(store, receive_instance(store, content, "CT"), "analysing").id == study_id


def test_a_worker_that_hangs_is_stopped_and_replaced(store):
    store.quiet_s = 0
    with open_executor(time_limit_s=3) as executor, Dispatcher(store, executor):
        os.kill(hung := executor.submit(os.getpid).result(), signal.SIGSTOP)
        study = when(store, receive_instance(store, image(), "CT"), "failed")
        assert (study.priority, "more than 3 s" in study.problem) == ("attention", True)
        assert executor.submit(os.getpid).result() != hung


def test_a_lost_cluster_is_connected_to_again_once_it_is_back(tmp_path, program):
    with cluster(tmp_path, program("openssl")) as dask, configured(dask.settings | {"timeouts": {"connect": "2s"}}):
        executor = open_executor(dask.address)
        dask.scheduler.kill()
        for _ in range(2):
            assert isinstance(executor.submit(abs, -1).exception(), ConnectionError)
    (again := tmp_path / "again").mkdir()
    port = dask.address.rpartition(":")[2]
    with cluster(again, program("openssl"), port) as dask, configured(dask.settings), executor:
        assert executor.submit(abs, -1).result() == 1


def test_a_worker_without_the_data_folder_says_so(tmp_path):
    with pytest.raises(JobLost, match="can't see the server's data folder"):
        analyse_into(tmp_path / "unmounted", tmp_path / "out", None)


def test_the_demo_fills_an_empty_store_once_and_has_read_its_earlier_days(store):
    cases = demo.CASES[0], demo.CASES[-1]
    with open_executor() as executor, Dispatcher(store, executor):
        for _ in range(2):
            list(demo.fill(store, cases, slices=12, size_px=96))
        assert len(when(store, 1, "ready").visits) == 2
    listed = listing.page(store, listing.Filter(), 9, 0).studies
    assert [(each.patient_name, each.reviewer) for each in listed] == [
        ("Synthetic, Alpha", by) for by in (None, "demo")
    ]


def test_a_dask_cluster_analyses_what_a_killed_server_had_accepted(tmp_path, program, small_chest):
    with (
        cluster(tmp_path, program("openssl")) as dask,
        Server(tmp_path, "--scheduler", dask.address, environment=dask.environment) as server,
    ):
        assert f"Analysing on {dask.address}" in server.said
        [receipt] = server.upload(zipped(demo.as_dicom(small_chest))).json()["studies"]
        server.stop(kill=True)
        server.start()
        assert server.link is None
        study = server.wait(receipt["id"])
        assert (study["status"], study["analysis"], len(server.listed())) == ("ready", 1, 1)
        assert not psutil.Process(server.process.pid).children()
