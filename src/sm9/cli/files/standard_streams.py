"""Making standard input and output move every byte, however the caller set them up."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def dependable() -> Iterator[None]:
    """Keep a pause in the input from passing for its end, and a short write for a whole one."""
    if isinstance(getattr(sys.stdout, "buffer", None), io.FileIO):
        # Under PYTHONUNBUFFERED, a write that fills the disk returns a count and raises nothing.
        buffered = os.fdopen(sys.stdout.fileno(), "wb", closefd=False)
        sys.stdout = io.TextIOWrapper(buffered, sys.stdout.encoding, sys.stdout.errors)
    with contextlib.ExitStack() as stack:
        for stream in sys.stdin, sys.stdout:
            # A stream may be closed or have no descriptor, and Windows may lack these calls.
            with contextlib.suppress(AttributeError, OSError):
                if not os.get_blocking(descriptor := stream.fileno()):
                    os.set_blocking(descriptor, True)
                    stack.callback(os.set_blocking, descriptor, False)  # The caller shares it.
        yield
