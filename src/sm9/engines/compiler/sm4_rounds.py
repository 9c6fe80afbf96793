"""SM4 (GB/T 32907) and its key schedule on AES instructions, with no table in memory.

SM4's S-box is A(A(x)⁻¹) for an affine map A, and AES's is B(x⁻¹), in two fields of 256 elements.
With φ the isomorphism between them, S(x) = G(AES(M·x + c)), where M·x + c = φ(A(x)) and
G = A∘φ⁻¹∘B⁻¹. Every byte of the state and of the keys is kept as M·x, so a round is

    x4 = x0 + M·L·G(AES(x1 + x2 + x3 + k + c)).

L commutes with rotations, so M·L·G is a sum of four maps of bytes, each rotated by whole bytes.
An affine map of bytes is two look-ups of a nibble, in registers.
"""

import functools
import operator
from collections.abc import Callable, Sequence

from sm9.engines.compiler.vector_ir import BLOCK, Builder, Word, row, transpose

KEYS_BYTES = 128
GROUP_BYTES = 1024
"""`encipher_group` works in a buffer of this size."""

_SM4_MODULUS, _AES_MODULUS = 0x1F5, 0x11B
_FK = bytes.fromhex("a3b1bac656aa3350677d9197b27022dc")
_CK = bytes(7 * i % 256 for i in range(128))
_ROUND_ROTATIONS, _KEY_ROTATIONS = (0, 2, 10, 18, 24), (0, 13, 23)
_ROWS_AT_ONCE = 2  # Independent instructions, which hide each other's latency.


def _rotations(x: int, counts: Sequence[int], bits: int) -> int:
    turned = ((x << n | x >> (bits - n)) % (1 << bits) for n in counts)
    return functools.reduce(operator.xor, turned)


def _times_in_aes(a: int, b: int) -> int:
    product = 0
    while b:
        product ^= a * (b & 1)
        a, b = (a << 1) ^ (_AES_MODULUS * (a >> 7)), b >> 1
    return product


def _evaluate_in_aes(polynomial: int, x: int) -> int:
    value = 0
    for bit in f"{polynomial:b}":
        value = _times_in_aes(value, x) ^ int(bit)
    return value


@functools.cache
def _maps() -> tuple[bytes, int, bytes]:
    """Return M, c and G."""
    a = [_rotations(x, (0, 1, 3, 6, 7), 8) ^ 0xD3 for x in range(256)]
    b = [_rotations(x, range(5), 8) ^ 0x63 for x in range(256)]
    root = next(x for x in range(256) if _evaluate_in_aes(_SM4_MODULUS, x) == 0)
    phi = [_evaluate_in_aes(x, root) for x in range(256)]
    c = phi[a[0]]
    return bytes(phi[y] ^ c for y in a), c, bytes(a[phi.index(b.index(y))] for y in range(256))


def _affine(b: Builder, image: Callable[[int], int], x: Word) -> Word:
    low = b.look_up([image(i) for i in range(16)], x & 0x0F0F0F0F)
    return low ^ b.look_up([image(i << 4) ^ image(0) for i in range(16)], (x >> 4) & 0x0F0F0F0F)


def _enter(b: Builder, x: Word) -> Word:
    return _affine(b, _maps()[0].__getitem__, x)


def _leave(b: Builder, x: Word) -> Word:
    return _affine(b, _maps()[0].index, x)


def _round(b: Builder, rotations: Sequence[int], words: Sequence[Word], key: Word) -> Word:
    """Words stay big-endian, so a rotation to the left moves bytes to lower addresses."""
    m, _, g = _maps()
    x0, x1, x2, x3 = words
    y = b.aes_substitute(key ^ x1 ^ x2 ^ x3)

    def part(turn: int) -> Word:
        return _affine(b, lambda v: m[_rotations(g[v], rotations, 32) >> 8 * turn & 255], y)

    if rotations == _ROUND_ROTATIONS:  # Two of its four maps give the other two.
        first, second = part(0), part(1)
        parts = [first, second, second, first ^ second]
    else:
        parts = list(map(part, range(4)))
    # ShiftRows took byte r of each word from r words further on. The same moves undo that.
    moves = [
        [4 * ((word - (i + turn) % 4) % 4) + (i + turn) % 4 for word in range(4) for i in range(4)]
        for turn in range(4)
    ]
    t0, t1, t2, t3 = map(Word.move_bytes, parts, moves)
    return (x0 ^ t0) ^ (t1 ^ t2) ^ t3


def _serial_rounds(
    b: Builder, rotations: Sequence[int], block: Word, keys: Word, made: Word | None = None
) -> Word:
    """Run 32 rounds on one block, in registers. Store each round's word, plus c, at `made`."""

    def turn(index: str, *names: str) -> list[str]:
        words, offset = [Word(b, BLOCK, name) for name in names], Word(b, "i64", index) * 4
        new = _round(b, rotations, words, (keys + offset).load("i32").spread(1))
        if made is not None:
            (made + offset).store(new.shuffle(new, [0]) ^ _maps()[1] * 0x01010101)
        return [*names[1:], new.name]

    state = _enter(b, block)
    first = [(BLOCK, state.shuffle(state, [i] * 4).name) for i in range(4)]
    last = [Word(b, BLOCK, name) for name in b.function.loop(32, first, turn)]
    return _leave(b, transpose(last[::-1])[0])


def expand_key(b: Builder, keys: Word, key: Word) -> None:
    m, c, _ = _maps()
    for i in range(0, KEYS_BYTES, 16):
        (keys + i).store(b.table([m[x] ^ c for x in _CK[i : i + 16]], 1))
    _serial_rounds(b, _KEY_ROTATIONS, key.load(BLOCK) ^ b.table(_FK, 1), keys, made=keys)


def reverse_keys(b: Builder, keys: Word) -> None:
    """Turn the keys for encrypting into those for decrypting."""
    words = keys.load(row(KEYS_BYTES // 16))
    keys.store(words.shuffle(words, range(31, -1, -1)))


def encipher_block(b: Builder, keys: Word, block: Word) -> None:
    block.store(_serial_rounds(b, _ROUND_ROTATIONS, block.load(BLOCK), keys))


def encipher_group(b: Builder, keys: Word, group: Word, size: Word) -> None:
    """Encipher the first `size` bytes of a group, and perhaps more, in place.

    Each four rows are transposed, so that a row holds the same word of many blocks.
    """
    blocks = _ROWS_AT_ONCE * b.instructions.blocks
    type, stride = row(blocks), 16 * blocks

    def convert(change: Callable[[Builder, Word], Word], order: Sequence[int]) -> None:
        with b.steps(group, group + size, 4 * stride) as rows:
            words = transpose([(rows + stride * i).load(type) for i in order])
            for i, word in enumerate(words):
                (rows + stride * i).store(change(b, word))

    convert(_enter, range(4))
    with b.steps(0, 32) as number:
        key = (keys + number * 4).load("i32").spread(blocks)
        offsets = [((number + i) & 3) * stride for i in range(4)]
        with b.steps(group, group + size, 4 * stride) as rows:
            words = [(rows + offset).load(type) for offset in offsets]
            (rows + offsets[0]).store(_round(b, _ROUND_ROTATIONS, words, key))
    convert(_leave, range(3, -1, -1))
