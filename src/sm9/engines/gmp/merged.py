"""The lines of a fixed point multiplied together in advance, five Miller steps at a time.

Five steps take f to f³²·G(P), where G is a product of powers of lines. Vertical lines have their
values in Fq6, which the final exponentiation removes, so G may be divided by them. From a step's
point T, with vertical v = x - x_T, that gives

    doubling:  G ← G²·line/v²        addition:  G ← G·line/v

Both divisions are exact, because G vanishes at -T and the line at T. So G stays a polynomial
a(x) + y·b(x) on the twist, of 33 to 56 coefficients in Fq2. Evaluating thirteen of those and
multiplying by each costs a third of multiplying by 77 lines.
"""

from collections.abc import Iterator, Sequence
from operator import itemgetter, mul

from gmpy2 import mpz, pack, unpack

from sm9.curves.parameters import Affine
from sm9.curves.twist import Fq2Pair
from sm9.engines.gmp import packed
from sm9.engines.gmp.blinding import random_unit
from sm9.engines.gmp.packed import SLOT, Packed
from sm9.fields.prime import Element, Q
from sm9.fields.towers import Fq2
from sm9.pairing.lines import LOOP_DIGITS, LineStep, lines_of

SPAN = 5
_WINDOWS = len(LOOP_DIGITS) // SPAN

Polynomial = list[Fq2Pair]
"""Coefficients in Fq2, constant term first."""
CurveFunction = tuple[Polynomial, Polynomial]
"""a(x) + y·b(x)."""

_ZERO, _ONE = mpz(0), mpz(1)
_X_CUBED = 12 * SLOT  # The shift that multiplies a spread polynomial by x³.


def _spread(polynomial: Polynomial) -> Element:
    """Pack four slots to a coefficient, for 1, u, u² and u³, so that integers multiply them."""
    return pack([c for c0, c1 in polynomial for c in (c0, c1, _ZERO, _ZERO)], SLOT)


def _collect(number: Element) -> Polynomial:
    c = iter([*unpack(number, SLOT), _ZERO, _ZERO, _ZERO])
    return [((c0 - 2 * c2) % Q, (c1 - 2 * c3) % Q) for c0, c1, c2, c3 in zip(c, c, c, c)]


def _product(f: CurveFunction, g: CurveFunction, constant: Element) -> CurveFunction:
    """Multiply on the curve y² = x³ + constant, which is spread like a polynomial."""
    # A slot sums fewer than 2¹⁰ products of reduced numbers, so it stays below 2⁵²².
    a, b, c, d = map(_spread, (*f, *g))
    high = _spread(_collect(b * d))
    return _collect(a * c + high * constant + (high << _X_CUBED)), _collect(a * d + b * c)


def _divide(polynomial: Polynomial, root: Fq2Pair) -> Polynomial:
    """Divide exactly by x - root, by Horner's rule."""
    (r0, r1), t0, t1, quotient = root, _ZERO, _ZERO, []
    twice = 2 * r1
    for c0, c1 in polynomial[:0:-1]:
        t0, t1 = (c0 + t0 * r0 - t1 * twice) % Q, (c1 + t0 * r1 + t1 * r0) % Q
        quotient.append((t0, t1))
    return quotient[::-1]


def functions_of(point: Affine) -> Iterator[CurveFunction]:
    """Yield the functions of a point of G2, on the twist or on a curve isomorphic to it."""

    def noting(step: LineStep) -> LineStep:
        def noted(total: Affine, *other: Affine) -> Element:
            (slope, constant), following = step(total, *other)
            return (([constant, slope], [(_ONE, _ZERO)]), total[0], not other), following

        return noted

    x, y = map(Fq2, point)
    b = _spread([(y * y - x * x * x) % Q])
    doublings = 0
    function: Element = None
    for line, x, doubling in lines_of(point, noting):
        if doubling and doublings % SPAN == 0:
            if doublings:
                yield function
            function = line
        else:
            function = _product(_product(function, function, b) if doubling else function, line, b)
            for _ in range(1 + doubling):
                function = _divide(function[0], x), _divide(function[1], x)
        doublings += doubling
    yield function


class MergedLines:
    """The thirteen functions of a point, laid out to be evaluated all at once.

    On the twist the point (x, y) of G1 is (x·w², y·w³), so a monomial of weight n = 2i + 3j is
    xⁱ·yʲ·wⁿ, and its coefficient c₀ + c₁·w⁶ touches only the powers n and n + 6 of w. One integer
    for each n holds those two slots of every function; it is scaled by xⁱ·yʲ and added to the
    others of its class modulo 6. A class has at most ten, so slots stay below 10q².
    """

    def __init__(self, functions: Sequence[CurveFunction]) -> None:
        columns: dict[int, list[Element]] = {}
        for window, function in enumerate(functions):
            for j, polynomial in enumerate(function):
                for i, pair in enumerate(polynomial):
                    weight = 2 * i + 3 * j
                    slots = columns.setdefault(weight, [_ZERO] * 2 * _WINDOWS)
                    for c, power in zip(pair, (weight, weight + 6)):
                        slots[2 * window + power // 6 % 2] = c * (-2) ** (power // 12) % Q
        self._top = max(columns)
        # No monomial has weight 1. `pack([])` divides by zero on ARM and Windows.
        numbers = [pack(columns.get(weight, [_ZERO]), SLOT) for weight in range(self._top + 1)]
        self._classes = [numbers[start::6] for start in range(6)]

    def evaluate(self, point: Affine) -> list[Packed]:
        """Return each function's value times a random factor in Fq, so in no Montgomery form."""
        (x, y), factor = point, random_unit(Q)
        monomials = [factor, _ZERO, x * factor % Q, y * factor % Q]
        for weight in range(4, self._top + 1):
            monomials.append(monomials[weight - 2] * x % Q)
        sums = [sum(map(mul, numbers, monomials[i::6])) for i, numbers in enumerate(self._classes)]
        slots = unpack(packed.montgomery(pack(sums, 2 * _WINDOWS * SLOT)) + _GUARD, SLOT)
        return [pack(list(pick(slots)), SLOT) for pick in _PICKS]


_GUARD = _ONE << 12 * _WINDOWS * SLOT  # Keeps `unpack` from dropping zero slots.
_PICKS = [
    itemgetter(*(power % 6 * 2 * _WINDOWS + 2 * window + power // 6 for power in range(12)))
    for window in range(_WINDOWS)
]


def miller(pairs: Sequence[tuple[Affine, MergedLines]], start: Packed) -> Packed:
    """Return the product of one or more Miller values, with `start` as in `rate.miller`."""
    f = start
    for window, values in enumerate(zip(*(lines.evaluate(point) for point, lines in pairs))):
        if window:
            for _ in range(SPAN):
                f = packed.square(f)
        for value in values:
            f = packed.multiply(f, value)
    return f
