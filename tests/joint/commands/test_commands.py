"""`sm9 joint`, as operators run it, with the slips that they make."""

import base64
import dataclasses
import json
import multiprocessing
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import click
import pytest

import sm9
from sm9.joint import container
from sm9.joint.answer_lists import AnswerLine
from sm9.joint.commands import joint
from tests.cli.support import posix
from tests.joint.support import MASTERS, THIEF, ask, dealt, signed
from tests.support import ROOT, VECTORS

NAMES = "ann", "bo", "cy"
MEMBERS = "--member ann --member bo --member cy"
FROZEN = VECTORS / "formats" / "joint"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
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
    return compare(step, names)


def compare(step, names, **where):
    return {name: step("compare", name, "", 0, "joint deal", **where).stdout for name in names}


def heard(codes, listener):
    return " ".join(f"--heard {n}={code.strip()}" for n, code in codes.items() if n != listener)


def deal_and_confirm(step, codes, names=NAMES, more=""):
    for name in names:
        step("deal", name, f"{heard(codes, name)} {more}", 0, "joint confirm")
    (epoch,) = {step("confirm", name, "", 0, "joint finish").stdout for name in names}
    return epoch


@pytest.fixture(scope="module")
def saved_ceremony(tmp_path_factory):
    return tmp_path_factory.mktemp("ceremony")


@pytest.fixture
def confirmed(run, step, saved_ceremony):
    """Put a ceremony that lacks only `finish` in the folder, and return its codes. It runs once."""
    if not any(saved_ceremony.iterdir()):
        deal_and_confirm(step, codes := start(run, step))
        Path("codes").write_text(json.dumps(codes))
        shutil.copytree(".", saved_ceremony, dirs_exist_ok=True)
    shutil.copytree(saved_ceremony, ".", dirs_exist_ok=True)
    return json.loads(Path("codes").read_text())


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


def test_every_step_can_be_repeated(run, step):
    codes = start(run, step)
    epoch, sent = deal_and_confirm(step, codes), public_files()
    for path in Path("mail").glob("ann-*"):
        path.unlink()
    assert start(run, step) == codes
    assert deal_and_confirm(step, codes) == epoch
    assert public_files() == sent
    shutil.copytree("ann.state", "before")
    finish(step, "ann")
    os.rename("before", "ann.state")  # As after a crash, once the files were written.
    for name in NAMES:
        assert epoch in finish(step, name, 0, "state is deleted").stdout
        assert not os.path.exists(f"{name}.state")
    finish(step, "ann", 2, "deletes it once it has written its files")
    issued().check_identity()


def test_starting_again_after_finishing_does_not_stop_the_others(step, confirmed):
    finish(step, "ann")
    sent = public_files()
    step("start", "ann", "--name ann", 2, "is past round 1")
    step("start", "mistyped", "--name bo", 2, "Check --state")
    assert public_files() == sent
    finish(step, "bo")


def test_the_state_is_kept_unless_the_member_file_is(step, confirmed):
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
            said = {name: f"{name}={last.stdout.strip()}" for name, last in zip(NAMES, done)}
            done = [run(re.sub(r"(\w+)=CODE", lambda m, s=said: s[m[1]], line)) for line in lines]

    def refreshing(name):
        return f"--name {name} --key {name}.member --password-file old --new-password-file new"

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
        plan = "--from s-2.share --dealer hq=3 --dealer bo=1 --tolerate 1"
        keys = {"hq": "s-3.share", "bo": "s-1.share"}
    names = *NAMES, "hq"
    run(f"joint plan {plan} --messages mail {MEMBERS}")
    step("start", "hq", "--name hq", 2, "give that with --key")
    step("start", "hq", "--name hq --key enc.pem", 2, "another key, split or epoch")
    step("start", "hq", "--name hq --key alice.pem", 2, "must be a master key")
    step("start", "cy", "--name cy --key sign.pem", 2, "only for old members, and for the dealers")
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


