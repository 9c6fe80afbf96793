"""`sm9 joint`, as operators run it, with the slips that they make."""

import base64
import json
import os
import shutil
from pathlib import Path

import click
import pytest

import sm9
from sm9.cli.commands.joint import joint
from sm9.cli.files.ceremony import State
from sm9.formats.joint import answers
from sm9.formats.keyfiles import pbes2
from tests.cli.support import posix
from tests.joint.support import dealt, signed
from tests.support import ROOT, VECTORS

NAMES = "ann", "bo", "cy"
MEMBERS = "--member ann --member bo --member cy"
FROZEN = VECTORS / "formats" / "joint"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(pbes2, "ITERATIONS", 2)
    monkeypatch.setenv("SM9_PASSWORD", "several random words")
    sm9.use_engine("gmp")


@pytest.fixture
def step(run):
    def step(command, name, more="", *expected, mail="mail", **environment):
        line = f"joint {command} --messages {mail} --state {name}.state {more}"
        return run(line, *expected, **environment)

    return step


def start(run, step, plan="sign", names=NAMES, **keys):
    run(f"joint plan {plan} --messages mail {MEMBERS}", 0, "Send ")
    for name in names:
        key = f"--key {keys[name]}" if name in keys else ""
        step("start", name, f"--name {name} {key}", 0, f"{name}-1.pem' to ")
    return step("compare", "ann", "", 0, "joint deal").stdout.strip()


def deal_and_confirm(step, digest, names=NAMES):
    for name in names:
        assert digest in step("deal", name, f"--digest {digest}", 0, "joint confirm").stdout
    (epoch,) = {step("confirm", name, "", 0, "joint finish").stdout for name in names}
    return epoch


def finish(step, name, *expected):
    files = f"-o {name}.member --group group.pem" if name in NAMES else ""
    return step("finish", name, files, *expected)


def issued():
    device = sm9.sm2.PrivateKey.generate()
    members = [
        sm9.joint.Member.load(Path(f"{name}.member").read_bytes(), "several random words")
        for name in NAMES
    ]
    given = [member.answer("alice", device.public_key()) for member in members]
    return sm9.joint.Group.load(Path("group.pem").read_bytes()).assemble("alice", given, device)


def public_files():
    return {path.name: path.read_bytes() for path in Path("mail").iterdir()}


def test_every_step_can_be_repeated(run, step, monkeypatch):
    digest = start(run, step)
    epoch, sent = deal_and_confirm(step, digest), public_files()
    for path in Path("mail").glob("ann-*"):
        path.unlink()
    assert start(run, step) == digest
    assert deal_and_confirm(step, digest) == epoch
    assert public_files() == sent
    with monkeypatch.context() as patch:  # A crash after the files were written.
        patch.setattr(State, "delete", lambda self: None)
        finish(step, "ann")
    for name in NAMES:
        assert epoch in finish(step, name, 0, "state is deleted").stdout
        assert not os.path.exists(f"{name}.state")
    finish(step, "ann", 2, "deletes it once it has written its files")
    issued().check_identity()


def test_starting_again_after_finishing_does_not_stop_the_others(run, step):
    deal_and_confirm(step, start(run, step))
    finish(step, "ann")
    sent = public_files()
    step("start", "ann", "--name ann", 2, "is past round 1")
    step("start", "mistyped", "--name bo", 2, "Check --state")
    assert public_files() == sent
    finish(step, "bo")


def test_the_state_is_kept_unless_the_member_file_is(run, step):
    deal_and_confirm(step, start(run, step))
    if os.name == "posix":
        step("finish", "ann", "-o /dev/null --group group.pem", 2, "name ordinary files")
    shutil.copy(FROZEN / "member-v1-ann.pem", "old.member")  # It has another password.
    step("finish", "ann", "-o old.member --group group.pem", 2, "refusing to overwrite")
    finish(step, "ann")


