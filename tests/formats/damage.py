"""Damaged copies of valid bytes, and odd numbers, for the property tests of the parsers."""

import random

from hypothesis import settings
from hypothesis import strategies as st

thorough = settings(max_examples=200, deadline=2000)

seeds = st.integers(0, 2**32)

# Numbers of 32 bytes, with any count of leading zeros.
scalars = st.integers(0, 32).flatmap(lambda size: st.binary(min_size=size, max_size=size))
scalars = scalars.map(lambda value: value.rjust(32, b"\0"))


def damaged_copies(samples, count, seed=0):
    """Yield samples, each with a flipped bit, a cut, an insertion or a deletion.

    Hypothesis would take ten times as long to draw one as a parser takes to read it.
    """
    choose = random.Random(seed)
    for _ in range(count):
        data = choose.choice(samples)
        at = choose.randrange(min(len(data), choose.choice([12, len(data)])))  # Heads matter most.
        flip = flipped(data, 8 * at + choose.randrange(8))
        insertion = data[: at + 1] + choose.randbytes(choose.randint(1, 4)) + data[at + 1 :]
        yield choose.choice([flip, data[:at], insertion, data[:at] + data[at + 1 :]])


def flipped(data, bit):
    """Return `data` with one bit changed."""
    copy = bytearray(data)
    copy[bit // 8] ^= 1 << bit % 8
    return bytes(copy)
