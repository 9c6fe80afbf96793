"""The kinds of key, their PEM labels, and what a key file holds whatever its layout."""

import enum
import functools
from collections.abc import Container
from dataclasses import dataclass, field

from sm9 import engines
from sm9.curves import G1, G2, SM2, decode_point, is_on_twist
from sm9.engines import GENERATOR
from sm9.errors import FormatError, Step
from sm9.primitives import sm3


class Kind(enum.Enum):
    """The role of a key. The value is its name in messages."""

    SIGN_MASTER = "SM9 signing master key"
    SIGN_PUBLIC = "SM9 signing master public key"
    SIGN_USER = "SM9 signing user key"
    ENCRYPT_MASTER = "SM9 encryption master key"
    ENCRYPT_PUBLIC = "SM9 encryption master public key"
    ENCRYPT_USER = "SM9 encryption user key"
    SM2_PRIVATE = "SM2 private key"
    SM2_PUBLIC = "SM2 public key"


# The curve of each kind whose value is a point. The other kinds are scalars.
CURVES = {
    Kind.SIGN_PUBLIC: G2,
    Kind.SIGN_USER: G1,
    Kind.ENCRYPT_PUBLIC: G1,
    Kind.ENCRYPT_USER: G2,
    Kind.SM2_PUBLIC: SM2,
}
# A scalar lies in [1, limit - 1]. With SM2's d = n - 1, 1 + d would have no inverse.
SCALAR_LIMITS = {
    Kind.SIGN_MASTER: int(G2.order),
    Kind.ENCRYPT_MASTER: int(G1.order),
    Kind.SM2_PRIVATE: int(SM2.order) - 1,
}
# The public key that goes with each private kind.
PUBLIC_OF = {
    Kind.SIGN_MASTER: Kind.SIGN_PUBLIC,
    Kind.SIGN_USER: Kind.SIGN_PUBLIC,
    Kind.ENCRYPT_MASTER: Kind.ENCRYPT_PUBLIC,
    Kind.ENCRYPT_USER: Kind.ENCRYPT_PUBLIC,
    Kind.SM2_PRIVATE: Kind.SM2_PUBLIC,
}
PUBLIC_KINDS = frozenset(PUBLIC_OF.values())
USER_KINDS = (Kind.SIGN_USER, Kind.ENCRYPT_USER)
SM2_KINDS = (Kind.SM2_PRIVATE, Kind.SM2_PUBLIC)
# What `sm9 inspect --json` calls each kind, and `sm9 convert --kind` takes.
SHORT_NAMES = {kind: kind.name.lower().replace("_", "-") for kind in Kind}

# GmSSL's PEM labels. Those of private keys are used by 3.1 only, and only when encrypted.
GMSSL_LABELS = {
    Kind.SIGN_MASTER: "ENCRYPTED SM9 SIGN MASTER KEY",
    Kind.SIGN_PUBLIC: "SM9 SIGN MASTER PUBLIC KEY",
    Kind.SIGN_USER: "ENCRYPTED SM9 SIGN PRIVATE KEY",
    Kind.ENCRYPT_MASTER: "ENCRYPTED SM9 ENC MASTER KEY",
    Kind.ENCRYPT_PUBLIC: "SM9 ENC MASTER PUBLIC KEY",
    Kind.ENCRYPT_USER: "ENCRYPTED SM9 ENC PRIVATE KEY",
}
WRAPPED_KINDS = {
    "WRAPPED SM9 SIGN PRIVATE KEY": Kind.SIGN_USER,
    "WRAPPED SM9 ENC PRIVATE KEY": Kind.ENCRYPT_USER,
}
SHARE_KINDS = {
    "SM9 SIGN MASTER KEY SHARE": Kind.SIGN_MASTER,
    "SM9 ENC MASTER KEY SHARE": Kind.ENCRYPT_MASTER,
}

