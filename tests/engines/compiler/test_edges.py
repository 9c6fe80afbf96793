"""Chosen scalars and elements on every back end: where a recoding carries or a formula fails."""

import functools
import itertools
from fractions import Fraction

import pytest

from sm9.curves.parameters import G1, G2, SM2
from sm9.curves.recoding import window_bits
from sm9.engines import load_engine
from sm9.engines.compiler import programs
from sm9.engines.elements import GT, IDENTITY, RECODING, Base
from sm9.engines.interface import Term
from tests.engines.backends import NAMES, compiled
from tests.engines.support import by_table
from tests.support import element_of, scalar

gmp = load_engine("gmp")
spaces = pytest.mark.parametrize("space", [G1, G2, GT, SM2], ids=lambda space: space.name)


@pytest.fixture(params=NAMES)
def subject(request):
    return compiled(request.param)


@functools.cache
def multiples(space, numbers):
    """By the gmp engine's NAF, which shares no recoding of secrets with the kernels."""
    scalars = [scalar(k % space.order) for k in numbers]
    return scalars, gmp.multiply_public(space, [element_of(space)] * len(scalars), scalars)


def window_borders(order, width):
    """Scalars whose windows are all extreme, or change from ones to zeros at one border."""
    order, half = int(order), 1 << (width - 1)
    starts = range(0, 256 - width, width)
    patterns = [sum(digit << start for start in starts) for digit in (1, half - 1, half)]
    patterns += [(1 << start) - less for start in starts[::3] for less in (0, 1)]
    patterns += [(1 << 255) - 1, 1 << 255, order - 1]
    scalars = tuple((2 * bits + 1 - 2**256) % order for bits in patterns)
    assert [window_bits(k, order) for k in scalars] == patterns
    return scalars


def lattice_edges(lattice):
    """Scalars at the corners of the cell that rounding reduces to, and around each power of λ."""
    powers = [lattice.eigenvalue**i for i in range(len(lattice.basis))]
    corners = [
        [round(Fraction(sum(s * b for s, b in zip(signs, column)), 2)) for column in columns]
        for signs in itertools.product((1, -1), repeat=len(powers))
        for columns in [list(zip(*lattice.basis))]
    ]
    centres = [sum(k * power for k, power in zip(corner, powers)) for corner in corners]
    centres += [sign * power for power in powers for sign in (1, -1)]
    return tuple(dict.fromkeys(centre + step for centre in centres for step in (-1, 0, 1)))


@spaces
def test_window_borders_with_a_table(subject, space):
    table = subject.precompute(Base(space, element_of(space)))
    scalars, expected = multiples(space, window_borders(space.order, table.width))
    assert by_table(subject, space, table, scalars) == expected


@spaces
def test_lattice_edges_and_window_borders_with_no_table(subject, space):
    columns = RECODING[space]
    scalars, expected = multiples(
        space,
        lattice_edges(columns.lattice)
        if columns.lattice
        else window_borders(space.order, columns.width),
    )
    assert subject.multiply(space, [element_of(space)] * len(scalars), scalars) == expected


@spaces
@pytest.mark.parametrize("at", [0, 3, 8])
def test_a_zero_item_spoils_no_other(subject, space, at):
    scalars, expected = multiples(space, tuple(k * 5**90 for k in range(-at, 9 - at)))
    assert expected[at] == IDENTITY[space]
    table = subject.precompute(Base(space, element_of(space)))
    assert by_table(subject, space, table, scalars) == expected
    assert subject.multiply(space, [element_of(space)] * 9, scalars) == expected


def test_a_point_at_infinity_spoils_no_other_pairing(subject):
    numbers = tuple(range(-3, 6))
    points, expected = multiples(G1, numbers)[1], multiples(GT, numbers)[1]
    for lines in (None, subject.precompute_lines(Base(G2, G2.generator))):
        assert subject.pair_terms(Term(points, [G2.generator] * 9, lines)) == expected


def test_the_identity_of_gt(subject):
    one, g = IDENTITY[GT], element_of(GT)
    (inverse,) = gmp.negate(GT, [g])
    assert subject.product([one, one, g, g], [one, g, one, inverse]) == [one, g, g, one]
    assert subject.negate(GT, [one, g]) == [one, inverse]
    assert subject.power([one, g], [scalar(5**100), scalar(1)]) == [one, g]
    assert subject.kernels[programs.final_exponentiation,].run([one]) == [one]
    assert subject.in_gt(one)
