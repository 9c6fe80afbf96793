"""SM2 values as USB keys (SKF, GB/T 35291) and cipher machines (SDF, GB/T 36322) give them out.

They are C structures: a number sits at the end of 64 bytes, and a length is 4 bytes, little-endian.
"""

_SLOT = 64
_FILLER = bytes(32)
_KEY_BITS = (256).to_bytes(4, "little")


def has_numbers(data: bytes, count: int) -> bool:
    """Say whether `data` starts with `count` numbers."""
    starts = range(0, count * _SLOT, _SLOT)
    return len(data) >= count * _SLOT and all(data.startswith(_FILLER, start) for start in starts)


def numbers(data: bytes, count: int) -> bytes:
    """Return the first `count` numbers, joined, in 32 bytes each."""
    return b"".join(data[end - 32 : end] for end in range(_SLOT, (count + 1) * _SLOT, _SLOT))


def is_key(data: bytes, count: int) -> bool:
    """Say whether `data` is a key: its size in bits, then d (one number) or x and y (two)."""
    return len(data) == 4 + count * _SLOT and data[:4] == _KEY_BITS and has_numbers(data[4:], count)


def key_value(data: bytes) -> bytes:
    """Return d, or x + y, from a key."""
    return numbers(data[4:], len(data) // _SLOT)
