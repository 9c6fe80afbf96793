"""The vector layers against Python's integers, at the very ends of what their bounds admit."""

import dataclasses
import functools
import itertools
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sm9.curves.parameters import SM2
from sm9.engines.compiler.kernels import SHARED, KernelSpec, Program
from sm9.engines.compiler.limbs.base import Bound, Number
from sm9.fields.prime import N, Q
from tests.engines.backends import NAMES, compiled
from tests.support import residues

primes = pytest.mark.parametrize("p", [Q, N, SM2.p, SM2.order], ids=["q", "N", "p", "n"])


@pytest.fixture(params=[name for name in NAMES if name in ("lanes", "ifma", "real-ifma")])
def loader(request):
    return compiled(request.param).loader


def program(backend, p, operate, bounds):
    limbs = backend.field(p).limbs

    def body(out, source):
        numbers = [Number(source[0].at(i * limbs.narrow_size), b) for i, b in enumerate(bounds)]
        limbs.copy(out[0], operate(limbs, *numbers))

    return KernelSpec(8 * limbs.count, [SHARED], body)


@functools.cache
def examples(p, bounds, lanes):
    """Draw rows of numbers within the bounds. Kernels with the same bounds share them."""

    def within(bound):
        # The multiples of p are where a quotient changes.
        near = st.builds(lambda k, d: k * p + d, st.integers(0, 22), st.integers(-2, 2))
        return (near | residues(2**256).map(lambda k: k << 4 | k & 15)).map(
            lambda k: bound.low + (k - bound.low) % (bound.high - bound.low + 1)
        )

    drawn, rows = [], st.lists(st.tuples(*map(within, bounds)), min_size=1, max_size=lanes)
    settings(max_examples=25)(given(rows)(lambda example: drawn.append(example)))()
    return drawn


def check(loader, p, operate, bounds, expected):
    """Run on limbs as they lie in memory. The result must be right, carried and within bounds."""
    limbs = loader.backend.field(p).limbs
    lanes, launch = limbs.lanes, loader.load(Program(program, (p, operate, bounds)))
    ends = itertools.product(*((bound.low, bound.high) for bound in bounds))

    def run(rows):
        rows = (rows * lanes)[:lanes]
        vectors = [limb for column in zip(*rows) for limb in zip(*map(limbs.digits, column))]
        data = b"".join(struct.pack(f"{lanes}q", *vector) for vector in vectors)
        out = memoryview(launch(lanes, limbs.narrow_size, [data])).cast("q").tolist()
        for lane, row in enumerate(rows):
            value = sum(limb << (limbs.bits * i) for i, limb in enumerate(out[lane::lanes]))
            assert out[lane::lanes] == limbs.digits(value)
            assert limbs.reduced.low <= value <= limbs.reduced.high
            assert value % p == expected(*row) % p

    for row in ends:
        run([row])
    for rows in examples(int(p), bounds, lanes):
        run(rows)


def largest(loader, p, operate_with, bounds):
    """Return the largest factor with which an operation's bounds can still be proven."""
    # Only the bounds matter here, so this works on a backend of its own that writes no sums.
    backend, low, high = dataclasses.replace(loader.backend), 0, 4096
    backend.field(p).limbs.add_times = lambda totals, vectors, factor: list(totals)
    while high - low > 1:
        middle = (low + high) // 2
        spec = program(backend, p, functools.partial(operate_with, middle), bounds)
        place = backend.emitter.function.allocate(64)
        try:
            spec.body([place], [place])
            low = middle
        except OverflowError:
            high = middle
    assert 0 < low < 4095
    return low


def products(factor, limbs, a, b, c):
    terms = [(limbs.multiply(limbs.allocate(True), *pair), 1) for pair in ((a, b), (c, c))]
    return limbs.reduce(limbs.allocate(), [(terms[0][0], factor), (terms[1][0], -factor)])


def difference(factor, limbs, a, b):
    return limbs.normalise(limbs.allocate(), [(a, factor), (b, -factor)])


def operand_bound(limbs, size):
    widest = limbs.reduced._replace(high=(1 << 260) - 1)
    widest = widest._replace(limbs=(limbs.mask,) * len(widest.limbs))
    return limbs.reduced if size == "reduced" else widest


@primes
@pytest.mark.parametrize("size", ["reduced", "widest"])
def test_sums_of_products(loader, p, size):
    limbs = loader.backend.field(p).limbs
    bounds, inverse = (operand_bound(limbs, size),) * 3, pow(limbs.radix, -1, p)
    # For IFMA, the small factors lie on either side of where five rounds stop being enough.
    for k in 1, 2, 3, largest(loader, p, products, bounds):
        operate = functools.partial(products, k)
        check(loader, p, operate, bounds, lambda a, b, c, k=k: k * (a * b - c * c) * inverse)


@primes
def test_narrow_sums(loader, p):
    bounds = (operand_bound(loader.backend.field(p).limbs, "widest"),) * 2
    for k in 1, largest(loader, p, difference, bounds):
        check(loader, p, functools.partial(difference, k), bounds, lambda a, b, k=k: k * (a - b))


@primes
def test_each_lane_is_inverted_whatever_its_neighbours_hold(loader, p):
    def invert(limbs, a):
        return limbs.invert(limbs.allocate(), a)

    bounds = (loader.backend.field(p).limbs.reduced,)
    check(loader, p, invert, bounds, lambda a: pow(a, p - 2, p))


@pytest.mark.parametrize(("low", "high"), [(-1, 5), (0, 1 << 260)])
def test_ifma_refuses_an_operand_that_it_would_misread(low, high):
    limbs = compiled("ifma").loader.backend.field(Q).limbs
    number = Number(limbs.allocate(), Bound(False, low, high))
    with pytest.raises(OverflowError, match="an operand"):
        limbs.multiply(limbs.allocate(True), number, number)