_SM9_KINDS = frozenset(Kind) - {*SM2_KINDS}
_SIGNING_KINDS = {Kind.SIGN_MASTER, Kind.SIGN_PUBLIC, Kind.SIGN_USER}
# The kinds that each word of a PEM label allows. Any other word says nothing.
_LABEL_WORDS: dict[str, Container[Kind]] = {
    "SM9": _SM9_KINDS,
    **dict.fromkeys(["SM2", "EC"], SM2_KINDS),
    **dict.fromkeys(["RSA", "DSA", "OPENSSH"], ()),
    **dict.fromkeys(["PUBLIC", "CERTIFICATE"], PUBLIC_KINDS),
    **dict.fromkeys(["PRIVATE", "ENCRYPTED"], PUBLIC_OF),
    "MASTER": _SM9_KINDS - {*USER_KINDS},
    "USER": USER_KINDS,
    **dict.fromkeys(["SIGN", "SIGNATURE"], (*_SIGNING_KINDS, *SM2_KINDS)),
    **dict.fromkeys(["ENC", "ENCRYPTION"], frozenset(Kind) - _SIGNING_KINDS),
}


@functools.lru_cache(32)
def labelled_kinds(label: str | None) -> tuple[Kind, ...]:
    """Return the kinds of key that a block with this PEM label, or with none, may hold."""
    allowed = [_LABEL_WORDS[word] for word in (label or "").split() if word in _LABEL_WORDS]
    return tuple(kind for kind in Kind if all(kind in kinds for kinds in allowed))


@dataclass(frozen=True)
class KeyRecord:
    """The content of a key file. Points are validated, and written x + y with no prefix."""

    kind: Kind
    value: bytes = field(repr=False)
    """A 32-byte scalar for a master or SM2 private key, else a point."""
    public: bytes | None = None
    """The (master) public key stored beside a private one, if any."""
    identity: bytes | None = None
    hid: int | None = None


def fingerprint_of(public: bytes) -> str:
    """Return the SM3 digest, in hex, of a public point x + y in its uncompressed encoding."""
    return sm3.new(b"\x04" + public).hexdigest()


def wrong_kind(found: Kind, wanted: Kind) -> FormatError:
    """Return the error for a key of another kind than the one needed."""
    cause = f"this is an {found.value}, but an {wanted.value} is needed"
    if PUBLIC_OF.get(found) is wanted:
        return FormatError(cause, step=Step.EXPORT_PUBLIC)
    if PUBLIC_OF.get(wanted) is found:
        return FormatError(f"{cause}; use the private key's file, not the public one")
    if wanted in USER_KINDS and PUBLIC_OF.get(found) is PUBLIC_OF[wanted]:
        return FormatError(f"{cause}; extract a key for the identity from it and use that")
    if found in SM2_KINDS:
        return FormatError(cause, step=Step.USE_SM2)
    return FormatError(f"{cause}; check which file was given")


def validate_point(kind: Kind, data: bytes) -> bytes:
    """Return x + y from the encoded point of a key, and keep no copy."""
    try:
        return decode_point(CURVES[kind], data, engines.in_g2)
    except FormatError:
        swapped = data[33:65] + data[1:33] + data[97:] + data[65:97]
        if CURVES[kind] is G2 and len(swapped) == G2.size and is_on_twist(swapped):
            raise FormatError(
                "the point of G2 is in the order x0, x1, y0, y1, as JPBC writes it; swap the two "
                "halves of x and of y, for the standard's order x1, x0, y1, y0"
            ) from None
        raise


_validate_once = functools.lru_cache(1024)(validate_point)


def read_point(kind: Kind, data: bytes) -> bytes:
    """Like `validate_point`, but remember a public key: each user key of a centre repeats it."""
    return (_validate_once if kind in PUBLIC_KINDS else validate_point)(kind, data)


def public_of(record: KeyRecord) -> bytes:
    """Return the public point of a scalar that is in range and matches any that is stored."""
    kind = record.kind
    # Python compares faster when the first bytes differ. A zero in front hides that difference.
    if not bytes(33) < b"\0" + record.value < SCALAR_LIMITS[kind].to_bytes(33, "big"):
        raise FormatError(f"the secret of this {kind.value} is out of range")
    generator = GENERATOR[CURVES[PUBLIC_OF[kind]]]
    (point,) = engines.run(lambda engine: engine.multiply_fixed(generator, [record.value]))
    if record.public not in (None, point):
        raise FormatError(
            f"the public key stored in this {kind.value} does not match its secret; "
            "the file is damaged"
        )
    return point
