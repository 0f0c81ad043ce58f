import errno
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask
import distributed
import numpy as np
import pandas as pd
import psutil
import pytest

import bayesrl
from bayesrl.engine import likelihood
from bayesrl.jobs import runner, store, workers
from bayesrl.studies import replication

pytestmark = pytest.mark.filterwarnings("ignore::bayesrl.ConvergenceWarning")

QUICK = {"n_subjects": 4, "draws": 100, "chains": 2, "max_rounds": 1}
REPLICATES = 16
DELTA = (Path(__file__).parents[2] / "models" / "delta.py").read_text(encoding="utf-8")


def recover(model="delta", design="bandit", replicates=REPLICATES, **settings):
    return bayesrl.recover_parameters(design, model, replicates=replicates, **QUICK | settings)


def saved(folder):
    return sorted(folder.glob("bayesrl-*.npz"))


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.table, expected.table, check_exact=True)
    pd.testing.assert_frame_equal(found.runs, expected.runs)


@pytest.fixture(scope="module")
def local():
    return recover(cores=1)


@pytest.fixture(scope="module")
def client():
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=loopback,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def test_a_cluster_gives_the_same_numbers_without_the_model_file(client, local, tmp_path):
    (file := tmp_path / "mine.py").write_text(DELTA, encoding="utf-8")
    model = bayesrl.get_model(file, name="delta")
    file.unlink()
    assert_same(recover(model, scheduler=client.scheduler.address), local)
    compiled = client.run(lambda: likelihood._compile.cache_info().misses)
    # One likelihood each to simulate, to sample, to score trials for tuning, and to maximise.
    assert len(compiled) == 2 and 0 < max(compiled.values()) <= 4


def test_a_comparison_runs_on_a_cluster(client):
    trials = bayesrl.simulate("bandit", "delta", n_subjects=3, seed=1)
    settings = {"seed": 2, "draws": 50, "max_rounds": 1}
    report = bayesrl.analyse(trials, ["delta"], scheduler=client, quick=True, **settings)
    assert report.fits["delta"].idata.identical(bayesrl.fit(trials, "delta", **settings).idata)


def test_killing_a_worker_midway_changes_nothing(client, local, tmp_path):
    victim, when = min(client.run(os.getpid).values()), []

    def kill():
        wait_for(lambda: len(saved(tmp_path)) >= 2)
        psutil.Process(victim).kill()
        when.append(len(saved(tmp_path)))

    (killer := threading.Thread(target=kill)).start()
    found = recover(scheduler=client, store=tmp_path)
    killer.join()
    assert when[0] < REPLICATES
    assert_same(found, local)


def test_a_missing_scheduler_is_explained():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "200ms"}),
        pytest.raises(bayesrl.BayesrlError, match="Cannot connect to a Dask scheduler"),
    ):
        recover(scheduler=address)


def test_a_worker_with_other_code_is_refused():
    with pytest.raises(bayesrl.BayesrlError, match="another version"):
        workers._perform(b"", "other code", 0, 1)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_stopped_run_leaves_no_process_and_resumes(how, local, tmp_path):
    script = (
        "import bayesrl, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "bayesrl.recover_parameters('bandit', 'delta', replicates=2000, cores=2, "
        f"store={str(tmp_path)!r}, **{QUICK})"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as run:
        try:
            wait_for(lambda: len(saved(tmp_path)) >= 3 or run.poll() is not None)
            children = psutil.Process(run.pid).children(recursive=True)
            run.send_signal(getattr(signal, how))
            assert run.wait(120) != 0
        finally:
            run.kill()
    assert len(children) >= 2
    wait_for(lambda: not any(map(is_alive, children)))
    before = {file: file.stat().st_ino for file in saved(tmp_path)}
    assert 3 <= len(before) < 2000
    assert_same(recover(cores=1, store=tmp_path), local)
    assert all(file.stat().st_ino == inode for file, inode in before.items())
    assert len(saved(tmp_path)) < len(before) + REPLICATES


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_only_the_very_same_job_is_served_from_the_store(tmp_path, monkeypatch):
    table = bayesrl.simulate("bandit", "delta", n_subjects=4, seed=1).to_frame()
    table["age"] = table["subject"] ** 2
    (file := tmp_path / "mine.py").write_text(DELTA, encoding="utf-8")
    base = {"model": file, "design": table, "formulas": {"c": "age"}, "store": tmp_path}

    def is_new(**changes):
        before = len(saved(tmp_path))
        recover(replicates=1, **base | changes)
        return len(saved(tmp_path)) > before

    assert is_new()
    with monkeypatch.context() as patch:
        patch.delattr(replication, "sample")
        assert not is_new(cores=1, design=table.copy())
    assert is_new(seed=2)
    assert is_new(formulas={})
    assert is_new(design=table.assign(age=table["subject"] ** 3))
    assert is_new(design=table.assign(reward=1 - table["reward"]))
    assert is_new(model=bayesrl.get_model(file, priors={"mu_c": "Normal(0, 2)"}))
    file.write_text(DELTA.replace("p.alpha", "0.5 * p.alpha"), encoding="utf-8")
    assert is_new()
    monkeypatch.setattr(runner, "code_key", lambda: "a later release")
    assert is_new()


def test_a_full_disk_and_a_damaged_result_harm_nothing_else(tmp_path, monkeypatch, local):
    recover(replicates=2, cores=1, store=tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(bayesrl.BayesrlError, match="No space"):
        patch.setattr(os, "fsync", full)
        recover(replicates=3, cores=1, store=tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before

    file, content = before.popitem()
    value = local.table["true"].to_numpy()
    at = max(content.find(x.tobytes()) for x in value)
    for damaged in (content[:-40], content[:at] + bytes(8) + content[at + 8 :]):
        file.write_bytes(damaged)
        with pytest.raises(bayesrl.BayesrlError, match=f"{file.name} is damaged"):
            recover(replicates=2, cores=1, store=tmp_path)
    assert all(other.read_bytes() == kept for other, kept in before.items())


def test_a_store_stays_bounded_and_removes_only_its_own_files(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_UNUSED_BYTES", 6000)
    kept, keys = store.Store(tmp_path), [store.content_key(n) for n in range(4)]
    (mine := tmp_path / "bayesrl-mine.npz").write_bytes(bytes(10_000))
    for age, key in enumerate(keys):
        kept.write(key, {"x": np.arange(3)})
        os.utime(tmp_path / f"bayesrl-{key}.npz", (age, age))
    kept.trim(keys[:1])
    assert [kept.read(key) is not None for key in keys] == [True, False, False, True]
    kept.clear()
    assert list(tmp_path.iterdir()) == [mine]
