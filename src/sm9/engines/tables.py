"""When a fixed element gets a table, and the one budget that all automatic tables live under.

An element counts its uses, and gets a table when they reach a threshold. Each call builds a slice,
and one assignment publishes the table, so no call stalls, and threads and Ctrl-C never see half of
one.

When the budget is full, the least recently used tables make room. Two rules keep a process that
cycles through too many keys from rebuilding for ever: the newcomer must have waited so long that
the build is a small part of its time, and it displaces only tables that lay unused all that while.
"""

import functools
import itertools
import math
import os
import threading
import time
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple, ParamSpec, TypeVar

from sm9.arguments import as_integer

P = ParamSpec("P")
T = TypeVar("T")

_DEFAULT_BYTES = 256_000_000
_SLICE_SECONDS = 0.006  # An operation may be building four tables at once.
_EVICTION_FACTOR = 8  # A build that evicts others adds at most an eighth to the time before it.

_clock = itertools.count(1)  # It counts events, and so orders the uses of tables.


class Table:
    """What an engine derives from a fixed element: windows of its multiples, or its lines."""

    width: int
    """The bits of a window. Of two tables for the same element, the wider is the faster."""
    run: Callable[[Sequence[bytes]], Sequence[bytes]] | None = None
    """Runs a compiled kernel with this table as its input. It is None until `Kernel.bind`."""


Resumable = Generator[None, None, T]
"""Work that pauses every millisecond or two, and then returns its result."""


def finish(steps: Resumable[T], deadline: float = math.inf) -> T | None:
    """Run steps to their end, or return None once `time.perf_counter` is past the deadline."""
    try:
        while True:
            next(steps)
            if time.perf_counter() > deadline:
                return None
    except StopIteration as end:
        return end.value


def complete(steps: Resumable[T]) -> T:
    """Run steps to their end, however long that takes."""
    result = finish(steps)
    assert result is not None
    return result


class Tier(NamedTuple):
    """One size of table that an element can get."""

    threshold: int
    """The number of uses in which the table saves as much time as it takes to build."""
    width: int
    size: int
    """Its bytes, with what the allocator adds."""


_Build = tuple[Tier, Resumable[Table]]


class _Budget:
    def __init__(self) -> None:
        self.limit = _DEFAULT_BYTES
        self._used: int | None = 0
        """The bytes in use. It is None during a change, so an interrupted one forces a recount."""
        self.unlock()
        self.sizes: OrderedDict[weakref.ref[Slot], int] = OrderedDict()
        """The bytes of each slot that holds any, least recently used first."""
        self.dead: deque[weakref.ref[Slot]] = deque()
        """Slots that were garbage-collected. That can happen at any time, so it is noted here."""
        self.touched: set[weakref.ref[Slot]] = set()
        """The slots used since `sizes` was last put in order. A use takes no lock to note that."""

    def unlock(self) -> None:
        self.lock = threading.RLock()
        self.busy = False
        """Whether the lock is held. Its holder may be stopped in a signal handler."""

    @property
    def used(self) -> int:
        return sum(self.sizes.values()) if self._used is None else self._used

    def _set(self, reference: "weakref.ref[Slot]", size: int) -> None:
        others, self._used = self.used - self.sizes.get(reference, 0), None
        if size:
            self.sizes[reference] = size
            self.sizes.move_to_end(reference)
        else:
            self.sizes.pop(reference, None)
        self._used = others + size

    def _reorder(self) -> None:
        references = [self.touched.pop() for _ in range(len(self.touched))]
        slots = [slot for ref in references if ref in self.sizes and (slot := ref())]
        for slot in sorted(slots, key=lambda slot: slot.last_used):
            self.sizes.move_to_end(weakref.ref(slot))

    def record(self, slot: "Slot", size: int) -> None:
        """Set the bytes that a slot holds, and count it as just used."""
        self._reorder()
        slot.last_used = next(_clock)
        self._set(weakref.ref(slot, self.dead.append), size)

    def make_room(self, size: int, idle_since: float) -> bool:
        """Make room for `size` bytes by dropping tables unused since `idle_since`, or drop none."""
        while self.dead:
            self._set(self.dead[0], 0)
            self.dead.popleft()
        self._reorder()
        lacking, victims = self.used + size - self.limit, []
        for reference, held in self.sizes.items():
            if lacking <= 0:
                break
            if (slot := reference()) is not None:
                if slot.last_used >= idle_since:
                    break
                victims.append(slot)
            lacking -= held
        if lacking > 0:
            return False
        for slot in victims:
            slot.drop()
        return True


_budget = _Budget()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_budget.unlock)


