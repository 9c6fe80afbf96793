"""Each limb layer against the gmp engine, on inputs full of carries."""

import functools
import itertools

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

pytest.importorskip("llvmlite")

from sm9 import EngineError
from sm9.curves.parameters import G1, G2, SM2
from sm9.engines import llvm, load_engine
from sm9.engines.compiled import CompiledEngine
from sm9.engines.compiler import programs
from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.integers import Integer
from sm9.engines.compiler.ir import Place
from sm9.engines.compiler.kernels import Program, cpu_kernel
from sm9.engines.compiler.limbs.lanes import Lanes
from sm9.engines.elements import GT, IDENTITY, Base
from sm9.engines.interface import Term
from sm9.engines.native import levels
from sm9.engines.native.jit import HostLoader
from sm9.fields.prime import N, Q
from tests.engines.assembly import listings
from tests.engines.backends import NAMES, compiled, every_backend
from tests.engines.host import BEST
from tests.engines.loaded import is_for_public_scalars
from tests.engines.support import by_table
from tests.support import element_of, residues, scalar

gmp = load_engine("gmp")
spaces = pytest.mark.parametrize("space", [G1, G2, GT, SM2], ids=lambda space: space.name)
primes = pytest.mark.parametrize("p", [Q, N, SM2.p, SM2.order], ids=["q", "N", "p", "n"])


@pytest.fixture(params=NAMES)
def subject(request):
    return compiled(request.param)


def lazy(a, b, c):
    wide = (a + b) * (a - c) - 7 * (b * c) + (a + b + c + c) * (c - a - a)
    return wide * (wide - 3 * a) + 5 * b - c * 2**200 - 1


def fraction(a, b, c):
    return a, b - c


def montgomery_edges(p):
    """Numbers that are full of carries as they are, or once in a layer's Montgomery form."""
    radices = st.sampled_from([0, 256, 286])
    inside = st.builds(lambda k, bits: k * pow(2, -bits, int(p)) % p, residues(p), radices)
    return (inside | residues(2**256)).map(scalar)


@primes
@settings(max_examples=60)
@given(data=st.data())
def test_field_arithmetic(p, data):
    rows = data.draw(st.lists(st.tuples(*[montgomery_edges(p)] * 3), min_size=1, max_size=6))
    columns = list(zip(*rows))
    for subject in every_backend():
        assert subject.evaluate(lazy, p, *columns) == gmp.evaluate(lazy, p, *columns)
        quotients = subject.evaluate_quotient(fraction, p, *columns)
        assert quotients == gmp.evaluate_quotient(fraction, p, *columns)


@primes
def test_every_form_of_zero_inverts_to_zero(subject, p):
    b, c = ([scalar(k) for k in ks] for ks in ([0, p, 0, 5, p + 5, p - 1], [0, 0, p, 5, 5, p - 1]))
    assert subject.evaluate_quotient(fraction, p, [scalar(1)] * 6, b, c) == [bytes(32)] * 6


@spaces
@settings(max_examples=10)
@given(data=st.data())
def test_group_operations(space, data):
    scalars = data.draw(st.lists(residues(space.order).map(scalar), min_size=1, max_size=5))
    elements = [element_of(space)] * len(scalars)
    multiples = gmp.multiply(space, elements, scalars)
    opposites = gmp.negate(space, multiples)
    neutral = [IDENTITY[space]] * len(scalars)
    left, right = (
        [*multiples * 4, *neutral],
        [*elements, *multiples, *opposites, *neutral, *elements],
    )
    sums = gmp.add(space, left, right)
    for subject in every_backend():
        assert subject.multiply(space, elements, scalars) == multiples
        assert subject.negate(space, multiples) == opposites
        assert subject.add(space, left, right) == sums


@spaces
def test_scalars_near_the_ends_meet_the_exceptional_additions(space):
    scalars = [scalar(k % space.order) for k in range(-33, 34)]
    elements = [element_of(space)] * len(scalars)
    expected = gmp.multiply_public(space, elements, scalars)
    for subject in every_backend():
        assert subject.multiply(space, elements, scalars) == expected


