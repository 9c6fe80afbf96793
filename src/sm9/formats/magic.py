"""The first bytes of the library's own containers, by which any layer can tell them."""

# As in PNG, the high bit and the line ends show up a transfer in text mode at the first bytes.
ENVELOPE = b"\x89SM9\r\n\x1a\n"


def is_envelope(start: bytes) -> bool:
    """Say whether a file is an envelope, given at least its first `len(ENVELOPE)` bytes."""
    return start[: len(ENVELOPE)] == ENVELOPE
