"""GB/T 38635.2 written plainly on `sm9.groups`, recording every step for `sm9 trace`.

Nothing is merged or reordered, and each scheme's defaults are the inputs of the standard's example.
Formulas are in ASCII, which every console can show: || joins, and ' marks the receiver's values.
"""

import hmac
from typing import NamedTuple, TypeVar, cast

from sm9 import sm3, sm4
from sm9.errors import Error
from sm9.formats import der
from sm9.formats import sm9_messages as messages
from sm9.groups import G1, G2, GT, ORDER, h1, h2, kdf, pairing
from sm9.keys import signing
from sm9.protocols import example_values as example

P1, P2, N = G1.generator(), G2.generator(), ORDER
_HA_BYTES, _SM4_KEY_BYTES, _K2_BYTES = 40, 16, 32

Traced = int | bytes | G1 | G2 | GT
V = TypeVar("V", bound=Traced)
P = TypeVar("P", G1, G2)


def bare(value: Traced) -> bytes:
    """Return a value as the standard joins it to others: a number in 32 bytes, a point as x ‖ y."""
    if isinstance(value, int):
        return value.to_bytes(32, "big")
    if isinstance(value, bytes):
        return value
    return value.to_bytes() if isinstance(value, GT) else value.to_bytes()[1:]


def number(data: bytes) -> int:
    return int.from_bytes(data, "big")


def join(*values: Traced) -> bytes:
    return b"".join(map(bare, values))


class TracedStep(NamedTuple):
    scheme: str
    section: str
    label: str
    """The standard's label, such as A3, or empty where it has none."""
    name: str
    formula: str
    value: Traced


class Recorder(list[TracedStep]):
    """The steps so far. Each new one goes under the current `scheme` and `section`."""

    scheme = section = ""

    def __call__(self, label: str, definition: str, value: V) -> V:
        """Record a value under its "name" or "name = formula", and return it."""
        name, _, formula = definition.partition(" = ")
        self.append(TracedStep(self.scheme, self.section, label, name, formula, value))
        return value


def parameters(step: Recorder) -> None:
    step.section = "System parameters"
    t = step("", "t", 0x600000000058F98A)
    q = step(
        "", "q = 36t^4 + 36t^3 + 24t^2 + 6t + 1", 36 * t**4 + 36 * t**3 + 24 * t**2 + 6 * t + 1
    )
    step("", "N = 36t^4 + 36t^3 + 18t^2 + 6t + 1", N)
    x, y = divmod(number(bare(P1)), 2**256)
    step("", "b = y^2 - x^3 mod q, on the curve", (y**2 - x**3) % q)
    step("", "tr = 6t^2 + 1", 6 * t**2 + 1)
    step("", "cofactor of G2 = 2q - N", 2 * q - N)
    step("", "P1", P1)
    step("", "P2", P2)
    step("", "e(P1, P2)", pairing(P1, P2))


def _extract(
    step: Recorder, kind: str, master: bytes, generator: P, identity: bytes, hid: int
) -> P:
    """`kind` is the standard's name for the private key: ds or de, and then its owner's letter."""
    k, owner = f"k{kind[1]}", kind[2]
    step.section = f"Extraction of {kind}"
    step("", f"ID{owner}", identity)
    z = identity + step("", "hid", bytes([hid]))
    step("", f"Ha = KDF(01 || ID{owner} || hid, 320 bits)", kdf(b"\1" + z, _HA_BYTES))
    h = step("", f"H1 = H1(ID{owner} || hid, N) = (Ha mod (N - 1)) + 1", h1(z))
    t1 = step("", f"t1 = H1 + {k} mod N", (h + number(master)) % N)
    if t1 == 0:
        raise Error("t1 is 0, so this master key can issue no key to the identity; choose another")
    t2 = step("", f"t2 = {k} / t1 mod N", number(master) * pow(t1, -1, N) % N)
    return step("", f"{kind} = [t2]{'P1' if generator is P1 else 'P2'}", generator * t2)


def _draw_again(cause: str) -> Error:
    return Error(f"{cause}, so the standard draws r again; give another --nonce")


