"""The lines of the Miller loop for a point of G2 (Xie et al., Algorithm 2).

The line of slope λ through (x₁, y₁) on the twist, untwisted and evaluated at (x, y) in G1, is
y·w³ - λx·w² + (λx₁ - y₁), up to a factor in a subfield, which the final exponentiation removes.
Divided by y it is w³ + A·(x/y)·w² + B/y, so a line is stored as A = -λ and B = λx₁ - y₁.

A point that is paired once needs no inversion. The running point is then (X, Y, Z) for (X/Z, Y/Z),
and a *scaled* line is the line times its slope's denominator, which lies in Fq2, so the final
exponentiation removes it. At (x, y) in G1 it is C·y·w³ + A·x·w² + B, and it is held as (A, B, C).
"""

from collections.abc import Callable, Iterator
from typing import Any

from sm9.curves import twist
from sm9.curves.jacobian import Projective
from sm9.curves.parameters import Affine
from sm9.curves.recoding import naf
from sm9.fields.prime import Q, T
from sm9.fields.towers import Fq2

Line = tuple[Fq2, Fq2]
ScaledLine = tuple[Fq2, Fq2, Fq2]
LineStep = Callable[..., tuple[Any, Any]]
"""Doubles the running point, or adds another to it. Returns the line and the new point."""

# The signed digits of 6t + 2 below the leading one, highest first.
LOOP_DIGITS = naf(6 * T + 2)[-2::-1]
LINE_COUNT = len(LOOP_DIGITS) + sum(map(abs, LOOP_DIGITS)) + 2


def _line(slope: twist.Fq2Pair, point: Affine) -> Line:
    (s0, s1), ((x0, x1), (y0, y1)) = slope, point
    constant = (s0 * x0 - 2 * (s1 * x1) - y0) % Q, (s0 * x1 + s1 * x0 - y1) % Q
    return Fq2((-s0 % Q, -s1 % Q)), Fq2(constant)


def double_step(point: Affine) -> tuple[Line, Affine]:
    slope = twist.tangent(point)
    return _line(slope, point), twist.add_along(slope, point, point)


def add_step(point: Affine, other: Affine) -> tuple[Line, Affine]:
    slope = twist.chord(point, other)
    return _line(slope, point), twist.add_along(slope, point, other)


def _as_it_is(step: LineStep) -> LineStep:
    return step


def lines_of(point: Affine, wrap: Callable[[LineStep], LineStep] = _as_it_is) -> Iterator[Any]:
    """Yield the 77 lines of a point of G2 other than infinity, in the loop's order.

    A caller may `wrap` the two steps, to compile them or to learn more than their lines.
    """
    return _walk(point, point, wrap(double_step), wrap(add_step))


def _walk(point: Affine, total: Any, double: LineStep, add: LineStep) -> Iterator[Any]:
    """Yield the line of each step of the loop. `total` is the point in the steps' coordinates."""
    signed = {1: point, -1: twist.negate(point)}
    for digit in LOOP_DIGITS:
        line, total = double(total)
        yield line
        if digit:
            line, total = add(total, signed[digit])
            yield line
    image = twist.frobenius(point)
    for other in (image, twist.negate(twist.frobenius(image))):
        line, total = add(total, other)
        yield line


def scaled_double_step(total: Projective) -> tuple[ScaledLine, Projective]:
    # The slope is 3X²/2YZ. With E = 3bZ², where b = 5u, the curve's equation turns the constant
    # term into Y² - E, and the double into (2XY(Y² - 3E), (Y² + 3E)² - 12E², 8Y³Z).
    x, y, z = total
    yy, e, c = y * y % Q, 15 * (z * z).shift() % Q, 2 * (y * z) % Q
    plus = yy + 3 * e
    doubled = 2 * (x * y) % Q * (yy - 3 * e), plus * plus - 12 * (e * e), 4 * (yy * c)
    return (-3 * (x * x) % Q, (yy - e) % Q, c), (doubled[0] % Q, doubled[1] % Q, doubled[2] % Q)


def scaled_add_step(total: Projective, other: Affine) -> tuple[ScaledLine, Projective]:
    # The slope is R/H, with H = X - x·Z and R = Y - y·Z. With V = XH² and W = ZR² + H³ - 2V,
    # the sum is (HW, R(V - W) - YH³, ZH³).
    (x, y, z), (x2, y2) = total, other
    h, r = (x - z * x2) % Q, (y - z * y2) % Q
    hh = h * h % Q
    hhh, v = hh * h % Q, x * hh % Q
    w = (r * r % Q * z + hhh - 2 * v) % Q
    line = -r % Q, (r * x2 - h * y2) % Q, h
    return line, (h * w % Q, (r * (v - w) - y * hhh) % Q, z * hhh % Q)


def scaled_lines_of(point: Affine, wrap: Callable[[LineStep], LineStep]) -> Iterator[ScaledLine]:
    """Yield what `lines_of` does, as scaled lines."""
    double, add = wrap(scaled_double_step), wrap(scaled_add_step)
    start = Fq2(point[0]), Fq2(point[1]), Fq2((1, 0))
    return _walk(point, start, double, lambda total, other: add(total, tuple(map(Fq2, other))))
