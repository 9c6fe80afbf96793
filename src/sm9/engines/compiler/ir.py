"""LLVM IR as text: functions, their stack slots, and loops."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

_LARGEST_STACK_FRAME = 2048
"""On a CPU, a larger frame lies in scratch memory, since a thread's stack may be only 32 KiB."""
_LINE = 64
"""A cache line. Frames start on one, and so do slots that are a whole number of them."""


@dataclass(frozen=True, eq=False)
class Routine:
    """A finished function. Its symbol is a hash of its code, so equal routines are shared."""

    symbol: str
    definition: str
    declaration: str
    callees: tuple["Routine", ...]
    preamble: frozenset[str]
    scratch: int
    """The bytes of heap that it and its callees use. If any, its last parameter points to them."""

    def closure(self) -> list["Routine"]:
        """Return this routine and all that it needs, callees first."""
        needed = {r.symbol: r for callee in self.callees for r in callee.closure()}
        return [*needed.values(), self]

    def module(self, attributes: str = "") -> str:
        """Return a module that defines this routine alone, with any further attributes."""
        declarations = [callee.declaration for callee in self.callees]
        definition = self.definition.replace(" {\n", f" {attributes} {{\n", 1)
        return "\n".join([*sorted(self.preamble), *declarations, definition])


class FrameSlot:
    """A piece of a stack frame, which is free again once no symbolic value refers to it."""

    def __init__(self, name: str, size: int, offset: int, free: list[int]) -> None:
        self.name, self.size, self._offset, self._free = name, size, offset, free

    def __del__(self) -> None:
        self._free.append(self._offset)


class Place(NamedTuple):
    """An address: an offset into a slot, or from a pointer."""

    base: FrameSlot | str
    offset: int = 0

    def at(self, offset: int) -> "Place":
        return Place(self.base, self.offset + offset)


