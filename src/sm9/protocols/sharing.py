"""Shamir's secret sharing modulo N, with Feldman's commitments.

Share i is f(i), where f(x) = a0 + a1·x + … has the master secret as a0, and as many coefficients as
shares are needed. The commitments Aj = [aj]P are public, and A0 is the master public key. Since
[f(i)]P = Σ [i^j]Aj, a holder can check a share alone.
"""

import math
import secrets
from collections.abc import Collection, Iterable, Mapping

from sm9.curves import Curve
from sm9.engines import GENERATOR, Column, Engine
from sm9.fields.prime import Element, N
from sm9.protocols import nonces

_ORDER = int(N)


def scalar(number: int) -> bytes:
    """Encode a public number modulo N in 32 bytes."""
    return (number % _ORDER).to_bytes(32, "big")


def _multiply_add(a: Element, b: Element, c: Element) -> Element:
    return a * b + c


def deal(
    engine: Engine, curve: Curve, secret: bytes, threshold: int, count: int
) -> tuple[Column, Column]:
    """Return the commitments, and f(1) to f(count)."""
    coefficients = [secret, *nonces.random_scalars(N, threshold - 1)]
    x = [scalar(i) for i in range(1, count + 1)]
    values: Column = [nonces.ZERO] * count
    for a in reversed(coefficients):  # Horner's rule, for every x at once.
        values = engine.evaluate(_multiply_add, N, values, x, [a] * count)
    return engine.multiply_fixed(GENERATOR[curve], coefficients), values


def weights(indices: Collection[int], x: int = 0) -> list[int]:
    """Return Lagrange's public coefficients for the value at x: λi = Π (x − j)/(i − j), j ≠ i."""
    found = []
    for i in indices:
        others = [j for j in indices if j != i]
        inverse = pow(math.prod(i - j for j in others), -1, _ORDER)
        found.append(math.prod(x - j for j in others) * inverse % _ORDER)
    return found


def sum_of_products(engine: Engine, terms: Iterable[tuple[Column, Column]]) -> Column:
    """Return Σ a·b for one or more pairs of columns."""
    total: Column = []
    for a, b in terms:
        total = engine.evaluate(_multiply_add, N, a, b, total or [nonces.ZERO] * len(a))
    return total


def weighted_sum(engine: Engine, weights: Iterable[int], values: Iterable[bytes]) -> bytes:
    """Return Σ weight·value, for public weights and secret values."""
    return sum_of_products(engine, (([scalar(w)], [v]) for w, v in zip(weights, values)))[0]


def commitment_to(engine: Engine, curve: Curve, commitments: Column, i: int, weight: int) -> bytes:
    """Return [weight·f(i)]P."""
    scalars = [scalar(weight * i**j) for j in range(len(commitments))]
    return engine.multi_multiply(curve, commitments, scalars)


def are_consistent(
    engine: Engine, curve: Curve, commitments: Column, shares: Mapping[int, bytes]
) -> bool:
    """Say whether each value is f(i), by one test: [Σ ρi·f(i)]P = Σ [Σ ρi·i^j]Aj for random ρi.

    A wrong value passes it with a probability of 1/N.
    """
    if not all(nonces.ZERO < value < _ORDER.to_bytes(32, "big") for value in shares.values()):
        return False
    terms = [1 + secrets.randbelow(_ORDER - 1) for _ in shares]
    combined, scalars = weighted_sum(engine, terms, shares.values()), []
    for _ in commitments:
        scalars.append(scalar(sum(terms)))
        terms = [term * i % _ORDER for term, i in zip(terms, shares)]
    expected = engine.multi_multiply(curve, commitments, scalars)
    return engine.multiply_fixed(GENERATOR[curve], [combined])[0] == expected


def recover(engine: Engine, shares: Mapping[int, bytes]) -> bytes:
    """Return f(0) = Σ λi·f(i)."""
    return weighted_sum(engine, weights(shares), shares.values())
