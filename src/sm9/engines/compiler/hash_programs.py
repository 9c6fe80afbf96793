"""SM3, the KDF, H1 and H2 as kernels, so that a GPU need not wait for the host to hash."""

import itertools
from array import array
from collections.abc import Iterable, Sequence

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


def words(numbers: Iterable[int]) -> bytes:
    return array("Q", numbers).tobytes()


def text_buffers(column: Sequence[bytes]) -> tuple[bytes, bytes]:
    """Return the directory and the text of one part for `kdf_blocks`. No buffer may be empty."""
    return words([0, *itertools.accumulate(map(len, column))]), b"".join(column) or b"\0"


def kdf_blocks(backend: Backend, parts: int) -> KernelSpec:
    """With n blocks wanted of each input Z, item i is SM3(Z[i / n] + counter (i mod n) + 1).

    The first buffer is the word n. Z is in parts, and each has a directory and a text. A directory
    holds words too: where each item starts in the text, and then the text's end.
    """
    emitter = backend.emitter

    def body(index: str, out: Places, blocks: Places, *buffers: Places) -> None:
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

        def address(buffer: Places) -> str:
            return f.value(f"ptrtoint ptr {f.address(buffer[0])} to i64")

        wanted, length = f.load("i64", blocks[0]), "0"
        item, spans = op("udiv", index, wanted), []
        for directory, text in zip(buffers[::2], buffers[1::2]):
            entry = Place(f.index(f.address(directory[0]), item, 8))
            shift = op("sub", f.load("i64", entry), length)  # From a position in Z to the text's.
            length = op("sub", f.load("i64", entry.at(8)), shift)
            spans.append((length, op("add", address(text), shift)))
        counter, whole = op("add", op("urem", index, wanted), 1), op("add", length, 4)
        padded = op("and", op("add", whole, 72), -64)
        block = f.allocate(64)

        def padded_byte(position: str) -> str:
            source = address(blocks)  # Past the end of Z, any byte will do.
            for end, origin in reversed(spans):
                source = before(position, end, op("add", origin, position), source)
            own = f.resize(f.load("i8", Place(f.value(f"inttoptr i64 {source} to ptr"))), 8, 64)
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

    return KernelSpec(32, [SHARED] * (1 + 2 * parts), body, indexed=True)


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
