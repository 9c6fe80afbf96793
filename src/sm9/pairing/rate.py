"""The R-ate pairing: the Miller loop and the final exponentiation."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from sm9.curves.parameters import Affine
from sm9.curves.recoding import sparse_naf
from sm9.fields.prime import Element, T
from sm9.pairing.lines import LOOP_DIGITS, Line, ScaledLine
from sm9.pairing.target import Target

# t has eight digits in {±1, ±3}. Each step squares so many times and multiplies by the next one.
_T_DIGITS = sparse_naf(T, 3)[::-1]
_T_STEPS = [(high - low, digit) for (high, _), (low, digit) in itertools.pairwise(_T_DIGITS)]


def miller(
    target: Target,
    stored: Sequence[tuple[Affine, Iterable[Line]]],
    scaled: Sequence[tuple[Affine, Iterable[ScaledLine]]] = (),
    start: Element | None = None,
) -> Element:
    """Return the product of Miller values, sharing the squarings (Xie et al., Algorithm 3).

    Each point of G1 comes with the lines of a point of G2, stored or scaled as in `lines`.
    The loop begins at 1, or at a `start` that the final exponentiation sends to 1.
    """
    sources: list[tuple[Callable[..., Element], Iterator[Line | ScaledLine], Element]] = [
        *((target.multiply_line, iter(lines), target.line_inputs(p)) for p, lines in stored),
        *((target.multiply_scaled_line, iter(lines), p) for p, lines in scaled),
    ]
    counts = [1 + abs(digit) for digit in LOOP_DIGITS]
    counts[-1] += 2
    f = target.identity if start is None else start
    for position, count in enumerate(counts):
        if position:
            f = target.square(f)
        for multiply, lines, inputs in sources * count:
            f = multiply(f, next(lines), inputs)
    return f


def power_t(target: Target, f: Element) -> Element:
    """Raise an element of the cyclotomic subgroup to t: 62 squares and 8 products."""
    cube = target.add(target.double(f), f)
    powers = {1: f, -1: target.negate(f), 3: cube, -3: target.negate(cube)}
    f = powers[_T_DIGITS[0][1]]
    for squares, digit in _T_STEPS:
        f = target.add(target.double_times(f, squares), powers[digit])
    return target.double_times(f, _T_DIGITS[-1][0])


def easy_part(target: Target, f: Element) -> Element:
    """Raise to (q⁶ - 1)(q² + 1), which lands in the cyclotomic subgroup."""
    f = target.unitary(f)
    return target.add(target.frobenius(f, 2), f)


def hard_part(target: Target, f: Element) -> Element:
    """Raise to exactly (q⁴ - q² + 1)/N. A multiple would not do, as SM9 hashes the value.

    The exponent is q³ + (6t² + 1)q² + (1 - 12t - 18t² - 36t³)q - (2 + 18t + 30t² + 36t³).
    Gathered by coefficient, the power is y₀ / (y₁²·y₂⁶·y₃¹²·y₄¹⁸·y₅³⁰·y₆³⁶) for the y below,
    which the vector addition chain of Scott et al. reaches in nine products and four squares.
    """
    square, multiply, frobenius = target.double, target.add, target.frobenius
    f1 = power_t(target, f)
    f2 = power_t(target, f1)
    f3 = power_t(target, f2)
    y0 = frobenius(multiply(f, frobenius(multiply(f, frobenius(f, 1)), 1)), 1)
    y1, y2, y3, y5 = f, target.negate(frobenius(f2, 2)), frobenius(f1, 1), f2
    y4, y6 = multiply(f1, frobenius(f2, 1)), multiply(f3, frobenius(f3, 1))
    a = multiply(multiply(square(y6), y4), y5)
    b = multiply(multiply(y3, y5), a)
    b = square(multiply(square(b), multiply(a, y2)))
    return multiply(y0, target.negate(multiply(square(multiply(b, y1)), b)))


def final_exponentiation(target: Target, f: Element) -> Element:
    return hard_part(target, easy_part(target, f))


def in_gt(target: Target, f: Element) -> tuple[tuple[Element, Element], ...]:
    """Return pairs of values that are all equal just when a non-zero f has order dividing N.

    f^(q⁴ + 1) = f^(q²) puts f in the cyclotomic subgroup. There, f^q = f^(6t²) says f^N = 1,
    since N = q - 6t².
    """
    turned = target.frobenius(f, 2)
    square = target.double(power_t(target, power_t(target, f)))
    return (
        (target.add(target.frobenius(turned, 2), f), turned),
        (target.add(target.double(square), square), target.frobenius(f, 1)),
    )
