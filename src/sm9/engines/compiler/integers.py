"""Symbolic integers that behave like Python's: each is as wide as its known range requires."""

import operator
from collections.abc import Callable
from functools import partialmethod

from sm9.engines.compiler.ir import Emitter, Place


def _width(low: int, high: int) -> int:
    return (max(high.bit_length(), (~low).bit_length()) // 64 + 1) * 64


class Integer:
    """A two's complement value that is known to lie in [low, high], so none ever overflows."""

    def __init__(self, emitter: Emitter, name: str, bits: int, low: int, high: int) -> None:
        self._emitter, self._low, self._high = emitter, low, high
        self._bits = _width(low, high)
        self._name = emitter.function.resize(name, bits, self._bits, signed=low < 0)

    @classmethod
    def load(cls, emitter: Emitter, place: Place, bits: int, big_endian: bool = True) -> "Integer":
        name = emitter.function.load(f"i{bits}", place)
        if big_endian:
            name = emitter.function.swap_bytes(name, bits)
        return cls(emitter, name, bits, 0, (1 << bits) - 1)

    def store(self, place: Place, bits: int, big_endian: bool = True) -> None:
        """Store the low `bits` bits."""
        name, function = self.cast(bits), self._emitter.function
        function.store(f"i{bits}", function.swap_bytes(name, bits) if big_endian else name, place)

    def cast(self, bits: int) -> str:
        return self._emitter.function.resize(self._name, self._bits, bits, signed=self._low < 0)

    def _apply(self, opcode: str, other: "Integer | int", low: int, high: int) -> "Integer":
        # The low bits of these results depend only on the operands' low bits.
        bits = _width(low, high)
        right = other.cast(bits) if isinstance(other, Integer) else int(other) % (1 << bits)
        name = self._emitter.function.value(f"{opcode} i{bits} {self.cast(bits)}, {right}")
        return Integer(self._emitter, name, bits, low, high)

    def _monotone(
        self, opcode: str, function: Callable[[int, int], int], other: "Integer | int"
    ) -> "Integer":
        ends = [function(a, b) for a in _range(self) for b in _range(other)]
        return self._apply(opcode, other, min(ends), max(ends))

    __add__ = partialmethod(_monotone, "add", operator.add)
    __sub__ = partialmethod(_monotone, "sub", operator.sub)
    __lshift__ = partialmethod(_monotone, "shl", operator.lshift)

    def __rsub__(self, other: int) -> "Integer":
        return self * -1 + other

    def __mul__(self, other: "Integer | int") -> "Integer":
        return self._hidden()._monotone("mul", operator.mul, other)

    def __rshift__(self, count: int) -> "Integer":
        shift = min(count, self._bits - 1)
        name = self._emitter.function.value(f"ashr i{self._bits} {self._name}, {shift}")
        return Integer(self._emitter, name, self._bits, self._low >> count, self._high >> count)

    def __and__(self, other: "Integer | int") -> "Integer":
        highs = [high for low, high in (_range(self), _range(other)) if low >= 0]
        if not highs:
            raise ValueError("one operand of & must be non-negative")
        return self._hidden()._apply("and", other, 0, min(highs))

    def _bitwise(self, opcode: str, other: "Integer | int") -> "Integer":
        low, high = _range(other)
        if min(low, self._low) < 0:
            raise ValueError(f"both operands of {opcode} must be non-negative")
        return self._apply(opcode, other, 0, (1 << max(high, self._high).bit_length()) - 1)

    __or__, __xor__ = partialmethod(_bitwise, "or"), partialmethod(_bitwise, "xor")
    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def _hidden(self) -> "Integer":
        """Keep LLVM from seeing that a small value is a flag, which it could branch on."""
        if self._bits > 64:
            return self
        return Integer(self._emitter, self._emitter.opaque(self._name), 64, self._low, self._high)

    def __bool__(self) -> bool:
        raise TypeError("a compiled formula may not branch on a value")


def _range(value: Integer | int) -> tuple[int, int]:
    return (value._low, value._high) if isinstance(value, Integer) else (int(value), int(value))
