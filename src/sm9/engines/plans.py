"""A plan: what a protocol computes for one item, as one flat function that calls the kernels.

A protocol is written for columns, and on a column of one its layers cost as much as a small kernel.
So once it is called often, it is run on stand-ins, which write down each step as a line of Python.

A plan holds no key and no table. It starts by checking what the protocol's branches assumed of the
row, and each step looks for its own table. Where either fails, the protocol or the engine runs as
it would have with no plan.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, cast

from sm9.engines.compiled import SUMS, CompiledEngine
from sm9.engines.compiler import programs
from sm9.engines.compiler.kernels import SHARED, Program
from sm9.engines.compiler.programs import NO_TABLE
from sm9.engines.elements import GT, Base, Space
from sm9.engines.interface import Compute, Plan
from sm9.engines.loader import HostLaunch, Kernel, wrong_size
from sm9.engines.stand_ins import Given, Source, UnusualRow, Value


def _launch(source: Source, kernel: Kernel, inputs: Sequence[Any], result: Value) -> str:
    """Check the sizes of a kernel's inputs, and return the statement that runs it."""
    for value, size in zip(inputs, kernel.spec.inputs, strict=True):
        if size != SHARED and getattr(value, "_size", None) != size:
            source.add(f"if len({source.write(value)}) != {size}: raise wrong_size()")
    launch, result._size = cast(HostLaunch, kernel.launch), kernel.spec.output
    out = Value(source, f"out := {source.write(launch.for_one)}()")
    call = source.call(source.write(launch.function), [Value(source, "1"), out, *inputs])
    return f"{call}; {result._name} = out[:{result._size}]"


class _RecordedKernel(NamedTuple):
    source: Source
    kernel: Kernel

    def run(self, *columns: Sequence[Any]) -> list[Value]:
        source, inputs = self.source, [value for (value,) in columns]
        result = Value(source, source.new_name())
        source.add(_launch(source, self.kernel, inputs, result))
        return [result]


def _left_to_the_engine(name: str, on_columns: bool) -> Callable[..., Any]:
    def method(self: _Recorder, *arguments: Any) -> Any:
        call = self.source.call(f"engine.{name}", arguments)
        return [self.source.assign(f"{call}[0]")] if on_columns else self.source.assign(call)

    return method


def _only(bases: Any) -> Any:
    return bases if isinstance(bases, Base | Value) else bases[0]


def _space_of(base: Any) -> Space:
    return base.space if isinstance(base, Base) else base._space


class _TableOf(NamedTuple):
    """The input of a kernel that is a fixed element's table, or its lines."""

    base: Any
    kind: str
    width: int
    """NO_TABLE stands for the element itself, for as long as it has no table."""


