"""Password protection of PKCS#8 keys: PBES2 with PBKDF2 (RFC 8018)."""

import secrets
from collections.abc import Container
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.pbkdf2 import PBKDF2HMAC

from sm9 import limits
from sm9.errors import FormatError, PasswordError
from sm9.formats import der
from sm9.formats.keyfiles import asn1
from sm9.primitives.padding import BLOCK, pad, unpad

# The second OID of each is the alias from the Chinese standards.
_PBES2 = ("1.2.840.113549.1.5.13", "1.2.156.10197.6.4.1.5.2")
_PBKDF2 = ("1.2.840.113549.1.5.12", "1.2.156.10197.6.4.1.5.1")

_HMAC_SM3, _HMAC_SHA1 = "1.2.156.10197.1.401.2", "1.2.840.113549.2.7"
_HMAC_SHA256 = "1.2.840.113549.2.9"
_PRFS: dict[str, hashes.HashAlgorithm] = {
    _HMAC_SM3: hashes.SM3(),
    _HMAC_SHA1: hashes.SHA1(),
    _HMAC_SHA256: hashes.SHA256(),
    "1.2.840.113549.2.10": hashes.SHA384(),
    "1.2.840.113549.2.11": hashes.SHA512(),
}


class _CipherChoice(NamedTuple):
    name: str
    algorithm: type[algorithms.SM4] | type[algorithms.AES]
    key_length: int


_SM4_CBC, _SM4_GCM = "1.2.156.10197.1.104.2", "1.2.156.10197.1.104.8"
_AES_256_CBC = "2.16.840.1.101.3.4.1.42"
_CIPHERS = {
    _SM4_CBC: _CipherChoice("sm4-cbc", algorithms.SM4, 16),
    _SM4_GCM: _CipherChoice("sm4-gcm", algorithms.SM4, 16),
    "2.16.840.1.101.3.4.1.2": _CipherChoice("aes-128-cbc", algorithms.AES, 16),
    "2.16.840.1.101.3.4.1.22": _CipherChoice("aes-192-cbc", algorithms.AES, 24),
    _AES_256_CBC: _CipherChoice("aes-256-cbc", algorithms.AES, 32),
}


class Protection(NamedTuple):
    """How a key is encrypted. `tag_length` is 0 in CBC mode."""

    prf: hashes.HashAlgorithm
    salt: bytes
    iterations: int
    cipher: _CipherChoice
    iv: bytes
    tag_length: int = 0

    def start(self, password: bytes, tag: bytes = b"") -> Cipher[Any]:
        """Derive the key from the password, and set the cipher up with it."""
        kdf = PBKDF2HMAC(self.prf, self.cipher.key_length, self.salt, self.iterations)
        mode = modes.GCM(self.iv, tag, self.tag_length) if tag else modes.CBC(self.iv)
        return Cipher(self.cipher.algorithm(kdf.derive(password)), mode)


def encrypt(key_info: bytes, password: bytes, *, gmssl: bool) -> bytes:
    """Encrypt a PKCS#8 key exactly as GmSSL does, or else with AES-256 and SHA-256."""
    if gmssl:
        prf, null, cipher, iterations, length = _HMAC_SM3, None, _SM4_CBC, 65_536, 16
    else:
        prf, null, cipher, iterations, length = _HMAC_SHA256, asn1.NULL, _AES_256_CBC, 600_000, None
    salt, iv = secrets.token_bytes(16), secrets.token_bytes(BLOCK)
    protection = Protection(_PRFS[prf], salt, iterations, _CIPHERS[cipher], iv)
    encryptor = protection.start(password).encryptor()
    kdf = asn1.build(
        asn1.PBKDF2_PARAMETERS,
        salt=salt,
        iterations=iterations,
        length=length,
        prf=asn1.algorithm(prf, null),
    )
    scheme = asn1.build(
        asn1.PBES2_PARAMETERS,
        kdf=asn1.algorithm(_PBKDF2[0], asn1.encode(kdf)),
        cipher=asn1.algorithm(cipher, der.encode(der.OCTET_STRING, iv)),
    )
    info = asn1.build(
        asn1.ENCRYPTED_KEY_INFO,
        algorithm=asn1.algorithm(_PBES2[0], asn1.encode(scheme)),
        data=encryptor.update(pad(key_info)) + encryptor.finalize(),
    )
    return asn1.encode(info)


