"""Runs on a real S3 server. The tests skip unless SeaweedFS's `weed` is on the PATH."""

import contextlib
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from model_server import ModelServer
from object_store import BUCKET, PREFIX, VARIABLES, ObjectStore
from ray_runs import Driver, wait_until
from searching import BUG, MISS, block, linehound, logged, on, seeds_in, served_by
from simulated_search import started

from linehound import events
from linehound.actors.control.journal import Journal
from linehound.errors import ToolError
from linehound.storage import folder as folders
from linehound.storage.folder import Folder
from linehound.storage.outbox import Outbox, delivered

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not installed"),
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in VARIABLES.items():
            patch.setenv(name, value)
        with ObjectStore(tmp_path_factory.mktemp("store")) as server:
            yield server


@contextlib.contextmanager
def restarted(store):
    store.stop()
    try:
        yield
    finally:
        store.start()


def test_rights_on_a_prefix_do_and_a_file_is_one_request(store, repo, tmp_path):
    def check(path):
        return linehound("check", "HEAD", inputs, *on(repo, store.uri(path)))

    inputs, uri = seeds_in(tmp_path / "inputs", BUG)[1], store.uri(f"{PREFIX}/checked")
    assert "ACCESS_DENIED" in check("others/run")["error"]
    assert check(f"{PREFIX}/checked")["outcome"] == "bug"
    assert linehound("replay", uri)["mismatches"] == []
    assert '"bug"' in linehound("sql", uri, "SELECT outcome FROM runs").stdout
    assert "never overwrites" in check(f"{PREFIX}/checked")["error"]

    store.requests.clear()
    Folder(uri).write("deep/er/file", b"text")
    assert store.requests == [("PUT", f"/{BUCKET}/{PREFIX}/checked/deep/er/file")]


@pytest.mark.parametrize("away", [ObjectStore.stalled, restarted], ids=lambda f: f.__name__)
def test_a_search_goes_on_while_the_store_is_away_and_loses_nothing(store, repo, away):
    uri, is_away = store.uri(f"{PREFIX}/{away.__name__}"), threading.Event()

    def model(prompt):
        is_away.wait()
        return block(BUG if len(server.prompts) == 4 else f"{MISS}{len(server.prompts)}\n")

    def take_away():
        wait_until(lambda: server.prompts, "the first call")
        with away(store):
            is_away.set()
            wait_until(lambda: len(server.prompts) == 4, "the last call", patience=120)
            # Longer than the client waits for an answer.
            time.sleep(15)

    with ModelServer(model) as server, ThreadPoolExecutor(1) as pool:
        taking = pool.submit(take_away)
        ending = linehound("commit", *on(repo, uri), *served_by(server), "--policy", "cleverest")
        taking.result()
    assert (ending["outcome"], ending["error"], ending["usage"]["calls"]) == ("bug", None, 4)
    assert linehound("replay", uri)["mismatches"] == []


def test_ctrl_c_ends_the_wait_for_a_store(store):
    store.requests.clear()
    with store.stalled(), Driver("report", store.uri(f"{PREFIX}/any")) as driver:
        driver.until(lambda: store.requests, "a request")
        driver.interrupt()
        wait_until(lambda: driver.process.poll() is not None, "the end", patience=60)
        assert driver.clean_ending().status == 130


def test_what_a_store_never_took_waits_for_the_next_command(store, monkeypatch):
    monkeypatch.setattr(folders, "PATIENCE_SECONDS", 0)
    folder = Folder(store.uri(f"{PREFIX}/waiting"))
    with monkeypatch.context() as patch:
        patch.setattr(store, "is_cut_off", True)
        journal = Journal(folder, started())
        for text in "abc":
            journal.record(events.Notice(text=text))
            journal.flush()
        journal.close()
        with pytest.raises(ToolError, match="The rest of the log waits in"):
            delivered(folder)
    assert linehound("report", folder)["notices"] == [*"abc"]
    assert not Outbox(folder).local.names()


def test_waiting_parts_do_not_overwrite_a_run_that_went_on_elsewhere(store, tmp_path, monkeypatch):
    def go_on(*texts):
        journal = Journal(folder, None)
        for text in texts[:-1]:
            journal.record(events.Notice(text=text))
            journal.flush()
        journal.record(events.Notice(text=texts[-1]))
        journal.close()

    folder = Folder(store.uri(f"{PREFIX}/moved"))
    Journal(folder, started()).close()
    delivered(folder)
    go_on("here")
    with monkeypatch.context() as patch:
        patch.setenv("LINEHOUND_CACHE", str(tmp_path))
        go_on("there", "and on")
        delivered(folder)
    assert [e.text for e in logged(delivered(folder), events.Notice)] == ["there", "and on"]
