"""A plan gives what its protocol gives, for any key, and keeps nothing of the call that made it."""

import copy
import gc
import io
import weakref
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("llvmlite")

import sm9
from sm9 import engines, sm2
from sm9.curves.parameters import G1, SM2
from sm9.engines import native, plans
from sm9.engines.elements import GENERATOR
from sm9.keys.issued import implicit_key
from sm9.protocols import nonces
from sm9.protocols.sm9 import encryption
from tests.support import residues, scalar

SECRET_MESSAGE = b"the message that the plan was recorded with"
messages = st.one_of(st.binary(min_size=1, max_size=70), st.sampled_from([bytes(16), bytes(1100)]))


class Keys:
    def __init__(self, name):
        self.name, self.private = name, sm2.PrivateKey.generate()
        self.signing, self.master = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
        self.signer, self.receiver = self.signing.extract(name), self.master.extract(name)
        self.verifier, self.sender = self.signing.public_key(), self.master.public_key()
        self.public = self.private.public_key()

    def precompute(self):
        for key in vars(self).values():
            if not isinstance(key, str):
                key.precompute()
        return self

    def with_no_tables(self):
        fresh = copy.copy(self)
        vars(fresh).update({name: copy.copy(key) for name, key in vars(self).items()})
        return fresh

    def with_implicit_keys(self):
        other, name = copy.copy(self), self.name.encode()
        other.signer = implicit_key(self.signing, name, 1)
        other.receiver = implicit_key(self.master, name, 3)
        return other


def outcome(call, *arguments, **options):
    try:
        return call(*arguments, **options)
    except sm9.Error as error:
        return type(error), str(error)


def flipped(data):
    return data[:-1] + bytes([data[-1] ^ 1])


def transcript(k, m):
    """Run every planned operation, on sound input and on damaged."""
    yield k.signing.extract(m).to_bytes(), k.master.extract(m, hid=2).to_bytes()
    yield (signature := k.signer.sign(m)), k.signer.sign(io.BytesIO(m))
    yield [outcome(k.verifier.verify, k.name, text, signature) for text in (m, flipped(m))]
    for options in {"mode": "xor"}, {"mode": "sm4-cbc"}, {"format": "raw", "mac": "gmssl"}:
        yield (sent := k.sender.encrypt(k.name, m, **options))
        yield [outcome(k.receiver.decrypt, data) for data in (sent, flipped(sent))]
    yield (sealed := k.sender.seal(k.name, m, b"bound"))
    yield [outcome(k.receiver.unseal, sealed, bound) for bound in (b"bound", b"")]
    yield (pair := k.sender.encapsulate(k.name, 200)), k.receiver.decapsulate(pair[1], 200)
    ours = k.receiver.initiate(k.name)
    theirs = k.receiver.respond(ours.message, k.name)
    yield ours.message, theirs.message, ours.finish(theirs.message, theirs.confirmation)
    yield (signature := k.private.sign(m))
    yield [outcome(k.public.verify, text, signature) for text in (m, flipped(m))]
    raw = k.private.sign(m, format="raw")  # Cut short, it has two lenient readings.
    yield [outcome(k.public.verify, m, data, lenient=True) for data in (raw, raw[1:])]
    for format in "der", "04-c1c2c3":
        yield (sent := k.public.encrypt(m, format=format))
        yield [outcome(k.private.decrypt, data) for data in (sent, flipped(sent))]


def on(engine, keys, message, first_nonce):
    count = iter(range(1000))

    def draw(order, items):
        return [scalar((first_nonce + next(count)) % (order - 1) + 1) for _ in range(items)]

    with (
        mock.patch.multiple(engines, _loaded={engine.name: engine}, _chosen=engine.name),
        mock.patch.object(nonces, "random_scalars", draw),
        mock.patch.object(encryption.secrets, "token_bytes", lambda n: draw(2**256, 1)[0][-n:]),
    ):
        return list(transcript(keys, message))


