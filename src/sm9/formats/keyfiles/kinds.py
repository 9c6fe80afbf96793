"""What each kind of key is made of, and how to say that a file holds the wrong one."""

import functools
from collections.abc import Container

from sm9.curves.parameters import G1, G2, SM2
from sm9.errors import FormatError, Step
from sm9.formats.keyfiles.records import Kind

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
# The PEM labels of the files in `formats.centre`, and the kind of key that each gives.
WRAPPED_LABELS = {
    Kind.SIGN_USER: "WRAPPED SM9 SIGN PRIVATE KEY",
    Kind.ENCRYPT_USER: "WRAPPED SM9 ENC PRIVATE KEY",
}
SHARE_LABELS = {
    Kind.SIGN_MASTER: "SM9 SIGN MASTER KEY SHARE",
    Kind.ENCRYPT_MASTER: "SM9 ENC MASTER KEY SHARE",
}
WRAPPED_KINDS = {label: kind for kind, label in WRAPPED_LABELS.items()}
SHARE_KINDS = {label: kind for kind, label in SHARE_LABELS.items()}
# What `sm9 inspect --json` calls each kind, and `sm9 convert --kind` takes.
SHORT_NAMES = {kind: kind.name.lower().replace("_", "-") for kind in Kind}

_SM9_KINDS = frozenset(Kind) - {*SM2_KINDS}
_SIGNING_KINDS = frozenset([Kind.SIGN_MASTER, Kind.SIGN_PUBLIC, Kind.SIGN_USER])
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