def test_importing_backup_shares_shows_both_thresholds(run, step):
    run("split --master sign.pem --threshold 4 --count 5 --share s.share --no-share-passwords")
    dealers = "--dealer ann=1 --dealer bo=2 --dealer cy=3 --dealer di=4"
    line = f"joint plan --from s-1.share {dealers} --messages mail {MEMBERS}"
    run(line, 2, "give --tolerate. It takes 4 of these shares")
    both = "any 2 members will hold the master key, where it took 4 old shares"
    assert both in run(f"{line} --tolerate 1").stdout
    assert both in step("start", "ann", "--name ann --key s-1.share").stdout


def test_a_refresh_keeps_tolerate_unless_it_is_given(run):
    Path("group.pem").write_bytes(dealt("sign", 2, 5)[0].to_pem())
    dealers = "--dealer member-1 --dealer member-2 --dealer member-3"
    line = f"joint plan --from group.pem {dealers} {MEMBERS} --member di --member ed --messages"
    run(f"{line} same")
    assert json.loads(run("inspect --json same/plan.pem").stdout)[0]["tolerate"] == 2
    shown = run(f"{line} lower --tolerate 1").stdout
    assert "any 2 members will hold the master key, where it took 3 old shares" in shown


def test_slips_in_round_1(run, step):
    codes = start(run, step)
    run(f"joint plan encrypt --messages mail {MEMBERS}", 2, "holds another plan")
    step("start", "ann", "--name bo", 2, "another plan or participant")
    step("start", "ed", "--name ed", 2, "the plan names ann, bo, cy")
    run("joint start --messages mail --state mail/ann --name ann", 2, "the state is secret")
    both, bo, cy = heard(codes, "ann"), codes["bo"].strip(), codes["cy"].strip()
    for given, says in [
        (f"{both} --digest {bo}", "No such option"),
        ("", "give --heard NAME=CODE once for each of bo, cy"),
        (f"--heard bo={bo}", "once for each of bo, cy"),
        (f"--heard bo={bo} --heard bo={bo}", "once for each of bo, cy"),
        (heard(codes, None), "once for each of bo, cy"),
        (f"--heard bo={bo[:11]} --heard cy={cy}", "all 40 digits of bo's code"),
        (f"--heard bo={cy} --heard cy={bo}", "another code for bo, cy"),
        (heard(dict.fromkeys(NAMES, codes["ann"]), "ann"), "another code for bo, cy"),
        (f"{both} --lost bo", "--lost is for a refresh's old members"),
    ]:
        step("deal", "ann", given, 2, says)
    step("deal", "ann", both, 2, "password is wrong", SM9_PASSWORD="another")
    step("deal", "ann", f"--heard Cy={cy} --heard 'bo={bo.upper().replace('-', ' ')}'")
    step("confirm", "ann", "", 2, "still lacks bo-2.pem, cy-2.pem")


@pytest.mark.parametrize("name", ["bo", "cy"])
def test_every_digit_of_every_code_counts(run, step, name):
    codes = start(run, step)
    digits = codes[name].strip().replace("-", "")
    for place in range(40):
        wrong = f"{digits[:place]}{int(digits[place], 16) ^ 1:x}{digits[place + 1 :]}"
        step("deal", "ann", heard({**codes, name: wrong}, "ann"), 2, f"code for {name}, so")
    assert not list(Path().rglob("*-2.pem"))


def test_nobody_is_shown_the_code_of_another(run, step):
    codes = start(run, step)
    assert all(re.fullmatch(r"([0-9a-f]{5}-){7}[0-9a-f]{5}\n", code) for code in codes.values())
    shown = [step("start", "ann", "--name ann"), step("compare", "ann")]
    shown += [step("deal", "ann", heard(dict.fromkeys(NAMES, "0" * 40), "ann"), 2)]
    deal_and_confirm(step, codes)
    shown += [step("deal", "ann", heard(codes, "ann")), step("confirm", "ann")]
    shown += [run(["inspect", str(path)]) for path in Path().glob("[ma]*/*.pem")]
    shown += [finish(step, "ann")]
    printed = "".join(result.output for result in shown).replace("-", "")
    assert [n for n, code in codes.items() if code.replace("-", "")[:10] in printed] == ["ann"]