def sign(
    step: Recorder,
    master: bytes = example.SIGNATURE.ks,
    identity: bytes = example.SIGNATURE.id,
    hid: int = 1,
    message: bytes = example.SIGNATURE.message,
    nonce: bytes = example.SIGNATURE.r,
) -> None:
    signing.refuse_statement(message)
    step.section = "Signature master key"
    ks = step("", "ks", number(master))
    Ppub_s = step("", "Ppub-s = [ks]P2", P2 * ks)
    ds = _extract(step, "dsA", master, P1, identity, hid)

    step.section = "Signature generation"
    M = step("", "M", message)
    g = step("A1", "g = e(P1, Ppub-s)", pairing(P1, Ppub_s))
    r = step("A2", "r", number(nonce))
    w = step("A3", "w = g^r", g**r)
    step("A4", "Ha = KDF(02 || M || w, 320 bits)", kdf(join(b"\2", M, w), _HA_BYTES))
    h = step("A4", "h = H2(M || w, N) = (Ha mod (N - 1)) + 1", h2(M, w))
    ell = step("A5", "l = r - h mod N", (r - h) % N)
    if ell == 0:
        raise _draw_again("l is 0")
    S = step("A6", "S = [l]dsA", ds * ell)
    step("A7", "DER = (h, S)", messages.encode_signature(bare(h), bare(S), "der"))

    step.section = "Signature verification"
    g = step("B3", "g = e(P1, Ppub-s)", pairing(P1, Ppub_s))
    t = step("B4", "t = g^h", g**h)
    h_1 = step("B5", "h1 = H1(IDA || hid, N)", h1(identity, hid))
    point = step("B6", "P = [h1]P2 + Ppub-s", P2 * h_1 + Ppub_s)
    u = step("B7", "u = e(S, P)", pairing(S, point))
    w = step("B8", "w' = u * t", u * t)
    step("B9", "h2 = H2(M || w', N), which must be h", h2(M, w))


def _encryption_master(step: Recorder, master: bytes) -> G1:
    step.section = "Encryption master key"
    ke = step("", "ke", number(master))
    return step("", "Ppub-e = [ke]P1", P1 * ke)


def _public_point(step: Recorder, label: str, owner: str, Ppub_e: G1, h: int) -> G1:
    return step(label, f"Q{owner} = [H1(ID{owner} || hid, N)]P1 + Ppub-e", P1 * h + Ppub_e)


def _hash(*values: Traced) -> bytes:
    return sm3.new(join(*values)).digest()


def exchange(
    step: Recorder,
    master: bytes = example.EXCHANGE.ke,
    identity: bytes = example.EXCHANGE.id_A,
    peer: bytes = example.EXCHANGE.id_B,
    hid: int = 2,
    length: int = len(example.EXCHANGE.SK),
    nonce: bytes = example.EXCHANGE.rA,
    peer_nonce: bytes = example.EXCHANGE.rB,
) -> None:
    Ppub_e = _encryption_master(step, master)
    deA = _extract(step, "deA", master, P2, identity, hid)
    deB = _extract(step, "deB", master, P2, peer, hid)

    step.section = "Key exchange: A starts"
    QB = _public_point(step, "A1", "B", Ppub_e, h1(peer, hid))
    rA = step("A2", "rA", number(nonce))
    RA = step("A3", "RA = [rA]QB", QB * rA)

    step.section = "Key exchange: B answers"
    QA = _public_point(step, "B1", "A", Ppub_e, h1(identity, hid))
    rB = step("B2", "rB", number(peer_nonce))
    RB = step("B3", "RB = [rB]QA", QA * rB)
    g1 = step("B4", "g1 = e(RA, deB)", pairing(RA, deB))
    g2 = step("B4", "g2 = e(Ppub-e, P2)^rB", pairing(Ppub_e, P2) ** rB)
    g3 = step("B4", "g3 = g1^rB", g1**rB)
    T = step("B5", "T = IDA || IDB || RA || RB", join(identity, peer, RA, RB))
    step("B5", "SKB = KDF(T || g1 || g2 || g3, klen)", kdf(join(T, g1, g2, g3), length))
    inner = step("B6", "inner = Hash(g2 || g3 || T)", _hash(g2, g3, T))
    step("B6", "SB = Hash(82 || g1 || inner)", _hash(b"\x82", g1, inner))

    step.section = "Key exchange: A finishes"
    g1_ = step("A5", "g1' = e(Ppub-e, P2)^rA", pairing(Ppub_e, P2) ** rA)
    g2_ = step("A5", "g2' = e(RB, deA)", pairing(RB, deA))
    g3_ = step("A5", "g3' = g2'^rA", g2_**rA)
    inner_ = step("A6", "inner' = Hash(g2' || g3' || T)", _hash(g2_, g3_, T))
    step("A6", "S1 = Hash(82 || g1' || inner'), which must be SB", _hash(b"\x82", g1_, inner_))
    step("A7", "SKA = KDF(T || g1' || g2' || g3', klen)", kdf(join(T, g1_, g2_, g3_), length))
    step("A8", "SA = Hash(83 || g1' || inner')", _hash(b"\x83", g1_, inner_))

    step.section = "Key exchange: B finishes"
    step("B8", "S2 = Hash(83 || g1 || inner), which must be SA", _hash(b"\x83", g1, inner))


