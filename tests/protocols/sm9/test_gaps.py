"""What the standard's MAC leaves open, as docs/security.md tells it, and the pins that close it."""

import functools

import pytest

import sm9
from sm9 import sm3, sm4
from sm9.formats.conversion import convert
from sm9.formats.messages.sm9_messages import CIPHERTEXT_FORMATS, MODES, decode_ciphertext
from sm9.groups import G1
from sm9.primitives.hashing import xor
from sm9.protocols.sm9 import identities

pytestmark = pytest.mark.usefixtures("engine")

MASTER = sm9.EncryptMasterKey.generate()
PUBLIC, BOB = MASTER.public_key(), MASTER.extract("Bob")
MESSAGE = b"secret: " + b"thirty-two bytes that are known." + b" and more"


def test_known_plaintext_forges_a_shorter_message_unless_the_length_is_pinned():
    ciphertext = PUBLIC.encrypt("Bob", MESSAGE, format="raw")
    c1, c2 = ciphertext[:64], ciphertext[96:]
    k2, altered = xor(c2[8:40], MESSAGE[8:40]), xor(c2[:8], b"\x20" + bytes(7))
    forged = c1 + sm3.new(altered + k2).digest() + altered
    assert BOB.decrypt(forged, mode="xor") == b"Secret: "
    for layout in forged, convert(forged, "der"):
        with pytest.raises(sm9.DecryptionError, match='add mode="xor", and length='):
            BOB.decrypt(layout)
        assert isinstance(sm9.batch.decrypt(BOB, [layout])[0], sm9.DecryptionError)
    with pytest.raises(sm9.DecryptionError):
        BOB.decrypt(forged, length=len(MESSAGE))
    results = sm9.batch.decrypt(BOB, [forged, ciphertext], length=len(MESSAGE))
    assert isinstance(results[0], sm9.DecryptionError) and results[1] == MESSAGE


def test_the_default_ciphertext_gives_known_plaintext_no_key_stream():
    batched = sm9.batch.encrypt(PUBLIC, [("Bob", MESSAGE)])
    for ciphertext in PUBLIC.encrypt("Bob", MESSAGE), *batched:
        mode, c1, _, c2 = decode_ciphertext(ciphertext)
        assert (mode, BOB.decrypt(ciphertext)) == ("sm4-cbc", MESSAGE)
        k2, altered = xor(c2[8:40], MESSAGE[8:40]), xor(c2[:8], b"\x20" + bytes(7))
        with pytest.raises(sm9.DecryptionError):
            BOB.decrypt(c1 + sm3.new(altered + k2).digest() + altered, mode="xor")


@pytest.mark.parametrize(
    "options", [{"mac": "gmssl"}, *({"format": name} for name in CIPHERTEXT_FORMATS[1:])], ids=str
)
def test_the_layouts_that_peers_need_in_xor_keep_it(options):
    assert BOB.decrypt(PUBLIC.encrypt("Bob", MESSAGE, **options), mode="xor") == MESSAGE


def test_convert_loses_a_mode_only_when_that_is_confirmed():
    ciphertext = PUBLIC.encrypt("Bob", MESSAGE)
    with pytest.raises(sm9.FormatError, match="cannot record that the mode is sm4-cbc"):
        convert(ciphertext, "raw")
    assert BOB.decrypt(convert(ciphertext, "raw", mode="sm4-cbc"), mode="sm4-cbc") == MESSAGE


def relabelled(ciphertext, sent, claimed):
    return convert(convert(ciphertext, "raw", mode=sent), "der", mode=claimed)


@pytest.mark.parametrize("size", [1, 16, 32, 48])
@pytest.mark.parametrize(
    ("sent", "claimed"), [(a, b) for a in ("xor", "sm4-cbc") for b in MODES if a != b]
)
def test_a_changed_entype_never_opens_unasked(sent, claimed, size):
    forged = relabelled(PUBLIC.encrypt("Bob", MESSAGE[:size], mode=sent), sent, claimed)
    says = "decryption failed" if claimed == "sm4-cbc" else f'add mode="{claimed}"'
    with pytest.raises(sm9.DecryptionError, match=says):
        BOB.decrypt(forged)
    with pytest.raises(sm9.DecryptionError, match=f"says {claimed}, but the mode given is {sent}"):
        BOB.decrypt(forged, mode=sent)


