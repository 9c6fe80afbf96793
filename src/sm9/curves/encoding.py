"""Points as they travel. Every point from outside is validated here."""

from collections.abc import Callable

from gmpy2 import mpz, t_divmod_2exp

from sm9.curves.parameters import G2, Curve
from sm9.curves.twist import in_g2
from sm9.errors import FormatError
from sm9.fields.prime import square_root

Membership = Callable[[bytes], bool]
"""Says whether any 128 bytes are a point of G2. An engine may test that in constant time."""

_number = mpz.from_bytes


def _too_large(curve: Curve) -> FormatError:
    return FormatError(f"a coordinate of the {curve.name} point is not below the field's prime")


def _is_canonical(curve: Curve, bare: bytes) -> bool:
    return all(_number(bare[i : i + 32]) < curve.p for i in range(0, len(bare), 32))


def is_on_twist(bare: bytes) -> bool:
    x, y = G2.read(bare)
    return _is_canonical(G2, bare) and y * y % G2.p == G2.y_squared(x)


def _in_g2(bare: bytes) -> bool:
    return is_on_twist(bare) and in_g2(G2.read(bare))


def check_point(curve: Curve, bare: bytes, in_g2: Membership = _in_g2) -> bytes:
    """Return x + y unchanged if it is a point of the group other than infinity."""
    if len(bare) != curve.size:
        raise FormatError(
            f"x + y of a point of {curve.name} is {curve.size} bytes, not {len(bare)}"
        )
    if curve is G2:
        if in_g2(bare):
            return bare
        if is_on_twist(bare):
            raise FormatError("the point is on the twist but outside its subgroup G2")
    else:
        # Every signature and ciphertext comes this way, so it has one parse and one division.
        (x, y), p = t_divmod_2exp(_number(bare), 256), curve.p
        if x < p and y < p and (y * y).is_congruent((x * x + curve.a) * x + curve.b, p):
            return bare
    if not _is_canonical(curve, bare):
        raise _too_large(curve)
    raise FormatError(f"the point is not on the curve of {curve.name}")


def _decompress(curve: Curve, data: bytes) -> bytes:
    x = curve.read_coordinate(data[1:])
    if (max(x) if curve is G2 else x) >= curve.p:
        raise _too_large(curve)
    square = curve.y_squared(x)
    y = square.square_root() if curve is G2 else square_root(square, curve.p)
    if y is None:
        raise FormatError(f"no point on the curve of {curve.name} has this x")
    bare = curve.write((x, y))
    return curve.write((x, -y % curve.p)) if (bare[-1] ^ data[0]) & 1 else bare


def decode_point(curve: Curve, data: bytes, in_g2: Membership = _in_g2) -> bytes:
    """Validate an uncompressed (04), compressed (02, 03) or hybrid (06, 07) point; return x + y."""
    if data == b"\0":
        raise FormatError("the point at infinity is not allowed here")
    if len(data) == curve.size + 1 and data[0] in (4, 6, 7):
        bare = data[1:]
    elif len(data) == curve.size // 2 + 1 and data[0] in (2, 3):
        bare = _decompress(curve, data)
    else:
        raise FormatError(
            f"a point of {curve.name} is 04 and {curve.size} bytes, or 02 or 03 and "
            f"{curve.size // 2} bytes; these {len(data)} bytes are neither"
        )
    # The last byte ends y, or in G2 the constant term of y, whose parity the prefix gives.
    if data[0] != 4 and (bare[-1] ^ data[0]) & 1:
        raise FormatError("the point's prefix contradicts the parity of its y")
    return check_point(curve, bare, in_g2)


def encode_point(curve: Curve, bare: bytes, compressed: bool = False) -> bytes:
    if compressed:
        return bytes([2 | bare[-1] & 1]) + bare[: curve.size // 2]
    return b"\4" + bare