def _send(step: Recorder, C: str, Ppub_e: G1, h: int, nonce: bytes) -> tuple[G1, GT]:
    """Steps A1 to A5, which encapsulation and encryption share. `C` is the name of the point."""
    QB = _public_point(step, "A1", "B", Ppub_e, h)
    r = step("A2", "r", number(nonce))
    point = step("A3", f"{C} = [r]QB", QB * r)
    g = step("A4", "g = e(Ppub-e, P2)", pairing(Ppub_e, P2))
    return point, step("A5", "w = g^r", g**r)


def encapsulate(
    step: Recorder,
    master: bytes = example.KEM.ke,
    identity: bytes = example.KEM.id,
    hid: int = 3,
    length: int = len(example.KEM.K),
    nonce: bytes = example.KEM.r,
) -> None:
    Ppub_e = _encryption_master(step, master)
    deB = _extract(step, "deB", master, P2, identity, hid)

    step.section = "Key encapsulation"
    C, w = _send(step, "C", Ppub_e, h1(identity, hid), nonce)
    K = step("A6", "K = KDF(C || w || IDB, klen)", kdf(join(C, w, identity), length))
    if not any(K):
        raise _draw_again("K is all zeros")
    package = der.encode_sequence(der.encode(der.OCTET_STRING, K), der.encode_bits(C.to_bytes()))
    step("A7", "DER = (K, C)", package)

    step.section = "Key decapsulation"
    w = step("B2", "w' = e(C, deB)", pairing(C, deB))
    step("B3", "K' = KDF(C || w' || IDB, klen)", kdf(join(C, w, identity), length))


def _mac(mac: str, K2: bytes, C2: bytes) -> bytes:
    return hmac.new(K2, C2, sm3).digest() if mac == "gmssl" else _hash(C2, K2)


def _xor(a: bytes, b: bytes) -> bytes:
    return bytes(x ^ y for x, y in zip(a, b))


def encrypt(
    step: Recorder,
    master: bytes = example.KEM.ke,
    identity: bytes = example.KEM.id,
    hid: int = 3,
    message: bytes = example.ENCRYPTION.message,
    nonce: bytes = example.ENCRYPTION.r,
    mode: str = "xor",
    mac: str = "standard",
    iv: bytes = bytes(16),
    omit_iv: bool = False,
) -> None:
    Ppub_e = _encryption_master(step, master)
    deB = _extract(step, "deB", master, P2, identity, hid)
    k1_length = len(message) if mode == "xor" else _SM4_KEY_BYTES
    klen = k1_length + _K2_BYTES

    step.section = "Encryption"
    M = step("", "M", message)
    iv = step("", "IV", iv) if mode in messages.IV_MODES else b""
    head = b"" if omit_iv else iv
    sm4_mode = cast(sm4.Mode, mode.removeprefix("sm4-"))
    C1, w = _send(step, "C1", Ppub_e, h1(identity, hid), nonce)
    K = step("A6", "K = KDF(C1 || w || IDB, klen) = K1 || K2", kdf(join(C1, w, identity), klen))
    K1, K2 = step("A6", "K1", K[:k1_length]), step("A6", "K2", K[k1_length:])
    if not any(K1):
        raise _draw_again("K1 is all zeros")
    if mode == "xor":
        C2 = step("A6", "C2 = M xor K1", _xor(M, K1))
    else:
        formula = f"C2 = {'IV || ' if head else ''}Enc(K1, M), in {mode}"
        C2 = step("A6", formula, head + sm4.encrypt(K1, M, mode=sm4_mode, iv=iv or None))
    meaning = "HMAC-SM3(K2, C2)" if mac == "gmssl" else "Hash(C2 || K2)"
    C3 = step("A7", f"C3 = MAC(K2, C2) = {meaning}", _mac(mac, K2, C2))
    step("A8", "C = C1 || C3 || C2", join(C1, C3, C2))
    if head == iv:  # DER has no place for an IV outside C2.
        parts = messages.Sm9Ciphertext(mode, bare(C1), C3, C2)
        step("A8", "DER = (mode, C1, C3, C2)", messages.encode_ciphertext(parts, "der"))

    step.section = "Decryption"
    w = step("B2", "w' = e(C1, deB)", pairing(C1, deB))
    K = step("B3", "K' = KDF(C1 || w' || IDB, klen) = K1' || K2'", kdf(join(C1, w, identity), klen))
    K1, K2 = step("B3", "K1'", K[:k1_length]), step("B3", "K2'", K[k1_length:])
    if mode == "xor":
        step("B3", "M' = C2 xor K1'", _xor(C2, K1))
    else:
        plain = sm4.decrypt(K1, C2[len(head) :], mode=sm4_mode, iv=iv or None)
        step("B3", "M' = Dec(K1', C2)", plain)
    step("B4", "u = MAC(K2', C2), which must be C3", _mac(mac, K2, C2))