@pytest.mark.parametrize("format", CIPHERTEXT_FORMATS[1:])
@pytest.mark.parametrize(
    ("mode", "message"), [("sm4-ecb", b"short"), ("sm4-ofb", b""), ("sm4-cfb", b"")]
)
def test_one_raw_block_of_an_sm4_mode_is_not_taken_for_xor(format, mode, message):
    ciphertext = PUBLIC.encrypt("Bob", message, mode=mode, format=format)
    with pytest.raises(sm9.DecryptionError, match=r"does not record its mode.* mode="):
        BOB.decrypt(ciphertext)
    assert isinstance(sm9.batch.decrypt(BOB, [ciphertext])[0], sm9.DecryptionError)
    with pytest.raises(sm9.FormatError, match="mode="):
        convert(ciphertext, "der", scheme="sm9")
    assert BOB.decrypt(ciphertext, mode=mode) == message


def test_a_block_of_ecb_relabelled_as_xor_does_not_give_its_key_away():
    forged = relabelled(PUBLIC.encrypt("Bob", b"short", mode="sm4-ecb"), "sm4-ecb", "xor")
    c2 = decode_ciphertext(forged).c2
    assert sm4.decrypt(xor(BOB.decrypt(forged, mode="xor"), c2), c2, mode="ecb") == b"short"
    with pytest.raises(sm9.DecryptionError, match="only when asked for"):
        BOB.decrypt(forged)


@pytest.mark.parametrize("mode", ["cbc", "ofb", "cfb"])
def test_an_iv_that_is_not_sent(mode):
    k, c1 = PUBLIC.encapsulate("Bob", 48, format="raw-xy")
    iv = bytes(range(16))
    c2 = sm4.encrypt(k[:16], MESSAGE, mode=mode, iv=iv)
    ciphertext, pins = c1 + sm3.new(c2 + k[16:]).digest() + c2, {"mode": f"sm4-{mode}", "iv": iv}
    assert BOB.decrypt(ciphertext, **pins) == MESSAGE
    assert sm9.batch.decrypt(BOB, [ciphertext], **pins, length=len(MESSAGE)) == [MESSAGE]
    items = [(ciphertext, pins["mode"], None, own) for own in (iv, iv[::-1], b"")]
    opened, garbled, refused = sm9.batch.decrypt(BOB, items)
    assert opened == MESSAGE != garbled
    assert str(refused) == "an IV is 16 bytes, not 0"
    for wrong in {"mode": None}, {"mode": "xor"}, {"mode": "sm4-ecb"}, {"iv": iv[1:]}:
        with pytest.raises(sm9.FormatError, match="an IV"):
            BOB.decrypt(ciphertext, **pins | wrong)


def test_each_item_of_a_batch_has_its_own_pins(engine, monkeypatch):
    encrypt = functools.partial(PUBLIC.encrypt, "Bob")
    ofb, plain = encrypt(b"one", mode="sm4-ofb"), encrypt(b"four")
    items = [(ofb, "sm4-ofb", 3), (plain, None, 4), plain, (plain, None, 5), (ofb, None, 3)]
    calls, kdf = [], engine.kdf
    monkeypatch.setattr(engine, "kdf", lambda *a: calls.append(a) or kdf(*a))
    *opened, longer, unasked = sm9.batch.decrypt(BOB, items)
    assert (opened, len(calls)) == ([b"one", b"four", b"four"], 1)
    assert type(longer) is type(unasked) is sm9.DecryptionError
    assert isinstance(sm9.batch.decrypt(BOB, [(plain, None, 4)], length=5)[0], sm9.FormatError)