class Function:
    """A function being written. It returns nothing; `%p0`, `%p1`, … are its parameters."""

    def __init__(self, label: str, parameters: Sequence[str], on_cpu: bool = True) -> None:
        self._on_cpu = on_cpu
        self._label = label
        self._types = parameters
        self.parameters = [f"%p{i}" for i in range(len(parameters))]
        self.preamble: set[str] = set()
        self._lines: list[str] = []
        self._block = "entry"
        self._callees: dict[str, Routine] = {}
        self._slots: dict[str, Place] = {}
        self._free: dict[int, list[int]] = defaultdict(list)
        self._frame_size = 0

    def emit(self, instruction: str) -> None:
        self._lines.append(instruction)

    def value(self, instruction: str) -> str:
        """Emit an instruction, and return the name of its result."""
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def withhold(self, write: Callable[[], None]) -> Callable[[], None]:
        """Hold back the lines that `write` emits. Return a function that puts them in place."""
        start = len(self._lines)
        write()
        lines = self._lines[start:]
        self._lines[start:] = [""] * len(lines)

        def release() -> None:
            self._lines[start : start + len(lines)] = lines

        return release

    def allocate(self, size: int) -> Place:
        size = -(-size // 32) * 32
        free = self._free[size]
        if not free:
            if size % _LINE == 0:
                self._frame_size += -self._frame_size % _LINE
            free.append(self._frame_size)
            self._frame_size += size
        name, offset = f"%s{len(self._slots)}", free.pop()
        self._slots[name] = Place("%frame", offset)
        return Place(FrameSlot(name, size, offset, free))

    def relocate(self, slot: FrameSlot, place: Place) -> bool:
        """Move a slot to a parameter's memory, for past uses too. Return False if it has moved."""
        if self._slots[slot.name].base != "%frame":
            return False
        self._slots[slot.name] = place
        return True

    def address(self, place: Place) -> str:
        base = place.base if isinstance(place.base, str) else place.base.name
        return self.index(base, place.offset) if place.offset else base

    def index(self, pointer: str, offset: object, stride: int = 1) -> str:
        return self.value(f"getelementptr [{stride} x i8], ptr {pointer}, i64 {offset}")

    def load(self, type: str, place: Place) -> str:
        return self.value(f"load {type}, ptr {self.address(place)}, align {_alignment(type)}")

    def store(self, type: str, value: object, place: Place) -> None:
        self.emit(f"store {type} {value}, ptr {self.address(place)}, align {_alignment(type)}")

    def resize(self, value: str, bits: int, new_bits: int, signed: bool = False) -> str:
        if bits == new_bits:
            return value
        cast = "trunc" if new_bits < bits else "sext" if signed else "zext"
        return self.value(f"{cast} i{bits} {value} to i{new_bits}")

    def swap_bytes(self, value: str, bits: int) -> str:
        self.preamble.add(f"declare i{bits} @llvm.bswap.i{bits}(i{bits})")
        return self.value(f"call i{bits} @llvm.bswap.i{bits}(i{bits} {value})")

    def splat(self, value: str, count: int, type: str = "i64") -> str:
        vector = f"<{count} x {type}>"
        first = self.value(f"insertelement {vector} poison, {type} {value}, i32 0")
        zeros = f"<{count} x i32> zeroinitializer"
        return self.value(f"shufflevector {vector} {first}, {vector} poison, {zeros}")

    def call(self, routine: Routine, *arguments: Place | str) -> None:
        """Call a routine with places, or with typed values such as "i64 3"."""
        self._callees[routine.symbol] = routine
        texts = [a if isinstance(a, str) else f"ptr {self.address(a)}" for a in arguments]
        texts += ["ptr %spare"] * bool(routine.scratch)
        self.emit(f"call void @{routine.symbol}({', '.join(texts)})")

    def loop(
        self, count: object, state: Sequence[tuple[str, object]], body: Callable[..., Any]
    ) -> Sequence[str]:
        """Run `body(index, *values)` count ≥ 1 times, from typed first values; return the last."""
        label, before = f"loop{len(self._lines)}", self._block
        self.emit(f"br label %{label}\n{label}:")
        self._block = label
        carried = [("i64", 0), *state]
        first_phi = len(self._lines)
        names = [self.value("phi") for _ in carried]
        results = body(*names) or []
        following = self.value(f"add i64 {names[0]}, 1")
        for i, ((type, start), end) in enumerate(zip(carried, [following, *results])):
            self._lines[first_phi + i] += f" {type} [{start}, %{before}], [{end}, %{self._block}]"
        more = self.value(f"icmp ult i64 {following}, {count}")
        self._block = f"{label}.end"
        self.emit(f"br i1 {more}, label %{label}, label %{self._block}\n{self._block}:")
        return results

    def finish(self, kernel: bool = False, convention: str = "") -> Routine:
        """Return the routine. A `kernel` has no scratch parameter, and defines `%spare` itself."""
        size = self._frame_size + -self._frame_size % _LINE
        on_heap = size if self._on_cpu and size > _LARGEST_STACK_FRAME else 0
        scratch = on_heap + max((callee.scratch for callee in self._callees.values()), default=0)
        frame = (
            "getelementptr i8, ptr %scratch, i64 0"
            if on_heap
            else f"alloca [{size} x i8], align {_LINE}"
        )
        head = ["entry:", f"%frame = {frame}"]
        parameters = list(map(" ".join, zip(self._types, self.parameters)))
        if scratch and not kernel:
            parameters.append("ptr noalias %scratch")
            head.append(f"%spare = getelementptr i8, ptr %scratch, i64 {on_heap}")
        for name, (base, offset) in self._slots.items():
            head.append(f"{name} = getelementptr i8, ptr {base}, i64 {offset}")
        body, signature = "\n".join([*head, *self._lines, "ret void"]), ", ".join(parameters)
        digest = hashlib.sha256((signature + body).encode()).hexdigest()[:20]
        symbol = f"sm9_{self._label}_{digest}"
        return Routine(
            symbol,
            f"define {convention} void @{symbol}({signature}) noinline nounwind {{\n{body}\n}}",
            f"declare void @{symbol}({signature}) nounwind",
            tuple(self._callees.values()),
            frozenset(self.preamble),
            scratch,
        )


def _alignment(type: str) -> int:
    return {"i8": 1, "i32": 4}.get(type, 4 if type.endswith("i32>") else 8)


class Emitter:
    """Writes routines for one kind of hardware, and remembers those it has written."""

    function: Function
    """The innermost function being written."""

    def __init__(self, *, on_cpu: bool = True) -> None:
        self._on_cpu = on_cpu
        self._routines: dict[Hashable, tuple[Routine, Any]] = {}
        self.function = Function("none", [])

    def define(
        self,
        key: Hashable,
        label: str,
        parameters: Sequence[str],
        write: Callable[..., Any],
        **finishing: Any,
    ) -> tuple[Routine, Any]:
        """Return the routine for a key and what `write(*parameters)` returned, writing it once."""
        if key not in self._routines:
            outer = self.function
            inner = self.function = Function(label, parameters, self._on_cpu)
            try:
                result = write(*inner.parameters)
            finally:
                self.function = outer
            self._routines[key] = inner.finish(**finishing), result
        return self._routines[key]

    def call(self, key: Hashable, write: Callable[..., Any], *places: Place) -> None:
        """Call the routine that `write` writes on places. Its key starts with its label."""
        label = key[0] if isinstance(key, tuple) else key
        routine, _ = self.define(
            key, str(label), ["ptr"] * len(places), lambda *p: write(*map(Place, p))
        )
        self.function.call(routine, *places)

    def opaque(self, word: str) -> str:
        """Hide from LLVM that a 64-bit word is a mask, or it may bring back the branch."""
        if not self._on_cpu:
            return word
        return self.function.value(f'call i64 asm "", "=r,0"(i64 {word}) nounwind memory(none)')
