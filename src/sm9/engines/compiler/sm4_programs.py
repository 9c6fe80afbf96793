"""SM4's modes (GB/T 17964 and NIST SP 800-38D) as kernels, from the raw key to the last byte."""

from sm9.engines.compiler import ghash
from sm9.engines.compiler.sm4_rounds import (
    GROUP_BYTES,
    KEYS_BYTES,
    encipher_block,
    encipher_group,
    expand_key,
    reverse_keys,
)
from sm9.engines.compiler.vector_ir import BLOCK, Builder, Word, copy, xor


def _count(b: Builder, group: Word, size: Word, first: Word, offset: Word, bits: int) -> None:
    """Fill a group with the counter blocks from a byte offset on. Only the last `bits` count."""
    type, at = f"i{bits}", 16 - bits // 8
    block, counter = first.load(BLOCK), (first + at).load(type).swap_bytes()
    with b.steps(0, size, 16) as i:
        number = ((offset + i) >> 4).cast(type, "trunc" if bits < 64 else "zext")
        (group + i).store(block)
        (group + i + at).store((counter + number).swap_bytes())


def _chained(b: Builder, mode: str, out: Word, keys: Word, text: Word, size: Word) -> None:
    block = b.allocate(16)
    block.store((text - 16).load(BLOCK))
    with b.steps(0, size, 16) as i:
        if mode == "sm4-cbc":
            block.store(block.load(BLOCK) ^ (text + i).load(BLOCK))
        b.run(encipher_block, keys, block)
        if mode == "sm4-cbc":
            (out + i).store(block.load(BLOCK))
        else:
            b.run(xor, out + i, block, text + i, part := (size - i).at_most(16))
        if mode == "sm4-cfb":
            b.run(copy, block, out + i, part)


def _parallel(b: Builder, mode: str, out: Word, keys: Word, text: Word, size: Word) -> None:
    group = b.allocate(GROUP_BYTES)
    with b.steps(0, size, GROUP_BYTES) as i:
        part, here = (size - i).at_most(GROUP_BYTES), text + i
        if mode == "sm4-ctr":
            _count(b, group, part, text - 16, i, 128)
        elif mode == "sm4-cfb":
            b.run(copy, group, here - 16, (part + 15) & -16)
        else:
            b.run(copy, group, here, part)
        b.run(encipher_group, keys, group, part)
        if mode == "sm4-ecb":
            b.run(copy, out + i, group, part)
        else:
            b.run(xor, out + i, group, here - 16 if mode == "sm4-cbc" else here, part)


def blocks(
    b: Builder, mode: str, decrypt: bool, sizes: Word, out: Word, key: Word, data: Word
) -> None:
    """`data` is the IV, if the mode has one, and then the text, whose length `sizes` holds.

    In ECB and CBC that is a whole number of blocks.
    """
    keys, text = b.allocate(KEYS_BYTES), data if mode == "sm4-ecb" else data + 16
    b.run(expand_key, keys, key)
    if decrypt and mode in ("sm4-ecb", "sm4-cbc"):
        reverse_keys(b, keys)
    is_chained = mode == "sm4-ofb" or (mode in ("sm4-cbc", "sm4-cfb") and not decrypt)
    b.run(_chained if is_chained else _parallel, out, keys, text, sizes.load(), of=[mode])


def gcm(
    b: Builder,
    decrypt: bool,
    sizes: Word,
    out: Word,
    key: Word,
    nonce: Word,
    associated: Word,
    text: Word,
    tag: Word,
) -> None:
    """`sizes` holds the lengths of the nonce, the associated data and the text.

    Encrypting writes the tag after the ciphertext. Decrypting writes the right one to `tag`.
    """
    keys, group, context, j0 = map(b.allocate, (KEYS_BYTES, GROUP_BYTES, ghash.CONTEXT_BYTES, 16))
    nonce_size, associated_size, size = ((sizes + 8 * i).load() for i in range(3))
    b.run(expand_key, keys, key)
    group.store(b.constant(BLOCK, 0))
    b.run(encipher_block, keys, group)
    b.run(ghash.start, context, group)

    j0.store(b.table([*bytes(15), 1], 1))
    b.run(copy, j0, nonce, nonce_size.at_most(12))
    with b.steps(0, (nonce_size ^ 12).at_most(1)):  # Once, for a nonce of any other length.
        b.run(ghash.update, context, nonce, nonce_size)
        b.run(ghash.finish, context, j0, 0, nonce_size)

    b.run(ghash.update, context, associated, associated_size)
    with b.steps(0, size, GROUP_BYTES) as i:
        part = (size - i).at_most(GROUP_BYTES)
        _count(b, group, part, j0, i + 16, 32)
        b.run(encipher_group, keys, group, part)
        b.run(xor, out + i, group, text + i, part)
        b.run(ghash.update, context, (text if decrypt else out) + i, part)
    b.run(ghash.finish, context, group, associated_size, size)
    b.run(encipher_block, keys, j0)
    (tag if decrypt else out + size).store(group.load(BLOCK) ^ j0.load(BLOCK))
