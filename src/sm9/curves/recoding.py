"""Scalars rewritten as digits.

Recodings of secret scalars use only `+`, `-`, `*`, `&`, `|` and constant shifts, with no branch,
so the compiler can run them on symbolic integers. Their digits are never zero, so every scalar
takes the same sequence of group operations.

A *signed window* reads w bits b as the odd number 2b - (2^w - 1). Flipping the bits negates it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sm9.fields.prime import N, T

Scalar = Any
"""An integer, or the compiler's symbolic stand-in for one."""


_ALL_ONES = 2**256 - 1


def sparse_naf(k: int, width: int) -> list[tuple[int, int]]:
    """Return (position, digit) for the non-zero digits of a public k ≥ 0 in width-w NAF."""
    digits, position, half = [], 0, 1 << (width - 1)
    while k:
        zeros = (k & -k).bit_length() - 1
        k >>= zeros
        position += zeros
        digit = ((k + half) & (2 * half - 1)) - half
        digits.append((position, digit))
        k -= digit
    return digits


def naf(k: int, width: int = 2) -> list[int]:
    """Return the width-w non-adjacent form of a public k ≥ 0, lowest digit first."""
    digits = dict(sparse_naf(k, width))
    return [digits.get(position, 0) for position in range(max(digits, default=-1) + 1)]


def window_bits(k: Scalar, order: int) -> Scalar:
    """Return the b in [0, order) whose 256 bits, cut into signed windows, sum to k.

    The windows sum to 2b - (2²⁵⁶ - 1) however they are cut, so b = (k + 2²⁵⁶ - 1)/2 mod order.
    """
    twice = k + (_ALL_ONES - order)
    over = ((twice + (twice & 1) * order) >> 1) - order
    return over + (over >> 257 & order)


def window_widths(width: int) -> list[int]:
    """Cut 256 bits into windows, lowest first. The last takes what is left."""
    return [min(width, 256 - start) for start in range(0, 256, width)]


def window_digits(k: Scalar, order: int, width: int) -> list[Scalar]:
    """Return the signed windows of k, lowest first."""
    bits = window_bits(k, order)
    return [bits >> start & ((1 << width) - 1) for start in range(0, 256, width)]


def _determinant(rows: Sequence[Sequence[int]]) -> int:
    return sum(row[0] * cofactor for row, cofactor in zip(rows, _cofactors(rows))) if rows else 1


def _cofactors(rows: Sequence[Sequence[int]]) -> list[int]:
    return [
        (-1) ** i * _determinant([row[1:] for j, row in enumerate(rows) if j != i])
        for i in range(len(rows))
    ]


class Lattice:
    """Splits k into short k_i with Σ k_i·λ^i ≡ k mod N (GLV in two dimensions, GLS in four).

    The basis spans the vectors that sum to 0, and its first vector has an odd first coordinate.
    """

    _PRECISION = 272  # Scalars have 256 bits, so each quotient is off by less than 2⁻¹⁶.

    def __init__(self, eigenvalue: int, basis: Sequence[Sequence[int]]) -> None:
        self.eigenvalue = eigenvalue
        self.basis = basis
        volume = _determinant(basis)
        self._reciprocals = [(c << self._PRECISION) // volume for c in _cofactors(basis)]
        # Rounding leaves just over half of each basis vector, and making k_0 odd adds the first.
        bounds = [sum(map(abs, column)) * 513 // 1024 + abs(column[0]) for column in zip(*basis)]
        self.bits = (bounds[0] + 2 * max(bounds[1:])).bit_length()
        """The number of sign-aligned columns: |k_0| + 2|k_i| < 2^bits."""

    def split(self, k: Scalar) -> list[Scalar]:
        """Return the signed k_i, with k_0 odd: (k, 0, …) less a nearby lattice vector (Babai)."""
        parts = [k] + [0] * (len(self.basis) - 1)
        for reciprocal, vector in zip(self._reciprocals, self.basis):
            quotient = (k * reciprocal + (1 << (self._PRECISION - 1))) >> self._PRECISION
            parts = [part - quotient * b for part, b in zip(parts, vector)]
        even = (parts[0] + 1) & 1
        return [part + even * b for part, b in zip(parts, self.basis[0])]


GLV = Lattice(
    36 * T**3 + 18 * T**2 + 6 * T + 1,
    [(2 * T + 1, -6 * T**2 - 2 * T), (6 * T**2 + 4 * T + 1, 2 * T + 1)],
)
GLS = Lattice(
    6 * T**2,  # q mod N
    [
        (T + 1, T, T, -2 * T),
        (2 * T + 1, 0, 2 * T, 1),
        (2 * T, T + 1, -T, T),
        (2 * T + 1, -T, -T - 1, -T),
    ],
)


@dataclass(frozen=True)
class Columns:
    """Sign-aligned recoding (GAPS, Algorithm 3), `width` columns to a digit.

    Column j of k_0 is ±1, and that of each other k_i is 0 or the same sign. That has a closed form.
    Let B mark the columns of sign +1, so k_0 = 2B - M with M = 2^bits - 1, and let
    V_i = k_i + M - B. Then column j of k_i is V_i[j] + B[j] - 1, which is 0 or the sign as needed.
    A digit is `width` bits of B followed by as many of each V_i; flipping them all negates it.

    With no lattice there is only k_0, and the digits are plain signed windows.
    """

    width: int
    lattice: Lattice | None = None
    order: int = int(N)

    @property
    def dimension(self) -> int:
        return len(self.lattice.basis) if self.lattice else 1

    def digits(self, k: Scalar) -> list[Scalar]:
        """Return the digits of k, lowest first. Without a lattice, `width` must divide 256."""
        if self.lattice is None:
            return window_digits(k, self.order, self.width)
        width = self.width
        bits = math.ceil(self.lattice.bits / width) * width
        first, *others = self.lattice.split(k)
        signs = (first + ((1 << bits) - 1)) >> 1
        digits = [signs >> start & ((1 << width) - 1) for start in range(0, bits, width)]
        for other in others:
            row = other + ((1 << bits) - 1) - signs
            digits = [
                digit << width | row >> start & ((1 << width) - 1)
                for digit, start in zip(digits, range(0, bits, width))
            ]
        return digits
