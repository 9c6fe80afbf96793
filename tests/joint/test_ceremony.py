"""The ceremony, with participants and relays that cheat in each way."""

import dataclasses
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sm9
from sm9.joint import container
from sm9.joint.committee import Committee
from sm9.joint.participant import OldShare, Participant, share_of, sign_as_old_member, whole_key
from sm9.joint.transcript import FirstRound, Plan, SecondRound, dealing_digest
from sm9.protocols import sharing
from tests.joint.support import DEVICE, MASTERS, THIEF, ask, dealt
from tests.support import damaged, number, scalar

NAMES = "ann", "bo", "cy", "di"
COMMITTEE = Committee("encrypt", 1, NAMES)


class Ceremony:
    """All participants in one process. A test changes `people` or a round's files."""

    def __init__(self, plan=None, **holdings):
        self.plan = plan = plan or Plan(COMMITTEE, NAMES)
        self.people = {n: Participant.start(plan, n, holdings.get(n)) for n in plan.participants}

    def redeal(self, name, secret=None, degree=1):
        curve, secret = self.plan.committee.curve, secret or scalar(5)
        commitments, values = sm9.engines.run(sharing.deal, curve, secret, degree + 1, 4)
        self.change(name, commitments=commitments, values=values)

    def change(self, name, **fields):
        self.people[name] = dataclasses.replace(self.people[name], **fields)

    def round_1(self):
        return {name: person.announce() for name, person in self.people.items()}

    def round_2(self):
        self.first = FirstRound(self.plan, self.round_1())
        return {name: person.deal(self.first) for name, person in self.people.items()}

    def round_3(self, files):
        self.second = SecondRound(self.first, files)
        return {name: self.people[name].confirm(self.second) for name in self.plan.committee.names}

    def run(self):
        files = self.round_3(self.round_2())
        group = self.second.conclude(files)
        return group, [self.people[name].activate(self.second, group) for name in group.names]

    def resigned(self, file, **changes):
        """Return a message of round 2 with other fields, which its sender has signed."""
        sender, follows, commitments, seeds, *parcels, _ = fields_of(file)
        new = {"commitments": [commitments], "seed_digests": [seeds], "parcels": parcels, **changes}
        lists = b"".join(new["commitments"]), b"".join(new["seed_digests"])
        fields = [sender, follows, *lists, *new["parcels"]]
        key = self.people[sender.decode()].signing_key
        signature = key.sign(dealing_digest(fields), format="raw")
        return container.to_pem("ROUND 2", container.pack(*fields, signature))

    def with_parcel(self, file, name, change):
        """Return a message in which the plaintext of one member's parcel is changed."""
        parcels, key = fields_of(file)[4:-1], self.people[name].encryption_key
        place = NAMES.index(name)
        parcels[place] = key.public_key().encrypt(change(key.decrypt(parcels[place])))
        return self.resigned(file, parcels=parcels)


def fields_of(file):
    return container.unpack(container.from_pem(file)[1])


def refused(number, name, says):
    return pytest.raises(sm9.Error, match=f"round {number} message from {name} is refused.*{says}")


def secret_of(members):
    return sm9.engines.run(sharing.recover, {m._secrets.index: m._secrets.share for m in members})


def held_by(member):
    own = member._secrets
    return OldShare(member.group._record.commitments, own.index, own.share, own.epoch)


def refresh(old, dealers, committee):
    holdings = {member.name: held_by(member) for member in dealers}
    numbers, record = bytes(held.number for held in holdings.values()), old._record
    plan = Plan(committee, tuple(holdings), numbers, record.commitments, record.epoch)
    return Ceremony(plan, **holdings)


@pytest.mark.parametrize("scheme", MASTERS)
@pytest.mark.parametrize(("t", "n"), [(1, 4), (2, 5)])
def test_a_new_key(engine, scheme, t, n):
    names = tuple("abcde"[:n])
    group, members = Ceremony(Plan(Committee(scheme, t, names), names)).run()
    # As the manual warns, any t + 1 members hold the key.
    (secret,) = {secret_of(some) for some in itertools.combinations(members, t + 1)}
    master = type(MASTERS[scheme]).load(secret.hex())
    assert group.public_key() == master.public_key()
    assert group.assemble("alice", ask(members), DEVICE) == master.extract("alice")
    assert secret_of(members[:t]) != secret