def planned(keys):
    """Return a new engine that has a plan for everything, and these keys' tables."""
    engine = native.create()
    with mock.patch.multiple(engines, _loaded={"native": engine}, _chosen="native"):
        keys.precompute()
    for others in keys.with_implicit_keys(), keys.with_no_tables(), keys:  # This loads the kernels.
        on(engine, others, bytes(1100), 1)
    engine.forget_plans()
    with mock.patch.object(native, "_PLAN_THRESHOLD", 1):
        on(engine, keys, SECRET_MESSAGE, 3**100)
    return engine


@pytest.fixture(scope="module")
def recorded():
    keys, others = Keys("alice"), Keys("bob")
    engine = planned(keys)
    with mock.patch.multiple(engines, _loaded={"native": engine}, _chosen="native"):
        return engine, keys, others.precompute()


@pytest.mark.parametrize("kind", ["same", "others", "with_no_tables", "with_implicit_keys"])
@settings(max_examples=8)
@given(messages, residues(SM2.order))
def test_plans_agree_with_the_protocols_on_gmp(recorded, kind, message, nonce):
    engine, same, others = recorded
    keys = same if kind == "same" else others if kind == "others" else getattr(others, kind)()
    with mock.patch.object(engine, "count_call", side_effect=AssertionError("it has no plan")):
        results = on(engine, keys, message, nonce)
    assert results == on(engines.load_engine("gmp"), keys, message, nonce)


def test_with_tables_a_plan_calls_the_kernels_itself(recorded):
    engine, keys, _ = recorded
    with mock.patch.object(engine, "kernel", wraps=engine.kernel) as look_up:
        on(engine, keys, b"m", 5)
    assert look_up.call_count == 1  # For the signature with two readings.


@pytest.mark.parametrize("kind", ["with_no_tables", "with_implicit_keys"])
@pytest.mark.parametrize("message", [b"m", bytes(1100)])
def test_a_plan_can_be_recorded_from_any_call(engine, kind, message, monkeypatch):
    monkeypatch.setattr(native, "_PLAN_THRESHOLD", 1)
    keys, gmp = Keys("alice"), engines.load_engine("gmp")
    for some in *[getattr(keys, kind)()] * 2, keys:
        assert on(engine, some, message, 7) == on(gmp, some, message, 7)


def test_an_ambiguous_signature_is_not_recorded_from(engine, monkeypatch):
    monkeypatch.setattr(native, "_PLAN_THRESHOLD", 1)
    private = sm2.PrivateKey.generate()
    whole = private.sign(b"m", format="raw")
    engine.forget_plans()
    with pytest.raises(sm9.InvalidSignature):
        private.public_key().verify(b"other", whole[1:], lenient=True)
    assert not engine.plans
    private.public_key().verify(b"m", whole, lenient=True)
    assert engine.plans


def constants(engine):
    return {
        key: [value for value in plan.__globals__.values() if isinstance(value, bytes | int | str)]
        for key, plan in engine.plans.items()
    }


def test_a_plan_holds_nothing_of_the_call_that_it_was_recorded_from(recorded):
    keys = Keys("carol")
    engine = planned(keys)
    assert constants(engine) == constants(recorded[0]) and len(engine.plans) >= 20
    assert not [v for values in constants(engine).values() for v in values if len(str(v)) > 80]
    tables = [weakref.ref(base) for base in (keys.signer._private.base, keys.public._point)]
    del keys
    gc.collect()
    assert [table() for table in tables] == [None, None]


@pytest.fixture
def engine(monkeypatch):
    engine = native.create()
    monkeypatch.setattr(engines, "_loaded", {"native": engine})
    monkeypatch.setattr(engines, "_chosen", "auto")
    monkeypatch.setattr(engines, "_unusable", {})
    return engine


