"""The groups of SM9, for people who design schemes on them.

    >>> from sm9.groups import G1, G2, GT, pairing
    >>> pairing(G1.generator() * 6, G2.generator()) == GT.generator() ** 6
    True

Elements are immutable, hashable and picklable. `*` and `**` treat the scalar as secret. An element
that is multiplied often builds itself a table, and a point of G2 keeps its pairing lines. This is
the low-level layer: nothing here makes a scheme secure.
"""

import operator
from collections.abc import Iterable
from typing import Any, ClassVar, SupportsIndex, TypeVar

from sm9 import arguments, engines
from sm9.curves import encoding, parameters
from sm9.engines import interface
from sm9.errors import FormatError
from sm9.fields import prime
from sm9.primitives import hashing
from sm9.protocols import nonces

__all__ = [
    "G1", "G2", "GT", "ORDER", "h1", "h2", "kdf", "pairing", "pairing_product", "random_scalar",
]  # fmt: skip

ORDER = int(prime.N)
"""The prime order N of all three groups."""

_E = TypeVar("_E", bound="_Element")
_P = TypeVar("_P", bound="_Point")


class _Element:
    __slots__ = ("__weakref__", "_base", "_tables")

    _SPACE: ClassVar[Any]
    _base: interface.Base

    def __init__(self, *arguments: object) -> None:
        raise TypeError(f"get a {type(self).__name__} from generator, identity or from_bytes")

    @classmethod
    def _share(cls: type[_E], base: interface.Base) -> _E:
        element = cls.__new__(cls)
        element._base = base
        return element

    @classmethod
    def _of(cls: type[_E], value: bytes) -> _E:
        return cls._share(interface.Base(cls._SPACE, value))

    @classmethod
    def identity(cls: type[_E]) -> _E:
        """Return the neutral element."""
        return cls._of(interface.IDENTITY[cls._SPACE])

    def is_identity(self) -> bool:
        return self._base.value == interface.IDENTITY[self._SPACE]

    def precompute(self: _E, width: int | None = None) -> _E:
        """Build a table of `width`-bit windows now (2 to 12), and return this element.

        A multiple then costs 256/width group operations, and the table has 2^width entries for
        each; the compiled engines stop at 8 bits. A point of G2 also prepares its pairing lines.
        """
        if width is not None:
            arguments.as_integer(width, "width", 2, 12)
            # A generator's table serves the whole process, so a chosen width gets its own.
            self._base = interface.Base(self._SPACE, self._base.value)
        if not self.is_identity():
            engine = engines.current()
            self._tables = [engine.precompute(self._base, width)]
            if self._SPACE is parameters.G2:
                self._tables.append(engine.precompute_lines(self._base))
        return self

    def _combine(self: _E, other: _E) -> _E:
        if type(other) is not type(self):
            return NotImplemented
        (value,) = engines.current().add(self._SPACE, [self._base.value], [other._base.value])
        return self._of(value)

    def _invert(self: _E) -> _E:
        return self._of(engines.current().negate(self._SPACE, [self._base.value])[0])

    def _remove(self: _E, other: _E) -> _E:
        return self._combine(other._invert()) if type(other) is type(self) else NotImplemented

    def _repeat(self: _E, k: SupportsIndex) -> _E:
        if not hasattr(k, "__index__"):
            return NotImplemented
        if self.is_identity():
            return self
        return self._of(engines.current().multiply_fixed(self._base, [_scalar(k)])[0])

    def _repeat_public(self: _E, k: SupportsIndex) -> _E:
        scalars = [_scalar(k)]
        if self.is_identity():
            return self
        (value,) = engines.current().multiply_public(self._SPACE, [self._base.value], scalars)
        return self._of(value)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return self._base.value == other._base.value

    def __hash__(self) -> int:
        return hash(self._base.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, (self._base.value,)

    def __repr__(self) -> str:
        # An element may be a secret, so it shows nothing of its value.
        return f"<{type(self).__name__} {'identity' if self.is_identity() else 'element'}>"


class _Point(_Element):
    __slots__ = ()

    @classmethod
    def generator(cls: type[_P]) -> _P:
        """Return the standard's generator. All uses of it share one table."""
        return cls._share(interface.GENERATOR[cls._SPACE])

    @classmethod
    def from_bytes(cls: type[_P], data: arguments.Bytes, *, allow_identity: bool = False) -> _P:
        """Decode a point, raising FormatError unless it is in the group.

        The identity, the single byte 00, breaks most schemes and is refused unless allowed.
        """
        encoded = arguments.as_bytes(data, "data")
        if allow_identity and encoded == b"\0":
            return cls.identity()
        return cls._of(encoding.decode_point(cls._SPACE, encoded))

    def to_bytes(self, compressed: bool = False) -> bytes:
        """Return 04 + x + y, or compressed 02 or 03 + x. The identity is 00."""
        if self.is_identity():
            return b"\0"
        return encoding.encode_point(self._SPACE, self._base.value, compressed)

    def multiply_public(self: _P, k: SupportsIndex) -> _P:
        """Return `self * k` in time that depends on k: faster, above all for a short k."""
        return self._repeat_public(k)

    __add__ = _Element._combine
    __sub__ = _Element._remove
    __neg__ = _Element._invert
    __mul__ = __rmul__ = _Element._repeat


class G1(_Point):
    """A point of y² = x³ + 5 over Fq."""

    __slots__ = ()
    _SPACE = parameters.G1


class G2(_Point):
    """A point of order N on the twist y² = x³ + 5u over Fq2."""

    __slots__ = ()
    _SPACE = parameters.G2


class GT(_Element):
    """An N-th root of unity in Fq12."""

    __slots__ = ()
    _SPACE = interface.GT

    @classmethod
    def generator(cls) -> "GT":
        """Return e(P1, P2)."""
        return cls._share(engines.current().master_pairing([interface.GENERATOR[parameters.G1]])[0])

    @classmethod
    def from_bytes(cls, data: arguments.Bytes) -> "GT":
        """Decode 384 bytes, raising FormatError unless they are an element of the group."""
        value = arguments.as_bytes(data, "data")
        if len(value) != 384:
            raise FormatError(f"an element of GT is 384 bytes, not {len(value)}")
        if max(value[i : i + 32] for i in range(0, 384, 32)) >= prime.Q.to_bytes(32, "big"):
            raise FormatError("a coefficient is not below the field's prime")
        if hashing.is_zero(value) or not engines.current().in_gt(value):
            raise FormatError("this element of Fq12 is outside the subgroup GT")
        return cls._of(value)

    def to_bytes(self) -> bytes:
        """Return the standard's 384 bytes."""
        return self._base.value

    def power_public(self, k: SupportsIndex) -> "GT":
        """Return `self ** k` in time that depends on k: faster, above all for a short k."""
        return self._repeat_public(k)

    __mul__ = _Element._combine
    __truediv__ = _Element._remove
    __pow__ = _Element._repeat


def _scalar(k: SupportsIndex) -> bytes:
    return (operator.index(k) % ORDER).to_bytes(32, "big")


def pairing(p: G1, q: G2) -> GT:
    """Return the R-ate pairing e(p, q)."""
    return pairing_product([(p, q)])


def pairing_product(pairs: Iterable[tuple[G1, G2]]) -> GT:
    """Return the product of e(p, q), sharing squarings and the final exponentiation."""
    terms = []
    for pair in pairs:
        if list(map(type, pair)) != [G1, G2]:
            raise TypeError("a pairing takes an element of G1 and then one of G2")
        p, q = pair
        if not q.is_identity():
            terms.append(([p._base.value], q._base))
    return GT._of(engines.current().pair(*terms)[0]) if terms else GT.identity()


def h1(identity: arguments.Identity, hid: int | None = None) -> int:
    """Return the standard's H1 of identity + hid, or without a `hid` of the data alone."""
    if hid is None:
        return _hash(b"\1" + arguments.as_text_or_bytes(identity), b"")
    return _hash(b"\1" + arguments.as_identity(identity), bytes([arguments.as_hid(hid)]))


def h2(message: arguments.Bytes | arguments.Readable, w: GT | None = None) -> int:
    """Return the standard's H2 of message + w, or without a `w` of the message alone."""
    if not isinstance(w, GT | None):
        raise TypeError(f"w must be a GT, not {type(w).__name__}")
    prefix = hashing.absorb(b"\2", arguments.as_message(message))
    return _hash(prefix, b"" if w is None else w.to_bytes())


def _hash(prefix: hashing.Prefix, suffix: bytes) -> int:
    return int.from_bytes(hashing.hash_to_scalar(prefix, suffix, ORDER), "big")


def kdf(data: arguments.Bytes, length: int) -> bytes:
    """Return `length` bytes from the standard's key derivation function."""
    return hashing.kdf(arguments.as_bytes(data, "data"), arguments.as_length(length))


def random_scalar() -> int:
    """Return a uniform secret in [1, ORDER - 1]."""
    return int.from_bytes(nonces.random_scalars(ORDER, 1)[0], "big")
