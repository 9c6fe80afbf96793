"""Password protection of PKCS#8 keys: PBES2 with PBKDF2 (RFC 8018)."""

import secrets
from collections.abc import Callable, Container
from contextlib import suppress
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.decrepit.ciphers.algorithms import TripleDES
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.pbkdf2 import PBKDF2HMAC

from sm9 import limits
from sm9.errors import EngineError, FormatError, PasswordError
from sm9.formats import der
from sm9.formats.der import INTEGER, OCTET_STRING, OPTIONAL, SEQUENCE, Algorithm
from sm9.primitives.sm4 import BLOCK, UNAVAILABLE, pad, unpad, unsupported

ITERATIONS = 600_000
"""How many times a password is stretched when a key is written."""

# The second OID of each is the alias from the Chinese standards.
_PBES2 = ("1.2.840.113549.1.5.13", "1.2.156.10197.6.4.1.5.2")
_PBKDF2 = ("1.2.840.113549.1.5.12", "1.2.156.10197.6.4.1.5.1")

_HMAC_SM3, _HMAC_SHA1 = "1.2.156.10197.1.401.2", "1.2.840.113549.2.7"
_HMAC_SHA256 = "1.2.840.113549.2.9"
_PRFS: dict[str, hashes.HashAlgorithm] = {
    _HMAC_SM3: hashes.SM3(),
    _HMAC_SHA1: hashes.SHA1(),
    "1.2.840.113549.2.8": hashes.SHA224(),
    _HMAC_SHA256: hashes.SHA256(),
    "1.2.840.113549.2.10": hashes.SHA384(),
    "1.2.840.113549.2.11": hashes.SHA512(),
    "1.2.840.113549.2.12": hashes.SHA512_224(),
    "1.2.840.113549.2.13": hashes.SHA512_256(),
}


class _CipherChoice(NamedTuple):
    name: str
    algorithm: type[algorithms.SM4 | algorithms.AES | TripleDES]
    key_length: int
    block: int = BLOCK


_SM4_CBC, _SM4_GCM = "1.2.156.10197.1.104.2", "1.2.156.10197.1.104.8"
_AES_256_CBC = "2.16.840.1.101.3.4.1.42"
_CIPHERS = {
    _SM4_CBC: _CipherChoice("sm4-cbc", algorithms.SM4, 16),
    _SM4_GCM: _CipherChoice("sm4-gcm", algorithms.SM4, 16),
    "2.16.840.1.101.3.4.1.2": _CipherChoice("aes-128-cbc", algorithms.AES, 16),
    "2.16.840.1.101.3.4.1.22": _CipherChoice("aes-192-cbc", algorithms.AES, 24),
    _AES_256_CBC: _CipherChoice("aes-256-cbc", algorithms.AES, 32),
    "1.2.840.113549.3.7": _CipherChoice("des-ede3-cbc", TripleDES, 24, block=8),
}


class Protection(NamedTuple):
    """How a key is encrypted. `tag_length` is 0 in CBC mode."""

    prf: hashes.HashAlgorithm
    salt: bytes
    iterations: int
    cipher: _CipherChoice
    iv: bytes
    tag_length: int = 0

    def decrypt(self, password: bytes, sealed: bytes) -> bytes:
        """Return what was encrypted, or raise FormatError. Only GCM authenticates it."""
        end = len(sealed) - self.tag_length
        tag = sealed[end:]
        mode = modes.GCM(self.iv, tag, self.tag_length) if tag else modes.CBC(self.iv)
        key = _derive(password, self.prf, self.salt, self.iterations, self.cipher)
        try:
            decryptor = Cipher(self.cipher.algorithm(key), mode).decryptor()
            content = decryptor.update(sealed[:end]) + decryptor.finalize()
        except UNAVAILABLE:
            raise unsupported(self.cipher.name) from None
        except InvalidTag:
            raise FormatError("the tag is wrong") from None
        return content if tag else unpad(content, self.cipher.block)


def _derive(
    password: bytes, prf: hashes.HashAlgorithm, salt: bytes, iterations: int, cipher: _CipherChoice
) -> bytes:
    try:
        hashes.Hash(prf)  # Without the hash, PBKDF2 would panic in `cryptography` 43.
        return PBKDF2HMAC(prf, cipher.key_length, salt, iterations).derive(password)
    except UNAVAILABLE:
        raise unsupported(prf.name) from None


# `cryptography` sets itself up under locks on first use, where a fork would hang. So do it now.
with suppress(EngineError):  # A FIPS OpenSSL may refuse, which must not fail the import.
    _derive(b"", _PRFS[_HMAC_SHA256], b"", 1, _CIPHERS[_AES_256_CBC])