def test_often_used_keys_get_a_plan_and_through_it_their_tables(engine):
    private, enough = sm2.PrivateKey.generate(), 2 * native._PLAN_THRESHOLD
    signature = private.sign(b"m")
    for public in private.public_key(), copy.copy(private.public_key()):
        assert not public._point.tables
        for _ in range(enough):
            public.verify(b"m", signature)
        assert len(engine.plans) == 1 and public._point.tables[engine].use(0) is not None


@pytest.fixture
def signer(engine):
    """A key with an automatic table, whose signatures have a plan."""
    key = sm9.SignMasterKey.generate().extract("a")
    for _ in range(2 * native._PLAN_THRESHOLD):
        key.sign(b"m")
    assert engine.plans
    return key


def signs_rightly(key):
    triple = "a", b"m", key.sign(b"m")
    return sm9.batch.verify(key.master_public_key(), [triple], engine="gmp") == [True]


def test_a_plan_is_not_used_once_another_engine_is_chosen(engine, signer):
    engine.plans = dict.fromkeys(engine.plans, plan := mock.Mock(side_effect=ZeroDivisionError))
    sm9.use_engine("gmp")
    assert signs_rightly(signer) and not plan.called
    sm9.use_engine("auto")
    with pytest.raises(ZeroDivisionError):
        signer.sign(b"m")


def test_the_budget_sees_that_a_plan_uses_a_table(engine, signer):
    slot = signer._private.base.tables[engine]
    before = slot.last_used
    signer.sign(b"m")
    assert slot.last_used > before


def test_a_plan_leaves_a_table_of_another_width_or_form_to_the_engine(engine, signer):
    base, kept = signer._private.base, engine.plans
    table = base.tables[engine].use(0)
    table.contents = object(), table.contents[1][::-1]  # As after a fallback.
    assert signs_rightly(signer) and engine.plans is kept
    base.tables[engine].drop()
    wider = engine.precompute(base, 8)
    engine.plans = kept  # That loaded a kernel.
    assert signs_rightly(signer) and base.tables[engine].use(0) is wider


def test_plans_are_recorded_anew_once_another_kernel_is_loaded(engine, signer):
    engine.negate(G1, [G1.generator])  # A fallback to another level starts so too.
    assert not engine.plans


def test_options_cannot_pile_up_plans(engine, monkeypatch):
    monkeypatch.setattr(native, "_PLAN_THRESHOLD", 1)
    monkeypatch.setattr(native, "_MOST_PLANS", 5)
    public = sm9.EncryptMasterKey.generate().public_key()
    for length in range(1, 30):
        assert len(public.encapsulate("a", length)[0]) == length
    assert 0 < len(engine.plans) <= 6


def test_gmp_takes_over_from_a_plan_that_fails(engine, monkeypatch):
    monkeypatch.setattr(native, "_PLAN_THRESHOLD", 1)
    master = sm9.SignMasterKey.generate()
    expected = master.extract("a")
    monkeypatch.setattr(engine, "hash_to_scalar", mock.Mock(side_effect=sm9.EngineError("broken")))
    assert engine.plans
    with pytest.warns(RuntimeWarning, match="runs on gmp.*broken"):
        assert master.extract("a") == expected
    assert master.extract("a") == expected and engine.hash_to_scalar.call_count == 2


@pytest.mark.parametrize("row", [(bytes(63), scalar(1)), (G1.generator, bytes(33))])
def test_a_plan_never_gives_a_kernel_a_wrong_size(engine, row):
    def compute(engine, rows, options, draw):
        return engine.multiply(G1, *zip(*rows))

    plan = plans.record(engine, compute, (G1.generator, scalar(1)), None)
    with pytest.raises(sm9.EngineError, match="wrong size"):
        plan(row, None)


@pytest.mark.parametrize("look", [bool, len, list, hash, lambda value: value == b""])
def test_a_protocol_that_looks_at_a_result_cannot_be_recorded(engine, look):
    def compute(engine, rows, options, draw):
        return map(look, engine.multiply_fixed(GENERATOR[G1], rows))

    with pytest.raises(TypeError):
        plans.record(engine, compute, scalar(1), None)
