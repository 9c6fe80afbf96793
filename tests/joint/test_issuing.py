"""Answering and assembling, with honest members and with liars."""

import dataclasses
import itertools
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sm9
from sm9.groups import ORDER, h1
from sm9.joint import Group, Member, container
from sm9.joint import protocol as joint
from tests.joint import algebra
from tests.joint.support import (
    BASES,
    DEVICE,
    HIDS,
    MASTERS,
    THIEF,
    TO,
    ask,
    dealt,
    opened,
    plain_values,
    signed,
)
from tests.support import damaged, invalid_cases, number, residues, scalar

schemes = pytest.mark.parametrize("scheme", MASTERS)
NOT_ENOUGH = "needs answers from 3 members, but has them only from member-1, member-2"


@schemes
@pytest.mark.parametrize(("t", "n"), [(1, 3), (1, 4), (2, 5), (2, 7)])
def test_any_quorum_in_any_order_gives_the_ordinary_key(engine, scheme, t, n):
    group, members = dealt(scheme, t, n)
    expected, answers = MASTERS[scheme].extract("alice"), ask(members)
    assert group.public_key() == MASTERS[scheme].public_key()
    for subset in itertools.combinations(answers, 2 * t + 1):
        assert group.assemble("alice", subset[::-1], DEVICE).to_pem() == expected.to_pem()
    with pytest.raises(sm9.FormatError, match=f"needs answers from {2 * t + 1} members"):
        group.assemble("alice", answers[: 2 * t] * 2, DEVICE)


@schemes
@pytest.mark.parametrize(("t", "n"), [(1, 4), (2, 7)])
@settings(max_examples=5)
@given(identity=st.binary(min_size=1, max_size=80), hid=st.integers(0, 255), i=st.integers(0, 3))
def test_an_answer_agrees_with_the_plain_algebra(engine, scheme, t, n, identity, hid, i):
    member = dealt(scheme, t, n)[1][i]
    expected = plain_values(member, identity, hid)
    assert opened(member.answer(identity, TO, hid=hid)) == expected
    assert opened(member.answer_many([("x", TO)] * 8 + [(identity, TO)], hid=hid)[-1]) == expected


@schemes
@settings(max_examples=15)
@given(
    order=st.permutations([1, 2, 3, 4]),
    u=st.lists(residues(ORDER), min_size=3, max_size=3),
    rho=residues(ORDER),
    slope=residues(ORDER),
    error=st.sampled_from([0, 0, 1]),
)
def test_combining_agrees_with_the_plain_algebra(engine, scheme, order, u, rho, slope, error):
    base, h = BASES[scheme], h1("alice", 1)
    logs = [(rho + slope * i + error * (i == order[2])) % ORDER or 1 for i in order]
    given = {i: (ui, base * log) for i, ui, log in zip(order, u, logs)}
    parts = {i: joint.Part(scalar(ui), r.to_bytes()[1:]) for i, (ui, r) in given.items()}
    (found,) = joint.COMBINE.run(engine, [scalar(h)], [parts], scheme)
    if (expected := algebra.combine(base, 1, h, given)) is None:
        assert isinstance(found, sm9.FormatError)
    else:
        assert found == expected.to_bytes()[1:]


@schemes
def test_the_plain_algebra_gives_the_ordinary_key(scheme):
    members, hid = dealt(scheme)[1], HIDS[scheme]
    given = {i: plain_values(members[i - 1], "alice", hid) for i in (4, 1, 3)}
    key = algebra.combine(BASES[scheme], 1, h1("alice", hid), given)
    assert key.to_bytes() == MASTERS[scheme].extract("alice").to_bytes()


def interpolate(values, x=0):
    weights = algebra.lagrange(list(values), x)
    return sum(weight * value for weight, value in zip(weights, values.values())) % ORDER


def test_the_shares_of_zero_hide_the_key_from_a_member_and_a_device():
    """Without them ui/ρi = si + h: then a cheater's root of u(x) = ρ(x)·(s(x) + h) gives s."""
    members, h = dealt()[1], h1("alice", 1)
    for member in members:
        u, r = opened(member.answer("alice", TO))
        assert BASES["sign"] * u != r * (number(member._secrets.share) + h)


def test_two_identities_do_not_share_a_mask():
    """With one ρ, u − u′ = ρ·(h − h′) gives ρ, and then s."""
    members = dealt()[1][:3]
    u, other = (
        interpolate({i: opened(answer)[0] for i, answer in enumerate(ask(members, name), 1)})
        for name in ("alice", "bob")
    )
    rho = (u - other) * pow(h1("alice", 1) - h1("bob", 1), -1, ORDER)
    assert (u * pow(rho, -1, ORDER) - h1("alice", 1)) % ORDER != number(MASTERS["sign"].to_bytes())


def test_two_recipients_do_not_share_a_mask():
    """Otherwise two members' answers to a thief and one to the device would make a key."""
    members = dealt()[1]
    stolen = [opened(answer, THIEF) for answer in ask(members[:2], to=THIEF.public_key())]
    mixed = dict(enumerate([*stolen, opened(members[2].answer("alice", TO))], 1))
    assert algebra.combine(BASES["sign"], 1, h1("alice", 1), mixed) is None


