import asyncio
import contextvars
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from sm9 import groups
from sm9.groups import G1, G2, GT, counting, h1, h2, multi_multiply, pairing, pairing_product

P, Q, G = G1.generator(), G2.generator(), GT.generator()


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (lambda: (P * 2, 3 * P, P.multiply_public(4), G1.identity() * 5), {"G1 multiply": 4}),
        (lambda: Q * 2 - Q + Q, {"G2 multiply": 1, "G2 add": 2}),
        (lambda: sum([P, P, P]), {"G1 add": 2}),
        (lambda: G**2 * G / G.power_public(3), {"GT power": 2, "GT multiply": 2}),
        (lambda: pairing(P, Q), {"pairing": 1}),
        (lambda: pairing_product([(P, Q), (P, G2.identity())]), {"pairing": 2}),
        (lambda: multi_multiply([G, G, G], [1, 2, 3]), {"GT power": 3}),
        (lambda: (G1.hash("a", "b"), G2.hash("a", "b")), {"G1 hash": 1, "G2 hash": 1}),
        (
            lambda: (h1("a"), h1("a", 1), h2(b"a"), groups.kdf(b"a", 1)),
            {"H1": 2, "H2": 1, "KDF": 1},
        ),
        (lambda: (-P, GT.random(), G2.from_bytes(Q.to_bytes()), pairing_product([])), {}),
    ],
)
def test_what_is_counted(work, expected):
    with counting() as counts:
        work()
    work()
    assert type(counts) is Counter
    assert dict(counts) == expected


def test_blocks_nest_and_end_on_an_error():
    with counting() as outer:
        h1("a")
        with pytest.raises(TypeError), counting() as inner:
            h2(b"a")
            h2(1)
        h1("a")
    assert (outer, inner) == ({"H1": 2, "H2": 1}, {"H2": 1})
    assert groups.counts._blocks.get() == ()


def test_each_thread_counts_its_own_work():
    barrier = threading.Barrier(3)

    def work(times):
        with counting() as counts:
            barrier.wait()
            for _ in range(times):
                h1("a")
            barrier.wait()
        return counts["H1"]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, [10, 20, 30])) == [10, 20, 30]


def test_each_task_counts_its_own_work_and_what_it_hands_to_threads():
    async def work(times):
        with counting() as counts:
            await asyncio.gather(*(asyncio.to_thread(h1, "a") for _ in range(times)))
        return counts["H1"]

    async def both():
        return await asyncio.gather(work(30), work(50))

    assert asyncio.run(both()) == [30, 50]


def test_a_context_that_outlives_its_block_counts_no_more():
    with counting() as counts:
        context = contextvars.copy_context()
        context.run(h1, "a")
    context.run(h1, "a")
    assert counts == {"H1": 1}
