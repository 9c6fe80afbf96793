"""An engine's hashes and ciphers: on compiled kernels where it has them, and else on OpenSSL.

Hashes take columns. A cipher takes one item, since each has a key of its own.

A ciphertext may start with its IV or nonce. `stored` is then that one's length, and otherwise 0.
The engine writes or skips it, and adds or removes padding, so that no long text is copied for that.

A kernel writes straight into a new `bytes`, which nothing else has seen yet. It trusts its
lengths, so they are checked here.
"""

import hmac
import struct
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from sm9.engines import notices
from sm9.engines.columns import Column, split, split_streams, words, wrong_size
from sm9.fields.prime import N
from sm9.primitives import hashing, sm3, sm4
from sm9.primitives.sm4 import KEY_BYTES, TAG_BYTES

KernelName = tuple[str, bool]
"""A mode of SM4 and whether it decrypts, or else HASH_ONE, HASH_LANES or XOR."""
HASH_ONE, HASH_LANES, XOR = ("sm3", False), ("sm3", True), ("xor", False)

Entries = tuple[Callable[..., None], Callable[..., None]]
"""A kernel's two entries: one that keeps the GIL, and one that releases it."""

_LONG = 2048
"""Release the GIL only for more bytes than this, as getting it back can take longer."""
_LANES_INPUTS, _LANES_BLOCKS = 3, 12
"""Hash on lanes if there are at least this many inputs, or this many blocks in one key stream."""
_SHORTEST_XOR = 256  # Python's integers are faster on fewer bytes.
_WORTH_COMPILING = 1 << 23
"""A short process compiles a hash kernel only for an output of at least this many bytes."""

_THREE_SIZES, _FOUR_SIZES, _FIVE_SIZES = (struct.Struct(f"{n}Q").pack for n in (3, 4, 5))
_ORDER = int(N)


