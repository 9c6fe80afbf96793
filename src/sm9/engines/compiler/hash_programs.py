"""SM3, the KDF, H1 and H2 as kernels, so that a GPU need not wait for the host to hash."""

import itertools
from array import array
from collections.abc import Sequence

from sm9.engines.compiler.field import Backend
from sm9.engines.compiler.groups import Places
from sm9.engines.compiler.integers import Integer
from sm9.engines.compiler.ir import Emitter, Place
from sm9.engines.compiler.kernels import SHARED, KernelSpec
from sm9.fields.prime import N
from sm9.primitives.hashing import HASH_BYTES
from sm9.primitives.sm3_python import IV, compress


def _absorb(emitter: Emitter, state: Place, block: Place) -> None:
    def write(state: Place, block: Place) -> None:
        before, words = (
            [Integer.load(emitter, place.at(4 * i), 32) for i in range(count)]
            for place, count in ((state, 8), (block, 16))
        )
        for i, word in enumerate(compress(before, words)):
            word.store(state.at(4 * i), 32)

    emitter.call("sm3", write, state, block)


def kdf_buffers(blocks: int, *parts: Sequence[bytes]) -> tuple[bytes, bytes]:
    """Return the directory and the text that `kdf_blocks` takes, for inputs in parts."""
    pieces = list(itertools.chain.from_iterable(zip(*parts)))
    ends = list(itertools.accumulate(map(len, pieces)))[len(parts) - 1 :: len(parts)]
    return array("Q", [blocks, 0, *ends]).tobytes(), b"".join(pieces)


def kdf_blocks(backend: Backend) -> KernelSpec:
    """With n blocks wanted of each input Z, item i is SM3(Z[i / n] + counter (i mod n) + 1).

    The directory holds 64-bit words: n, then where each input starts in the text, then its end.
    No input is empty.
    """
    emitter = backend.emitter

    def body(index: str, out: Places, directory: Places, text: Places) -> None:
        f = emitter.function

        def op(opcode: str, a: object, b: object) -> str:
            return f.value(f"{opcode} i64 {a}, {b}")

        def before(position: str, limit: str, then: object, otherwise: object) -> str:
            return f.value(
                f"select i1 {op('icmp ult', position, limit)}, i64 {then}, i64 {otherwise}"
            )

        def byte_of(number: str, position: str, end: str) -> str:
            """Return the byte at `position` of a big-endian number that stops before `end`."""
            remaining = op("and", op("sub", op("sub", end, position), 1), 7)
            return op("lshr", number, op("shl", remaining, 3))

        wanted = f.load("i64", directory[0])
        entry = Place(f.index(f.address(directory[0]), op("udiv", index, wanted), 8))
        start = f.load("i64", entry.at(8))
        length = op("sub", f.load("i64", entry.at(16)), start)
        counter, whole = op("add", op("urem", index, wanted), 1), op("add", length, 4)
        padded = op("and", op("add", whole, 72), -64)
        block = f.allocate(64)

        def padded_byte(position: str) -> str:
            source = op("add", start, before(position, length, position, 0))
            own = f.resize(f.load("i8", Place(f.index(f.address(text[0]), source))), 8, 64)
            tail = byte_of(op("shl", whole, 3), position, padded)
            tail = before(position, op("sub", padded, 8), 0, tail)
            tail = before(position, op("add", whole, 1), 0x80, tail)
            tail = before(position, whole, byte_of(counter, position, whole), tail)
            return f.resize(before(position, length, own, tail), 64, 8)

        def one_block(number: str) -> list[str]:
            def fill(offset: str) -> list[str]:
                byte = padded_byte(op("add", op("shl", number, 6), offset))
                f.store("i8", byte, Place(f.index(f.address(block), offset)))
                return []

            f.loop(64, [], fill)
            _absorb(emitter, out[0], block)
            return []

        for i, word in enumerate(IV):
            f.store("i32", f.swap_bytes(str(word), 32), out[0].at(4 * i))
        f.loop(op("lshr", padded, 6), [], one_block)

    return KernelSpec(32, [SHARED, SHARED], body, indexed=True)


def reduce_to_range(emitter: Emitter, out: Place, blocks: Place) -> None:
    """From two KDF blocks to H1 or H2: their first 40 bytes modulo N - 1, plus 1."""
    modulus, bits = int(N) - 1, 8 * HASH_BYTES
    number = Integer.load(emitter, blocks, bits)
    # Barrett's quotient is at most one too low.
    over = number - (((number * ((1 << bits) // modulus)) >> bits) + 1) * modulus
    (over + ((over >> (bits + 1)) & modulus) + 1).store(out, 256)


def hash_range(backend: Backend) -> KernelSpec:
    def body(out: Places, blocks: Places) -> None:
        reduce_to_range(backend.emitter, out[0], blocks[0])

    return KernelSpec(32, [64], body)