@pytest.mark.parametrize(("t", "n"), [(1, 4), (2, 7)])
def test_each_seed_is_held_by_just_the_members_outside_its_set(t, n):
    held = [member._secrets.seeds for member in dealt("sign", t, n)[1]]
    seeds = {pair for seeds in held for pair in seeds.items()}
    assert sorted(absent for absent, _ in seeds) == [*itertools.combinations(range(1, n + 1), t)]
    assert len({seed for _, seed in seeds}) == len(seeds)
    assert all((i in absent) != (absent in held[i - 1]) for absent, _ in seeds for i in (1, 2, n))


def test_nothing_that_is_public_fixes_a_new_key(monkeypatch):
    monkeypatch.setattr(sm9.sm2.PrivateKey, "generate", lambda: DEVICE)
    plan = Plan(COMMITTEE, NAMES)
    one, two = (Participant.start(plan, "ann", None) for _ in range(2))
    assert fields_of(one.announce())[:4] == fields_of(two.announce())[:4]
    assert len({*one.commitments, *two.commitments}) == 4


def test_nothing_that_is_public_fixes_a_seed():
    ceremony = Ceremony()
    one, two = (
        {seed for member in ceremony.run()[1] for seed in member._secrets.seeds.values()}
        for _ in range(2)
    )
    assert len(one | two) == 8


def test_an_old_member_signs_one_message_under_its_own_name():
    old, members = dealt("encrypt")
    committee, name = old._record.committee, "member-3"
    ceremony, other = (refresh(old, members[:2], committee) for _ in range(2))
    plan, bare = ceremony.plan, ceremony.round_1()
    files = {m.name: sign_as_old_member(m, bare[m.name]) for m in members}
    FirstRound(plan, files).check_old_members(old, [])
    FirstRound(plan, {**files, name: bare[name]}).check_old_members(old, [name])

    def block(file):
        return file[file.index(b"-----BEGIN SM9 JOINT OLD") :]

    impostor = Participant.start(plan, name, None).announce()
    earlier = sign_as_old_member(members[2], other.round_1()[name])
    for sender, file, lost, says in [
        (name, bare[name], [], "lacks the signature"),
        (name, bare[name], ["member-4"], "lacks the signature"),
        ("member-1", bare["member-1"], ["member-1"], "lacks the signature"),  # It is a dealer.
        (name, impostor + block(files[name]), [name], "not by the old key"),
        (name, bare[name] + block(files["member-2"]), [], "not by the old key"),
        (name, bare[name] + block(earlier), [], "not by the old key"),
        (name, files[name] + block(earlier), [], "2 different"),
    ]:
        with refused(1, sender, says):
            FirstRound(plan, {**files, sender: file}).check_old_members(old, lost)
    stale = sm9.joint.deal(MASTERS["encrypt"], 4)[1][2]
    for member, says in (members[1], "not of member-3"), (stale, "another key, split or epoch"):
        with pytest.raises(sm9.FormatError, match=says):
            share_of(member, plan, name)


@pytest.mark.parametrize(("t", "names"), [(1, NAMES), (2, ("member-2", *NAMES))])
def test_a_refresh_keeps_every_key_and_nothing_else(t, names):
    old, before = dealt("encrypt")
    group, after = refresh(old, [before[3], before[1]], Committee("encrypt", t, names)).run()
    assert (group.public_key(), group.names) == (old.public_key(), names)
    assert group.assemble("alice", ask(after), DEVICE) == MASTERS["encrypt"].extract("alice")
    assert secret_of([*after[:t], before[2]]) != MASTERS["encrypt"].to_bytes()
    old_seeds, new_seeds = (
        {seed for m in members for seed in m._secrets.seeds.values()} for members in (before, after)
    )
    assert not old_seeds & new_seeds
    with pytest.raises(sm9.FormatError, match="another epoch"):
        group.assemble("alice", ask([*after[: 2 * t], before[3]]), DEVICE)


def test_a_dealer_refuses_a_plan_for_another_key_or_share():
    old, members = dealt("encrypt")
    plan = refresh(old, members[:2], COMMITTEE).plan
    stale = sm9.joint.deal(MASTERS["encrypt"], 4)[1][0]
    for holding, says in [
        (held_by(members[2]), "this is share 3"),
        (held_by(stale), "another key, split or epoch"),
        (dataclasses.replace(held_by(members[0]), epoch=b""), "another key, split or epoch"),
        (whole_key(MASTERS["encrypt"]), "another key, split or epoch"),
        (None, "must give its part"),
    ]:
        with pytest.raises(sm9.FormatError, match=says):
            Participant.start(plan, "member-1", holding)
    with pytest.raises(sm9.FormatError, match="needs 2 of its old holders"):
        refresh(old, members[:1], COMMITTEE)


