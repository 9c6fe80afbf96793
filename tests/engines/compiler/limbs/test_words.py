"""The layers of full words on bare numbers: each result is right, and within its claimed bound."""

import functools
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sm9.curves.parameters import SM2
from sm9.engines.compiler.kernels import KernelSpec, Program
from sm9.engines.compiler.limbs.base import Number
from sm9.fields.prime import N, Q
from tests.engines.backends import compiled
from tests.support import residues

NAMES = "native", "portable", "gpu-on-host"
pytestmark = pytest.mark.parametrize(
    "p", [*map(int, (Q, N, SM2.p, SM2.order))], ids=["q", "N", "p", "n"]
)

# The factors of a·b and b·b, and those of a and b.
SUMS = [
    ((1, 0), (0, 0)), ((0, 1), (0, 0)), ((2, 0), (0, 0)), ((0, 3), (0, -2)), ((1, -2), (0, 0)),
    ((-1, 0), (1, 0)), ((4, 4), (0, 0)), ((15, -45), (7, 0)),
    ((0, 0), (1, 1)), ((0, 0), (1, -1)), ((0, 0), (-1, 0)), ((0, 0), (2, 1)), ((0, 0), (90, -90)),
]  # fmt: skip


@functools.cache
def kernel(name, p):
    """Return a function from a and b to each sum, with their bounds."""
    bounds = []

    def make(backend):
        limbs = backend.field(p).limbs

        def body(out, *inputs):
            a, b = (Number(places[0], limbs.reduced) for places in inputs)
            products = [limbs.multiply(limbs.allocate(wide=True), x, b) for x in (a, b)]
            spots = (out[0].at(32 * i) for i in range(100))
            for factors in SUMS:
                wide, narrow = (
                    [term for term in zip(numbers, own) if term[1]]
                    for numbers, own in zip((products, (a, b)), factors)
                )
                if wide:
                    bounds.append((factors, limbs.reduce(next(spots), wide, narrow).bound))
                    continue
                bounds.append((factors, limbs.normalise(next(spots), narrow).bound))
                for last in (False, True):
                    bounds.append((factors, limbs.operand(next(spots), narrow, last).bound))

        return KernelSpec(3200, [32, 32], body)

    launch = compiled(name).loader.load(Program(make))

    def run(a, b):
        out = launch(1, 3200, [a.to_bytes(32, "little"), b.to_bytes(32, "little")])
        return [int.from_bytes(out[i : i + 32], "little") for i in range(0, 3200, 32)]

    return run, bounds


def check(p, a, b):
    for name in NAMES:
        run, bounds = kernel(name, p)
        for result, (((ab, bb), (x, y)), bound) in zip(run(a, b), bounds):
            assert ((result - x * a - y * b) << 256) % p == (ab * a + bb * b) * b % p
            assert bound.low <= result <= bound.high


def highest(p):
    (high,) = {compiled(name).loader.backend.field(p).limbs.reduced.high for name in NAMES}
    return high


@settings(max_examples=100)
@given(data=st.data())
def test_sums_of_products_and_numbers(p, data):
    check(p, *(data.draw(residues(highest(p) + 1)) for _ in range(2)))


def test_sums_next_to_a_multiple_of_p_or_a_carry(p):
    high = highest(p)
    centres = [0, p, p // 2, p // 3, high, 2**255, 2**256 - p, 2**256 - 2**223, 2**256 - 2**224]
    edges = {(centre + step) % (high + 1) for centre in centres for step in (0, 1, -1, -(2**192))}
    for a, b in itertools.product(edges, repeat=2):
        check(p, a, b)