def test_a_shortened_xor_ciphertext_is_refused_before_any_use_of_the_key(engine, monkeypatch):
    ciphertext = PUBLIC.encrypt("Bob", MESSAGE, mode="xor")
    monkeypatch.setattr(engine, "pair", lambda *_: pytest.fail("used the key"))
    with pytest.raises(sm9.DecryptionError):
        BOB.decrypt(ciphertext, length=len(MESSAGE) + 1)


@pytest.mark.parametrize("mode", ["sm4-ecb", "sm4-cbc", "sm4-ofb", "sm4-cfb"])
@pytest.mark.parametrize("size", [0, 15, 16])
def test_the_length_is_that_of_the_message_in_every_mode(mode, size):
    ciphertext = PUBLIC.encrypt("Bob", MESSAGE[:size], mode=mode)
    assert BOB.decrypt(ciphertext, mode=mode, length=size) == MESSAGE[:size]
    with pytest.raises(sm9.DecryptionError):
        BOB.decrypt(ciphertext, mode=mode, length=size + 1)


def test_any_length_passes_the_mac_under_another_sm4_mode():
    ciphertext = PUBLIC.encrypt("Bob", MESSAGE, mode="sm4-ofb", format="raw")
    assert BOB.decrypt(ciphertext, mode="sm4-cfb") != MESSAGE


def test_decapsulation_yields_the_key_stream_of_a_ciphertext():
    ciphertext = PUBLIC.encrypt("Bob", MESSAGE, format="raw")
    assert xor(ciphertext[96:], BOB.decapsulate(ciphertext[:64], len(MESSAGE))) == MESSAGE


def test_decapsulation_refuses_a_key_of_zeros():
    key = sm9.EncryptMasterKey.load(bytes(31) + b"\7").extract("Bob")
    capsules = [(G1.generator() * r).to_bytes() for r in (214, 215)]
    assert key.decapsulate(capsules[1], 2)[0] == 0
    assert len(key.decapsulate(capsules[0], 1)) == 1
    with pytest.raises(sm9.DecryptionError):
        key.decapsulate(capsules[1], 1)


def test_a_key_under_the_wrong_identity_gives_no_wrong_key(engine, monkeypatch):
    false = sm9.EncryptKey.load(BOB.to_der(), identity="bob")
    shared, capsule = PUBLIC.encapsulate("Bob", 16)
    for use in [
        lambda: false.decapsulate(capsule, 16),
        lambda: false.initiate("Alice"),
        lambda: false.respond(capsule, "Alice"),
        lambda: sm9.batch.decapsulate([BOB, false], [capsule] * 2, 16),
        lambda: sm9.batch.initiate(false, ["Alice"]),
        lambda: sm9.batch.respond(false, [(capsule, "Alice")]),
    ]:
        with pytest.raises(sm9.FormatError, match=r"not issued to 'bob'.*identity= and hid="):
            use()
    loaded = sm9.EncryptKey.load(BOB.to_pem())
    assert loaded.decapsulate(capsule, 16) == shared
    monkeypatch.setattr(identities, "was_issued", lambda *_: pytest.fail("checked again"))
    assert loaded.decapsulate(capsule, 16) == shared
    no_public = sm9.EncryptKey.load(BOB.to_bytes(), identity="Bob")
    assert no_public.decapsulate(capsule, 16) == shared


def test_xor_relabelled_as_cbc_confirms_a_guess_unless_the_mode_is_pinned():
    """No receiver can tell this from an honest sm4-cbc, so docs/security.md has to say it."""
    message = b"pin=4071".ljust(16) + bytes(32)
    _, c1, _, c2 = decode_ciphertext(PUBLIC.encrypt("Bob", message, mode="xor"))
    made_up = sm4.encrypt(xor(c2[:16], message[:16]), b"right", mode="cbc")
    forged = convert(c1 + sm3.new(made_up + c2[16:]).digest() + made_up, "der", mode="sm4-cbc")
    assert BOB.decrypt(forged) == b"right"
    with pytest.raises(sm9.DecryptionError):
        BOB.decrypt(forged, mode="xor", length=len(message))
