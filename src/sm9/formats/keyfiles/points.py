"""Validating the point of a key."""

import functools

from sm9 import engines
from sm9.curves.encoding import decode_point
from sm9.formats.keyfiles.kinds import CURVES, PUBLIC_KINDS
from sm9.formats.keyfiles.records import Kind

_PUBLIC_KEYS_KEPT = 1024


def _in_g2(point: bytes) -> bool:
    return engines.current().in_g2(point)


def validate(kind: Kind, data: bytes) -> bytes:
    """Return x + y from the encoded point of a key, and keep no copy."""
    return decode_point(CURVES[kind], data, _in_g2)


_validate_once = functools.lru_cache(_PUBLIC_KEYS_KEPT)(validate)


def read(kind: Kind, data: bytes) -> bytes:
    """Like `validate`, but remember a public key: each user key of a centre repeats the same."""
    return (_validate_once if kind in PUBLIC_KINDS else validate)(kind, data)