class _Recorder(CompiledEngine):
    """Stands for an engine. The methods that it inherits only pick a kernel and run it."""

    def __init__(self, engine: CompiledEngine, source: Source) -> None:
        self._engine, self.source = engine, source

    def kernel(self, make: Any, /, *settings: Any, **_: Any) -> Any:
        return _RecordedKernel(self.source, self._engine.kernel(make, *settings))

    def draw(self, order: object, count: int) -> list[Value]:
        return [self.source.assign(f"{self.source.call('draw', (order, count))}[0]")]

    def each(self, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        (arguments,) = zip(*columns)
        return [self.source.assign(self.source.call(self.source.write(function), arguments))]

    def concatenate(self, *columns: Sequence[Any]) -> list[Any]:
        return [functools.reduce(operator.add, [value for (value,) in columns])]

    sm3, kdf = _left_to_the_engine("sm3", True), _left_to_the_engine("kdf", True)
    hash_to_scalar = _left_to_the_engine("hash_to_scalar", True)
    xor = _left_to_the_engine("xor", False)
    encrypt_gcm = _left_to_the_engine("encrypt_gcm", False)
    decrypt_gcm = _left_to_the_engine("decrypt_gcm", False)

    def master_pairing(self, publics: Sequence[Any]) -> list[Any]:
        public = self.source.write(_only(publics))
        g = self.source.assign(f"{public}.g or engine.master_pairing([{public}])[0]")
        g._space = GT
        return [g]

    def _find(self, wanted: _TableOf, kernel: Kernel) -> tuple[str, Value]:
        """Return a test that counts one use of an element, and then the kernel's input."""
        source, contents = self.source, self.source.new_name()
        base, space = source.write(wanted.base), source.write(_space_of(wanted.base))
        if wanted.width == NO_TABLE:
            test = f"{base}.space is {space} and engine._table_slot({base}).use(1) is None"
            return test, Value(source, f"{base}.value")
        test = (
            f"{base}.space is {space} and (slot := {base}.{wanted.kind}.get(engine)) "
            f"and (table := slot.use_if_built(1)) and table.width == {wanted.width} "
            f"and ({contents} := table.contents)[0] is {source.write(kernel.form)}"
        )
        return test, Value(source, f"{contents}[1]")

    def _from_tables(self, ways: dict[Program, Sequence[Any]], otherwise: str) -> list[Any]:
        """Run the first kernel that is loaded and finds its tables, or else make another call."""
        source, branches = self.source, []
        result = Value(source, source.new_name())
        for program, inputs in ways.items():
            if kernel := self._engine._kernels.get(program):
                found = [self._find(x, kernel) if type(x) is _TableOf else ("", x) for x in inputs]
                tests, arguments = zip(*found)
                condition = " and ".join(filter(None, tests))
                branches.append(f"if {condition}: {_launch(source, kernel, arguments, result)}")
        for i, branch in enumerate(branches):
            source.add(f"el{branch}" if i else branch)
        source.add(f"{'else: ' if branches else ''}({result._name},) = {otherwise}")
        return [result]

    def multiply_fixed(self, bases: Any, scalars: Sequence[Any]) -> list[Any]:
        base = _only(bases)
        width = self._engine._widths[space := _space_of(base)]
        inputs = _TableOf(base, "tables", width), *scalars
        otherwise = self.source.call("engine.multiply_fixed", [base, [*scalars]])
        return self._from_tables(
            {Program(programs.multiply_fixed, (space, width)): inputs}, otherwise
        )

    def multiply_sum(
        self, p: Base, a: Sequence[Any], q: Any, b: Sequence[Any], public: bool = False
    ) -> list[Any]:
        width, q = self._engine._widths[p.space], _only(q)
        ways: dict[Program, Sequence[Any]] = {}
        for other in width, NO_TABLE:  # A verifier often meets a key only once.
            inputs = _TableOf(p, "tables", width), *a, _TableOf(q, "tables", other), *b
            ways[Program(SUMS[public], (p.space, width, other))] = inputs
        otherwise = self.source.call("engine.multiply_sum", [p, [*a], q, [*b], public])
        return self._from_tables(ways, otherwise)

    def pair(self, *terms: tuple[Sequence[Any], Any]) -> list[Any]:
        pairs = [([*points], _only(bases)) for points, bases in terms]
        inputs = [value for (p,), q in pairs for value in (p, _TableOf(q, "lines", 1))]
        otherwise = self.source.call("engine.pair", pairs)
        return self._from_tables({Program(programs.pair, (len(terms), 0, True)): inputs}, otherwise)


def record(
    engine: CompiledEngine, compute: Compute, example: object, options: object
) -> Plan | None:
    """Return a protocol's plan, from a row that it has just computed, unless that is unusual."""

    def unplanned(row: object, draw: object) -> object:
        (computed,) = compute(engine, [row], options, draw)
        return computed

    source = Source(engine=engine, unplanned=unplanned, wrong_size=wrong_size)
    recorder = source.recorder = _Recorder(engine, source)
    try:
        (result,) = compute(recorder, [Given(source, "row", example)], options, recorder.draw)
    except UnusualRow:
        return None
    lines = [*source.head, *source.body, f"return {source.write(result)}"]
    text = "\n    ".join(["def plan(row, draw):", *lines])
    exec(compile(text, f"<plan of {compute.__name__}>", "exec"), source.scope)
    return source.scope["plan"]  # type: ignore[return-value]
