"""The helper thread changes nothing but the time."""

import contextlib
import itertools
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sm9.envelope import pipeline
from sm9.envelope.chunks import CHUNKS_AHEAD, CHUNKS_BEFORE_THREAD

lengths = st.integers(0, 2) | st.integers(
    CHUNKS_BEFORE_THREAD - 1, CHUNKS_BEFORE_THREAD + 2 * CHUNKS_AHEAD + 2
)


def step(number, chunk):
    return b"%d:%s" % (number, chunk)


def chunks(count):
    return (b"chunk %d" % number for number in range(count))


def plain(count):
    return list(itertools.starmap(step, enumerate(chunks(count))))


def run(chunks, step, write):
    with contextlib.closing(pipeline.run(step, chunks, CHUNKS_BEFORE_THREAD, CHUNKS_AHEAD)) as made:
        for result in made:
            write(result)


def helpers_end():
    helpers = [thread for thread in threading.enumerate() if thread.name.startswith("sm9-env")]
    for helper in helpers:
        helper.join(10)
    return not any(helper.is_alive() for helper in helpers)


@given(lengths)
def test_it_writes_what_a_plain_loop_would(count):
    written = []
    run(chunks(count), step, written.append)
    assert written == plain(count)
    assert helpers_end()


@given(lengths, st.integers(1, CHUNKS_AHEAD + 2))
def test_all_before_a_failed_step_is_written_and_nothing_after(bad, rest):
    def failing(number, chunk):
        if number == bad:
            raise LookupError
        return step(number, chunk)

    written = []
    with pytest.raises(LookupError):
        run(chunks(bad + rest), failing, written.append)
    assert written == plain(bad)
    assert helpers_end()


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("side", ["read", "write"])
def test_a_file_that_fails_ends_the_helper(side, failure):
    counts = {"read": itertools.count(), "write": itertools.count()}

    def use(name):
        if next(counts[name]) == CHUNKS_BEFORE_THREAD + CHUNKS_AHEAD + 1 and name == side:
            raise failure
        return b""

    with pytest.raises(failure):
        run(map(use, itertools.repeat("read")), step, lambda _: use("write"))
    assert helpers_end()


def test_only_the_callers_thread_touches_the_files_and_it_reads_little_ahead():
    events, stepped = [], []

    def note(kind):
        events.append((kind, threading.current_thread()))
        return b""

    def noted_step(number, chunk):
        stepped.append(threading.current_thread())
        return chunk

    run(map(note, [1] * 3 * CHUNKS_BEFORE_THREAD), noted_step, lambda _: note(-1))
    kinds, threads = zip(*events)
    assert set(threads) == set(stepped[:CHUNKS_BEFORE_THREAD]) == {threading.current_thread()}
    assert threading.current_thread() not in stepped[CHUNKS_BEFORE_THREAD:]
    assert max(itertools.accumulate(kinds)) == CHUNKS_AHEAD + 1


def test_it_works_where_no_thread_can_start(monkeypatch):
    def refuse(self):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    written = []
    run(chunks(3 * CHUNKS_BEFORE_THREAD), step, written.append)
    assert written == plain(3 * CHUNKS_BEFORE_THREAD)