class Symmetric:
    bulk: Mapping[KernelName, Entries | None] = defaultdict(lambda: None)
    """The kernels by name. The work of one that is None goes to OpenSSL.

    Reading a name loads its kernel, or settles on None. Only after that is it `in` the mapping.
    """

    def concatenate(self, *columns: Column) -> Column:
        """Return a ‖ b ‖ … for each item, as the input of a hash."""
        return [*map(b"".join, zip(*columns))]

    def _hash(self, inputs: Column, blocks: int, scalars: bool = False) -> bytes | None:
        """Return what `sm3_programs.hashes` writes, or None to leave the work to OpenSSL."""
        count = len(inputs)
        size = 32 * count * (blocks or 1)
        name = HASH_LANES if count >= _LANES_INPUTS or blocks >= _LANES_BLOCKS else HASH_ONE
        is_wanted = name in self.bulk or not notices.is_short_process or size >= _WORTH_COMPILING
        if not is_wanted or (kernel := self.bulk[name]) is None:
            return None
        sizes = words([count, blocks, scalars * count, *map(len, inputs)])
        text, out = b"".join(inputs), bytes(size)
        kernel[size + len(text) > _LONG](sizes, out, text)
        return out

    def sm3(self, inputs: Column) -> Column:
        if len(inputs) == 1 and len(z := inputs[0]) <= _LONG:  # Too little to compile a kernel for.
            if not (kernel := self.bulk.get(HASH_ONE)):
                return [sm3.new(z).digest()]
            kernel[0](_FOUR_SIZES(1, 0, 0, len(z)), digest := bytes(32), z)
            return [digest]
        out = self._hash(inputs, 0)
        return [sm3.new(data).digest() for data in inputs] if out is None else split(out, 32)

    def hash_to_scalar(self, prefixes: Sequence[hashing.Prefix], suffixes: Column) -> Column:
        """Return H1 or H2, as the first byte says, of each prefix + suffix."""
        if len(prefixes) == 1 and HASH_ONE in self.bulk:
            if not (kernel := self.bulk[HASH_ONE]) or not isinstance(prefixes[0], bytes):
                return [hashing.hash_to_scalar(prefixes[0], suffixes[0], _ORDER)]
            z = prefixes[0] + suffixes[0]
            kernel[0](_FOUR_SIZES(1, 2, 1, len(z)), both := bytes(64), z)
            return [both[:32]]
        inputs = [a + b for a, b in zip(prefixes, suffixes) if isinstance(a, bytes)]
        if len(inputs) < len(prefixes) or (out := self._hash(inputs, 2, True)) is None:
            return [hashing.hash_to_scalar(a, b, _ORDER) for a, b in zip(prefixes, suffixes)]
        return split(out[: 32 * len(inputs)], 32)

    def kdf(self, inputs: Column, lengths: Sequence[int]) -> Column:
        if len(inputs) == 1 and lengths[0] <= 128 and HASH_ONE in self.bulk:
            (z,), (length,) = inputs, lengths
            if not (kernel := self.bulk[HASH_ONE]):
                return [hashing.kdf(z, length)]
            kernel[0](_FOUR_SIZES(1, (length + 31) // 32, 0, len(z)), key := bytes(128), z)
            return [key[:length]]
        longest = max(lengths, default=0)
        if longest > _LONG and len(inputs) > 1:  # Each would get a stream as long as the longest.
            return [self.kdf([z], [length])[0] for z, length in zip(inputs, lengths)]
        blocks = (longest + 31) // 32
        if not blocks or (out := self._hash(inputs, blocks)) is None:
            return list(map(hashing.kdf, inputs, lengths))
        return split_streams(out, lengths)

    def xor(self, text: bytes, stream: bytes) -> bytes:
        """Combine a text with a key stream of the same length."""
        if (size := len(text)) < _SHORTEST_XOR or (kernel := self.bulk[XOR]) is None:
            return hashing.xor(text, stream)
        if len(stream) != size:
            raise wrong_size()
        kernel[size > _LONG](size.to_bytes(8, "little"), out := bytes(size), text, stream)
        return out

    def encrypt_blocks(
        self, mode: str, key: bytes, iv: bytes, text: bytes, stored: int = 0, padding: bytes = b""
    ) -> bytes:
        """Encrypt text ‖ padding in one of `sm4.MODES`. ECB and CBC need whole blocks."""
        if (kernel := self.bulk[mode, False]) is None:
            return iv[:stored] + sm4.run_blocks(mode, key, iv, text + padding)
        size = len(text) & -sm4.BLOCK if mode in sm4.PADDED else len(text)
        last = text[size:] + padding
        is_whole = not last or (len(last) == sm4.BLOCK and mode in sm4.PADDED)
        _require(is_whole and len(iv) == sm4.iv_length(mode), key, iv, stored)
        out = _new_bytes(total := stored + size + len(last))
        kernel[size > _LONG](_THREE_SIZES(stored, size, len(last)), out, key, iv, text, last)
        return out[:total]

    def decrypt_blocks(
        self,
        mode: str,
        key: bytes,
        iv: bytes,
        text: bytes,
        stored: int = 0,
        unpad: Callable[[bytes], bytes] = bytes,
    ) -> bytes:
        """Undo `encrypt_blocks`. `unpad` takes the padding off any blocks that end the message."""
        if (kernel := self.bulk[mode, True]) is None:
            return unpad(sm4.run_blocks(mode, key, iv, memoryview(text)[stored:], decrypt=True))
        size = len(text) - stored
        _require(size >= 0 and sm4.fits(mode, iv, text), key, iv, stored)
        if size > _LONG and mode in sm4.PADDED:
            # The last block shows how long the message is, which spares cutting a copy of it.
            previous, block = text[-2 * sm4.BLOCK :][: len(iv)], text[-sm4.BLOCK :]
            size += len(self.decrypt_blocks(mode, key, previous, block, 0, unpad)) - sm4.BLOCK
            unpad = bytes
        out = _new_bytes(size)
        kernel[size > _LONG](_THREE_SIZES(stored, size, 0), out, key, iv, text, None)
        return unpad(out[:size])

    def encrypt_gcm(
        self,
        key: bytes,
        nonce: bytes,
        text: bytes,
        associated: bytes,
        stored: int = 0,
        tag_bytes: int = TAG_BYTES,
    ) -> bytes:
        """Return the ciphertext and then its tag. A key must never meet a nonce twice."""
        if (kernel := self.bulk["sm4-gcm", False]) is None:
            encrypted, tag = sm4.encrypt_gcm(key, nonce, text, associated)
            return b"".join([nonce[:stored], encrypted, tag[:tag_bytes]])
        _require(tag_bytes in sm4.TAG_LENGTHS, key, nonce, stored)
        sizes = _FIVE_SIZES(stored, size := len(text), len(nonce), len(associated), tag_bytes)
        out = bytes(stored + size + tag_bytes)
        kernel[size > _LONG](sizes, out, key, nonce, associated, text, None)
        return out

    def decrypt_gcm(
        self,
        key: bytes,
        nonce: bytes,
        sealed: bytes,
        associated: bytes,
        stored: int = 0,
        tag_bytes: int = TAG_BYTES,
    ) -> bytes | None:
        """Undo `encrypt_gcm`, or return None if the tag is wrong."""
        if (size := len(sealed) - stored - tag_bytes) < 0:
            return None
        if (kernel := self.bulk["sm4-gcm", True]) is None:
            encrypted = memoryview(sealed)[stored:-tag_bytes]
            return sm4.decrypt_gcm(key, nonce, encrypted, sealed[-tag_bytes:], associated)
        _require(tag_bytes in sm4.TAG_LENGTHS, key, nonce, stored)
        sizes = _FIVE_SIZES(stored, size, len(nonce), len(associated), tag_bytes)
        out, tag = _new_bytes(size), bytes(tag_bytes)
        kernel[size > _LONG](sizes, out, key, nonce, associated, sealed, tag)
        return out[:size] if hmac.compare_digest(tag, sealed[-tag_bytes:]) else None


def _require(others_fit: bool, key: bytes, iv: bytes, stored: int) -> None:
    """Raise unless a cipher's arguments have the sizes that its kernel will assume."""
    if not others_fit or len(key) != KEY_BYTES or stored not in (0, len(iv)):
        raise wrong_size()


def _new_bytes(size: int) -> bytes:
    """Return at least `size` bytes for a kernel to fill. Python may share any shorter than two."""
    return bytes(size if size > 1 else 2)
