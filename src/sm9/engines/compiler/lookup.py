"""Table look-ups whose addresses do not depend on the digit.

A row of m positive entries serves 2m signed digits: digit m + i is entry i, and digit m - 1 - i is
its negative. A look-up reads the whole row, and keeps one entry by masks.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from sm9.engines.compiler.field import Backend, Field, build, leaf_count, leaves
from sm9.engines.compiler.integers import Integer
from sm9.engines.compiler.ir import Place
from sm9.engines.compiler.limbs.base import Number
from sm9.engines.compiler.limbs.vectors import WORDS, Vectors

_PIECES_AT_ONCE = 12  # Of 32 bytes each: what fits the vector registers.
_NUMBERS_AT_ONCE = 2  # Of five vectors each. Every kind of entry has an even count.


class TableRow(NamedTuple):
    place: Place
    length: int
    shared: bool
    """Whether all lanes read the same stored entries. Otherwise each word is a vector."""
    public: bool = False
    """Whether its digits are public, so that a lone one may choose an address."""


def _write_scan(
    backend: Backend, size: int, row: TableRow, out: Place, table: Place, at: Place
) -> None:
    emitter, count = backend.emitter, row.length
    f = emitter.function
    digit = Integer.load(emitter, at, 64, big_endian=False) & (2 * count - 1)
    negative = (digit - count) >> 63
    index = (digit ^ (negative & (count - 1))) & (count - 1)
    f.store(
        f"i{8 * backend.stored_size}", (negative & 1).cast(8 * backend.stored_size), out.at(size)
    )
    if backend.gpu or row.public:
        entry = Place(f.index(f.address(table), index.cast(64), size))
        for start in range(0, size, 8):
            f.store("i64", f.load("i64", entry.at(start)), out.at(start))
        return

    # Each 32-bit element compares its own copy of the index, so the loop has no scalar work.
    eight = "<8 x i32>"
    wanted = f.splat(f.resize(emitter.opaque(index.cast(64)), 64, 32), 8, "i32")
    # The last piece may overlap the one before, as a stored entry need not be whole pieces.
    pieces = [min(start, size - 32) for start in range(0, size, 32)]
    passes = -(-len(pieces) // _PIECES_AT_ONCE)
    for starts in (pieces[i::passes] for i in range(passes)):

        def visit(
            position: str, numbers: str, *found: str, starts: list[int] = starts
        ) -> list[str]:
            equal = f.value(f"icmp eq {eight} {numbers}, {wanted}")
            mask = f.value(f"sext <8 x i1> {equal} to {eight}")
            entry = Place(f.index(f.address(table), position, size))
            kept = [f.value(f"and {eight} {f.load(eight, entry.at(s))}, {mask}") for s in starts]
            merged = [f.value(f"or {eight} {a}, {b}") for a, b in zip(found, kept)]
            return [f.value(f"add {eight} {numbers}, splat (i32 1)"), *merged]

        state = [(eight, "zeroinitializer")] * (1 + len(starts))
        for start, piece in zip(starts, f.loop(count, state, visit)[1:]):
            f.store(eight, piece, out.at(start))


def look_up(backend: Backend, row: TableRow, size: int, digit: Place) -> Place:
    """Fetch one digit's entry, of `size` bytes.

    After the entry comes one more stored number, which is non-zero if the digit is negative.
    """
    out = backend.emitter.function.allocate(size + backend.stored_size)
    write = functools.partial(_write_scan, backend, size, row)
    backend.emitter.call(("look_up", size, row.length, row.public), write, out, row.place, digit)
    return out


def _write_masks(limbs: Vectors, count: int, masks: Place, sign: Place, *digits: Place) -> None:
    """Write, for each entry, which lanes want it. In memory, LLVM cannot see that it is a mask."""
    f, op = limbs.function, limbs.op
    digit = op("and", limbs.collect(digits), 2 * count - 1)
    negative = op("ashr", op("sub", digit, count), 63)
    limbs.store(sign, [op("and", negative, 1), *[0] * (limbs.count - 1)])

    def visit(position: str, ahead: str) -> list[str]:
        mask = f.value(f"sext <{limbs.lanes} x i1> {op('icmp eq', ahead, 0)} to {limbs.type}")
        limbs.store(Place(f.index(f.address(masks), position, 8 * limbs.lanes)), [mask])
        return [op("sub", ahead, 1)]

    f.loop(count, [(limbs.type, op("and", op("xor", digit, negative), count - 1))], visit)


def _look_up_lanes(
    limbs: Vectors, row: TableRow, count: int, digits: Sequence[Place]
) -> list[Number]:
    """Fetch each lane's `count` numbers, and its sign, in one scan of the row."""
    word = 8 if row.shared else 8 * limbs.lanes

    def write(out: Place, entries: Place, masks: Place) -> None:
        f = limbs.function

        def visit(position: str, *found: str) -> list[str]:
            mask = limbs.limb(Place(f.index(f.address(masks), position, 8 * limbs.lanes)), 0)
            entry = Place(f.index(f.address(entries), position, count * WORDS * word))
            places = [entry.at(word * i) for i in range(len(found))]
            words = [limbs.collect([at]) if row.shared else limbs.limb(at, 0) for at in places]
            return [limbs.op("or", a, limbs.op("and", b, mask)) for a, b in zip(found, words)]

        state = [(limbs.type, "zeroinitializer")] * (_NUMBERS_AT_ONCE * WORDS)
        found = f.loop(row.length, state, visit)
        for i in range(_NUMBERS_AT_ONCE):
            limbs.store(out, limbs.unpack(found[WORDS * i : WORDS * (i + 1)]), limbs.count * i)

    call, numbers, sign = limbs.emitter.call, limbs.block(count), limbs.allocate()
    masks = limbs.function.allocate(8 * limbs.lanes * row.length)
    write_masks = functools.partial(_write_masks, limbs, row.length)
    call(("masks", row.length), write_masks, masks, sign, *digits)
    for i in range(0, count, _NUMBERS_AT_ONCE):
        key = "look_up", count, row.length, row.shared
        call(key, write, numbers[i].place, row.place.at(i * WORDS * word), masks)
    return [*numbers, Number(sign, limbs.reduced)]


def keep(field: Field, entries: Sequence[Any]) -> TableRow:
    """Make a row of entries that a kernel has just computed, so that each lane has its own."""
    limbs, size = field.limbs, field.limbs.stored_size * field.limbs.lanes
    values = leaves(tuple(entries))
    place = limbs.function.allocate(size * len(values))
    if isinstance(limbs, Vectors):

        def write(out: Place, source: Place) -> None:
            limbs.store(out, limbs.pack(limbs.load(source)))

        for i, value in enumerate(values):
            number = field.value(value).reduced()
            limbs.emitter.call("pack", write, place.at(size * i), number.place)
    else:
        for i, entry in enumerate(entries):
            field.scatter([place.at(size * len(leaves(entry)) * i)], entry)
    return TableRow(place, len(entries), shared=False)


def fetch(
    backend: Backend, field: Field, row: TableRow, shape: Any, digits: Sequence[Place]
) -> Any:
    """Return each lane's positive entry, and a value that is non-zero if its digit is negative."""
    limbs, count = field.limbs, leaf_count(shape)
    if isinstance(limbs, Vectors):
        numbers = _look_up_lanes(limbs, row, count, digits)
    else:
        found = look_up(backend, row, count * limbs.stored_size, digits[0])
        numbers = limbs.gather([found], count + 1)
    return build((tuple, shape, None), map(field.value, numbers))
