"""The standards' worked examples, run through the operations themselves with their own nonces."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast

from sm9 import engines
from sm9.curves import G1, G2, SM2
from sm9.engines import GENERATOR, Base, Engine
from sm9.errors import EngineError, Error
from sm9.fields.prime import Element
from sm9.primitives import sm3, sm4
from sm9.protocols import example_values as values
from sm9.protocols.exchanges import Agreement, Ephemeral
from sm9.protocols.operation import I, K, O, Operation, R
from sm9.protocols.sm2 import encryption as sm2_encryption
from sm9.protocols.sm2 import exchange as sm2_exchange
from sm9.protocols.sm2 import signature as sm2_signature
from sm9.protocols.sm9 import encryption, exchange, identities, kem, sealing, signature
from sm9.protocols.sm9.identities import ImplicitPoint, PrivatePoint


class _WithNonce(NamedTuple):
    """Runs one item on an engine, with the nonce of an example."""

    engine: Engine

    def __call__(
        self, operation: Operation[K, I, O, R], key: K, item: I, options: O, nonce: bytes = b""
    ) -> R | Error:
        unused = [nonce] if nonce else []

        def draw(order: Element, count: int) -> list[bytes]:
            if not unused:
                raise EngineError("the self-test failed: an example needed a second nonce")
            return [unused.pop()]

        return operation.run(self.engine, [key], [item], options, draw)[0]

    def implicit(self, public: Base, master: bytes, identity: bytes, hid: int) -> ImplicitPoint:
        (h1,) = identities.hash_identities(self.engine, [identity], hid)
        generator = GENERATOR[G1 if public.space is G2 else G2]
        return ImplicitPoint(generator, public, identity, hid, master, h1)


Verdicts = Iterator[bool]


def _sm3(run: _WithNonce) -> Verdicts:
    v = values.SM3
    yield sm3.new(v.message).digest() == v.digest
    yield run.engine.sm3([v.message] * 9) == [v.digest] * 9


def _sm4(run: _WithNonce) -> Verdicts:
    """The example enciphers its own key. A mode with an IV does too, for IV = key and M = 0."""
    engine, key, block, v = run.engine, values.SM4.key, values.SM4.block, values.SM4_GCM
    for mode in sm4.MODES:
        iv, text = (key, bytes(sm4.BLOCK)) if sm4.iv_length(mode) else (b"", key)
        yield engine.encrypt_blocks(mode, key, iv, text) == block
        yield engine.decrypt_blocks(mode, key, iv, block) == text
    sealed = engine.encrypt_gcm(key, v.iv, v.message, v.associated_data)
    yield sealed.endswith(v.tag)
    yield engine.decrypt_gcm(key, v.iv, sealed, v.associated_data) == v.message
    yield engine.decrypt_gcm(key, v.iv, sealed, b"") is None
    yield engine.xor(block * 64, bytes(1024)) == block * 64


def _extraction(run: _WithNonce) -> Verdicts:
    signing, encrypting = values.SIGNATURE, values.KEM
    yield run(identities.EXTRACT_SIGN, signing.ks, signing.id, 1) == signing.ds
    yield run(identities.EXTRACT_ENCRYPT, encrypting.ke, encrypting.id, 3) == encrypting.de
    yield run.engine.in_g2(encrypting.de)


def _signature(run: _WithNonce) -> Verdicts:
    v = values.SIGNATURE
    public, message, signed = Base(G2, v.Ppub_s), b"\2" + v.message, v.h + b"\4" + v.S
    for ds in PrivatePoint(Base(G1, v.ds), public, v.id, 1), run.implicit(public, v.ks, v.id, 1):
        yield run(signature.SIGN, ds, message, "raw", v.r) == signed
    yield run(signature.VERIFY, public, (v.id, message, signed), 1) is True
    yield run(signature.VERIFY, public, (v.id, message + b".", signed), 1) is not True


def _exchange(run: _WithNonce) -> Verdicts:
    v = values.EXCHANGE
    public, agreed = Base(G1, v.Ppub_e), Agreement(v.SK, v.SB, v.SA)
    a, b = (run.implicit(public, v.ke, identity, 2) for identity in (v.id_A, v.id_B))
    ours = Ephemeral(v.rA, v.RA)
    yield run(exchange.INITIATE, a, v.id_B, None, v.rA) == ours
    yield run(exchange.RESPOND, b, (v.RA, v.id_A), len(v.SK), v.rB) == (v.RB, agreed)
    yield run(exchange.CONCLUDE, a, (exchange.Terms(v.id_B, len(v.SK)), ours, v.RB), None) == agreed


def _recipient() -> tuple[Base, PrivatePoint]:
    v = values.KEM
    return Base(G1, v.Ppub_e), PrivatePoint(Base(G2, v.de), None, v.id, 3)


def _encapsulation(run: _WithNonce) -> Verdicts:
    v, (public, key) = values.KEM, _recipient()
    options = kem.KemOptions(len(v.K), 3, "raw-xy")
    yield run(kem.ENCAPSULATE, public, v.id, options, v.r) == (v.K, v.C)
    yield run(kem.DECAPSULATE, key, v.C, len(v.K)) == v.K
    # A sealed value starts with the same C, compressed, and its reader must find y again.
    sealed = run(sealing.SEAL, public, (v.id, v.K, b""), sealing.SealOptions(3), v.r)
    yield isinstance(sealed, bytes) and sealed[2:34] == v.C[:32]
    yield run(sealing.UNSEAL, key, (cast(bytes, sealed), b""), sealing.VALUE_LABEL) == v.K


def _encryption(run: _WithNonce) -> Verdicts:
    v, (public, key) = values.ENCRYPTION, _recipient()
    for mode, parts in ("xor", v), ("sm4-ecb", values.ENCRYPTION_SM4):
        options = encryption.EncryptOptions(3, mode, "raw", "standard")
        sent = v.C1 + parts.C3 + parts.C2
        yield run(encryption.ENCRYPT, public, (key.identity, v.message), options, v.r) == sent
        yield run(encryption.DECRYPT, key, (sent, encryption.Pins(mode)), None) == v.message


def _sm2_signature(run: _WithNonce) -> Verdicts:
    v = values.SM2_SIGNATURE
    key, public = sm2_signature.Sm2Signer(v.d), Base(SM2, v.public_key)
    yield run(sm2_signature.SIGN, key, v.e, "raw", v.k) == v.r + v.s
    yield run(sm2_signature.VERIFY, public, (v.e, v.r + v.s), False) is True
    yield run(sm2_signature.VERIFY, public, (v.e, v.s + v.r), False) is not True


def _sm2_encryption(run: _WithNonce) -> Verdicts:
    v, key = values.SM2_ENCRYPTION, values.SM2_SIGNATURE
    sent, public = v.C1 + v.C3 + v.C2, Base(SM2, key.public_key)
    yield run(sm2_encryption.ENCRYPT, public, v.message, "c1c3c2", v.k) == sent
    yield run(sm2_encryption.DECRYPT, key.d, sent, None) == v.message


def _sm2_exchange(run: _WithNonce) -> Verdicts:
    v = values.SM2_EXCHANGE
    a = v.dA, v.PA, v.id_A, Ephemeral(v.rA, v.RA)
    b = v.dB, v.PB, v.id_B, Ephemeral(v.rB, v.RB)
    for (key, public, identity, ephemeral), (_, peer, peer_identity, theirs) in (a, b), (b, a):
        terms = sm2_exchange.Sm2Terms(public, identity, peer, peer_identity, len(v.K), key is a[0])
        item = terms, ephemeral, theirs.point
        yield sm2_exchange.start(run.engine, lambda *_, r=ephemeral.secret: [r]) == ephemeral
        yield run(sm2_exchange.AGREE, key, item, None) == Agreement(v.K, v.SB, v.SA)


EXAMPLES: dict[str, Callable[[_WithNonce], Verdicts]] = {
    "SM3": _sm3,
    "SM4, in every mode": _sm4,
    "SM9 key extraction": _extraction,
    "SM9 signing and verification": _signature,
    "SM9 key exchange, both sides with confirmations": _exchange,
    "SM9 key encapsulation and decapsulation": _encapsulation,
    "SM9 encryption and decryption, XOR and SM4": _encryption,
    "SM2 signing and verification": _sm2_signature,
    "SM2 encryption and decryption": _sm2_encryption,
    "SM2 key exchange, both sides with confirmations": _sm2_exchange,
}


def passes(label: str, batches: bool = True) -> bool:
    """Say whether the engine in use gives one example's values, in single calls and in batches."""

    def on(engine: Engine) -> bool:
        forms: Sequence[Engine] = engine.forms() if batches else [engine]
        return all(all(EXAMPLES[label](_WithNonce(form))) for form in forms)

    return engines.run(on)


def self_test() -> None:
    """Run the standards' examples of every scheme, in both directions, on the engine in use.

    It raises EngineError if a value is wrong. It leaves the engine compiled for single calls and
    batches, so it also warms a server before that forks.
    """
    for label in EXAMPLES:
        if not passes(label):
            raise EngineError(
                f"the {engines.current_engine()} engine failed the standard's example of {label}; "
                "do not use this installation, and report this with your CPU and packages' versions"
            )
