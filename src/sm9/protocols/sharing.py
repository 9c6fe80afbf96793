"""Shamir's secret sharing modulo N, with Feldman's commitments.

Share i is f(i), where f(x) = a0 + a1·x + … has the master secret as a0, and as many coefficients as
shares are needed. The commitments Aj = [aj]P are public, and A0 is the master public key. Since
[f(i)]P = Σ [i^j]Aj, a holder can check a share alone.
"""

import math
from collections.abc import Mapping

from sm9.curves.parameters import Curve
from sm9.engines.elements import GENERATOR, IDENTITY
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


def is_consistent(engine: Engine, curve: Curve, commitments: Column, i: int, value: bytes) -> bool:
    """Say whether `value` is f(i)."""
    if not nonces.ZERO < value < _ORDER.to_bytes(32, "big"):
        return False
    powers = [_scalar(i**j) for j in range(len(commitments))]
    total: Column = [IDENTITY[curve]]
    for term in engine.multiply_public(curve, commitments, powers):
        total = engine.add(curve, total, [term])
    return total[0] == engine.multiply_fixed(GENERATOR[curve], [value])[0]


def recover(engine: Engine, shares: Mapping[int, bytes]) -> bytes:
    """Return f(0) = Σ λi·f(i), where Lagrange's public λi is the product of j/(j − i), j ≠ i."""
    secret: Column = [nonces.ZERO]
    for i, value in shares.items():
        others = [j for j in shares if j != i]
        weight = math.prod(others) * pow(math.prod(j - i for j in others), -1, _ORDER)
        secret = engine.evaluate(_multiply_add, N, [_scalar(weight)], [value], secret)
    return secret[0]
