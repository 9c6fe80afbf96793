"""Automatic tables, the budget, and what `precompute()` keeps."""

import gc
import itertools
import pickle
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sm9
from sm9 import batch, engines, sm2
from sm9.curves.parameters import G1, G2
from sm9.engines import tables
from sm9.engines.elements import GT, Base, forget_shared
from sm9.engines.tables import Slot, Table, Tier
from sm9.keys.base import point_of
from tests import oracle
from tests.support import element_of, scalar

SMALL, LARGE = Tier(10, 1, 100), Tier(100, 2, 300)


@pytest.fixture(autouse=True)
def budget(monkeypatch):
    forget_shared()
    monkeypatch.setattr(tables, "_budget", tables._Budget())
    yield tables._budget
    sm9.set_table_budget(0)  # Slots that outlive the test must not be in this budget.


class Element:
    """A slot whose tables take three steps to build."""

    def __init__(self, *tiers):
        self.built, self.steps = [], 0
        self.slot = Slot(tiers or [SMALL], self.build)

    def build(self, width):
        self.built.append(width)
        for _ in range(3):
            self.steps += 1
            yield
        table = Table()
        table.width = width
        return table

    def use(self, times=1):
        """Return the width of the table that served the last of these single calls."""
        return [getattr(self.slot.use(1), "width", None) for _ in range(times)][-1]


def test_tables_are_built_at_their_thresholds(budget):
    element = Element(SMALL, LARGE)
    assert [element.use(times) for times in (9, 5, 85, 5, 1000)] == [None, 1, 1, 2, 2]
    assert (element.built, budget.used) == ([1, 2], LARGE.size)


def test_a_call_builds_only_a_slice_unless_it_alone_reaches_the_threshold(monkeypatch):
    monkeypatch.setattr(tables, "_SLICE_SECONDS", -1)
    element = Element()
    element.use(9)
    assert [(element.use(), element.steps) for _ in range(4)] == [
        (None, 1), (None, 2), (None, 3), (1, 3),
    ]  # fmt: skip
    assert Element().slot.use(SMALL.threshold) is not None


def test_the_least_recently_used_table_makes_room():
    sm9.set_table_budget(2 * SMALL.size)
    first, second, third = Element(), Element(), Element()
    assert [first.use(20), second.use(20), first.use()] == [1, 1, 1]
    assert third.use(200) == 1
    assert (first.use(), second.use()) == (1, None)


def test_cycling_through_too_many_keeps_the_first_tables_and_builds_no_more():
    sm9.set_table_budget(3 * SMALL.size)
    elements = [Element() for _ in range(5)]
    for _ in range(500):
        widths = [element.use() for element in elements]
    assert widths == [1, 1, 1, None, None]
    assert sum(len(element.built) for element in elements) == 3


@pytest.mark.parametrize("burst", [10, 13, 40, 85, 130])
def test_cycling_in_bursts_spends_at_most_an_eighth_on_building(burst):
    sm9.set_table_budget(3 * SMALL.size)
    elements = [Element() for _ in range(8)]
    for element in elements * 20:
        element.use(burst)
    displacing = sum(len(element.built) for element in elements) - 3
    assert displacing * SMALL.threshold <= 20 * 8 * burst / 8


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([1, 9, 90, 900, None]))))
def test_the_budget_is_never_passed_and_counts_what_is_held(moves):
    sm9.set_table_budget(0)
    sm9.set_table_budget(650)
    slots = [Element(SMALL, LARGE).slot for _ in range(6)]
    for index, count in moves:
        if count is None:
            slots[index] = Element(SMALL, LARGE).slot
        else:
            slots[index].use(count)
        held = [{1: SMALL, 2: LARGE}[s._table.width].size for s in slots if s._table]
        assert sum(held) <= tables._budget.used <= 650


def test_a_lower_budget_frees_tables_at_once_and_zero_builds_none(budget):
    element = Element()
    element.use(20)
    assert sm9.set_table_budget(0) == 256_000_000
    assert (budget.used, element.use(500), element.built) == (0, None, [1])
    assert sm9.set_table_budget(1000) == 0
    assert element.use(20) == 1


@pytest.mark.parametrize(("bad", "error"), [(-1, sm9.FormatError), (1e9, TypeError)])
def test_a_budget_is_a_number_of_bytes(bad, error):
    with pytest.raises(error, match="budget"):
        sm9.set_table_budget(bad)


