"""Pairings on packed integers, from plain lines or, for a point that is often used, merged ones."""

from collections.abc import Iterable

from gmpy2 import pack

from sm9.curves.parameters import G1, G2, Affine
from sm9.engines.elements import IDENTITY
from sm9.engines.gmp import compressed, merged, packed, torus
from sm9.engines.gmp.blinding import MaskPool, RandomCurve, doubles, random_unit
from sm9.engines.gmp.packed import SLOT, Packed, reduce
from sm9.engines.tables import Resumable, Table, Tier
from sm9.fields.prime import Element, Q
from sm9.pairing import rate
from sm9.pairing.lines import Line, lines_of
from sm9.pairing.target import Target

_W, _W2, _W3 = SLOT, 2 * SLOT, 3 * SLOT  # Shifts that multiply by these powers of w.


class PackedTarget(Target):
    identity = packed.ONE

    add = add_complete = staticmethod(packed.multiply)  # type: ignore[assignment]
    # Granger and Scott's formula saves a third of the product and spends more than that on calls.
    double = square = staticmethod(packed.square)  # type: ignore[assignment]
    negate = staticmethod(packed.conjugate)  # type: ignore[assignment]
    frobenius = staticmethod(packed.frobenius)  # type: ignore[assignment]

    def double_times(self, total: Packed, count: int) -> Packed:
        if count >= compressed.SHORTEST_RUN:
            return compressed.square_times(total, count)
        for _ in range(count):
            total = reduce(total * total)
        return total

    def add_up(self, entries: Iterable[Packed]) -> Packed:
        total, *others = entries
        for entry in others:
            total = reduce(total * entry)
        return total

    def unitary(self, f: Packed) -> Packed:
        c = packed.slots(packed.conjugate(f))
        return torus.quotient(pack(c[::2], SLOT), pack(c[1::2], SLOT))

    def line_inputs(self, point: Affine) -> tuple[Element, ...]:
        """Return x, 1 and y times a random factor, which the final exponentiation removes."""
        factor = random_unit(Q)
        return point[0] * factor % Q, factor, point[1] * factor % Q

    def multiply_line(self, f: Packed, line: Line, inputs: tuple[Element, ...]) -> Packed:
        # The line has five non-zero slots: w⁸, w⁶, w³, w² and 1. Five short products by Horner's
        # rule beat one long one, and stay within the bounds of a dense product.
        ((a0, a1), (b0, b1)), (x, one, y) = line, inputs
        wide = (f * (a1 * x % Q) << _W2) + f * (b1 * one % Q)
        wide = (((wide << _W3) + f * y) << _W) + f * (a0 * x % Q)
        return reduce((wide << _W2) + f * (b0 * one % Q))


TARGET = PackedTarget()
# Plain lines cost nothing but memory, as a pairing has to find them anyway.
LINE_TIERS = (Tier(2, 1, 40_000), Tier(30, merged.SPAN, 160_000))


_masks: MaskPool[Packed] = MaskPool()


class StoredLines(Table):
    """The lines of one point of G2. Its width is the number of Miller steps to a factor.

    The point may be a private key, so they are found and kept on a random curve.
    """

    def __init__(self, point: bytes) -> None:
        self.width = 1
        self.curve = RandomCurve()
        self.point = self.curve.enter(G2.read(point))
        self.plain = list(lines_of(self.point))
        self.merged: merged.MergedLines | None = None


def build_lines(point: bytes, width: int) -> Resumable[Table]:
    lines, functions = StoredLines(point), []
    if width == merged.SPAN:
        for function in merged.functions_of(lines.point):
            functions.append(function)
            yield
        lines.width, lines.merged = width, merged.MergedLines(functions)
    return lines


def _draw_masks() -> list[Packed]:
    """Return random elements that the final exponentiation sends to 1.

    Each is an element of Fq, which masks the easy part's inversion, times an N-th power in the
    cyclotomic subgroup, which lasts into the hard part. As N = q - 6t², that is z^q/z^(6t²).
    """
    z = rate.easy_part(TARGET, packed.from_flat([random_unit(Q) for _ in range(12)]))
    _, (to_6tt, to_q) = rate.in_gt(TARGET, z)
    power = packed.multiply(to_q, packed.conjugate(to_6tt))
    return doubles(packed.square, packed.multiply(power, random_unit(Q)))


def pairing(pairs: Iterable[tuple[bytes, StoredLines]]) -> Packed:
    finite = [(lines.curve.enter(G1.read(p)), lines) for p, lines in pairs if p != IDENTITY[G1]]
    fast = [(point, lines.merged) for point, lines in finite if lines.merged is not None]
    mask = _masks.take(_draw_masks)
    if len(fast) == len(finite) > 0:
        f = merged.miller(fast, mask)
    else:
        f = rate.miller(TARGET, [(point, lines.plain) for point, lines in finite], start=mask)
    return rate.final_exponentiation(TARGET, f)
