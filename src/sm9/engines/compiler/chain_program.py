"""A kernel that follows an addition chain, and the chain for Σ k·P with public scalars.

A kernel is a fixed sequence of operations, but here the scalars decide what is added to what. So
Python writes the additions down, and the kernel does them on a file of registers. It is for a
backend with one lane, and it is not constant-time.
"""

from collections.abc import Sequence
from typing import Any

from sm9.curves import jacobian
from sm9.curves.multiplication import bucket_width, bucket_windows
from sm9.curves.parameters import Curve
from sm9.engines.columns import Column, words
from sm9.engines.compiler.field import Backend, shape_of
from sm9.engines.compiler.groups import Places, traced
from sm9.engines.compiler.ir import Place
from sm9.engines.compiler.kernels import SHARED, KernelSpec
from sm9.engines.elements import IDENTITY, Space

_INDEX_BITS = 11
_REGISTERS = 1 << _INDEX_BITS
_NOTHING, _TOTAL, _RUNNING, _FIRST_ELEMENT = range(4)
MOST_ELEMENTS = _REGISTERS - _FIRST_ELEMENT


def _step(target: int, left: int, right: int) -> int:
    """Return the word for "target = left + right"."""
    return target | (left << _INDEX_BITS) | (right << (2 * _INDEX_BITS))


def chain_buffers(space: Space, elements: Column, scalars: Column) -> list[tuple[bytes]]:
    """Return the inputs of `follow_chain` for Pippenger's method on up to MOST_ELEMENTS terms."""
    numbers = [int.from_bytes(k, "big") for k in scalars]
    width, join = bucket_width(numbers), _step(_TOTAL, _TOTAL, _RUNNING)
    take = [_step(_RUNNING, _RUNNING, _FIRST_ELEMENT + i) for i in range(len(elements))]
    steps = [join]  # This adds nothing, but a kernel's loop runs at least once.
    for window in bucket_windows(take, numbers, width):
        steps += [_step(_TOTAL, _TOTAL, _TOTAL)] * width
        steps.append(_step(_RUNNING, _NOTHING, _NOTHING))
        for bucket in window:
            steps += bucket
            steps.append(join)
    registers = [*[IDENTITY[space]] * _FIRST_ELEMENT, *elements]
    return [(b"".join(registers),), (words([len(registers), len(steps), *steps]),)]


class _CompleteCurve:
    """A curve with a complete addition, and the methods of `TracedTarget` used below."""

    def __init__(self, backend: Backend, curve: Curve) -> None:
        self._jacobian = traced(backend, curve)
        self._field = self._jacobian.field
        self._infinity = self._jacobian.zero, self._jacobian.one, self._jacobian.zero
        self.entry_size = 3 * self._jacobian.entry_size // 2

    def decode(self, places: Places) -> Any:
        point = self._jacobian.lift(self._jacobian.decode(places))
        return self._field.if_zero(point[2], self._infinity, point)

    def encode(self, places: Places, point: Any) -> None:
        self._jacobian.finish(places, self._field.call(jacobian.to_jacobian, point))

    def store(self, places: Places, points: Sequence[Any]) -> None:
        self._field.scatter(places, *points)

    def load(self, places: Places) -> Any:
        return self._field.gather(places, shape_of(self._infinity))

    def add(self, left: Any, right: Any) -> Any:
        return self._field.call(jacobian.add_projective, left, right)


def follow_chain(backend: Backend, space: Space) -> KernelSpec:
    """From the two buffers of `chain_buffers`, the elements and the steps, to the total."""
    group = _CompleteCurve(backend, space) if isinstance(space, Curve) else traced(backend, space)

    def body(out: Places, elements: Places, chain: Places) -> None:
        f = backend.emitter.function
        registers = f.allocate(_REGISTERS * group.entry_size)

        def register(word: object, shift: int = 0) -> Places:
            index = f.value(f"and i64 {f.value(f'lshr i64 {word}, {shift}')}, {_REGISTERS - 1}")
            return [Place(f.index(f.address(registers), index, group.entry_size))]

        def fill(i: str) -> None:
            element = Place(f.index(f.address(elements[0]), i, space.size))
            group.store(register(i), [group.decode([element])])

        def follow(i: str) -> None:
            word = f.load("i64", Place(f.index(f.address(chain[0].at(16)), i, 8)))
            target, left, right = (register(word, j * _INDEX_BITS) for j in range(3))
            group.store(target, [group.add(group.load(left), group.load(right))])

        f.loop(f.load("i64", chain[0]), [], fill)
        f.loop(f.load("i64", chain[0].at(8)), [], follow)
        group.encode(out, group.load(register(_TOTAL)))

    return KernelSpec(space.size, [SHARED, SHARED], body)
