"""The cores and the memory that a batch takes."""

import os
import tracemalloc

import pytest

import sm9
from sm9.batch import threads


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Put this process, with 64 cores in view, into control groups that are plain files."""

    def enter(membership, files):
        for name, text in {"self": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        threads._quota.cache_clear()

    monkeypatch.setattr(threads, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(threads, "_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("PYTHON_CPU_COUNT", raising=False)
    yield enter
    threads._quota.cache_clear()


def version_1(quota):
    return {"cpu,cpuacct/cpu.cfs_quota_us": quota, "cpu,cpuacct/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/pod/app", {"pod/cpu.max": "300000 100000", "pod/app/cpu.max": "max 100000"}, 3),
        ("5:memory:/docker/1\n4:cpu,cpuacct:/docker/1", version_1("400000"), 4),
        ("4:cpu,cpuacct:/", version_1("-1"), 64),
        ("nonsense", {}, 64),
    ],
)
def test_a_quota_limits_the_workers(container, membership, files, expected):
    container(membership, files)
    assert threads.usable_cores() == expected


@pytest.mark.parametrize(("value", "expected"), [("3", 3), ("default", 2), ("0", 2), ("", 2)])
def test_python_cpu_count_overrides_it(container, monkeypatch, value, expected):
    container("0::/", {"cpu.max": "200000 100000"})
    monkeypatch.setenv("PYTHON_CPU_COUNT", value)
    assert threads.usable_cores() == expected


@pytest.mark.parametrize("junk", [b"junk", b"\x30" * 200, bytes(100), None, "text"])
def test_junk_items_keep_no_frames_and_little_memory(junk, engine, monkeypatch):
    monkeypatch.setenv("PYTHON_CPU_COUNT", "1")
    key, count = sm9.EncryptMasterKey.generate().extract("a"), 2000
    sm9.batch.decrypt(key, [junk] * 9)
    tracemalloc.start()
    results = sm9.batch.decrypt(key, [junk] * count)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all(isinstance(result, sm9.Error) for result in results)
    assert (results[0].__traceback__, results[0].__context__) == (None, None)
    assert peak < 200 * count  # An item and its pins take 130 bytes, and an error as much again.
