"""Working through a file in blocks, on a helper thread while the caller's thread reads and writes.

Reading and writing a file can cost as much as encrypting it, so a second helper would gain nothing.
Both release the GIL. So does the cipher, in the native engine and in `cryptography` 50 or later.
"""

import collections
import itertools
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from sm9.arguments import Readable, check_not_at_end
from sm9.formats.streams import read_up_to

T = TypeVar("T")


def blocks(source: Readable, size: int) -> Iterator[bytes]:
    """Read full blocks, and then one that is not."""
    if not (block := read_up_to(source, size)):
        check_not_at_end(source)
    while len(block) == size:
        yield block
        block = read_up_to(source, size)
    yield block


def run(
    step: Callable[[int, bytes], T], blocks: Iterator[bytes], before_thread: int, ahead: int
) -> Generator[T, None, None]:
    """Yield `step(number, block)` for each block in order, and nothing after a step that fails.

    The first `before_thread` blocks are done without the helper, which would slow a short file.
    After them, `ahead` blocks wait with it while the caller reads or writes another.
    """
    numbered = enumerate(blocks)
    yield from itertools.starmap(step, itertools.islice(numbered, before_thread))
    waiting: collections.deque[Callable[[], T]] = collections.deque()
    with ThreadPoolExecutor(1, "sm9-envelope") as helper:
        for task in numbered:
            try:
                waiting.append(helper.submit(step, *task).result)
            except RuntimeError:  # No thread can start, as when the interpreter is exiting.
                helper.shutdown(wait=False)
                waiting.append(partial(step, *task))
            if len(waiting) > ahead:
                yield waiting.popleft()()
        for result in waiting:
            yield result()
