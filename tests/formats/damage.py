"""Damaged copies of valid bytes, for the property tests of the parsers."""

from hypothesis import settings
from hypothesis import strategies as st

from tests.support import damaged

thorough = settings(max_examples=200, deadline=2000)


def damaged_sample(samples):
    """Draw one of `samples`, damaged."""
    return st.sampled_from(samples).flatmap(damaged)


def flipped(data, bit):
    """Return `data` with one bit changed."""
    copy = bytearray(data)
    copy[bit // 8] ^= 1 << bit % 8
    return bytes(copy)
