"""SM3, the KDF, H1 and H2 as one routine, on inputs of any lengths.

Lanes first take one input each, and absorb its whole blocks. What is left of an input is its
*tail*, padded to one or two blocks. Lanes then take one block of output each, whichever input it
comes from, so that many short streams and one long stream fill them alike.

On a GPU each thread runs the same routine, with one lane, on one input.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from sm9.engines.columns import words
from sm9.engines.compiler import vector_ir
from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.groups import Places
from sm9.engines.compiler.integers import Integer
from sm9.engines.compiler.ir import Emitter, Place
from sm9.engines.compiler.kernels import SHARED, KernelSpec
from sm9.engines.compiler.vector_ir import BLOCK, Builder, Word, copy, join, row, transpose
from sm9.fields.prime import N
from sm9.primitives.hashing import HASH_BYTES

LONGEST_GPU_INPUT = 2048
"""A GPU's thread joins the parts of its input in a buffer of this size."""

# Each input has a record: its state, its tail, its address, and the sizes of its whole blocks, of
# the bytes after them, and of the padded tail.
_STATE, _TAIL, _TEXT, _WHOLE, _REST, _TAIL_SIZE, _RECORD = 0, 32, 160, 168, 176, 184, 192

IV = bytes.fromhex("7380166f 4914b2b9 172442d7 da8a0600 a96f30bc 163138aa e38dee4d b0fb0e4e")
_MASK = 0xFFFFFFFF


def _rotate(x: Any, bits: int) -> Any:
    return (x << bits | x >> (32 - bits)) & _MASK


_ROUND_CONSTANTS = [_rotate(0x79CC4519 if j < 16 else 0x7A879D8A, j % 32) for j in range(64)]


def compress(state: Sequence[Any], block: Sequence[Any]) -> list[Any]:
    """Absorb sixteen 32-bit words into eight (GB/T 32905). They may be integers or symbolic."""
    w = list(block)
    a, b, c, d, e, f, g, h = state
    for j, constant in enumerate(_ROUND_CONSTANTS):
        if j >= 12:  # Each word is made when it is first needed, so that few are alive at once.
            x = w[-16] ^ w[-9] ^ _rotate(w[-3], 15)
            w.append(x ^ _rotate(x, 15) ^ _rotate(x, 23) ^ _rotate(w[-13], 7) ^ w[-6])
        if j < 16:
            ff, gg = a ^ b ^ c, e ^ f ^ g
        else:
            ff, gg = a & b | (a | b) & c, g ^ e & (f ^ g)  # majority, and e ? f : g
        turned = _rotate(a, 12)
        ss1 = _rotate((turned + constant + e) & _MASK, 7)
        tt1 = (d + (w[j] ^ w[j + 4]) + ff + (ss1 ^ turned)) & _MASK
        tt2 = (h + w[j] + gg + ss1) & _MASK
        a, b, c, d = tt1, a, _rotate(b, 9), c
        e, f, g, h = tt2 ^ _rotate(tt2, 9) ^ _rotate(tt2, 17), e, _rotate(f, 19), g
    return [old ^ new for old, new in zip(state, (a, b, c, d, e, f, g, h))]


def _load_words(addresses: list[Word], count: int) -> list[Word]:
    """Return big-endian words, with those from each address in a lane of their own."""
    if len(addresses) == 1:
        return [(addresses[0] + 4 * i).load("i32").swap_bytes() for i in range(count)]
    words = []
    for offset in range(0, 4 * count, 16):
        blocks = [(address + offset).load(BLOCK) for address in addresses]
        words += transpose([join(blocks[i::4]).swap_bytes() for i in range(4)])
    return words


def _store_words(addresses: list[Word], words: list[Word]) -> None:
    if len(addresses) == 1:
        for i, word in enumerate(words):
            (addresses[0] + 4 * i).store(word.swap_bytes())
        return
    for start in range(0, len(words), 4):
        for i, blocks in enumerate(transpose(words[start : start + 4])):
            for address, block in zip(addresses[i::4], blocks.swap_bytes().split(1)):
                (address + 4 * start).store(block)


