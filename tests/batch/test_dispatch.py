import importlib
import multiprocessing
import os
import pickle
import pkgutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import sm9
from sm9 import batch, protocols
from sm9.batch import dispatch, threads
from sm9.keys.encryption import party_of
from sm9.protocols.operation import Operation
from sm9.protocols.sm9.sealing import UNSEAL

MASTER = sm9.EncryptMasterKey.generate()
PUBLIC, BOB = MASTER.public_key(), MASTER.extract("Bob")


def test_gmp_starts_no_process_and_no_thread(monkeypatch):
    def refuse(*_, **__):
        pytest.fail("the keys must stay where they are")

    monkeypatch.setattr(dispatch, "usable_cores", lambda: 2)
    monkeypatch.setattr(subprocess, "Popen", refuse)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    sealed = [PUBLIC.seal("Bob", b"m")] * 700
    assert batch.unseal(BOB, sealed, engine="gmp") == [b"m"] * 700


def test_a_process_pool_takes_the_work():
    device = sm9.sm2.PrivateKey.generate()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        *files, bad = batch.wrap(device.public_key(), [BOB, BOB, 7], engine="gmp", executor=pool)
    assert sm9.load_key(files[-1], unwrap=device, master_public=PUBLIC) == BOB
    assert isinstance(bad, sm9.FormatError)


def test_threads_need_no_living_main_thread():
    script = """
import threading, sm9.batch.threads
threading.Timer(0.3, lambda: print(sm9.batch.threads.spread(list, ["ab", "c"], 2))).start()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("['a', 'b', 'c']\n", "")


def test_chunks_are_cut_by_the_cost_on_the_engine_in_use(engine, monkeypatch):
    def spread(run, chunks, workers):
        sizes.extend(len(range(10_000)[chunk]) for chunk in chunks)
        return []

    sizes, cost = [], getattr(UNSEAL.cost, engine.name)
    monkeypatch.setattr(dispatch, "spread", spread)
    dispatch._run_here(engine, UNSEAL, [None] * 10_000, [None] * 10_000, None, 1)
    assert max(sizes) * cost == pytest.approx(dispatch._LARGEST_CHUNK, rel=0.1)


def test_every_operation_can_travel_to_a_worker():
    modules = [m.name for m in pkgutil.walk_packages(protocols.__path__, "sm9.protocols.")]
    operations = {
        value
        for module in [*modules, "sm9.joint.protocol"]
        for value in vars(importlib.import_module(module)).values()
        if isinstance(value, Operation)
    }
    assert len(operations) >= 20
    for operation in operations:
        assert repr(vars(pickle.loads(pickle.dumps(operation)))) == repr(vars(operation))


def test_a_failing_chunk_stops_the_rest():
    started = []

    def work(chunk):
        started.append(chunk)
        return [1 // chunk]

    with pytest.raises(ZeroDivisionError):
        threads.spread(work, [1, 0, 2], 1)
    assert started == [1, 0]


def test_a_worker_unpickles_a_key_once_and_shares_its_centre():
    party = party_of(sm9.EncryptMasterKey.generate().extract("Bob"))
    first, second = (pickle.loads(pickle.dumps(party)) for _ in range(2))
    assert first.base is second.base is not party.base
    assert first.public is party.public


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(dashboard_address="127.0.0.1:0", **options) as local,
        distributed.Client(local) as client,
    ):
        yield client


def test_dask_does_not_merge_equal_chunks(cluster, monkeypatch):
    monkeypatch.setattr(dispatch, "_LARGEST_CHUNK", 3000)
    results = batch.encapsulate(
        PUBLIC, ["Bob"] * 64, 16, engine="gmp", executor=cluster.get_executor()
    )
    assert len(set(results)) == 64
    assert BOB.decapsulate(results[-1][1], 16) == results[-1][0]


def test_dask_finishes_a_batch_after_a_worker_is_killed(cluster):
    def kept_keys():
        elements = sys.modules.get("sm9.engines.elements")
        return elements and elements._unpickle.cache_info()

    messages = [b"%d" % i for i in range(1500)]
    sealed = batch.encrypt(PUBLIC, [("Bob", message) for message in messages])
    pids = cluster.run(os.getpid)
    with ThreadPoolExecutor(1) as background:
        running = background.submit(
            batch.decrypt, BOB, sealed, engine="gmp", executor=cluster.get_executor()
        )
        while not (busy := [w for w, tasks in cluster.processing().items() if len(tasks) > 1]):
            assert not running.done()
            time.sleep(0.01)
        os.kill(pids[busy[0]], 9)
        assert not running.done()
        assert running.result(timeout=120) == messages
    # Each worker unpickled a key once, and so kept its tables for the chunks that followed.
    caches = [info for info in cluster.run(kept_keys).values() if info]
    assert max(info.misses for info in caches) <= 2 < max(info.hits for info in caches)


@given(st.integers(1, 5000), st.floats(0.5, 5000), st.integers(2, 64))
def test_chunks_hold_every_item_once_in_order(count, largest, workers):
    items = list(range(count))
    for slices in (
        dispatch._even_chunks(count, largest),
        dispatch._tapering_chunks(count, largest, workers),
    ):
        chunks = [items[part] for part in slices]
        assert [item for chunk in chunks for item in chunk] == items
        assert all(0 < len(chunk) < largest + 8 for chunk in chunks)
        assert all(len(chunk) % 8 == 0 for chunk in chunks[:-1])


def test_chunks_taper():
    sizes = [len(range(512)[chunk]) for chunk in dispatch._tapering_chunks(512, 161.3, 2)]
    assert sizes == [128, 128, 64, 64, 32, 32, 16, 16, 16, 16]


@given(st.integers(1, 5000), st.floats(50, 5000), st.integers(2, 64))
@example(384, 1250, 2)
def test_equal_cores_get_equal_shares_to_within_a_vector(count, largest, workers):
    loads = [0] * workers
    for chunk in dispatch._tapering_chunks(count, largest, workers):
        loads[loads.index(min(loads))] += len(range(count)[chunk])
    assert max(loads) < count / workers + 8