def test_the_printed_commands_run_through_a_new_key_and_a_refresh(run, step, monkeypatch):
    monkeypatch.delenv("SM9_PASSWORD")

    def follow(mail, options):
        done = [step("start", name, options(name), mail=mail) for name in NAMES]
        for _ in range(4):  # These are compare, deal, confirm and finish.
            lines = [last.stderr.split("run: sm9 ")[1].strip() for last in done]
            done = [run(line.replace("DIGEST", done[0].stdout.strip())) for line in lines]

    def refreshing(name):
        key = "" if name == "cy" else f"--key {name}.member"
        return f"--name {name} {key} --password-file old --new-password-file new"

    Path("old").write_text("several random words")
    Path("new").write_text("some other random words")
    run(f"joint plan sign --messages mail {MEMBERS}")
    follow("mail", lambda name: f"--name {name} --password-file old")
    run(f"joint plan --from group.pem --dealer ann --dealer bo --messages next {MEMBERS}")
    follow("next", refreshing)
    (member,) = Path().glob("cy-*.member")
    run(f"inspect --check {member} --public centre.pub --password-file new")


@pytest.mark.parametrize("source", ["key", "shares"])
def test_an_import_keeps_the_users_keys(run, step, source):
    run("split --master sign.pem --threshold 2 --count 3 --share s.share --no-share-passwords")
    if source == "key":
        plan, keys = "--from sign.pub --dealer hq", {"hq": "sign.pem"}
    else:
        plan = "--from s-2.share --dealer hq=3 --dealer bo=1"
        keys = {"hq": "s-3.share", "bo": "s-1.share"}
    names = *NAMES, "hq"
    run(f"joint plan {plan} --messages mail {MEMBERS}")
    step("start", "hq", "--name hq", 2, "give that with --key")
    step("start", "hq", "--name hq --key enc.pem", 2, "another key, split or epoch")
    step("start", "hq", "--name hq --key alice.pem", 2, "must be a master key")
    step("start", "cy", "--name cy --key sign.pem", 2, "only for the dealers")
    deal_and_confirm(step, start(run, step, plan, names, **keys), names)
    for name in names:
        finish(step, name, 0, "erase each old master key or backup share")
    assert issued() == sm9.load_key(Path("alice.pem").read_bytes())


@pytest.mark.parametrize(
    ("line", "says"),
    [
        (MEMBERS, "give sign or encrypt"),
        ("sign --member ann --member bo", "needs 3 to 7 members"),
        (f"sign {MEMBERS} --tolerate 2", "needs 5 to 7 members"),
        (f"sign {MEMBERS} --member bo", "given twice"),
        (f"sign {MEMBERS} --member ../di", "cannot be a participant's name"),
        (f"encrypt {MEMBERS} --from sign.pub --dealer hq", "not one to encrypt with"),
        (f"{MEMBERS} --from sign.pem --dealer hq", "--public-only"),
        (f"{MEMBERS} --from sign.pub --dealer hq --dealer bo", "has one dealer"),
        (f"{MEMBERS} --from group.pem --dealer ann", "needs 2 of its old holders"),
        (f"{MEMBERS} --from group.pem --dealer ann --dealer ed", "not among the old members"),
    ],
)
def test_bad_plans(run, line, says):
    shutil.copy(FROZEN / "group-v1.pem", "group.pem")
    run(f"joint plan --messages mail {line}", 2, says)


def test_slips_in_round_1(run, step):
    digest = start(run, step)
    run(f"joint plan encrypt --messages mail {MEMBERS}", 2, "holds another plan")
    step("start", "ann", "--name bo", 2, "another plan or participant")
    step("start", "ed", "--name ed", 2, "the plan names ann, bo, cy")
    run("joint start --messages mail --state mail/ann --name ann", 2, "the state is secret")
    step("deal", "ann", f"--digest {digest[:11]}", 2, "all 40 digits")
    step("deal", "ann", f"--digest {digest}", 2, "password is wrong", SM9_PASSWORD="another")
    step("deal", "ann", f"--digest '{digest.upper().replace('-', ' ')}'")
    step("confirm", "ann", "", 2, "still lacks bo-2.pem, cy-2.pem")