def _absorb(b: Builder, lanes: int, pairs: Word) -> None:
    """`pairs` holds, for each lane, the addresses of its state and of its block."""
    states, blocks = ([(pairs + (16 * i + at)).load() for i in range(lanes)] for at in (0, 8))
    _store_words(states, compress(_load_words(states, 8), _load_words(blocks, 16)))


def _aim(pairs: Word, lane: Word, is_needed: Word, state: Word, block: Word, spare: Word) -> None:
    """Point a lane at its next state and block or, if it has no work, at spare memory."""
    (pairs + lane * 16).store(is_needed.choose(state, spare))
    (pairs + lane * 16 + 8).store(is_needed.choose(block, spare))


def _raise_to(address: Word, value: Word) -> None:
    """Keep the greatest value so far at an address."""
    known = address.load()
    address.store((known < value).choose(value, known))


def _begin(b: Builder, record: Word, text: Word, size: Word, counter_size: Word) -> None:
    """Fill in an input's record. Its tail is padded, with room for the KDF's counter."""
    whole, rest = size & -64, size & 63
    tail, tail_size = record + _TAIL, (rest + counter_size + 72) & -64
    record.store(join([b.table(IV[:16], 1), b.table(IV[16:], 1)]))
    tail.store(b.constant(row(8), 0))
    b.run(copy, tail, text + whole, rest)
    (tail + rest + counter_size).store(b.constant("i8", 0x80))
    (tail + tail_size - 8).store(((size + counter_size) * 8).swap_bytes())
    for at, value in (_TEXT, text), (_WHOLE, whole), (_REST, rest), (_TAIL_SIZE, tail_size):
        (record + at).store(value)


def _absorb_whole_blocks(b: Builder, lanes: int, records: Word, count: Word, longest: Word) -> None:
    pairs, spare = b.allocate(16 * lanes), b.allocate(64)
    with b.steps(0, longest & -64, 64) as offset:
        with b.steps(0, lanes) as lane:
            record = records + lane.at_most(count - 1) * _RECORD
            is_needed, block = offset < (record + _WHOLE).load(), (record + _TEXT).load() + offset
            _aim(pairs, lane, is_needed, record + _STATE, block, spare)
        b.run(_absorb, pairs, of=[lanes])


def _absorb_tails(
    b: Builder, lanes: int, out: Word, records: Word, count: Word, counters: Word
) -> None:
    """Write each record's output. Spare lanes repeat the last block, and write the same bytes."""
    pairs, second_pairs, tails = map(b.allocate, (16 * lanes, 16 * lanes, 128 * lanes))
    spare, longest = b.allocate(64), b.allocate(8)
    has_counter = counters.at_most(1)
    each = counters + 1 - has_counter
    with b.steps(0, count * each, lanes) as first:
        longest.store(b.constant("i64", 0))
        with b.steps(0, lanes) as lane:
            number = (first + lane).at_most(count * each - 1)
            item = number // each
            record, state, tail = records + item * _RECORD, out + number * 32, tails + lane * 128
            state.store((record + _STATE).load(row(2)))
            tail.store((record + _TAIL).load(row(8)))
            counter = (number - item * each + 1).cast("i32", "trunc").swap_bytes()
            (counters < 1).choose(spare, tail + (record + _REST).load()).store(counter)
            _raise_to(longest, size := (record + _TAIL_SIZE).load())
            (pairs + lane * 16).store(state)
            (pairs + lane * 16 + 8).store(tail)
            _aim(second_pairs, lane, b.constant("i64", 64) < size, state, tail + 64, spare)
        b.run(_absorb, pairs, of=[lanes])
        with b.steps(64, longest.load(), 64):
            b.run(_absorb, second_pairs, of=[lanes])


