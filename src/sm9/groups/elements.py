"""The elements of G1, G2 and GT, as immutable objects with operators."""

import operator
from collections.abc import Callable
from typing import ClassVar, Literal, SupportsIndex, TypeVar

from gmpy2 import mpz

from sm9 import engines
from sm9.arguments import Bytes, Readable, as_bytes, as_integer, as_message
from sm9.curves import encoding, hash_to_curve, parameters
from sm9.engines import GENERATOR, IDENTITY, Base, Column, Engine, Space, Table
from sm9.engines import GT as TARGET
from sm9.errors import FormatError
from sm9.fields import prime, towers
from sm9.groups.counts import count
from sm9.primitives.hashing import is_zero
from sm9.protocols import nonces

ORDER = int(prime.N)
"""The prime order N of all three groups."""

E = TypeVar("E", bound="GroupElement")
P = TypeVar("P", bound="Point")


def random_scalar() -> int:
    """Return a uniform secret in [1, ORDER - 1]."""
    return int.from_bytes(nonces.random_scalars(ORDER, 1)[0], "big")


_LONG_MULTIPLE, _TOP_BIT = ORDER << 64, 1 << 256


def as_scalar(k: SupportsIndex) -> bytes:
    # Python divides and converts a short integer sooner, so give both steps a long one.
    return ((operator.index(k) + _LONG_MULTIPLE) % ORDER + _TOP_BIT).to_bytes(33, "big")[1:]


class GroupElement:
    """What the three groups share, written additively: in GT, `_add` gives a product."""

    __slots__ = ("__weakref__", "_base", "_tables")

    _SPACE: ClassVar[Space]
    _ADD_NAME: ClassVar[str]
    _MULTIPLY_NAME: ClassVar[str]
    """The names under which `counting` reports `_add` and `_multiply`."""
    _base: Base
    _tables: list[Table]

    def __init__(self, *arguments: object) -> None:
        raise TypeError(
            f"get a {type(self).__name__} from generator, identity, random or from_bytes"
        )

    @classmethod
    def _from_base(cls: type[E], base: Base) -> E:
        element = cls.__new__(cls)
        element._base = base
        return element

    @classmethod
    def _from_value(cls: type[E], value: bytes) -> E:
        return cls._from_base(Base(cls._SPACE, value))

    @classmethod
    def _compute(cls: type[E], work: Callable[[Engine], Column]) -> E:
        return cls._from_value(engines.run(work)[0])

    @classmethod
    def generator(cls: type[E]) -> E:
        raise NotImplementedError

    @classmethod
    def identity(cls: type[E]) -> E:
        """Return the neutral element."""
        return cls._from_value(IDENTITY[cls._SPACE])

    @classmethod
    def random(cls: type[E]) -> E:
        """Return a uniform element other than the identity."""
        generator, k = cls.generator()._base, nonces.random_scalars(ORDER, 1)
        return cls._compute(lambda engine: engine.multiply_fixed(generator, k))

    def is_identity(self) -> bool:
        return self._base.value == IDENTITY[self._SPACE]

    @classmethod
    def from_bytes(cls: type[E], data: Bytes) -> E:
        raise NotImplementedError

    def to_bytes(self) -> bytes:
        raise NotImplementedError

    def precompute(self: E, width: int | None = None) -> E:
        """Build a table of `width`-bit windows now (2 to 12), and return this element.

        A multiple then costs 256/width group operations, and the table has 2^width entries for
        each; the compiled engines stop at 8 bits. A point of G2 also prepares its pairing lines.
        """

        def build(engine: Engine) -> list[Table]:
            lines = [engine.precompute_lines(self._base)] if self._SPACE is parameters.G2 else []
            return [engine.precompute(self._base, width), *lines]

        if width is not None:
            as_integer(width, "width", 2, 12)
            # A generator's table serves the whole process, so a chosen width gets its own.
            self._base = Base(self._SPACE, self._base.value)
        if not self.is_identity():
            self._tables = engines.run(build)
        return self

    def _numbers(self) -> list[int]:
        value = self._base.value
        return [int.from_bytes(value[i : i + 32], "big") for i in range(0, len(value), 32)]

    def _add(self: E, other: E) -> E:
        if type(other) is not type(self):
            return NotImplemented
        count(self._ADD_NAME)
        left, right = [self._base.value], [other._base.value]
        return self._compute(lambda engine: engine.add(self._SPACE, left, right))

    def _negate(self: E) -> E:
        return self._compute(lambda engine: engine.negate(self._SPACE, [self._base.value]))

    def _subtract(self: E, other: E) -> E:
        return self._add(other._negate()) if type(other) is type(self) else NotImplemented

    def _multiply(self: E, k: SupportsIndex) -> E:
        if not hasattr(k, "__index__"):
            return NotImplemented
        scalars = [as_scalar(k)]
        count(self._MULTIPLY_NAME)
        if self.is_identity():
            return self
        return self._compute(lambda engine: engine.multiply_blinded(self._base, scalars))

    def _multiply_public(self: E, k: SupportsIndex) -> E:
        elements, scalars = [self._base.value], [as_scalar(k)]
        count(self._MULTIPLY_NAME)
        if self.is_identity():
            return self
        return self._compute(lambda engine: engine.multiply_public(self._SPACE, elements, scalars))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return self._base.value == other._base.value

    def __hash__(self) -> int:
        return hash(self._base.value)

    def __copy__(self: E) -> E:
        return self._from_value(self._base.value)

    def __reduce__(self) -> tuple[Callable[..., "GroupElement"], tuple[bytes, ...]]:
        return (self.identity, ()) if self.is_identity() else (self.from_bytes, (self.to_bytes(),))

    def __repr__(self) -> str:
        # An element may be a secret, so it shows nothing of its value.
        return f"<{type(self).__name__} {'identity' if self.is_identity() else 'element'}>"