def test_a_relay_that_swaps_keys_in_round_1():
    ceremony = Ceremony()
    honest, people = ceremony.round_1(), ceremony.people
    impostor = dataclasses.replace(people["bo"], encryption_key=THIEF).announce()
    true, forged = (FirstRound(ceremony.plan, f) for f in (honest, {**honest, "bo": impostor}))
    # If only ann sees the swap, every code differs. If all do, bo notices.
    assert len({first.code(name) for first in (true, forged) for name in NAMES}) == 8
    with refused(1, "bo", "not the one that was made here"):
        people["bo"].deal(forged)
    # Had ann not compared, the ceremony would still stop, though too late for what she dealt.
    files = {**ceremony.round_2(), "ann": people["ann"].deal(forged)}
    with refused(2, "ann", "a relay may have swapped keys"):
        ceremony.round_3(files)


def test_bad_messages_in_round_1():
    ceremony = Ceremony()
    files, people = ceremony.round_1(), ceremony.people
    copier = dataclasses.replace(people["bo"], encryption_key=people["ann"].encryption_key)
    sender, follows, _, *rest = fields_of(files["bo"])
    off_curve = container.pack(sender, follows, bytes(64), *rest)
    for file, says in [
        (Ceremony().round_1()["bo"], "another plan"),
        (files["ann"], "it is from ann"),
        (copier.announce(), "repeats a key in the message of ann"),
        (dataclasses.replace(people["bo"], commitments=()).announce(), "must promise"),
        (container.to_pem("ROUND 1", off_curve), "not on the curve"),
        (ceremony.round_2()["bo"], "this is a round 2 message"),
        (b"", "not a joint centre's round 1 message"),
    ]:
        with refused(1, "bo", says):
            FirstRound(ceremony.plan, {**files, "bo": file})


def test_a_state_holds_a_whole_dealing_or_none():
    held = whole_key(MASTERS["encrypt"])
    people = Ceremony(Plan(COMMITTEE, ("hq",), b"\0", held.commitments), hq=held).people
    ann, hq = people["ann"], people["hq"]
    for person, fields in [
        (ann, {"commitments": hq.commitments}),
        (ann, {"values": hq.values}),
        (hq, {"commitments": hq.commitments[:1]}),
        (hq, {"values": hq.values[:3]}),
    ]:
        with pytest.raises(sm9.FormatError, match="wrong length"):
            Participant.load(dataclasses.replace(person, **fields).to_pem())


def test_a_dealer_of_the_wrong_degree():
    for degree in 0, 2:
        ceremony = Ceremony()
        ceremony.redeal("bo", degree=degree)
        with refused(2, "bo", "wrong degree"):
            ceremony.run()


def test_a_dealer_that_changes_its_polynomial_after_seeing_the_others():
    ceremony = Ceremony()
    files = ceremony.round_2()
    files["di"] = ceremony.resigned(files["di"], commitments=Ceremony().people["di"].commitments)
    with refused(2, "di", "not those that it promised"):
        ceremony.round_3(files)


def test_a_dealer_that_copies_anothers_promise():
    ceremony = Ceremony()
    ann, di = (ceremony.people[name] for name in ("ann", "di"))
    copy = dataclasses.replace(di, commitments=ann.commitments)
    assert fields_of(copy.announce())[4] != fields_of(ann.announce())[4]


def test_dealers_whose_commitments_cancel():
    ceremony = Ceremony()
    for name, secret in zip(NAMES, (1, 2, 3, sm9.groups.ORDER - 6)):
        ceremony.redeal(name, scalar(secret))
    with pytest.raises(sm9.Error, match="do not add up"):
        ceremony.run()