def test_a_relay_that_swaps_keys_gets_nothing_dealt_to_it(run, step):
    codes = start(run, step)
    shutil.copytree("mail", "forged")
    step("start", "relay", "--name bo", mail="forged")
    step("deal", "ann", heard(codes, "ann"), 2, "nothing was dealt", mail="forged")
    step("compare", "bo", "", 2, "not the one that was made here", mail="forged")
    # Having dealt once, a participant deals to no other keys, whatever the operator types.
    step("deal", "ann", heard(codes, "ann"))
    seen = compare(step, ["relay", "cy"], mail="forged")
    typed = heard({"bo": seen["relay"], "cy": seen["cy"]}, "ann")
    step("deal", "ann", typed, 2, "has been made here already", mail="forged")
    assert not list(Path("forged").glob("*-2.pem"))


@pytest.fixture
def refresh(run):
    """Plan a refresh of the stored group, in which ann and cy deal."""
    for name in "ann", "cy", "di":
        shutil.copy(FROZEN / f"member-v1-{name}.pem", f"{name}.old")
    shutil.copy(FROZEN / "group-v1.pem", "old.pem")

    def refresh(members=MEMBERS):
        run(f"joint plan --from old.pem --dealer ann --dealer cy --messages mail {members}")

    return refresh


def test_a_member_who_plays_the_absent_names_is_dealt_nothing(run, step, refresh):
    """With one value that ann deals to another name, cy would have the master key."""
    refresh(f"{MEMBERS} --member di")
    shutil.copytree("mail", "real")
    for name in "ann", "cy":
        step("start", name, f"--name {name} --key {name}.old")
    for name in "bo", "di":
        step("start", name, f"--name {name} --key cy.old", 2, f"file of cy, not of {name}")
        step("start", name, f"--name {name}")
    posed = compare(step, ["bo", "cy", "di"])
    # cy has only its own code to read out, and that is not enough.
    step("deal", "ann", heard({"cy": posed["cy"]}, "ann"), 2, "once for each of bo, cy, di")
    # Should ann take the others' codes from cy, their signatures are still missing.
    step("deal", "ann", heard(posed, "ann"), 2, "lacks the signature of the old member bo")
    step("deal", "ann", f"{heard(posed, 'ann')} --lost bo", 2, "the old member di")
    # Should ann believe that their files are lost, the real di still reads another code.
    shutil.copytree("mail", "real", dirs_exist_ok=True)
    step("start", "real-di", "--name di --key di.old", mail="real")
    real = step("compare", "real-di", mail="real").stdout
    typed = f"{heard({**posed, 'di': real}, 'ann')} --lost bo --lost di"
    step("deal", "ann", typed, 2, "another code for di")
    assert not list(Path().rglob("*-2.pem"))


def test_a_refresh_recovers_a_lost_member_file(run, step, refresh):
    refresh()
    for name in "ann", "cy":
        assert "Warning" not in step("start", name, f"--name {name} --key {name}.old").stderr
    step("start", "bo", "--name bo", 0, "tell the others: --lost bo")
    codes = compare(step, NAMES)
    step("deal", "ann", heard(codes, "ann"), 2, "Give --lost bo only if")
    step("deal", "bo", heard(codes, "bo"))
    deal_and_confirm(step, codes, more="--lost bo")
    for name in NAMES:
        finish(step, name)
    old = sm9.joint.Group.load(Path("old.pem").read_bytes())
    assert issued().master_public_key() == old.public_key()


def test_a_forgotten_signature_can_be_added(run, step, refresh):
    names = "ann", "cy", "di"
    refresh("--member ann --member cy --member di")
    for name in "ann", "cy":
        step("start", name, f"--name {name} --key {name}.old")
    step("start", "di", "--name di", 0, "Run this again with your old member file")
    codes = compare(step, names)
    Path("words").write_text("several random words")
    step("start", "di", "--name di --key cy.old --password-file words", 2, "file of cy, not of di")
    step("start", "di", "--name di --key di.old --password-file words")
    assert "Warning" not in step("start", "di", "--name di --key di.old").stderr
    sent = public_files()
    step("start", "di", "--name di --key di.old")
    step("start", "di", "--name di")
    assert public_files() == sent
    deal_and_confirm(step, codes, names)


