"""Shamir's secret sharing modulo N, with Feldman's commitments.

Share i is f(i), where f(x) = a0 + a1·x + … has the master secret as a0, and as many coefficients as
shares are needed. The commitments Aj = [aj]P are public, and A0 is the master public key. Since
[f(i)]P = Σ [i^j]Aj, a holder can check a share alone.
"""

import math
import secrets
from collections.abc import Iterable, Mapping

from sm9.curves.parameters import Curve
from sm9.engines.elements import GENERATOR
from sm9.engines.interface import Column, Engine
from sm9.fields.prime import Element, N
from sm9.protocols import nonces

_ORDER = int(N)


def _scalar(number: int) -> bytes:
    """Encode a public number."""
    return (number % _ORDER).to_bytes(32, "big")


def _multiply_add(a: Element, b: Element, c: Element) -> Element:
    return a * b + c


def deal(
    engine: Engine, curve: Curve, secret: bytes, threshold: int, count: int
) -> tuple[Column, Column]:
    """Return the commitments, and f(1) to f(count)."""
    coefficients = [secret, *nonces.random_scalars(N, threshold - 1)]
    x = [_scalar(i) for i in range(1, count + 1)]
    values: Column = [nonces.ZERO] * count
    for a in reversed(coefficients):  # Horner's rule, for every x at once.
        values = engine.evaluate(_multiply_add, N, values, x, [a] * count)
    return engine.multiply_fixed(GENERATOR[curve], coefficients), values


def _weighted_sum(engine: Engine, weights: Iterable[int], values: Iterable[bytes]) -> bytes:
    """Return Σ weight·value, for public weights and secret values."""
    total: Column = [nonces.ZERO]
    for weight, value in zip(weights, values):
        total = engine.evaluate(_multiply_add, N, [_scalar(weight)], [value], total)
    return total[0]


def are_consistent(
    engine: Engine, curve: Curve, commitments: Column, shares: Mapping[int, bytes]
) -> bool:
    """Say whether each value is f(i), by one test: [Σ ρi·f(i)]P = Σ [Σ ρi·i^j]Aj for random ρi.

    A wrong value passes it with a probability of 1/N.
    """
    if not all(nonces.ZERO < value < _ORDER.to_bytes(32, "big") for value in shares.values()):
        return False
    terms = [1 + secrets.randbelow(_ORDER - 1) for _ in shares]
    combined, scalars = _weighted_sum(engine, terms, shares.values()), []
    for _ in commitments:
        scalars.append(_scalar(sum(terms)))
        terms = [term * i % _ORDER for term, i in zip(terms, shares)]
    expected = engine.multi_multiply(curve, commitments, scalars)
    return engine.multiply_fixed(GENERATOR[curve], [combined])[0] == expected


def recover(engine: Engine, shares: Mapping[int, bytes]) -> bytes:
    """Return f(0) = Σ λi·f(i), where Lagrange's public λi is the product of j/(j − i), j ≠ i."""
    weights = []
    for i in shares:
        others = [j for j in shares if j != i]
        weights.append(math.prod(others) * pow(math.prod(j - i for j in others), -1, _ORDER))
    return _weighted_sum(engine, weights, shares.values())