def encryptor(password: bytes, *, gmssl: bool) -> Callable[[bytes], bytes]:
    """Stretch a password once, and return what encrypts each PKCS#8 key under a fresh IV.

    The algorithms are those that GmSSL reads, or else AES-256 and SHA-256.
    """
    if not password:
        raise PasswordError("the password is empty; choose one, or save the file without any")
    if gmssl:
        prf, cipher_oid, length = Algorithm(_HMAC_SM3), _SM4_CBC, der.encode_unsigned(b"\x10")
    else:
        prf, cipher_oid, length = Algorithm(_HMAC_SHA256, der.NULL), _AES_256_CBC, b""
    salt, cipher = secrets.token_bytes(16), _CIPHERS[cipher_oid]
    key = cipher.algorithm(_derive(password, _PRFS[prf.oid], salt, ITERATIONS, cipher))
    count = der.encode_unsigned(ITERATIONS.to_bytes(4, "big"))
    settings = der.encode(OCTET_STRING, salt), count, length, prf.encode()
    kdf = Algorithm(_PBKDF2[0], der.encode_sequence(*settings)).encode()
    encryption = Algorithm(cipher_oid, der.encode(OCTET_STRING, bytes(BLOCK))).encode()
    up_to_iv = Algorithm(_PBES2[0], der.encode_sequence(kdf, encryption)).encode()[:-BLOCK]

    def encrypt(key_info: bytes) -> bytes:
        iv = secrets.token_bytes(BLOCK)
        try:
            context = Cipher(key, modes.CBC(iv)).encryptor()
        except UNAVAILABLE:
            raise unsupported(cipher.name) from None
        sealed = context.update(pad(key_info)) + context.finalize()
        return der.encode(SEQUENCE, up_to_iv + iv + der.encode(OCTET_STRING, sealed))

    return encrypt


def parse(data: bytes) -> tuple[Protection, bytes]:
    """Return the checked settings and the encrypted bytes of an EncryptedPrivateKeyInfo."""
    algorithm, sealed = der.decode_sequence(der.from_ber(data), SEQUENCE, OCTET_STRING)
    scheme = _supported(algorithm, _PBES2, "scheme")
    kdf, cipher_field = der.decode_sequence(scheme.parameters, SEQUENCE, SEQUENCE)
    settings = _supported(kdf, _PBKDF2, "key derivation").parameters
    tags = OCTET_STRING, INTEGER, OPTIONAL | INTEGER, OPTIONAL | SEQUENCE
    salt, count, key_length, hmac = der.decode_sequence(settings, *tags)
    prf = _PRFS[_supported(hmac, _PRFS, "hash").oid if hmac else _HMAC_SHA1]
    encryption = _supported(cipher_field, _CIPHERS, "cipher")
    cipher, iterations = _CIPHERS[encryption.oid], _number(count)
    if not 1 <= iterations <= limits.PBKDF2_ITERATIONS:
        raise FormatError(
            f"the key's PBKDF2 iteration count is not between 1 and {limits.PBKDF2_ITERATIONS}; "
            "encrypt it again with fewer"
        )
    if key_length and _number(key_length) != cipher.key_length:
        raise FormatError(f"the key length in the file does not suit {cipher.name}")
    if encryption.oid == _SM4_GCM:
        iv, stated = der.decode_sequence(encryption.parameters, OCTET_STRING, OPTIONAL | INTEGER)
        tag_length = _number(stated) if stated else 12  # RFC 5084
        valid = 8 <= len(iv) <= 128 and 12 <= tag_length <= 16 < len(sealed)
    else:
        iv, tag_length = der.decode(encryption.parameters, OCTET_STRING), 0
        valid = len(iv) == cipher.block and len(sealed) % cipher.block == 0
    if not valid:
        raise FormatError("the encrypted key's IV, tag or data has a wrong length; it is damaged")
    return Protection(prf, salt, iterations, cipher, iv, tag_length), sealed


def _number(content: bytes) -> int:
    return int.from_bytes(content, "big", signed=True)


def _supported(identifier: bytes, oids: Container[str], role: str) -> Algorithm:
    if (algorithm := Algorithm.decode(identifier)).oid not in oids:
        raise FormatError(
            f"the key is encrypted with an unsupported {role} (OID {algorithm.oid}); encrypt it "
            "again with PBES2 and PBKDF2, as `openssl pkcs8 -topk8 -v2 aes-256-cbc` does"
        )
    return algorithm