def test_a_refresh_needs_the_old_group_that_its_plan_names(run, step, refresh):
    refresh()
    for name in NAMES:
        step("start", name, f"--name {name}" + (name != "bo") * f" --key {name}.old")
    codes, text = compare(step, NAMES), Path("mail/plan.pem").read_text()
    alone = text[: text.index("-----BEGIN SM9 JOINT OLD GROUP")]
    for group in "", dealt()[0].to_pem().decode().replace("JOINT GROUP", "JOINT OLD GROUP"):
        Path("mail/plan.pem").write_text(alone + group)
        step("deal", "ann", heard(codes, "ann"), 2, "must come with the old group")
        assert not step("compare", "ann", "", 2, "must come with the old group").stdout


def spawn(line, patch):
    """Run a command in a process whose drafts have names, as on systems other than Linux."""
    program = f"""
import os, time
vars(os).pop("O_TMPFILE", None)
from sm9.formats import pbes2
pbes2.ITERATIONS, link = 2, os.link
{patch}
from sm9.cli import main
main({[*shlex.split(line), "--engine", "gmp"]})
"""
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    (process := context.Process(target=exec, args=(program, {}))).start()
    return process


def status_of(process):
    process.join(120)
    return process.exitcode


def secret_files():
    files = filter(Path.is_file, Path().rglob("*"))
    return sorted(p for p in files if re.search(b"JOINT (STATE|MEMBER)", p.read_bytes()))


@pytest.mark.parametrize("linked", [False, True], ids=["before its name", "after its name"])
def test_no_draft_of_a_killed_step_outlives_finish(run, step, linked):
    def kill(line):
        patch = f"""
def die(draft, name, **options):
    is_secret = str(name).endswith(("secrets.pem", ".member"))
    if {linked} or not is_secret:
        link(draft, name, **options)
    if is_secret:
        os._exit(9)
os.link = die
"""
        assert status_of(spawn(f"joint {line} --messages mail --state ann.state", patch)) == 9
        return [path.parent.name for path in secret_files() if path.name.startswith(".")]

    run(f"joint plan sign --messages mail {MEMBERS}")
    assert kill("start --name ann") == ["ann.state"]
    deal_and_confirm(step, start(run, step))
    for name in "bo", "cy":
        finish(step, name)
    os.mkdir("first")
    assert kill("finish -o first/ann.member --group group.pem") == ["ann.state", "first"]
    # A draft may be cut short. Another member's may belong to a command that is still running.
    (draft,) = Path("first").glob(".*")
    Path(f"first/.sm9-{'0' * 16}.tmp").write_bytes(draft.read_bytes()[:-40])
    others = Path(shutil.copy("bo.member", f".sm9-{'1' * 16}.tmp"))
    finish(step, "ann", 0, "state is deleted")
    named = [f"{name}.member" for name in NAMES] + linked * ["first/ann.member"]
    assert secret_files() == [others, *map(Path, named)]
    assert not os.path.exists("ann.state")


