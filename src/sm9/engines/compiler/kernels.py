"""The frame around a program: finding an item's inputs, and running over all items."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.ir import Function, Place, Routine

SHARED = 0
"""The stride of an input that all items share."""
SCRATCH_ALIGNMENT = 64


class KernelSpec(NamedTuple):
    """A kernel: the bytes per item of its output and of each input, and its body.

    `body(out, *inputs)` gets one place for each lane of each.
    """

    output: int
    inputs: Sequence[int]
    body: Callable[..., None]
    indexed: bool = False
    """Whether the body takes the item's index before its places."""


class Program(NamedTuple):
    """A function from `programs` and its settings, which together name one kernel."""

    make: Callable[..., KernelSpec]
    settings: tuple[Any, ...] = ()

    def spec(self, backend: Backend) -> KernelSpec:
        return self.make(backend, *self.settings)

    def name(self) -> str | None:
        """Return a name that fixes the kernel, given the package's source; None if none does."""
        parts = [_describe(part) for part in (self.make, *self.settings)]
        return None if None in parts else "-".join(map(str, parts))


def _describe(part: Any) -> str | None:
    if not callable(part):
        return str(getattr(part, "name", part))
    # Only a module-level function of the package has its globals, and no closure, in the source.
    module, name = getattr(part, "__module__", ""), getattr(part, "__qualname__", "")
    own = module.startswith("sm9.") and getattr(sys.modules[module], name, None) is part
    return f"{module}.{name}" if own else None


def _one_vector(backend: Backend, program: Program) -> Routine:
    """Write (first, count, out, *inputs), which handles the items of one vector."""
    spec = program.spec(backend)
    strides = [spec.output, *spec.inputs]

    def write(first: str, count: str, *pointers: str) -> None:
        f = backend.emitter.function
        indices = [first]
        for lane in range(1, backend.lanes):
            # Lanes past the end repeat the first item, and write the same result again.
            index = f.value(f"add i64 {first}, {lane}")
            inside = f.value(f"icmp ult i64 {index}, {count}")
            indices.append(f.value(f"select i1 {inside}, i64 {index}, i64 {first}"))
        places = [
            [Place(f.index(pointer, index, stride) if stride else pointer) for index in indices]
            for pointer, stride in zip(pointers, strides)
        ]
        spec.body(*indices[: spec.indexed], *places)

    parameters = ["i64", "i64", *["ptr"] * len(strides)]
    return backend.emitter.define(program, program.make.__name__, parameters, write)[0]


def _entry(backend: Backend, program: Program, drive: Callable[..., None], kind: str) -> Routine:
    step = _one_vector(backend, program)

    def write(short_count: str, *pointers: str) -> None:
        f = backend.emitter.function
        count = f.resize(short_count, 32, 64)
        drive(f, count, lambda i: f.call(step, f"i64 {i}", f"i64 {count}", *map(Place, pointers)))

    parameters = ["i32", *["ptr"] * (1 + len(program.spec(backend).inputs))]
    key = program, kind
    return backend.emitter.define(key, "kernel", parameters, write, kernel=True, convention=kind)[0]


def cpu_kernel(backend: Backend, program: Program) -> Routine:
    """Write (count, out, *inputs), which loops over one or more items.

    After the results, `out` must have room for SCRATCH_ALIGNMENT and the routine's scratch.
    """

    def drive(f: Function, count: str, step: Callable[[str], None]) -> None:
        end = f.index(f.parameters[1], count, program.spec(backend).output)
        address = f.value(f"ptrtoint ptr {end} to i64")
        gap = f.value(f"and i64 {f.value(f'sub i64 0, {address}')}, {SCRATCH_ALIGNMENT - 1}")
        f.emit(f"%spare = getelementptr i8, ptr {end}, i64 {gap}")
        padded = f.value(f"add i64 {count}, {backend.lanes - 1}")
        vectors = f.value(f"udiv i64 {padded}, {backend.lanes}")
        f.loop(vectors, [], lambda index: step(f.value(f"mul i64 {index}, {backend.lanes}")))

    return _entry(backend, program, drive, "")


def gpu_kernel(backend: Backend, program: Program) -> Routine:
    """Write (count, out, *inputs), in which each thread handles one item."""

    def drive(f: Function, count: str, step: Callable[[str], None]) -> None:
        def register(name: str) -> str:
            f.preamble.add(f"declare i32 @llvm.nvvm.read.ptx.sreg.{name}.x()")
            return f.resize(f.value(f"call i32 @llvm.nvvm.read.ptx.sreg.{name}.x()"), 32, 64)

        start = f.value(f"mul i64 {register('ctaid')}, {register('ntid')}")
        index = f.value(f"add i64 {start}, {register('tid')}")
        inside = f.value(f"icmp ult i64 {index}, {count}")
        f.emit(f"br i1 {inside}, label %work, label %done\nwork:")
        step(index)
        f.emit("br label %done\ndone:")

    return _entry(backend, program, drive, "ptx_kernel")
