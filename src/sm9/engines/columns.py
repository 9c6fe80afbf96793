"""Columns, which hold one value for each item, and the buffers that kernels read and write."""

import struct
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain

from sm9.errors import EngineError

Column = Sequence[bytes]

_LONGEST_FORMAT = 4096


def split(data: bytes, size: int, stride: int | None = None) -> list[bytes]:
    """Cut a buffer into a column: the first `size` bytes of each stride, by default all of it."""
    unused = 0 if stride is None else stride - size
    count, item = len(data) // (size + unused), f"{size}s{unused}x"
    if count <= _LONGEST_FORMAT:  # One format takes a quarter of the time, but Python keeps it.
        return [*struct.unpack(item * count, data)]
    return [*chain.from_iterable(struct.iter_unpack(item, data))]


def split_streams(data: bytes, lengths: Sequence[int]) -> list[bytes]:
    """Cut data into as many equal strides as there are lengths, and each stride to its length."""
    stride = len(data) // len(lengths)
    if 1 < lengths.count(lengths[0]) == len(lengths):  # One stream may need no copy.
        return split(data, lengths[0], stride)
    return [data[start : start + n] for start, n in zip(range(0, len(data), stride), lengths)]


def words(numbers: Iterable[int]) -> bytes:
    """Pack numbers as the 64-bit words that kernels read."""
    return array("Q", numbers).tobytes()


def wrong_size() -> EngineError:
    return EngineError("a kernel was given a value of the wrong size")