def test_two_starts_at_once_make_one_state(run, step):
    run(f"joint plan sign --messages mail {MEMBERS}")
    patch = """
from sm9.joint.participant import Participant
def start(*arguments, start=Participant.start):
    os.mkdir(f"ready-{os.getpid()}")
    while sum(name.startswith("ready-") for name in os.listdir()) < 2:
        time.sleep(0.01)
    return start(*arguments)
Participant.start, os.link = start, lambda *a, **k: (time.sleep(0.5), link(*a, **k))
"""
    line = "joint start --messages mail --state ann.state --name ann"
    processes = [spawn(line, patch) for _ in range(2)]
    try:
        assert [status_of(process) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    deal_and_confirm(step, start(run, step))


def test_a_member_signs_only_one_epoch(step, confirmed):
    os.remove("bo.state/round-2.pem")
    step("deal", "bo", heard(confirmed, "bo"))
    step("confirm", "ann", "", 2, "round 3 message has been made here already")
    finish(step, "ann", 2, "someone has sent two versions")


def test_a_bad_message_names_its_sender_and_nothing_is_lost(step, confirmed):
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
def test_secrets_are_protected_like_a_master_key(run, step, confirmed):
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
    Path("bo.member").write_bytes(dealt()[1][1].to_pem("sample 密码"))
    assert "share matches" in run("inspect --check bo.member", SM9_PASSWORD="sample 密码").stdout
    run("inspect --check bo.member", 2, "password is wrong")
    run("inspect bo.member --public sign.pub", 2, "another master key", SM9_PASSWORD="sample 密码")
    run("inspect bo.member --show-secrets", 2, "not for a joint centre's files")


def test_convert_changes_a_member_files_password(run):
    member = dealt()[1][0]
    Path("old.member").write_bytes(member.to_pem("several random words"))
    Path("new").write_text("some other random words")
    run("convert old.member --new-password-file new -o new.member", 0, "erase 'old.member'")
    saved = Path("new.member").read_bytes()
    assert sm9.joint.Member.load(saved, "some other random words").to_pem() == member.to_pem()
    assert os.name != "posix" or os.stat("new.member").st_mode & 0o777 == 0o600
    assert "share matches" in run("inspect new.member --password-file new").stdout
    assert run("convert old.member --no-password").stdout_bytes == member.to_pem()
    run("convert old.member", 0, "so short", SM9_NEW_PASSWORD="short")
    run("convert new.member -o copy", 2, "password is wrong")
    run("convert old.member -o old.member", 2, "refusing to overwrite")
    for option in "--format der", "--encoding hex", "--dialect gmsm", "--id alice":
        run(f"convert old.member {option} -o copy", 2, "is not for a joint centre's files")
    state = str(FROZEN / "state-v1-ann.pem")
    run(["convert", state], 2, "this is a ceremony state, but a member file is needed")


@pytest.mark.parametrize("scheme", MASTERS)
def test_convert_takes_the_public_key_from_a_group_or_a_member(run, scheme):
    (group, members), public = dealt(scheme), MASTERS[scheme].public_key()
    Path("group.pem").write_bytes(group.to_pem())
    Path("own.member").write_bytes(members[0].to_pem("several random words"))
    Path("words").write_text("several random words")
    for file in "group.pem", "own.member --password-file words":
        assert run(f"convert {file} --public-only").stdout_bytes == public.to_pem()
    assert run("convert group.pem --public-only --format raw").stdout_bytes == public.to_bytes()
    run(["convert", str(FROZEN / "answers-v1.jsonl")], 2, "not a joint centre's member file")
    run("convert group.pem", 2, "use `sm9 convert --public-only`")


@pytest.mark.parametrize("identity", ['{"answers": 1}', "-----BEGIN SM9 JOINT GROUP"])
def test_an_identity_does_not_make_a_key_a_joint_centres_file(run, identity):
    Path("key.pem").write_bytes(saved := MASTERS["sign"].extract(identity).to_pem())
    assert run("convert key.pem --no-password").stdout_bytes == saved
    assert json.loads(run("inspect --json key.pem").stdout)[0]["identity"] == identity


def test_inspect_vouches_for_no_group(run):
    """An outsider can sign a group of its own around a real centre's master public key."""
    roster = (THIEF.public_key().to_bytes()[1:],) * 4
    record = dataclasses.replace(dealt()[0]._record, roster=roster)
    record = dataclasses.replace(record, signatures=(THIEF.sign(record.epoch, format="raw"),) * 4)
    Path("forged.pem").write_bytes(container.to_pem(container.GROUP, record.encode()))
    Path("centre.pub").write_bytes(dealt()[0].public_key().to_pem())
    shown = run("inspect --check forged.pem --public centre.pub").stdout
    assert "verified" not in shown
    assert re.search("origin: +unknown; compare the epoch", shown)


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


def test_a_device_that_trusts_the_master_public_key_need_not_trust_the_group(run, lists):
    def answered_by(master):
        """Another epoch, which the device has never heard of, sends its group with its answers."""
        group, members = sm9.joint.deal(master, 3)
        Path("group.pem").write_bytes(group.to_pem())
        made = ask(members, "carol|2027", to)
        Path("new").write_bytes(AnswerLine(b"carol|2027", 1, to.to_bytes(), made).encode())

    to = lists["carol"]
    Path("centre.pub").write_bytes(MASTERS["sign"].public_key().to_pem())
    answered_by(MASTERS["sign"])
    key = sm9.load_key(assemble(run, "carol", "new --public centre.pub").stdout)
    assert key == MASTERS["sign"].extract("carol|2027")
    assemble(run, "carol", "new --public enc.pub", 2, "'enc.pub': this is an SM9 encryption")
    assemble(run, "carol", "new --public group.pem", 2, "not a key")
    answered_by(sm9.SignMasterKey.generate())
    assert not assemble(run, "carol", "new --public centre.pub", 2, "another master key").stdout


def test_no_answer_leaves_unless_it_is_logged(run, lists, monkeypatch):
    def fail(*arguments):
        raise OSError("the disk is full")

    monkeypatch.setattr("sm9.centre.AuditLog.record", fail)
    line = "joint answer --member 1.member --devices devices.csv --audit-log 1.audit -o -"
    assert not run(line, 2, "the disk is full").stdout


def test_a_liar_and_junk_do_not_stop_a_device(run, lists):
    to = lists["carol"]
    lie = signed(dealt()[1][0], to.encrypt(b"x"), "carol|2027", to=to)
    line = AnswerLine(b"carol|2027", 1, to.to_bytes(), [lie]).encode()
    Path("lie").write_bytes(b'[]\n{"error": {"message": "no"}}\n' + line + b"{\n" * 50)
    Path("binary").write_bytes(bytes(range(256)))
    said = assemble(run, "carol", "lie binary 2.jsonl 3.jsonl 4.jsonl", 0, "refusal: 'no'").stderr
    assert "the member member-1 signed a wrong answer" in said
    assert said.count("Warning") == 13
    Path("centre.pub").write_bytes(MASTERS["sign"].public_key().to_pem())
    files = "lie 2.jsonl 3.jsonl 4.jsonl --public centre.pub"
    assemble(run, "carol", files, 0, "wrong answer, unless 'group.pem' is forged")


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


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_collect_keeps_flat_memory():
    """Only the check of the signatures is left out, which would take a minute on gmp."""
    program = """
import re, sm9.cli, sm9.joint.commands.collect
sm9.joint.commands.collect._LINES_AT_ONCE = 100
sm9.joint.Group.signed_answers = lambda self, items, hid: [dict(zip("abc", i[1])) for i in items]
for name in "short", "long":
    line = f"joint collect --engine gmp --group group.pem {name} -o {name}.out"
    assert not sm9.cli.main(line.split(), standalone_mode=False)
    print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""
    Path("group.pem").write_bytes(dealt()[0].to_pem())
    three = [bytes([i]) * 500 for i in range(3)]
    lines = [AnswerLine(b"dev-%d" % i, 1, bytes(65), three).encode() for i in range(16_000)]
    lists = {"short": lines[:4_000], "long": lines}
    for name, given in lists.items():
        Path(name).write_bytes(b"".join(given))
    short, long = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    for name, given in lists.items():
        assert sorted(Path(f"{name}.out").read_bytes().splitlines(True)) == sorted(given)
    assert long - short < 3_200  # KiB. The further answers have 17,500.


def test_collect_says_when_its_temporary_file_fails(run, lists, monkeypatch):
    def full(name, connect=sqlite3.connect):
        (database := connect(name)).execute("PRAGMA max_page_count = 1")
        return database

    monkeypatch.setattr(sqlite3, "connect", full)
    run("joint collect --group group.pem 1.jsonl -o all", 2, "disk is full; set TMPDIR")


def test_the_page_names_every_command_and_option(run):
    table = (ROOT / "docs" / "joint-centre.md").read_text("utf-8").split("## Commands")[1]
    for name in joint.list_commands(click.Context(joint)):
        assert f"| `{name}` |" in table
        assert f"Example:\n  sm9 joint {name} " in run(["joint", name, "--help"]).stdout
        options = [p for p in joint.get_command(None, name).params if isinstance(p, click.Option)]
        missing = [p.opts for p in options if not (p.hidden or f"`{p.opts[-1]}" in table)]
        assert missing == [["--engine"]]