def reduce_to_range(emitter: Emitter, out: Place, blocks: Place) -> None:
    """From two KDF blocks to H1 or H2: their first 40 bytes modulo N - 1, plus 1."""
    modulus, bits = int(N) - 1, 8 * HASH_BYTES
    number = Integer.load(emitter, blocks, bits)
    # Barrett's quotient is at most one too low.
    over = number - (((number * ((1 << bits) // modulus)) >> bits) + 1) * modulus
    (over + ((over >> (bits + 1)) & modulus) + 1).store(out, 256)


def _to_scalar(b: Builder, out: Word, blocks: Word) -> None:
    reduce_to_range(b, *(Place(x.cast("ptr", "inttoptr").name) for x in (out, blocks)))


def hashes(b: Builder, on_lanes: bool, sizes: Word, out: Word, text: Word) -> None:
    """`sizes` holds the number of inputs, n, a number of scalars, and each input's length.

    The inputs are joined in `text`. Each yields its first n blocks of the KDF or, if n is 0, its
    digest. For H1 and H2, n is 2, and the first half of `out` is then overwritten by the scalars.
    """
    lanes = 4 * b.instructions.blocks if on_lanes else 1
    records, position, longest = map(b.allocate, (lanes * _RECORD, 8, 8))
    count, counters, scalars = ((sizes + 8 * i).load() for i in range(3))
    has_counter = counters.at_most(1)
    position.store(text)
    with b.steps(0, count, lanes) as first:
        taken = (count - first).at_most(lanes)
        longest.store(b.constant("i64", 0))
        with b.steps(0, taken) as i:
            start, size = position.load(), (sizes + (first + i + 3) * 8).load()
            b.run(_begin, records + i * _RECORD, start, size, has_counter * 4)
            position.store(start + size)
            _raise_to(longest, size)
        b.run(_absorb_whole_blocks, records, taken, longest.load(), of=[lanes])
        here = out + first * (counters + 1 - has_counter) * 32
        b.run(_absorb_tails, here, records, taken, counters, of=[lanes])
    with b.steps(0, scalars) as i:
        b.run(_to_scalar, out + i * 32, out + i * 64)


def text_buffers(column: Sequence[bytes]) -> tuple[bytes, bytes]:
    """Return the directory and the text of one part for `hash_parts`. No buffer may be empty."""
    return words([0, *accumulate(map(len, column))]), b"".join(column) or b"\0"


def _append(b: Builder, item: Word, sizes: Word, joined: Word, directory: Word, text: Word) -> None:
    start, end = ((directory + (item + i) * 8).load() for i in range(2))
    length = (sizes + 24).load()
    b.run(copy, joined + length, text + start, end - start)
    (sizes + 24).store(length + end - start)


def _hash_item(b: Builder, item: Word, sizes: Word, joined: Word, out: Word, wanted: Word) -> None:
    blocks, scalars, both = wanted.load(), (wanted + 8).load(), b.allocate(64)
    for i, value in enumerate([b.constant("i64", 1), blocks, scalars]):
        (sizes + 8 * i).store(value)
    b.run(hashes, sizes, (scalars < 1).choose(out + item * blocks * 32, both), joined, of=[False])
    b.run(copy, out + item * 32, both, scalars * 32)


def hash_parts(backend: Backend, parts: int) -> KernelSpec:
    """`hashes` as a GPU's kernel, for inputs whose parts lie in separate buffers.

    The first buffer holds two words: n and 0 for n blocks of the KDF, or 2 and 1 for H1 or H2. Then
    each part has a directory and a text. A directory holds words too: where each item starts in the
    text, and then the text's end. The caller sets the output's size, as it depends on n.
    """

    def body(item: str, out: Places, wanted: Places, *buffers: Places) -> None:
        f, b = backend.emitter.function, Builder(vector_ir.Instructions("gpu", 1, 1))
        sizes, joined = f.allocate(32), f.allocate(LONGEST_GPU_INPUT)

        def call(write: Callable[..., None], *others: Places) -> None:
            places = sizes, joined, *(place for (place,) in others)
            addresses = [f.value(f"ptrtoint ptr {f.address(place)} to i64") for place in places]
            f.call(b.routine(write), *(f"i64 {word}" for word in (item, *addresses)))

        f.store("i64", 0, sizes.at(24))
        for directory, text in zip(buffers[::2], buffers[1::2]):
            call(_append, directory, text)
        call(_hash_item, out, wanted)

    return KernelSpec(SHARED, [SHARED] * (1 + 2 * parts), body, indexed=True)