def test_a_relay_that_swaps_keys_gets_nothing_dealt_to_it(run, step):
    digest = start(run, step)
    shutil.copytree("mail", "forged")
    step("start", "relay", "--name bo", mail="forged")
    seen = step("compare", "ann", mail="forged").stdout.strip()
    step("deal", "ann", f"--digest {digest}", 2, "nothing was dealt", mail="forged")
    step("compare", "bo", "", 2, "not the one that was made here", mail="forged")
    # Having dealt once, a participant deals to no other keys, whatever the operator types.
    step("deal", "ann", f"--digest {digest}")
    step("deal", "ann", f"--digest {seen}", 2, "has been made here already", mail="forged")
    assert not list(Path("forged").glob("*-2.pem"))


def test_a_member_signs_only_one_epoch(run, step):
    digest = start(run, step)
    deal_and_confirm(step, digest)
    os.remove("bo.state/round-2.pem")
    step("deal", "bo", f"--digest {digest}")
    step("confirm", "ann", "", 2, "round 3 message has been made here already")
    finish(step, "ann", 2, "someone has sent two versions")


def test_a_bad_message_names_its_sender_and_nothing_is_lost(run, step):
    deal_and_confirm(step, start(run, step))
    good = Path("mail/cy-2.pem").read_bytes()
    Path("mail/cy-2.pem").write_bytes(good[:100])
    finish(step, "ann", 2, "the round 2 message from cy is refused")
    Path("mail/cy-2.pem").write_bytes(b"\xef\xbb\xbfHi Ann,\r\n" + good.replace(b"\n", b"\r\n"))
    step("finish", "ann", "-o sign.pem --group group.pem", 2, "refusing to overwrite")
    step("finish", "ann", "-o - --group group.pem", 2, "not standard output")
    step("finish", "ann", "-o ann.state/a --group group.pem", 2, "outside")
    step("finish", "ann", "-o mail/a --group group.pem", 2, "outside")
    step("finish", "ann", "", 2, "name the member file")
    finish(step, "ann")


@posix
def test_secrets_are_protected_like_a_master_key(run, step):
    deal_and_confirm(step, start(run, step))
    finish(step, "ann")
    assert os.stat("bo.state").st_mode & 0o777 == 0o700
    for path in "ann.member", "bo.state/secrets.pem":
        assert os.stat(path).st_mode & 0o777 == 0o600
        assert "sm4-cbc" in run(f"inspect {path}").stdout
        run(f"sign --key alice.pem m -o {path}", 2, "refusing to overwrite")
    run(f"joint plan sign --messages next {MEMBERS}")
    step("start", "new", "--name cy", 2, "--no-password", mail="next", SM9_PASSWORD="")
    step("start", "new", "--name cy", 0, "so short", mail="next", SM9_PASSWORD="short")


@pytest.mark.parametrize("path", sorted(FROZEN.rglob("*.*")), ids=lambda path: path.name)
def test_inspect_reads_every_file(run, path):
    (found,) = json.loads(run(["inspect", "--json", str(path)]).stdout)
    assert found["private"] == ("member" in path.name or "state" in path.name)
    assert run(["inspect", str(path)]).stdout.startswith("SM9 joint centre's ")


def test_inspect_checks_a_member(run):
    shutil.copy(FROZEN / "member-v1-bo.pem", "bo.member")
    assert "share matches" in run("inspect --check bo.member", SM9_PASSWORD="sample 密码").stdout
    run("inspect --check bo.member", 2, "password is wrong")
    run("inspect bo.member --public enc.pub", 2, "another master key", SM9_PASSWORD="sample 密码")
    run("inspect bo.member --show-secrets", 2, "not for a joint centre's files")


@pytest.fixture
def lists(run):
    """Each of four members answers for two devices, and the last denies dave."""
    group, members = dealt()
    Path("group.pem").write_bytes(group.to_pem())
    keys = {name: sm9.load_key(Path(f"{name}.pub").read_bytes()) for name in ("carol", "dave")}
    rows = "".join(f"{name},{key.to_bytes().hex()}\n" for name, key in keys.items())
    Path("devices.csv").write_text("identity,public_key\n" + rows)
    for i, member in enumerate(members, 1):
        Path(f"{i}.member").write_bytes(member.to_pem())
        Path("deny.txt").write_text("dave" if i == 4 else "")
        options = f"--devices devices.csv --period 2027 --deny deny.txt --audit-log {i}.audit"
        run(f"joint answer --member {i}.member {options} -o {i}.jsonl", 0, f"as member-{i}")
    return keys