def test_a_table_goes_with_its_element_and_leaves_its_room(budget):
    sm9.set_table_budget(SMALL.size)
    element = Element()
    table = weakref.ref(element.slot.use(10))
    del element
    gc.collect()
    assert table() is None
    assert Element().use(20) == 1


def test_pinned_tables_lie_outside_the_budget_and_last_while_they_are_kept(budget):
    element = Element(SMALL, LARGE)
    element.use(20)
    narrow, wide = element.slot.pin(1), element.slot.pin(2)
    sm9.set_table_budget(0)
    assert (element.use(), element.built, budget.used) == (2, [1, 2], 0)
    del wide
    assert element.use() == 1
    del narrow
    assert element.use() is None


def test_threads_get_right_answers_while_a_table_is_built(engine):
    base, start = Base(G1, G1.generator), threading.Barrier(4)
    scalars = [scalar(3**i) for i in range(100, 160)]

    def work(_):
        start.wait()
        return [engine.multiply_fixed(base, [k])[0] for k in scalars]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(4)))
    assert results == [engine.multiply(G1, [G1.generator] * 60, scalars)] * 4
    assert base.tables[engine].use(1000) is not None


def test_ctrl_c_during_a_build_leaves_no_half_table(engine, monkeypatch, budget):
    def interrupted(*arguments):
        yield next(build(*arguments))
        if failures:
            raise failures.pop()
        return (yield from build(*arguments))

    base, build, scalars = Base(G1, G1.generator), engine.build_table, [scalar(7**80)] * 50
    engine.multiply_fixed(Base(G1, G1.generator), scalars[:1])
    failures = [KeyboardInterrupt] * 2
    monkeypatch.setattr(engine, "build_table", interrupted)
    for call in (lambda: engine.precompute(base), lambda: engine.multiply_fixed(base, scalars)):
        with pytest.raises(KeyboardInterrupt):
            call()
    assert base.tables[engine].use(0) is None
    assert set(engine.multiply_fixed(base, scalars)) == {oracle.repeat(G1, G1.generator, 7**80)}
    assert base.tables[engine].use(0) is not None
    assert budget.used == engine.table_tiers(G1)[0].size


def is_cut_short(work, at):
    """Raise KeyboardInterrupt as a call starts or ends, which is where Python checks for it."""

    def profile(frame, event, _):
        is_ours = frame.f_code.co_filename == tables.__file__
        if is_ours and event in ("call", "c_return") and next(events) == at:
            raise KeyboardInterrupt

    events = itertools.count()
    try:
        sys.setprofile(profile)
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_or_a_fork_at_any_point_leaves_the_accounts_right(monkeypatch):
    def work():
        for index, count in (0, 10), (1, 10), (0, 100), (2, 100), (2, 900), (3, 10):
            slots[index].use(count)
            if index == 1:
                slots[1] = Element().slot
        slots[3].pin(1)

    for at in itertools.count():
        monkeypatch.setattr(tables, "_budget", tables._Budget())
        sm9.set_table_budget(SMALL.size + LARGE.size)
        slots = [Element(SMALL, LARGE).slot for _ in range(4)]
        if not is_cut_short(work, at):
            break
        for slot in slots:
            slot.use(0)
        sm9.set_table_budget(0)
        assert (tables._budget.used, [slot.use(0) for slot in slots]) == (0, [None] * 4)
    assert at > 100


def test_a_signal_handler_at_any_point_can_use_tables_on_any_thread(monkeypatch):
    def use_all():
        for slot in slots:
            slot.use(900)

    def handler(frame, event, _):
        is_ours = frame.f_code.co_filename == tables.__file__
        if is_ours and event in ("call", "c_return") and next(events) == at:
            worker = threading.Thread(target=use_all, daemon=True)
            worker.start()
            worker.join(20)
            assert not worker.is_alive()
            use_all()

    for at in itertools.count():
        monkeypatch.setattr(tables, "_budget", tables._Budget())
        sm9.set_table_budget(SMALL.size + LARGE.size)
        slots, events = [Element(SMALL, LARGE).slot for _ in range(3)], itertools.count()
        try:
            sys.setprofile(handler)
            for index, count in (0, 10), (1, 10), (0, 100), (2, 900):
                slots[index].use(count)
        finally:
            sys.setprofile(None)
        assert tables._budget.used == sum(tables._budget.sizes.values()) <= tables._budget.limit
        if next(events) <= at:
            break
    assert at > 100


def test_threads_that_pin_at_once_each_keep_a_table_that_serves():
    def build(width):
        if not others:
            others.append(None)
            others[0] = slot.pin(1)
        return Element().build(width)

    others, slot = [], Slot([SMALL], build)
    slot.pin(1)
    assert slot.use(0) is others[0]