def test_asking_again_reveals_nothing_new_and_a_relay_reads_nothing():
    member = dealt()[1][0]
    first, again = ask([member, member])
    u, r = opened(first)
    assert opened(again) == (u, r)
    assert scalar(u) not in first
    assert r.to_bytes()[1:33] not in first
    with pytest.raises(sm9.DecryptionError):
        opened(first, THIEF)


def test_answers_for_another_request_or_epoch_are_ignored():
    group, members = dealt()
    other_epoch = sm9.joint.deal(MASTERS["sign"], 4)[1][2].answer("alice", TO)
    for third, why in [
        (members[2].answer("bob", TO), "another identity"),
        (members[2].answer("alice", TO, hid=2), "hid"),
        (members[2].answer("alice", THIEF.public_key()), "SM2 key"),
        (other_epoch, "another epoch"),
        (other_epoch[:6] + bytes.fromhex(group.epoch[:16]) + other_epoch[14:], "changed"),
        (b"SM9J\1\x09" + ask(members)[2][6:], "no member"),
        (b"", "not a member's answer"),
    ]:
        with pytest.raises(sm9.FormatError, match=f"{NOT_ENOUGH}; answer 3 was ignored.*{why}"):
            group.assemble("alice", [*ask(members[:2]), third], DEVICE)
    with pytest.raises(sm9.FormatError, match="from none"):
        group.assemble("alice", ask(members), THIEF)


def lies(member, scheme):
    p, hid = BASES[scheme], HIDS[scheme]
    u, r = plain_values(member, "alice", hid)
    key = type(p).from_bytes(MASTERS[scheme].extract("alice").to_bytes())
    # These errors cancel in [h/u]R, if R is taken from all three answers.
    sly = u + 2, r + (p - key) * (3 * pow(h1("alice", hid), -1, ORDER))
    contents = [scalar(a % ORDER) + b.to_bytes() for a, b in [(u + 1, r), (u, r + p), (u, -r), sly]]
    contents += [scalar(u) + bytes(len(r.to_bytes())), scalar(u) + b"\0", b"short"]
    off_curve = r.to_bytes()[:-1] + bytes([r.to_bytes()[-1] ^ 1])
    contents += [scalar(ORDER) + r.to_bytes(), scalar(u) + off_curve]
    ciphertexts = [*map(TO.encrypt, contents), THIEF.public_key().encrypt(contents[0]), b"junk"]
    return [signed(member, ciphertext, hid=hid) for ciphertext in ciphertexts]


@schemes
@pytest.mark.parametrize("place", [0, 2, 3])
def test_a_liar_is_passed_over_and_named(engine, scheme, place):
    group, members = dealt(scheme)
    answers = ask(members)
    for lie in lies(members[place], scheme):
        given = [*answers[:place], lie, *answers[place + 1 :]]
        (result,) = group.assemble_many([("alice", given, DEVICE)])
        assert result == (MASTERS[scheme].extract("alice"), (members[place].name,), ())
        with pytest.raises(sm9.FormatError, match="at least one is wrong"):
            group.assemble("alice", given[:1] + given[2:], DEVICE)


@pytest.mark.parametrize("point", invalid_cases("sm9_g2_point"))
def test_an_invalid_point_is_refused_on_reading(engine, point):
    with pytest.raises(sm9.FormatError):
        joint.read_part(engine, "encrypt", scalar(1) + point)


def test_a_liar_who_knows_the_others_answers_cannot_make_u_zero():
    group, members = dealt()
    u = [opened(answer)[0] for answer in ask(members[:2])]
    r = opened(members[2].answer("alice", TO))[1]
    lie = signed(members[2], TO.encrypt(scalar(3 * (u[1] - u[0]) % ORDER) + r.to_bytes()))
    with pytest.raises(sm9.FormatError, match="at least one is wrong"):
        group.assemble("alice", [*ask(members[:2]), lie], DEVICE)


def test_a_member_that_says_two_things_is_named_and_one_that_repeats_itself_is_not():
    group, members = dealt()
    twice = [*ask(members), *ask(members)]
    u, r = opened(members[0].answer("alice", TO))
    # Which of two answers a set yields first is chance, so try many.
    false = [signed(members[0], TO.encrypt(scalar(u ^ i) + r.to_bytes())) for i in range(1, 25)]
    items = [("alice", answers, DEVICE) for answers in (twice, *([*twice, lie] for lie in false))]
    assert [result.wrong for result in group.assemble_many(items)] == [()] + [("member-1",)] * 24


def test_two_liars_of_seven_are_passed_over_and_nobody_is_named():
    group, members = dealt("sign", 2, 7)
    given = [lies(members[0], "sign")[0], lies(members[1], "sign")[1], *ask(members[2:])]
    (result,) = group.assemble_many([("alice", given, DEVICE)])
    assert result == (MASTERS["sign"].extract("alice"), (), ())


@pytest.fixture(scope="module")
def relayed():
    return ask(dealt()[1])


