"""The Miller loop: Xie et al.'s Algorithms 2 and 3, and the baselines of both SM9 papers."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from benchmarks.algorithms.tower import Line, Tower
from sm9.curves.parameters import Affine
from sm9.fields.prime import Q, T
from sm9.fields.towers import Fq12
from sm9.pairing.lines import LOOP_DIGITS

_LOOP_BITS = [int(bit) for bit in f"{6 * T + 2:b}"[1:]]


def _lines(tower: Tower, q: Affine, digits: Sequence[int]) -> Iterator[Line]:
    signed = {1: q, -1: (q[0], -q[1] % Q)}
    total = tower.start(q)
    for digit in digits:
        yield tower.tangent(total)
        total = tower.double_point(total)
        if digit:
            yield tower.chord(total, signed[digit])
            total = tower.add_point(total, signed[digit])
    image = tower.map_point(q, 1)
    yield tower.chord(total, image)
    yield tower.chord(tower.add_point(total, image), tower.map_point(signed[-1], 2))


def _loop(
    tower: Tower,
    lines: Iterable[Line],
    p: Affine,
    digits: Sequence[int],
    multiply: Callable[[Fq12, Line, Affine], Fq12],
) -> Fq12:
    remaining, f = iter(lines), tower.identity
    for digit in digits:
        f = multiply(tower.square(f), next(remaining), p)
        if digit:
            f = multiply(f, next(remaining), p)
    for line in remaining:
        f = multiply(f, line, p)
    return f


def store_lines(tower: Tower, q: Affine) -> list[Line]:
    """Return all that depends on Q alone (Algorithm 2)."""
    return list(_lines(tower, q, LOOP_DIGITS))


def on_lines(tower: Tower, lines: Iterable[Line], p: Affine) -> Fq12:
    """Run the loop with no work on the twist (Algorithm 3)."""
    return _loop(tower, lines, p, LOOP_DIGITS, tower.multiply_sparse)


def signed_sparse(tower: Tower, q: Affine, p: Affine) -> Fq12:
    """Make each line as it is needed: Xie et al.'s ordinary loop, and GAPS's improved one."""
    return on_lines(tower, _lines(tower, q, LOOP_DIGITS), p)


def binary_dense(tower: Tower, q: Affine, p: Affine) -> Fq12:
    """Run the loop on the bits of 6t + 2, with dense products."""
    return _loop(tower, _lines(tower, q, _LOOP_BITS), p, _LOOP_BITS, tower.multiply_dense)