@pytest.mark.parametrize("space", [G1, G2, GT], ids=lambda space: space.name)
def test_a_compiled_table_is_no_larger_than_the_budget_thinks(space):
    pytest.importorskip("llvmlite")
    for form in engines.load_engine("native").forms():
        tier = form.table_tiers(space)[-1]
        tables.complete(form.build_table(space, element_of(space), tier.width))
        tracemalloc.start()
        table = tables.complete(form.build_table(space, element_of(space), tier.width))
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert table.width == tier.width and 0.8 * tier.size < size <= tier.size


def test_keys_of_one_centre_share_its_tables_however_they_were_loaded():
    master = sm9.SignMasterKey.generate()
    alice, public = master.extract("alice"), master.public_key()
    publics = [
        sm9.load_key(public.to_pem()),
        sm9.SignMasterPublicKey.load(public.to_bytes(compressed=True)),
        sm9.load_key(master.to_pem()).public_key(),
        sm9.load_key(alice.to_pem()).master_public_key(),
        sm9.SignKey.load(alice.to_bytes(), master_public=public.to_der()).master_public_key(),
        pickle.loads(pickle.dumps(alice)).master_public_key(),
    ]
    assert {point_of(key) for key in publics} == {point_of(public)}


def test_a_centre_stays_known_when_no_key_of_it_is_held():
    pem = sm9.SignMasterKey.generate().extract("alice").to_pem()
    sm9.load_key(pem).sign(b"m")
    gc.collect()
    assert point_of(sm9.load_key(pem).master_public_key()).g is not None


def workloads():
    """Each kind of key, with its work on some number of items."""
    signing, master = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
    alice, bob, private = signing.extract("a"), master.extract("b"), sm2.PrivateKey.generate()
    signed, sealed = ("a", b"m", alice.sign(b"m")), master.public_key().seal("b", b"m")
    by_sm2 = b"m", private.sign(b"m")
    return {
        "extract": (master, batch.extract, "b"),
        "sign": (alice, batch.sign, b"m"),
        "verify": (signing.public_key(), batch.verify, signed),
        "seal": (master.public_key(), batch.seal, ("b", b"m")),
        "unseal": (bob, batch.unseal, sealed),
        "SM2 sign": (private, batch.sign, b"m"),
        "SM2 verify": (private.public_key(), batch.verify, by_sm2),
    }


@pytest.mark.parametrize(
    "name", ["extract", "sign", "verify", "seal", "unseal", "SM2 sign", "SM2 verify"]
)
def test_precompute_serves_single_calls_and_batches_for_as_long_as_its_key(
    name, engine, monkeypatch
):
    def spy_on(method):
        def use(slot, count):
            served.append(method(slot, count))
            return served[-1]

        monkeypatch.setattr(Slot, method.__name__, use)

    if engine.name == "gmp":  # Its widest tables take seconds.
        monkeypatch.setattr(engine, "table_tiers", lambda space: [Tier(1, 4, 1)])
        monkeypatch.setattr(engine, "widest", lambda space: 5)
    sm9.set_table_budget(0)
    key, call, item = workloads()[name]
    served = []
    key.precompute()
    spy_on(Slot.use)
    for count in 1, 16:
        call(key, [item] * count)
    assert served and None not in served
    kept = list(map(weakref.ref, served))
    served.clear()
    del key
    if any(table() for table in kept):  # A collection takes longer than all the rest.
        gc.collect()
    assert [table() for table in kept] == [None] * len(kept)


def test_precompute_for_one_engine_keeps_the_tables_of_another():
    pytest.importorskip("llvmlite")
    sm9.set_table_budget(0)
    key = sm9.EncryptKey.load(sm9.EncryptMasterKey.generate().extract("b").to_bytes())
    previous = sm9.use_engine("gmp")
    try:
        key.precompute()
        sm9.use_engine("native")
        key.precompute()
    finally:
        sm9.use_engine(previous)
    assert key._private.base.lines[engines.load_engine("gmp")].use(0) is not None


def test_a_batch_on_native_uses_its_lanes():
    pytest.importorskip("llvmlite")
    if not engines.load_engine("native").level.batches:
        pytest.skip("needs vector lanes")
    key = sm9.SignMasterKey.generate().extract("a")
    batch.sign(key, [b"m"] * 16, engine="native")
    assert max(form.loader.backend.lanes for form in key._private.base.tables) >= 4