def encoded(value: object) -> object:
    """Return an element's encoding, for a hash to take, and anything else as it is."""
    return value.to_bytes() if isinstance(value, GroupElement) else value


def _utf8(value: object, name: str) -> object:
    try:
        return value.encode() if isinstance(value, str) else value
    except UnicodeEncodeError:
        raise FormatError(f"the {name} is not valid Unicode text; pass it as bytes") from None


class Point(GroupElement):
    __slots__ = ()

    _SPACE: ClassVar[parameters.Curve]

    @classmethod
    def generator(cls: type[P]) -> P:
        """Return the standard's generator. All uses of it share one table."""
        return cls._from_base(GENERATOR[cls._SPACE])

    @classmethod
    def hash(
        cls: type[P], message: str | Bytes | Readable | GroupElement, domain: str | Bytes
    ) -> P:
        """Hash to a point whose logarithm nobody knows, in time that depends on the message.

        This is RFC 9380's construction over SM3, for which no suite is standardised. `domain` is
        its tag: give each use in each scheme its own.
        """
        tag = as_bytes(_utf8(domain, "domain"), "domain")
        if not tag:
            raise FormatError("the domain is empty; name the scheme and what this hash is for")
        data = as_message(_utf8(encoded(message), "message"))
        point = hash_to_curve.hash_to_curve(cls._SPACE, data, tag, _root)
        count(f"{cls._SPACE.name} hash")
        if cls._SPACE is parameters.G2:
            return cls._compute(lambda engine: engine.clear_cofactor([point]))
        return cls._from_value(point)

    @classmethod
    def from_bytes(cls: type[P], data: Bytes, *, allow_identity: bool = False) -> P:
        """Decode a point, raising FormatError unless it is in the group.

        The identity, the single byte 00, breaks most schemes and is refused unless allowed.
        """
        point = as_bytes(data, "data")
        if allow_identity and point == b"\0":
            return cls.identity()
        return cls._from_value(encoding.decode_point(cls._SPACE, point, engines.in_g2))

    def to_bytes(self, compressed: bool = False) -> bytes:
        """Return 04 + x + y, or compressed 02 or 03 + x. The identity is 00."""
        if self.is_identity():
            return b"\0"
        return encoding.encode_point(self._SPACE, self._base.value, compressed)

    def multiply_public(self: P, k: SupportsIndex) -> P:
        """Return `self * k` in time that may depend on k, which is faster on the gmp engine."""
        return self._multiply_public(k)

    def __radd__(self: P, start: Literal[0]) -> P:
        """Accept the 0 from which `sum` starts."""
        return self if type(start) is int and start == 0 else NotImplemented

    __add__ = GroupElement._add
    __sub__ = GroupElement._subtract
    __neg__ = GroupElement._negate
    __mul__ = __rmul__ = GroupElement._multiply


