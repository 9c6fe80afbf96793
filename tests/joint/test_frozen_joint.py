"""A joint centre's files open for ever, and its members give the same answers."""

import pytest

import sm9
from sm9.joint import Group, Member, container
from sm9.joint.answer_lists import read_line
from sm9.joint.participant import Participant
from sm9.joint.transcript import FirstRound, SecondRound, read_plan
from tests.joint.support import opened, plain_values
from tests.support import VECTORS, Example

FOLDER = VECTORS / "formats" / "joint"
DEVICE = sm9.sm2.PrivateKey.load(Example("sm2", "signature").d)
EPOCH = "9e1864f8fcd96d4e23205a72b680c25d222570012fd72e39be52f427b6019802"
BOB = sm9.EncryptMasterKey.load(Example("sm9", "kem").ke).extract("Bob")
ALICE = sm9.SignMasterKey.load(Example("sm9", "signature").ks).extract("Alice")


def read(name):
    return (FOLDER / name).read_bytes()


@pytest.mark.parametrize(
    ("file", "start", "key", "u"),
    [
        (
            "member-v1-ann.pem",
            "",
            BOB,
            0x22DBF1F6BD7EAD5ACD30E5E4EE80FC954DB0445F5E204E1FB53C7912B1CE80DD,
        ),
        (
            "sign-member-v1.pem",
            "sign-",
            ALICE,
            0x3BD2EDC78E3C7C9E4A5408121651111C1CB8FA444F93F85CCAEE6232BC23FB87,
        ),
    ],
    ids=["encrypt", "sign"],
)
def test_a_known_answer(engine, file, start, key, u):
    member, group, to = Member.load(read(file)), Group.load(read(f"{start}group-v1.pem")), DEVICE
    line = read(f"{start}answers-v1.jsonl")
    stored = read_line(line.decode()).answers
    assert (member.to_pem(), group.to_pem()) == (read(file), read(f"{start}group-v1.pem"))
    assert read_line(line.decode()).encode() == line
    assert group.assemble_many([(key.identity, stored, to)]) == [(key, (), ())]
    fresh = opened(member.answer(key.identity, to.public_key()), to)
    assert fresh == opened(stored[group.names.index(member.name)], to)
    assert fresh == plain_values(member, key.identity, key.hid, to.public_key())
    assert fresh[0] == u


def test_an_encrypted_member():
    member = Member.load(read("member-v1-bo.pem"), "sample 密码")
    assert (member.name, member.group.epoch) == ("bo", EPOCH)


def test_a_stored_refresh_has_its_old_members_signatures_and_the_same_codes():
    stored, old = read("refresh-v1/plan.pem"), Group.load(read("group-v1.pem"))
    assert container.second_block(stored, container.OLD_GROUP) == old._record.encode()
    plan = read_plan(container.from_pem(stored)[1])
    files = {name: read(f"refresh-v1/{name}-1.pem") for name in plan.participants}
    (first := FirstRound(plan, files)).check_old_members(old, [])

    def hashed(*fields):
        return sm9.sm3.new(b"".join(len(f).to_bytes(4, "big") + f for f in fields)).digest()

    bodies = [container.from_pem(file)[1] for file in (stored, *files.values())]
    code = hashed(b"code", hashed(b"round 1", *bodies), b"ann")[:20]
    assert first.code("ann") == code == bytes.fromhex("7872eb4ab06655ced69613fc2002ded700679a9f")
    signature = container.second_block(files["ann"], container.OLD_SIGNATURE)[-64:]
    old_key = sm9.sm2.PublicKey.load(b"\4" + old._record.roster[0])
    old_key.verify(hashed(b"old member", bodies[1]), signature)


def test_a_stored_ceremony_gives_the_stored_files():
    plan = read_plan(container.from_pem(read("messages-v1/plan.pem"))[1])
    one, two, three = (
        {path.name[:-6]: path.read_bytes() for path in FOLDER.glob(f"messages-v1/*-{number}.pem")}
        for number in (1, 2, 3)
    )
    second, ann = (
        SecondRound(FirstRound(plan, one), two),
        Participant.load(read("state-v1-ann.pem")),
    )
    group = second.conclude(three)
    assert (group.epoch, group.to_pem()) == (EPOCH, read("group-v1.pem"))
    assert (ann.announce(), ann.to_pem()) == (one["ann"], read("state-v1-ann.pem"))
    assert ann.activate(second, group).to_pem() == read("member-v1-ann.pem")


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('"version":1', '"version":2', "version 1 only"),
        ('"version":1', '"version":"1"', "not a whole entry"),
        ('"hid":', '"hid":9,"hid":', "'hid' appears twice"),
        ('"hid":', '"hid":"3","other":', "not a whole entry"),
        ('"answers":[', '"answers":[5,', "not a whole entry"),
    ],
)
def test_a_changed_answer_line(old, new, says):
    with pytest.raises(sm9.FormatError, match=says):
        read_line(read("answers-v1.jsonl").decode().replace(old, new))