def test_a_dealer_of_something_other_than_its_share():
    old, members = dealt("encrypt")
    held = whole_key(MASTERS["encrypt"])
    for ceremony, name in [
        (refresh(old, members[:2], COMMITTEE), "member-2"),
        (Ceremony(Plan(COMMITTEE, ("hq",), b"\0", held.commitments), hq=held), "hq"),
    ]:
        ceremony.redeal(name)
        with refused(2, name, "other than its part of the existing key"):
            ceremony.run()


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda p: p[:32] + scalar(number(p[32:64]) + 1) + p[64:], "value for cy fails"),
        (lambda p: p[:32] + b"\xff" * 32 + p[64:], "value for cy fails"),
        (lambda p: p[:-32] + bytes(32), "a seed for cy does not match"),
        (lambda p: p[:64] + p[96:] + p[64:96], "a seed for cy does not match"),
        (lambda p: p[:-32], "cannot be read"),
        (lambda p: p + bytes(32), "cannot be read"),
        (lambda p: bytes(32) + p[32:], "cannot be read"),
    ],
)
def test_a_dealer_that_cheats_one_member(dealt_round, change, says):
    ceremony, files = dealt_round
    second = SecondRound(
        ceremony.first, {**files, "ann": ceremony.with_parcel(files["ann"], "cy", change)}
    )
    assert ceremony.people["bo"].confirm(second)
    with refused(2, "ann", says):
        ceremony.people["cy"].confirm(second)


def test_bad_messages_in_round_2():
    ceremony = Ceremony()
    files = ceremony.round_2()
    bo, di = fields_of(files["bo"]), fields_of(files["di"])
    unsigned = container.to_pem("ROUND 2", container.pack(*bo[:4], *di[4:-1], bo[-1]))
    for file, says in [
        (unsigned, "signature is wrong"),
        (ceremony.resigned(files["bo"], parcels=di[4:-1]), "cannot be read"),
        (ceremony.resigned(files["bo"], parcels=[b"junk"] * 4), "cannot be read"),
        (ceremony.resigned(files["bo"], parcels=bo[4:7]), "wrong number of fields"),
        (ceremony.resigned(files["bo"], seed_digests=()), "wrong number of seeds"),
        (ceremony.resigned(files["bo"], commitments=[bytes(64)] * 2), "not on the curve"),
    ]:
        with refused(2, "bo", says):
            ceremony.round_3({**files, "bo": file})


def test_a_parcel_names_its_ceremony_sender_and_recipient():
    ceremonies = Ceremony(), Ceremony()
    rounds = [FirstRound(ceremony.plan, ceremony.round_1()) for ceremony in ceremonies]
    pairs = list(itertools.product(NAMES, NAMES))
    assert len({first.address(*pair) for first in rounds for pair in pairs}) == 32


def test_a_dealer_that_sends_two_versions():
    ceremony = Ceremony()
    files = ceremony.round_2()
    other = ceremony.round_3({**files, "ann": ceremony.people["ann"].deal(ceremony.first)})
    confirmations = ceremony.round_3(files)
    with refused(3, "di", "someone has sent two versions"):
        ceremony.second.conclude({**confirmations, "di": other["di"]})


def test_nothing_is_active_without_every_members_signature():
    ceremony = Ceremony()
    files = ceremony.round_3(ceremony.round_2())
    epoch = ceremony.second.record.epoch
    for signature in THIEF.sign(epoch, format="raw"), ceremony.people["di"].signing_key.sign(epoch):
        message = container.to_pem("ROUND 3", container.pack(b"di", epoch, signature))
        with refused(3, "di", "signature is wrong"):  # The second is valid, but is in DER.
            ceremony.second.conclude({**files, "di": message})
    del files["di"]
    with refused(3, "di", "not a joint centre's round 3 message"):
        ceremony.second.conclude(files)


@pytest.fixture(scope="module")
def dealt_round():
    return (ceremony := Ceremony()), ceremony.round_2()


@given(data=st.data())
def test_any_damage_names_the_sender(dealt_round, data):
    ceremony, files = dealt_round
    body = data.draw(damaged(container.from_pem(files["cy"])[1]))
    with refused(2, "cy", ""):
        SecondRound(ceremony.first, {**files, "cy": container.to_pem("ROUND 2", body)})


def test_the_messages_hold_no_secret_in_clear():
    ceremony = Ceremony()
    files = ceremony.round_2()
    confirmations = ceremony.round_3(files)
    group = ceremony.second.conclude(confirmations)
    sent = [*ceremony.round_1().values(), *files.values(), *confirmations.values(), group.to_pem()]
    public = b"".join(container.from_pem(file)[1] for file in sent)
    for person in ceremony.people.values():
        key = person.activate(ceremony.second, group)._secrets
        secrets = [key.share, key.signer.d, *key.seeds.values(), *person.values]
        assert not any(secret in public for secret in secrets)


def test_every_field_of_a_file_is_an_octet_string():
    body = container.pack(b"a", b"b")
    assert container.unpack(body, 2) == [b"a", b"b"]
    with pytest.raises(sm9.FormatError, match="wrong type"):
        container.unpack(body.replace(b"\x04\x01b", b"\x02\x01b"), 2)