@given(data=st.data())
def test_a_relay_can_frame_nobody(relayed, data):
    group, (first, *others) = dealt()[0], relayed
    changed = data.draw(damaged(first))
    (result,) = group.assemble_many([("alice", [changed, *others], DEVICE)])
    assert (result.wrong, len(result.ignored)) == ((), 1)
    (checked,) = group.signed_answers([("alice", [changed, *others], TO)])
    assert checked == dict(zip(group.names[1:], others))


def test_a_batch_has_errors_in_the_places_of_bad_items(engine):
    group, members = dealt("encrypt")
    names = [f"dev-{i}" for i in range(9)]
    requests = [("", TO), *((name, TO) for name in names), ("x", b"no key"), 7]
    columns = [member.answer_many(requests) for member in members]
    assert [isinstance(a, sm9.FormatError) for a in columns[0]] == [True, *[False] * 9, True, True]
    items = [(name, row, DEVICE) for name, row in zip(names, zip(*(c[1:] for c in columns)))]
    bad, *results, few = group.assemble_many([("x", b"bytes", DEVICE), *items, ("x", [], DEVICE)])
    assert [result.key for result in results] == sm9.batch.extract(MASTERS["encrypt"], names)
    assert ("must be a list" in str(bad), "from none" in str(few)) == (True, True)
    assert (members[0].answer_many([]), group.assemble_many([])) == ([], [])


def test_batches_run_in_other_processes():
    group, members = pickle.loads(pickle.dumps(dealt()))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        where = {"engine": "gmp", "executor": pool}
        answers = [member.answer_many([("alice", TO)], **where)[0] for member in members]
        (result,) = group.assemble_many([("alice", answers, DEVICE)], **where)
    assert result == (MASTERS["sign"].extract("alice"), (), ())


def test_gmalg_accepts_the_keys():
    gmalg = pytest.importorskip("gmalg")
    (signing, signers), (encrypting, decrypters) = dealt("sign"), dealt("encrypt")
    peer = gmalg.SM9(
        hid_s=b"\x01",
        mpk_s=signing.public_key().to_bytes(),
        sk_s=signing.assemble("alice", ask(signers[1:]), DEVICE).to_bytes(),
        hid_e=b"\x03",
        mpk_e=encrypting.public_key().to_bytes(),
        sk_e=encrypting.assemble("alice", ask(decrypters[:3]), DEVICE).to_bytes(),
        uid=b"alice",
    )
    assert peer.verify(b"hello", *peer.sign(b"hello"))
    assert peer.decrypt(peer.encrypt(b"hello", b"alice")) == b"hello"


@pytest.mark.parametrize(("count", "tolerate"), [(2, 1), (8, 1), (4, 2), (7, 3), (4, 0)])
def test_the_limits_of_a_group(count, tolerate):
    with pytest.raises(sm9.FormatError, match="must be between"):
        sm9.joint.deal(MASTERS["sign"], count, tolerate=tolerate)


@given(st.data())
def test_no_change_to_a_file_goes_unnoticed(data):
    group, members = dealt()
    for cls, saved in (Group, group.to_pem()), (Member, members[0].to_pem()):
        label, body = container.from_pem(saved)
        changed = container.to_pem(label, data.draw(damaged(body)))
        with pytest.raises((sm9.FormatError, sm9.PasswordError)):
            cls.load(changed)


def test_the_signatures_cover_all_of_a_group_file():
    record, other = dealt()[0]._record, dealt("sign", 1, 3)[0]._record
    renamed = dataclasses.replace(record.committee, names=("a", "b", "c", "d"))
    for change in {"commitments": other.commitments}, {"committee": renamed}:
        with pytest.raises(sm9.FormatError, match="signature of"):
            Group.load(Group(dataclasses.replace(record, **change)).to_pem())


def test_a_share_is_checked_on_loading():
    member = pickle.loads(pickle.dumps(dealt()[1][0]))
    member._secrets.share = scalar(number(member._secrets.share) + 1)
    with pytest.raises(sm9.FormatError, match="does not match the group's commitments"):
        Member.load(member.to_pem())


def test_a_password_hides_every_secret():
    member = dealt()[1][0]
    saved, key = member.to_pem("sésame"), member._secrets
    body = container.from_pem(saved)[1]
    assert not any(secret in body for secret in (key.share, key.signer.d, *key.seeds.values()))
    assert Member.load(saved, "sésame").to_pem() == member.to_pem()
    for password, says in (None, "give its password"), ("other", "password is wrong"):
        with pytest.raises(sm9.PasswordError, match=says):
            Member.load(saved, password)
    with pytest.raises(sm9.PasswordError, match="is not encrypted"):
        Member.load(member.to_pem(), "sésame")  # Someone has swapped the file.
    with pytest.raises(sm9.FormatError, match="this is a member file, but a group file is needed"):
        Group.load(saved)


def test_a_changed_seed_is_noticed_on_loading():
    member = dealt()[1][0]
    body, (seed, *_) = container.from_pem(member.to_pem())[1], member._secrets.seeds.values()
    with pytest.raises(sm9.FormatError, match="checksum"):
        Member.load(container.to_pem("MEMBER", body.replace(seed, bytes(32))))
