"""Modular inversion in a fixed number of steps (Bernstein and Yang, "safegcd").

A division step takes (δ, f, g), with f odd, to
    (1 - δ, g, (g - f)/2)             if δ > 0 and g is odd,
    (1 + δ, f, (g + (g mod 2)·f)/2)   otherwise.
From δ = 1/2, f = p and g = x, with 0 ≤ x ≤ p < 2²⁵⁶, 590 steps reach g = 0 and f = ±gcd (Wuille,
"safegcd-bounds"). The next n steps depend only on the low n bits, so they run on those and yield a
matrix, which is then applied to the whole numbers. The same matrix keeps d·x ≡ f and e·x ≡ g.
"""

from collections.abc import Sequence

from sm9.engines.compiler.integers import Integer
from sm9.engines.compiler.ir import Emitter, Place

_STEPS, _RUNS, _BATCHES = 15, 4, 10
_BITS = _STEPS * _RUNS
_MASK, _LIMBS = (1 << _BITS) - 1, 5
_FIELD = 20


def _matrix(emitter: Emitter, zeta: str, f: str, g: str) -> Sequence[str]:
    """Return ζ = -δ - 1/2 and the matrix (u, v; q, r), scaled by 2⁶⁰, of the next 60 steps."""

    def op(opcode: str, a: object, b: object) -> str:
        return emitter.function.value(f"{opcode} i64 {a}, {b}")

    def entries(packed: str) -> tuple[str, str]:
        rounded = op("add", packed, (1 << (_FIELD - 1)) + (1 << (2 * _FIELD - 1)))
        middle = op("and", op("lshr", rounded, _FIELD), (1 << _FIELD) - 1)
        return op("sub", middle, 1 << (_FIELD - 1)), op("ashr", rounded, 2 * _FIELD)

    def run(_: str, zeta: str, f: str, g: str, u: str, v: str, q: str, r: str) -> list[str]:
        # A word holds the low bits of f or g below its row of a new matrix, which starts as
        # 2¹⁵ times the identity so that halving is exact. No field ever passes ±2¹⁶.
        top, bottom = (
            op("or", op("and", x, (1 << _STEPS) - 1), 1 << (_STEPS + i * _FIELD))
            for i, x in enumerate((f, g), 1)
        )
        for _step in range(_STEPS):
            positive = emitter.opaque(op("ashr", zeta, 63))
            odd = emitter.opaque(op("sub", 0, op("and", bottom, 1)))
            swap, signed = op("and", positive, odd), op("sub", op("xor", top, positive), positive)
            top = op("xor", top, op("and", op("xor", top, bottom), swap))
            bottom = op("ashr", op("add", bottom, op("and", signed, odd)), 1)
            zeta = op("sub", op("xor", zeta, swap), 1)
        rows = entries(top), entries(bottom)
        (f, u, v), (g, q, r) = (
            [op("add", op("mul", a, x), op("mul", b, y)) for x, y in ((f, g), (u, q), (v, r))]
            for a, b in rows
        )
        return [zeta, op("ashr", f, _STEPS), op("ashr", g, _STEPS), u, v, q, r]

    state = [("i64", value) for value in (zeta, f, g, 1, 0, 0, 1)]
    zeta, _, _, *matrix = emitter.function.loop(_RUNS, state, run)
    return zeta, *matrix


def _combine(
    u: Integer, xs: Sequence[Integer], v: Integer, ys: Sequence[Integer], p: int = 0
) -> list[Integer]:
    """Return (u·x + v·y)/2⁶⁰, modulo any p, in limbs of 60 bits of which the last has the sign.

    A row of the matrix has |u| + |v| ≤ 2⁶⁰, so the result grows by at most p.
    """
    columns = [u * x + v * y for x, y in zip(xs, ys)]
    if p:
        factor = ((columns[0] & _MASK) * (-pow(p, -1, _MASK + 1) & _MASK)) & _MASK
        columns = [c + factor * ((p >> (_BITS * i)) & _MASK) for i, c in enumerate(columns)]
    limbs, total = [], columns[0]
    for column in columns[1:]:
        total = column + (total >> _BITS)
        limbs.append(total & _MASK)
    return [*limbs, total >> _BITS]


def write_inverse(emitter: Emitter, p: int, out: Place, source: Place) -> None:
    """Write 1/x mod p, in [0, p + 2¹⁸⁷), for an x below 2²⁵⁶. A multiple of p yields another."""

    def numbers(names: Sequence[str]) -> list[list[Integer]]:
        words = [Integer(emitter, name, 64, -1 << _BITS, 1 << _BITS) for name in names]
        return [words[i : i + _LIMBS] for i in range(0, len(words), _LIMBS)]

    def batch(_: str, zeta: str, *names: str) -> list[str]:
        f, g, d, e = numbers(names)
        zeta, *entries = _matrix(emitter, zeta, f[0].cast(64), g[0].cast(64))
        ((u, v, q, r),) = numbers(entries)
        results = [_combine(a, f, b, g) for a, b in ((u, v), (q, r))]
        results += [_combine(a, d, b, e, p) for a, b in ((u, v), (q, r))]
        return [zeta, *(limb.cast(64) for result in results for limb in result)]

    over = Integer.load(emitter, source, 256, big_endian=False) - p
    x, starts = over + ((over >> 256) & p), range(0, _LIMBS * _BITS, _BITS)
    state: list[object] = [-1, *((p >> start) & _MASK for start in starts)]
    state += [((x >> start) & _MASK).cast(64) for start in starts]
    state += [int(start == 0) * first for first in (0, 1) for start in starts]
    _, *names = emitter.function.loop(_BATCHES, [("i64", value) for value in state], batch)
    # f is ±1; or x is 0, and so is d.
    f, _g, d, _e = numbers(names)
    sign, limit = (f[-1] >> 63) * 2 + 1, (_BATCHES + 1) * p
    whole = sum(((sign * limb) << start for limb, start in zip(d[1:], starts[1:])), sign * d[0])
    total = Integer(emitter, (whole + limit).cast(320), 320, 0, 2 * limit)
    (total - ((total * ((1 << 330) // p)) >> 330) * p).store(out, 256, big_endian=False)