@spaces
def test_tables(subject, space):
    base = Base(space, element_of(space))
    table = subject.precompute(base)
    width = table.width
    doublings = [(2 * d << 255 // width * width) % space.order for d in range(-15, 16, 2)]

    @settings(max_examples=5)
    @given(st.lists(residues(space.order), min_size=1, max_size=5))
    @example(doublings)
    def check(numbers):
        scalars = list(map(scalar, numbers))
        expected = gmp.multiply_public(space, [base.value] * len(scalars), scalars)
        assert subject.multiply_fixed(base, scalars) == expected
        if space in (G1, SM2):
            # Equal and opposite multiples, and with 0 among the scalars, infinity on either side.
            others = [*numbers, *(-k % space.order for k in numbers), *[0] * len(numbers)]
            others = list(map(scalar, others))
            elements = [base.value] * len(others)
            sums = gmp.add(space, expected * 3, gmp.multiply_public(space, elements, others))
            for own, other in itertools.product((table, None), repeat=2):
                terms = Term(scalars * 3, elements, own), Term(others, elements, other)
                assert subject.sum_terms(space, *terms, public=space is SM2) == sums

    check()


@pytest.mark.parametrize("terms", [1, 2, 3])
@settings(max_examples=5)
@given(st.lists(residues(N).map(scalar), min_size=3, max_size=3), residues(N).filter(bool))
def test_pairings(terms, scalars, k):
    points = gmp.multiply(G1, [G1.generator] * 3, scalars)
    q = Base(G2, gmp.multiply(G2, [G2.generator], [scalar(k)])[0])
    columns = [points[i:] + points[:i] for i in range(terms)]
    expected = gmp.pair(*((column, q) for column in columns))
    for subject in every_backend():
        lines = subject.precompute_lines(q)
        for new in {0, 1, terms}:
            tables = [None] * new + [lines] * terms
            run = [Term(column, [q.value] * 3, table) for column, table in zip(columns, tables)]
            assert subject.pair_terms(*run) == expected


def test_only_public_sums_take_the_kernel_that_is_not_constant_time():
    engine = CompiledEngine("native", compiled("native").loader)
    term = Term([scalar(7)], [SM2.generator], None)
    for public in (False, True):
        assert engine.sum_terms(SM2, term, term, public) == gmp.sum_terms(SM2, term, term, public)
        assert any(is_for_public_scalars(k.program) for k in engine.kernels.values()) == public


def test_values_of_the_wrong_size_never_reach_a_kernel(subject):
    for elements, scalars in [
        ([b"short"], [bytes(32)]),
        ([G1.generator], [bytes(33)]),
        ([G1.generator] * 2, [bytes(32)]),
    ]:
        with pytest.raises(EngineError, match="wrong size"):
            subject.multiply(G1, elements, scalars)
    assert subject.multiply(G1, [], []) == []


def test_unvalidated_bytes_cannot_crash_a_kernel(subject):
    base = Base(G1, b"\xff" * 64)
    table = subject.precompute(base)
    assert len(by_table(subject, base.space, table, [b"\xff" * 32])[0]) == 64
    assert len(subject.pair(([b"\xff" * 64], Base(G2, bytes(128))))[0]) == 384


def too_large(a):
    for _ in range(3):
        a = a * 16
    return a * a


def branching(a):
    return a if a else a * a


def test_a_formula_that_could_overflow_is_refused(subject):
    with pytest.raises(OverflowError, match="could overflow"):
        subject.evaluate(too_large, Q, [bytes(32)])


def test_a_formula_may_not_branch(subject):
    with pytest.raises(TypeError, match="may not branch"):
        subject.evaluate(branching, Q, [bytes(32)])


def test_symbolic_integers_may_not_branch():
    emitter = compiled("portable").loader.backend.emitter
    with pytest.raises(TypeError, match="may not branch"):
        emitter.call("test", lambda place: bool(Integer.load(emitter, place, 64)), Place("null"))


def test_a_kernel_that_fails_its_known_answer_is_never_used():
    class Faulty:
        backend = compiled("portable").loader.backend

        def load(self, program):
            return lambda count, size, *buffers: bytes(size)

    engine = CompiledEngine("native", Faulty())
    for _ in range(2):
        with pytest.raises(EngineError, match="known-answer"):
            engine.multiply(G1, [G1.generator], [scalar(1)])


def test_a_known_answer_is_checked_in_the_last_lane_too():
    loader = compiled("lanes").loader

    class Faulty:
        backend = loader.backend

        def load(self, program):
            launch = loader.load(program)
            return lambda count, size, *rest: launch(count, size, *rest)[:192].ljust(size, b"?")

    with pytest.raises(EngineError, match="known-answer"):
        CompiledEngine("native", Faulty()).negate(G1, [G1.generator])


def on_lanes(lanes):
    shipping = {4: levels.LANES_4, 8: levels.LANES_8}
    return shipping.get(lanes) or Backend(f"lanes{lanes}", functools.partial(Lanes, lanes=lanes))


@pytest.mark.parametrize(
    ("triple", "cpu", "lanes", "instruction"),
    [
        ("x86_64-unknown-linux-gnu", "x86-64", 0, "mulq"),
        ("aarch64-unknown-linux-gnu", "generic", 0, "umulh"),
        ("aarch64-unknown-linux-gnu", "generic", 2, "smlal"),
        ("x86_64-unknown-linux-gnu", "haswell", 4, "vpmuldq"),
        ("x86_64-unknown-linux-gnu", "icelake-server", 8, "%zmm"),
    ],
)
def test_the_ir_compiles_for_other_processors(triple, cpu, lanes, instruction):
    backend = on_lanes(lanes) if lanes else levels.PORTABLE
    machine = llvm.target_machine(triple, cpu)
    kernels = [
        cpu_kernel(backend, Program(programs.pair, (True, programs.LINES))),
        cpu_kernel(backend, Program(programs.multiples, (SM2, False, programs.NO_TABLE))),
    ]

    def assemble(routine):
        return machine.emit_assembly(llvm.parse(routine.module(), machine))

    assert instruction in "".join(listings(kernels, (triple, cpu), assemble).values())


@pytest.mark.parametrize("lanes", [2, 8])
def test_other_lane_counts_give_the_same_results(lanes):
    engine = CompiledEngine("native", HostLoader(on_lanes(lanes), BEST))
    points, scalars = [G1.generator] * 11, [scalar(5**i) for i in range(99, 110)]
    assert engine.multiply(G1, points, scalars) == gmp.multiply(G1, points, scalars)
