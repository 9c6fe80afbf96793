import pytest
from hypothesis import given
from hypothesis import strategies as st

from sm9.curves.multiplication import RISKY_BITS
from sm9.curves.parameters import SM2
from sm9.curves.recoding import GLS, GLV, Columns, naf, window_digits, window_widths
from tests.oracle import N, Q
from tests.support import residues

lattices = pytest.mark.parametrize("lattice", [GLV, GLS], ids=["GLV", "GLS"])


def evaluate(lattice, parts):
    return sum(part * lattice.eigenvalue**i for i, part in enumerate(parts)) % N


@given(residues(N), st.integers(2, 6))
def test_naf(k, width):
    digits = naf(k, width)
    assert sum(digit << i for i, digit in enumerate(digits)) == k
    assert all(digit == 0 or (digit % 2 and abs(digit) < 1 << width - 1) for digit in digits)
    assert all(sum(map(bool, digits[i : i + width])) <= 1 for i in range(len(digits)))


@pytest.mark.parametrize("order", [N, int(SM2.order)])
@given(data=st.data(), width=st.integers(2, 13))
def test_signed_windows_sum_to_the_scalar(order, data, width):
    k = data.draw(residues(order))
    windows = zip(window_digits(k, order, width), window_widths(width), strict=True)
    assert sum(2 * b - (2**w - 1) << i * width for i, (b, w) in enumerate(windows)) % order == k


@lattices
def test_basis_vectors_sum_to_zero(lattice):
    assert [evaluate(lattice, vector) for vector in lattice.basis] == [0] * len(lattice.basis)
    assert GLS.eigenvalue == Q % N


@lattices
@given(residues(N))
def test_split_is_short_and_odd(lattice, k):
    first, *others = parts = lattice.split(k)
    assert evaluate(lattice, parts) == k
    assert first % 2
    assert abs(first) + 2 * max(map(abs, others)) < 2**lattice.bits


@lattices
@given(residues(N), st.integers(1, 3))
def test_columns_are_sign_aligned(lattice, k, width):
    size, full = len(lattice.basis), 2**width - 1
    parts = [0] * size
    for position, digit in enumerate(Columns(width, lattice).digits(k)):
        signs, *rows = [digit >> width * i & full for i in reversed(range(size))]
        column = [2 * signs - full] + [row + signs - full for row in rows]
        parts = [part + (c << position * width) for part, c in zip(parts, column)]
    assert parts == lattice.split(k)


@lattices
def test_early_sums_are_too_short_to_lie_in_the_lattice(lattice):
    # A vector v is in the lattice only if its coordinates in the basis, v·B⁻¹, are integers. Each
    # is below 1 when |v| times the largest cofactor sum is below the determinant.
    size = len(lattice.basis)
    longest_row = max(sum(c * c for c in vector) for vector in lattice.basis)
    largest_cofactor = int(longest_row ** ((size - 1) / 2)) + 1  # Hadamard's bound
    assert size * 2 ** (lattice.bits - RISKY_BITS + 1) * largest_cofactor < N
