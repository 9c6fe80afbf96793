"""Table look-ups whose addresses do not depend on the digit."""

import functools

from sm9.engines.compiler.backend import Backend
from sm9.engines.compiler.integers import Integer
from sm9.engines.compiler.ir import Place

_PIECES_AT_ONCE = 12  # Of 32 bytes each: what fits the vector registers.


def _write(backend: Backend, size: int, count: int, out: Place, table: Place, at: Place) -> None:
    emitter = backend.emitter
    f = emitter.function
    digit = Integer.load(emitter, at, 64, big_endian=False) & 2 * count - 1
    negative = (digit - count) >> 63
    index = (digit ^ negative & count - 1) & count - 1
    f.store(
        f"i{8 * backend.stored_size}", (negative & 1).cast(8 * backend.stored_size), out.at(size)
    )
    if backend.gpu:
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


def look_up(backend: Backend, table: Place, size: int, count: int, digit: Place) -> Place:
    """Fetch the entry for a signed digit in [0, 2·count) from `count` entries of `size` bytes.

    After the entry comes one more stored number, which is non-zero if the digit is negative.
    """
    out = backend.emitter.function.allocate(size + backend.stored_size)
    write = functools.partial(_write, backend, size, count)
    backend.emitter.call(("look_up", size, count), write, out, table, digit)
    return out
