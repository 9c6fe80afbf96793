"""Running the cipher on a helper thread while the caller's thread reads and writes the files.

Writing a file can cost a third as much as encrypting it. Reads and writes release the GIL, and so
does the cipher from version 50 of `cryptography`.
"""

import itertools
import queue
import threading
from collections.abc import Callable, Iterator

ALONE = 16
"""So many chunks are done without a helper, which would not pay for a short file."""

AHEAD = 2
"""So many chunks wait with the helper while the caller reads or writes another."""

Step = Callable[[int, bytes], bytes]


def run(chunks: Iterator[bytes], step: Step, write: Callable[[bytes], None]) -> None:
    """Write `step(number, chunk)` for each chunk in order, and nothing after a step that fails."""
    numbered = enumerate(chunks)
    for number, chunk in numbered:
        write(step(number, chunk))
        if number + 1 == ALONE:
            _overlap(numbered, step, write)


def _overlap(
    numbered: Iterator[tuple[int, bytes]], step: Step, write: Callable[[bytes], None]
) -> None:
    """Do all the remaining chunks, or none if no thread can start."""
    tasks: queue.SimpleQueue[tuple[int, bytes] | None] = queue.SimpleQueue()
    results: queue.SimpleQueue[bytes | BaseException] = queue.SimpleQueue()

    def work() -> None:
        for task in iter(tasks.get, None):
            try:
                results.put(step(*task))
            except BaseException as failure:
                results.put(failure)

    def write_next() -> None:
        result = results.get()
        if isinstance(result, BaseException):
            raise result
        write(result)

    try:
        try:
            threading.Thread(target=work, name="sm9-cipher", daemon=True).start()
        except RuntimeError:
            return
        first = list(itertools.islice(numbered, AHEAD))
        for task in first:
            tasks.put(task)
        for task in numbered:
            tasks.put(task)
            write_next()
        for _ in first:
            write_next()
    finally:
        tasks.put(None)
