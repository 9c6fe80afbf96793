"""Modular inversion in a fixed number of steps (Bernstein and Yang, "safegcd").

A division step takes (δ, f, g), with f odd, to
    (1 - δ, g, (g - f)/2)             if δ > 0 and g is odd,
    (1 + δ, f, (g + (g mod 2)·f)/2)   otherwise.
From δ = 1, f = p and g = x, both below 2²⁵⁶, their Theorem 11.2 says that 741 steps reach g = 0
and f = ±gcd. The next 62 steps depend only on the low words, so they run on those and yield a
matrix, which is then applied to the whole numbers. The same matrix keeps d·x ≡ f and e·x ≡ g.
"""

from sm9.engines.compiler.integers import Integer
from sm9.engines.compiler.ir import Emitter, Place

_STEPS, _BATCHES = 62, 12


def _matrix(emitter: Emitter, delta: str, f: str, g: str) -> list[str]:
    """Return δ and the matrix (u, v; q, r), scaled by 2⁶², of the next 62 steps."""

    def op(opcode: str, a: object, b: object) -> str:
        return emitter.function.value(f"{opcode} i64 {a}, {b}")

    def step(_: str, minus_delta: str, *rows: str) -> list[str]:
        tops, bottoms = rows[:3], rows[3:]  # (f, u, v) and (g, q, r)
        positive = emitter.opaque(op("ashr", minus_delta, 63))
        odd = emitter.opaque(op("sub", 0, op("and", bottoms[0], 1)))
        swap = op("and", positive, odd)
        signed = [op("sub", op("xor", top, positive), positive) for top in tops]
        g, q, r = (op("add", b, op("and", s, odd)) for b, s in zip(bottoms, signed))
        f, u, v = (op("add", t, op("and", b, swap)) for t, b in zip(tops, (g, q, r)))
        # Negating is flipping the bits and adding 1; then 1 more comes off -δ either way.
        minus_delta = op("add", op("xor", minus_delta, swap), op("xor", swap, -1))
        return [minus_delta, f, op("shl", u, 1), op("shl", v, 1), op("lshr", g, 1), q, r]

    state = [("i64", value) for value in (delta, f, 1, 0, g, 0, 1)]
    delta, _, u, v, _, q, r = emitter.function.loop(_STEPS, state, step)
    return [delta, u, v, q, r]


def write_inverse(emitter: Emitter, p: int, out: Place, source: Place) -> None:
    """Write 1/x mod p, in [0, p], for an x below 2²⁵⁶. A multiple of p yields a multiple of p."""
    function = emitter.function

    def number(name: str, bits: int, limit: int) -> Integer:
        return Integer(emitter, name, bits, -limit, limit)

    def divide(total: Integer) -> Integer:
        # Add the multiple of p that makes the division by 2⁶² exact. A row of the matrix has
        # |u| + |v| ≤ 2⁶², so |d| and |e| grow by at most p in each batch.
        mask = (1 << _STEPS) - 1
        return total + ((total & mask) * (-pow(p, -1, mask + 1) & mask) & mask) * p >> _STEPS

    def batch(_: str, delta: str, *names: str) -> list[str]:
        f, g, d, e = (number(name, 320, (_BATCHES + 1) << 256) for name in names)
        delta, *entries = _matrix(emitter, delta, f.cast(64), g.cast(64))
        u, v, q, r = (number(entry, 64, 1 << _STEPS) for entry in entries)
        results = (u * f + v * g >> _STEPS, q * f + r * g >> _STEPS)
        return [
            delta,
            *(x.cast(320) for x in (*results, divide(u * d + v * e), divide(q * d + r * e))),
        ]

    x = Integer.load(emitter, source, 256, big_endian=False).cast(320)
    state = [("i64", -1), ("i320", p), ("i320", x), ("i320", 0), ("i320", 1)]
    _, f, _, d, _ = function.loop(_BATCHES, state, batch)
    # f is ±1, or ±p if x is a multiple of p; only then does bit 255 differ from the sign.
    top = number(f, 320, p) >> 255
    sign = ((top >> 1) * 2 + 1) * (top + (top >> 1) + 1 & 1)
    total = sign * number(d, 320, (_BATCHES + 1) * p) + (_BATCHES + 1) * p
    (total - (total * ((1 << 330) // p) >> 330) * p).store(out, 256, big_endian=False)