def decrypt(data: bytes, password: bytes | None) -> bytes:
    """Return the PKCS#8 key inside an EncryptedPrivateKeyInfo."""
    protection, sealed = parse(data)
    if password is None:
        raise PasswordError("the key is encrypted; give its password")
    end = len(sealed) - protection.tag_length
    decryptor = protection.start(password, sealed[end:]).decryptor()
    try:
        key_info = decryptor.update(sealed[:end]) + decryptor.finalize()
        if not protection.tag_length:
            key_info = unpad(key_info)
        # One wrong password in 256 gives valid padding, but it will not give DER as well.
        der.decode(key_info, der.SEQUENCE)
    except (InvalidTag, FormatError):
        raise PasswordError("the password is wrong, or the key file is damaged") from None
    return key_info


def parse(data: bytes) -> tuple[Protection, bytes]:
    """Return the checked settings and the encrypted bytes of an EncryptedPrivateKeyInfo."""
    info = asn1.decode(data, asn1.ENCRYPTED_KEY_INFO, "the encrypted key")
    _supported(info["algorithm"], _PBES2, "scheme")
    scheme = _parameters(info["algorithm"], asn1.PBES2_PARAMETERS)
    _supported(scheme["kdf"], _PBKDF2, "key derivation")
    kdf = _parameters(scheme["kdf"], asn1.PBKDF2_PARAMETERS)
    prf = _supported(kdf["prf"], _PRFS, "hash") if kdf["prf"].isValue else _HMAC_SHA1
    cipher = _CIPHERS[_supported(scheme["cipher"], _CIPHERS, "cipher")]
    iterations, sealed = int(kdf["iterations"]), bytes(info["data"])
    if not 1 <= iterations <= limits.PBKDF2_ITERATIONS:
        raise FormatError(
            f"the key's PBKDF2 iteration count is not between 1 and {limits.PBKDF2_ITERATIONS}; "
            "encrypt it again with fewer"
        )
    if kdf["length"].isValue and int(kdf["length"]) != cipher.key_length:
        raise FormatError(f"the key length in the file does not suit {cipher.name}")
    iv, tag_length = _iv_and_tag_length(scheme["cipher"], len(sealed))
    return Protection(_PRFS[prf], bytes(kdf["salt"]), iterations, cipher, iv, tag_length), sealed


def _iv_and_tag_length(cipher: Any, sealed_length: int) -> tuple[bytes, int]:
    if str(cipher["oid"]) == _SM4_GCM:
        gcm = _parameters(cipher, asn1.GCM_PARAMETERS)
        iv = bytes(gcm["nonce"])
        tag_length = int(gcm["tag_length"]) if gcm["tag_length"].isValue else 12
        valid = 8 <= len(iv) <= 128 and 12 <= tag_length <= 16 < sealed_length
    else:
        iv, tag_length = bytes(_parameters(cipher, asn1.OCTETS)), 0
        valid = len(iv) == BLOCK and sealed_length % BLOCK == 0
    if not valid:
        raise FormatError("the encrypted key's IV, tag or data has a wrong length; it is damaged")
    return iv, tag_length


def _parameters(algorithm: Any, spec: Any) -> Any:
    return asn1.decode(asn1.parameters_of(algorithm), spec, "the encrypted key")


def _supported(algorithm: Any, oids: Container[str], role: str) -> str:
    oid = str(algorithm["oid"])
    if oid not in oids:
        raise FormatError(
            f"the key is encrypted with an unsupported {role} (OID {oid}); "
            "encrypt it again with PBES2, PBKDF2 and SM4-CBC or AES-CBC"
        )
    return oid
