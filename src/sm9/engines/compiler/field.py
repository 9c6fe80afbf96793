"""Symbolic prime fields, on whose values the library's formulas run unchanged.

A value is a sum of stored numbers with small coefficients. Adding and scaling only edit that sum.
Code is emitted when a value is multiplied, reduced by `% p` or passed on, so a sum of products
costs one reduction, and terms that cancel cost nothing.

A field passes its values to subroutines, and reads and writes them as bytes.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sm9.engines.compiler.integers import Integer
from sm9.engines.compiler.ir import Emitter, FrameSlot, Place
from sm9.engines.compiler.limbs.base import Bound, Limbs, Number, Summands
from sm9.fields.prime import Q, invert_all

_SMALL = 16
_WINDOW = 4


class Value:
    """A field element, as stored numbers and their coefficients."""

    def __init__(self, field: "Field", terms: dict[Number, int]) -> None:
        self.field = field
        self._terms = {number: factor for number, factor in terms.items() if factor}
        self._reduced: Number | None = None
        self._operand: Number | None = None

    def _part(self, wide: bool) -> Summands:
        return [term for term in self._terms.items() if term[0].bound.wide == wide]

    def _single(self) -> Number | None:
        return next(iter(self._terms)) if list(self._terms.values()) == [1] else None

    def __add__(self, other: Any) -> "Value":
        terms = dict(self._terms)
        for number, factor in self.field.value(other)._terms.items():
            terms[number] = terms.get(number, 0) + factor
        return Value(self.field, terms)

    def __sub__(self, other: Any) -> "Value":
        return self + -other

    def __neg__(self) -> "Value":
        return self * -1

    def __mul__(self, other: Any) -> "Value":
        if not isinstance(other, Value) and abs(other) <= _SMALL:
            return Value(self.field, {n: c * int(other) for n, c in self._terms.items()})
        limbs, factors = self.field.limbs, (self.operand(), self.field.value(other).operand())
        return self.field.value(limbs.multiply(limbs.allocate(wide=True), *factors))

    __radd__, __rmul__ = __add__, __mul__

    def __mod__(self, p: Any) -> "Value":
        if p != self.field.limbs.p:
            raise ValueError("a value was reduced by another field's prime")
        return self.field.value(self.reduced())

    def __pow__(self, exponent: int, p: Any) -> "Value":
        """Raise to a public exponent, or with -1 invert, taking 0 to 0."""
        return self.call(_inverse, self % p) if exponent == -1 else _power(self % p, int(exponent))

    def __bool__(self) -> bool:
        raise TypeError("a compiled formula may not branch on a value")

    def call(self, formula: Callable[..., Any], *arguments: Any) -> Any:
        return self.field.call(formula, *arguments)

    def move(self, number: Number, copy: Number) -> Number:
        """If this value is just `number`, make it refer to `copy` from now on. Return `copy`."""
        if self._single() is number:
            self._terms = {copy: 1}
        return copy

    def reduced(self, out: Place | None = None) -> Number:
        """Return this value within the reduced bound; new code writes it to `out`, if given."""
        limbs, single = self.field.limbs, self._single()
        if single is not None and single.bound == limbs.reduced:
            return single
        if self._reduced is None:
            wide, narrow = self._part(True), self._part(False)
            out = out or limbs.allocate()
            if wide:
                self._reduced = limbs.reduce(out, wide, narrow)
            else:
                self._reduced = limbs.normalise(out, narrow) if narrow else limbs.constant(out, 0)
        return self._reduced

    def operand(self) -> Number:
        """Return this value as one number that is fit to multiply."""
        if self._operand is None:
            self._operand = self.argument(None, last=True)
        return self._operand

    def argument(self, out: Place | None, last: bool = False) -> Number:
        """Return this value as one narrow number, with as little reduction as will do."""
        limbs = self.field.limbs
        if self._reduced is not None or self._part(True) or not self._terms:
            return self.reduced(out)
        return self._single() or limbs.operand(out or limbs.allocate(), self._part(False), last)

    def result(self) -> Number:
        """Return this value as one number, which stays wide if it is a sum of products."""
        limbs = self.field.limbs
        if self._part(False) or not self._terms:
            return self.reduced()
        return self._single() or limbs.add_wide(limbs.allocate(wide=True), self._part(True))


def _inverse(x: Value) -> Value:
    field, limbs = x.field, x.field.limbs
    plain = limbs.invert(limbs.allocate(), x.reduced())
    if plain is not None:
        return field.value(plain) * limbs.radix**2 % limbs.p  # From 1/(xR) to R/x.
    return _power(x, limbs.p - 2)  # Fermat


def _power(x: Value, exponent: int) -> Value:
    """Raise to a positive, public exponent, by fixed windows."""
    field, powers = x.field, [x]
    while len(powers) < (1 << _WINDOW) - 1:
        powers.append(field.product(powers[-1], x))
    digits = [(exponent >> i) & len(powers) for i in range(0, exponent.bit_length(), _WINDOW)]
    total = powers[digits.pop() - 1]
    for digit in reversed(digits):
        for _ in range(_WINDOW):
            total = field.product(total, total)
        if digit:
            total = field.product(total, powers[digit - 1])
    return total


def leaves(tree: Any) -> list[Any]:
    """Return the field elements in nested tuples, in order."""
    return [x for part in tree for x in leaves(part)] if isinstance(tree, tuple) else [tree]


def shape_of(tree: Any) -> Any:
    """Return the nesting of a point or a tower element, without its field elements."""
    return (type(tree), *map(shape_of, tree)) if isinstance(tree, tuple) else None


def build(shape: Any, values: Iterator[Any]) -> Any:
    """Put values into nested tuples: the reverse of `leaves`."""
    return next(values) if shape is None else shape[0]([build(s, values) for s in shape[1:]])


def leaf_count(shape: Any) -> int:
    return 1 if shape is None else sum(map(leaf_count, shape[1:]))


class Field:
    """Makes the values of one prime field, and turns formulas on them into subroutines."""

    def __init__(self, limbs: Limbs) -> None:
        self.limbs = limbs
        self.emitter = limbs.emitter

    def value(self, source: Any) -> Value:
        """Return a value, a stored number or an integer constant as a value."""
        if isinstance(source, Value):
            return source
        if not isinstance(source, Number):
            limbs = self.limbs
            source = limbs.constant(limbs.allocate(), int(source) * limbs.radix % limbs.p)
        return Value(self, {source: 1})

    def _lay_out(self, place: Place, bounds: Sequence[Bound]) -> list[Number]:
        numbers = []
        for bound in bounds:
            numbers.append(Number(place, bound))
            place = place.at(self.limbs.size(bound.wide))
        return numbers

    def _follow(self, numbers: Sequence[Number]) -> bool:
        """Say whether these numbers lie one after another."""
        laid_out = self._lay_out(numbers[0].place, [number.bound for number in numbers])
        return all(a.place == b.place for a, b in zip(numbers, laid_out))

    def _contiguous(self, tree: Any) -> list[Number]:
        """Put an argument's leaves next to one another, unless they already are."""
        values, size = list(map(self.value, leaves(tree))), self.limbs.narrow_size
        ready = [n for value in values if (n := value._single()) and not n.bound.wide]
        if len(ready) == len(values) and self._follow(ready):
            return ready
        block, numbers = self.emitter.function.allocate(size * len(values)), []
        for i, value in enumerate(values):
            out = block.at(size * i)
            number = value.argument(out)
            if number.place != out:
                number = value.move(number, self.limbs.copy(out, number))
            numbers.append(number)
        return numbers

    def _deliver(self, out: Place, numbers: list[Number]) -> None:
        """Put results at `out`, by moving a slot that holds only them, or else by copying."""
        targets = self._lay_out(out, [number.bound for number in numbers])
        moved: set[int] = set()
        for i, number in enumerate(numbers):
            slot = number.place.base
            if i not in moved and isinstance(slot, FrameSlot) and number.place.offset == 0:
                run = [n for n in numbers[i:] if n.place.base is slot]
                fills = sum(self.limbs.size(n.bound.wide) for n in run) > slot.size - 32
                whole = fills and run == numbers[i : i + len(run)] and self._follow(run)
                if whole and self.emitter.function.relocate(slot, targets[i].place):
                    moved.update(range(i, i + len(run)))
            if i not in moved:
                self.limbs.copy(targets[i].place, number)

    def call(
        self,
        formula: Callable[..., Any],
        *arguments: Any,
        places: Sequence[Place] = (),
        **constants: Any,
    ) -> Any:
        """Run a formula as a subroutine, which is compiled once for each set of bounds.

        It gets the values in `arguments`, then any `places` to read from, then the constants.
        """
        inputs = [self._contiguous(argument) for argument in arguments]
        shapes = tuple(map(shape_of, arguments))
        bounds = tuple(tuple(number.bound for number in numbers) for numbers in inputs)

        def write(out: str, *pointers: str) -> tuple[Any, list[Bound]]:
            parameters = [
                build(shape, map(self.value, self._lay_out(Place(pointer), own_bounds)))
                for shape, pointer, own_bounds in zip(shapes, pointers, bounds)
            ]
            result = formula(*parameters, *map(Place, pointers[len(inputs) :]), **constants)
            numbers = [self.value(leaf).result() for leaf in leaves(result)]
            self._deliver(Place(out), numbers)
            return shape_of(result), [number.bound for number in numbers]

        key = self, formula, shapes, bounds, len(places), *constants.items()
        sources = [*(numbers[0].place for numbers in inputs), *places]
        routine, (shape, results) = self.emitter.define(
            key, formula.__name__.strip("_"), ["ptr"] * (1 + len(sources)), write
        )
        out = self.emitter.function.allocate(sum(self.limbs.size(b.wide) for b in results))
        self.emitter.function.call(routine, out, *sources)
        return build(shape, map(self.value, self._lay_out(out, results)))

    def subroutine(self, formula: Callable[..., Any]) -> Callable[..., Any]:
        return functools.partial(self.call, formula)

    def _product(self, x: Any, y: Any) -> Any:
        return x * y % self.limbs.p

    def product(self, x: Any, y: Any) -> Any:
        """Multiply and reduce by a call, which keeps a long run of products short."""
        return self.call(self._product, x, y)

    def invert_all(self, values: Sequence[Any]) -> list[Any]:
        return invert_all(values, self.limbs.p, self.product)

    def _reduced(self, tree: Any) -> list[Number]:
        return [self.value(leaf).reduced() for leaf in leaves(tree)]

    def if_zero(self, test: Any, then: Any, otherwise: Any) -> Any:
        """Return `then` where all of `test` is zero and `otherwise` elsewhere, with no branch."""
        chosen, others = self._reduced(then), self._reduced(otherwise)
        for number in self._reduced(test):
            outs = [self.limbs.allocate() for _ in chosen]
            chosen = self.limbs.if_zero(outs, number, list(zip(chosen, others)))
        return build(shape_of(otherwise), map(self.value, chosen))

    def decode(self, places: Sequence[Place]) -> Value:
        """Read any 32-byte big-endian number from each lane's place."""
        limbs = self.limbs

        def write(out: Place, *sources: Place) -> None:
            integers = [Integer.load(self.emitter, source, 256).cast(256) for source in sources]
            plain = self.value(limbs.from_integers(limbs.allocate(), integers))
            (plain * limbs.radix).reduced(out)

        out = limbs.allocate()
        self.emitter.call(("decode", self), write, out, *places)
        return self.value(Number(out, limbs.reduced))

    def encode(self, places: Sequence[Place], value: Any) -> None:
        """Write a value below p, big-endian, to each lane's place."""
        limbs = self.limbs

        def write(source: Place, *targets: Place) -> None:
            # Reducing a narrow number divides it by R and leaves it in [0, 2p).
            plain = self.value(Number(source, limbs.reduced)) * pow(limbs.radix, -1, limbs.p)
            for target, name in zip(targets, limbs.to_integers(plain.reduced())):
                over = Integer(self.emitter, name, 256, 0, (1 << 256) - 1) - limbs.p
                (over + ((over >> 256) & limbs.p)).store(target, 256)

        self.emitter.call(("encode", self), write, self.value(value).reduced().place, *places)

    def scatter(self, places: Sequence[Place], tree: Any) -> None:
        """Write a table entry in stored form."""
        numbers = self._contiguous(tuple(map(self.value, self._reduced(tree))))

        def write(source: Place, *targets: Place) -> None:
            self.limbs.scatter(targets, self._lay_out(source, [n.bound for n in numbers]))

        self.emitter.call(("store", self, len(numbers)), write, numbers[0].place, *places)

    def gather(self, places: Sequence[Place], shape: Any) -> Any:
        """Read a table entry that `scatter` wrote."""
        return build(shape, map(self.value, self.limbs.gather(places, leaf_count(shape))))


@dataclass(eq=False)
class Backend:
    """A limb layer, with the routines written for it so far. It is for one thread at a time."""

    name: str
    limbs: Callable[[Emitter, int], Limbs]
    widths: tuple[int, int] = 7, 6
    """Those of tables on a curve and in GT. They balance reading whole rows against additions."""
    chain_threshold: float = 32
    """From this many terms on, Pippenger's method on one lane beats separate multiples here."""
    gpu: bool = False
    """A GPU indexes its tables directly, as GAPS does; a CPU scans them under masks."""
    target: Callable[["Backend"], Any] | None = None
    """Makes the symbolic Fq12, if that is not twelve numbers of the limb layer."""

    def __post_init__(self) -> None:
        self.emitter = Emitter(on_cpu=not self.gpu)
        self._fields: dict[int, Field] = {}
        self.lanes = self.field(Q).limbs.lanes
        self.stored_size = self.field(Q).limbs.stored_size

    def field(self, p: int) -> Field:
        if p not in self._fields:
            self._fields[p] = Field(self.limbs(self.emitter, int(p)))
        return self._fields[p]