def _locked(function: Callable[P, T]) -> Callable[P, T]:
    """Make a function hold the budget's lock. A context manager could lose it to a Ctrl-C."""

    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        with _budget.lock:
            was_busy, _budget.busy = _budget.busy, True
            try:
                return function(*arguments, **keywords)
            finally:
                _budget.busy = was_busy

    return call


@_locked
def set_table_budget(bytes: int) -> int:
    """Limit the memory of all automatic tables, and return the previous limit.

    The default is 256 MB, and 0 builds none. What `precompute()` built lies outside the limit.
    """
    as_integer(bytes, "the budget", 0, 1 << 63)
    previous, _budget.limit = _budget.limit, bytes
    _budget.make_room(0, math.inf)
    return previous


def auto_tables_enabled() -> bool:
    return _budget.limit > 0


class Slot:
    """The tables of one kind that one engine has for one element."""

    __slots__ = (
        "__weakref__", "_build", "_due", "_pinned", "_reference", "_size", "_table", "_tiers",
        "_unfinished", "_uses", "_waiting_since", "last_used",
    )  # fmt: skip

    def __init__(self, tiers: Sequence[Tier], build: Callable[[int], Resumable[Table]]) -> None:
        self._tiers, self._build = tiers, build
        self._pinned: Sequence[weakref.ref[Table]] = ()
        self._reference = weakref.ref(self)
        self.last_used = 0
        self._reset()

    def _reset(self) -> None:
        self._table: Table | None = None
        self._unfinished: _Build | None = None
        self._size = self._uses = 0
        self._due: float = self._tiers[0].threshold
        self._waiting_since = next(_clock), 0

    @_locked
    def drop(self) -> None:
        """Give up the automatic table, and count the uses from zero again."""
        self._reset()
        _budget.record(self, 0)

    def use(self, count: int) -> Table | None:
        """Count this many more uses, and return the best table that there is."""
        for pinned in self._pinned:
            if (table := pinned()) is not None:
                return table
        self._uses += count
        # Waiting for a busy budget could last for ever, if this is the work of a signal handler
        # that has interrupted the lock's holder. A later call then does the building.
        if self._uses >= self._due and not _budget.busy and (work := self._take_work()):
            tier, steps = work
            deadline = math.inf if count >= tier.threshold else time.perf_counter() + _SLICE_SECONDS
            self._publish(work, finish(steps, deadline))
        if self._table is not None:
            self.last_used = next(_clock)
            _budget.touched.add(self._reference)
        return self._table

    @_locked
    def _take_work(self) -> _Build | None:
        if self._uses < self._due:
            return None
        work, self._unfinished = self._unfinished or self._begin(), None
        if work is not None:
            # Other threads carry on with the old table, and an interrupted build is tried again.
            self._due = 2 * self._uses
        return work

    @_locked
    def _publish(self, work: _Build, table: Table | None) -> None:
        """Keep a finished table, or else the work that is left."""
        tier, _ = work
        if _budget.sizes.get(self._reference) != self._size + tier.size:
            return  # It was evicted meanwhile.
        self._due = 0
        if table is None:
            self._unfinished = work
        else:
            self._table, self._size = table, tier.size
            self._waiting_since = next(_clock), self._uses
        _budget.record(self, tier.size if table else self._size + tier.size)

    def _begin(self) -> _Build | None:
        """Start the widest table that is due and has room, or say when to look again."""
        wider = [t for t in self._tiers if self._table is None or t.width > self._table.width]
        since, uses_then = self._waiting_since
        may_evict = [t for t in wider if self._uses - uses_then >= _EVICTION_FACTOR * t.threshold]
        _budget.record(self, self._size)
        for tier in reversed(wider):
            idle_since = since if tier in may_evict else 0
            if self._uses >= tier.threshold and _budget.make_room(tier.size, idle_since):
                _budget.record(self, self._size + tier.size)
                return tier, self._build(tier.width)
        if may_evict:
            self._waiting_since = next(_clock), self._uses
        period = wider[0].threshold if wider else math.inf
        self._due = (self._uses // period + 1) * period
        return None

    def pin(self, width: int) -> Table:
        """Return a table at least this wide, outside the budget, for as long as it is kept."""
        found = [t for t in (*self._living(), self._table) if t and t.width >= width]
        return self._keep(found[0] if found else complete(self._build(width)))

    @_locked
    def _keep(self, table: Table) -> Table:
        tables = sorted({table, *self._living()}, key=lambda table: -table.width)
        self._pinned = [weakref.ref(table) for table in tables]
        self.drop()
        return table

    def _living(self) -> list[Table]:
        return [table for pinned in self._pinned if (table := pinned()) is not None]