def _root(a: prime.Element) -> prime.Element:
    column = [a.to_bytes(32, "big")]
    return mpz.from_bytes(engines.run(lambda e: e.evaluate(towers.root_in_fq, prime.Q, column))[0])


class G1(Point):
    """A point of y² = x³ + 5 over Fq."""

    __slots__ = ()
    _SPACE, _ADD_NAME, _MULTIPLY_NAME = parameters.G1, "G1 add", "G1 multiply"

    def coordinates(self) -> tuple[int, int] | None:
        """Return (x, y), or None for the identity."""
        x, y = self._numbers()
        return None if self.is_identity() else (x, y)


class G2(Point):
    """A point of order N on the twist y² = x³ + 5u over Fq2."""

    __slots__ = ()
    _SPACE, _ADD_NAME, _MULTIPLY_NAME = parameters.G2, "G2 add", "G2 multiply"

    def coordinates(self) -> tuple[tuple[int, int], tuple[int, int]] | None:
        """Return ((x1, x0), (y1, y0)), where x = x1·u + x0, or None for the identity."""
        x1, x0, y1, y0 = self._numbers()
        return None if self.is_identity() else ((x1, x0), (y1, y0))


class GT(GroupElement):
    """An N-th root of unity in Fq12."""

    __slots__ = ()
    _SPACE, _ADD_NAME, _MULTIPLY_NAME = TARGET, "GT multiply", "GT power"

    @classmethod
    def generator(cls) -> "GT":
        """Return e(P1, P2)."""
        p1 = [GENERATOR[parameters.G1]]
        return cls._from_base(engines.run(lambda engine: engine.master_pairing(p1))[0])

    @classmethod
    def from_bytes(cls, data: Bytes) -> "GT":
        """Decode 384 bytes, raising FormatError unless they are an element of the group."""
        value = as_bytes(data, "data")
        if len(value) != 384:
            raise FormatError(f"an element of GT is 384 bytes, not {len(value)}")
        element = cls._from_value(value)
        if max(element._numbers()) >= prime.Q:
            raise FormatError("a coefficient is not below the field's prime")
        if is_zero(value) or not engines.run(lambda engine: engine.in_gt(value)):
            raise FormatError("this element of Fq12 is outside the subgroup GT")
        return element

    def to_bytes(self) -> bytes:
        """Return the standard's 384 bytes."""
        return self._base.value

    def coordinates(self) -> tuple[int, ...]:
        """Return the twelve coefficients as the standard prints them, the constant one last."""
        return tuple(self._numbers())

    def power_public(self, k: SupportsIndex) -> "GT":
        """Return `self ** k` in time that may depend on k, which is faster on the gmp engine."""
        return self._multiply_public(k)

    def __rmul__(self, start: Literal[1]) -> "GT":
        """Accept the 1 from which `math.prod` starts."""
        return self if type(start) is int and start == 1 else NotImplemented

    __mul__ = GroupElement._add
    __truediv__ = GroupElement._subtract
    __pow__ = GroupElement._multiply