def assemble(run, name, files, *expected):
    options = f"--group group.pem --id {name} --period 2027 --unwrap {name}.pem --no-password"
    return run(f"joint assemble {options} {files} -o -", *expected)


def test_each_member_keeps_its_own_deny_list_and_log(run, lists):
    (event,) = map(json.loads, Path("4.audit").read_text().splitlines())
    logged = event["operation"], event["identity"], event["to"]
    assert logged == ("answer-sign", "carol|2027", lists["carol"].fingerprint())
    key = sm9.load_key(assemble(run, "carol", "4.jsonl 1.jsonl 2.jsonl").stdout)
    assert (key.identity, key.master_public_key()) == (b"carol|2027", dealt()[0].public_key())
    key.check_identity()
    assemble(run, "dave", "4.jsonl 1.jsonl 2.jsonl", 2, "only from member-1, member-2")
    run(
        "joint assemble --group group.pem --id carol --unwrap carol.pem 1.jsonl -o k", 2, "--period"
    )
    other = "--group group.pem --id dave|2027 --unwrap carol.pem 1.jsonl -o k"
    run(f"joint assemble {other}", 2, "an answer in '1.jsonl' was ignored")
    run("joint collect --group group.pem 1.jsonl 2.jsonl 3.jsonl -o all")
    said = run(f"joint assemble {other.replace('1.jsonl', 'all')}", 2, "another identity").stderr
    assert said.count("was ignored") == 1


def test_no_answer_leaves_unless_it_is_logged(run, lists, monkeypatch):
    def fail(*arguments):
        raise OSError("the disk is full")

    monkeypatch.setattr("sm9.service.access.audit.AuditLog.issued", fail)
    line = "joint answer --member 1.member --devices devices.csv --audit-log 1.audit -o -"
    assert not run(line, 2, "the disk is full").stdout


def test_a_liar_and_junk_do_not_stop_a_device(run, lists):
    to = lists["carol"]
    lie = signed(dealt()[1][0], to.encrypt(b"x"), "carol|2027", to=to)
    line = answers.write_line(answers.Request(b"carol|2027", 1, to.to_bytes()), [lie])
    Path("lie").write_bytes(b'[]\n{"error": {"message": "no"}}\n' + line + b"{\n" * 50)
    Path("binary").write_bytes(bytes(range(256)))
    said = assemble(run, "carol", "lie binary 2.jsonl 3.jsonl 4.jsonl", 0, "refusal: 'no'").stderr
    assert "the member member-1 signed a wrong answer" in said
    assert said.count("Warning") == 13


def test_collect_joins_what_is_signed(run, lists):
    carol, dave = map(json.loads, Path("1.jsonl").read_text().splitlines())
    Path("swapped").write_text(json.dumps({**dave, "answers": carol["answers"]}))
    line = "joint collect --group group.pem swapped 2.jsonl 3.jsonl 4.jsonl -o all"
    said = run(line, 0, "enough answers: 1 of 2").stderr
    assert "'swapped', 'dave|2027': left out" in said
    assert "'dave|2027' has answers for one SM2 key only from member-2, member-3" in said
    first, _ = Path("all").read_text().splitlines()
    assert [base64.b64decode(text)[5] for text in json.loads(first)["answers"]] == [2, 3, 4]
    assert not assemble(run, "carol", "all").stderr
    run("joint collect --group group.pem 1.jsonl 2.jsonl -o few", 2, "no device has answers")


def test_the_page_names_every_command_and_option(run):
    table = (ROOT / "docs" / "joint-centre.md").read_text("utf-8").split("## Commands")[1]
    for name in joint.list_commands(click.Context(joint)):
        assert f"| `{name}` |" in table
        assert f"Example:\n  sm9 joint {name} " in run(["joint", name, "--help"]).stdout
        options = [p for p in joint.get_command(None, name).params if isinstance(p, click.Option)]
        assert [p.opts for p in options if f"`{p.opts[-1]}`" not in table] == [["--engine"]]
