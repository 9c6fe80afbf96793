"""Nonces, blinding, and the promise that no public argument sets a nonce."""

import functools
import gc
import inspect
import itertools
import operator
import os

import pytest

import sm9
from sm9 import sm2
from sm9.batch.adapting import _ITEMS_TO_EXTRACT
from sm9.curves.parameters import G1, SM2
from sm9.engines import load_engine
from sm9.engines.gmp import engine as gmp_module
from sm9.keys.issued import implicit_key
from sm9.protocols import nonces
from tests.support import number, scalar


@pytest.mark.parametrize("order", [G1.order, SM2.order])
@pytest.mark.parametrize("count", [1, 400])
def test_nonces_fill_the_whole_range(order, count):
    drawn = [number(k) for _ in range(400 // count) for k in nonces.random_scalars(order, count)]
    assert (
        len(set(drawn)) == 400 and 0 < min(drawn) < order // 8 < 7 * order // 8 < max(drawn) < order
    )
    assert functools.reduce(operator.or_, drawn) == 2**256 - 1
    assert functools.reduce(operator.and_, drawn) == 0


@pytest.mark.parametrize("count", [1, 2])
def test_a_nonce_is_the_systems_bytes_unchanged_or_else_drawn_again(count, monkeypatch):
    good = [scalar(G1.order - 1), scalar(1)][:count]
    pool = bytearray(b"".join([scalar(0), scalar(G1.order), b"\xff" * 32, *good]))
    monkeypatch.setattr(
        nonces, "urandom", lambda n: bytes(pool.pop(0) if pool else 1 for _ in range(n))
    )
    assert nonces.random_scalars(G1.order, count) == good


MASTER, PRIVATE = sm9.EncryptMasterKey.generate(), sm2.PrivateKey.generate()
SIGNER, BOB = sm9.SignMasterKey.generate().extract("a"), MASTER.extract("b")
A, B = BOB.initiate("b").message, PRIVATE.initiate(PRIVATE.public_key()).message


@pytest.mark.parametrize(
    "call",
    [
        lambda: sm9.SignMasterKey.generate().to_bytes(),
        lambda: sm2.PrivateKey.generate().to_bytes(),
        lambda: SIGNER.sign(b"m"),
        lambda: sm9.batch.sign(SIGNER, [b"m"] * 9)[8],
        lambda: MASTER.public_key().encrypt("b", b"message", mode="xor"),
        lambda: MASTER.public_key().seal("b", b"m"),
        lambda: MASTER.public_key().encapsulate("b", 16),
        lambda: BOB.initiate("a").message,
        lambda: BOB.respond(A, "a").message,
        lambda: PRIVATE.sign(b"m"),
        lambda: PRIVATE.public_key().encrypt(b"message"),
        lambda: PRIVATE.respond(B, PRIVATE.public_key()).message,
        sm9.groups.random_scalar,
    ],
)
def test_every_bit_from_the_system_counts_and_nothing_else_does(call, engine, monkeypatch):
    def with_nonce(k):
        monkeypatch.setattr(nonces, "urandom", lambda size: scalar(k) * (size // 32))
        return call()

    k = 3**150
    results = [with_nonce(k ^ flip) for flip in (0, 1, 1 << 100, 1 << 200, 1 << 255)]
    assert len(set(results)) == 5 and with_nonce(k) == results[0]


def test_the_source_is_the_operating_system():
    assert nonces.urandom is os.urandom


def test_no_public_argument_sets_a_nonce():
    values = [getattr(m, name) for m in (sm9, sm2, sm9.batch) for name in m.__all__]
    methods = [m for v in values if inspect.isclass(v) for _, m in inspect.getmembers(v)]
    public = [f for f in values + methods if inspect.isfunction(f) and f.__name__[0] != "_"]
    names = {name for function in public for name in inspect.signature(function).parameters}
    assert "identity" in names and not names & {"draw", "nonce", "r", "k", "rng", "random", "seed"}


@pytest.mark.parametrize("kind", [sm9.SignMasterKey, sm2.PrivateKey])
def test_gmp_inverts_a_scalar_only_after_blinding_it(kind, monkeypatch):
    def spy(values, order):
        seen.extend(values)
        return invert(values, order)

    seen, invert, secret = [], gmp_module.invert_or_zero, scalar(5**100)
    monkeypatch.setattr(sm9.engines, "_chosen", load_engine("gmp").name)
    monkeypatch.setattr(gmp_module, "invert_or_zero", spy)
    for key in kind.load(secret), kind.load(secret):
        key.sign(b"m") if kind is sm2.PrivateKey else key.extract("a")
    assert len(set(seen)) == len(seen) == 2


def test_no_secret_scalar_takes_a_path_for_public_ones(engine, monkeypatch):
    def multiply_public(space, elements, scalars):
        public.extend(scalars)
        return engine.multiply(space, elements, scalars)

    def sum_terms(space, left, right, is_public):
        public.extend([*left.column, *right.column] * is_public)
        return real(space, left, right, is_public)

    public, real, other = [], engine.sum_terms, sm2.PrivateKey.generate().public_key()
    monkeypatch.setattr(engine, "multiply_public", multiply_public)
    monkeypatch.setattr(engine, "sum_terms", sum_terms)
    master = sm9.EncryptMasterKey.generate()
    for key in master.extract("b"), implicit_key(master, b"b", 3):
        key.decrypt(master.public_key().encrypt("b", b"m"))
        key.initiate("b").finish(key.respond(A, "b").message, None)
    sm9.SignKey.load(SIGNER.to_pem()).sign(b"m")
    implicit_key(sm9.SignMasterKey.generate(), b"a", 1).sign(b"m")
    PRIVATE.sign(b"m"), PRIVATE.decrypt(PRIVATE.public_key().encrypt(b"m"))
    sm9.groups.G1.generator() * 3 * 5, sm9.groups.GT.generator() ** 3
    assert public == []
    PRIVATE.respond(B, other)
    assert public == [bytes(16) + bytes([B[17] | 0x80]) + B[18:33]]  # The peer's x̄, and no more.


def reachable_bytes():
    found, holders = set(), gc.get_objects()
    while holders:  # What the collector does not track holds no cycle, so this ends.
        holders = [*itertools.filterfalse(gc.is_tracked, gc.get_referents(*holders))]
        found.update(value for value in holders if type(value) is bytes)
    return found


def test_no_cache_keeps_a_private_key_after_its_object(engine):
    def use_keys():
        signing, master = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
        made = signing, master, signing.extract("a"), master.extract("b"), sm2.PrivateKey.generate()
        _, _, alice, bob, private = keys = [sm9.load_key(key.to_pem()) for key in made]
        sm9.load_key(
            bob.wrap(private.public_key()), unwrap=private, master_public=master.public_key()
        )
        sm9.combine(master.split(2, 2))
        sealed = master.public_key().seal("b", b"m")
        for _ in range(3):
            alice.sign(b"m"), private.sign(b"m"), bob.unseal(sealed)
        sm9.batch.sign(alice, [b"m"] * 32), sm9.batch.unseal(bob, [sealed, b"junk"] * 8)
        # So long a batch of one identity makes its key, which is Bob's.
        sm9.batch.unseal(sm9.KeyRing([master]), [("b", sealed)] * _ITEMS_TO_EXTRACT)
        return keys

    def kept():
        gc.collect()
        everything = b"".join(reachable_bytes())
        return [bytes.fromhex(secret) in everything for secret in secrets]

    holder = use_keys()
    secrets = [key.to_bytes()[-32:].hex() for key in holder]
    assert all(kept())
    holder.clear()
    assert not any(kept())
