"""The commands of a joint centre's ceremony, in their order. Each can be repeated."""

import dataclasses
import os
import re
import shlex
from collections.abc import Callable

import click

from sm9 import EncryptMasterPublicKey, SignMasterPublicKey, load_key
from sm9.cli import toolkit
from sm9.cli.toolkit import Failure, Output, Passwords, command, keys, note, options, say, show_path
from sm9.errors import FormatError, PasswordError, Step
from sm9.formats import Kind
from sm9.formats import shares as share_files
from sm9.joint import Group, Member, container, record_of
from sm9.joint.commands.files import describe_plan, readable
from sm9.joint.commands.folders import MessageFolder, StateFolder, is_inside, may_be_file_of
from sm9.joint.committee import MOST_TOLERATED, SCHEMES, Committee
from sm9.joint.participant import OldShare, Participant, share_of, whole_key
from sm9.joint.transcript import CODE_BYTES, Plan
from sm9.keys import PublicPointKey, point_of, shares

_ExistingKey = Group | share_files.Split | PublicPointKey


def _folder(flag: str, help: str) -> Callable[[options.F], options.F]:
    kind = click.Path(file_okay=False)
    return click.option(flag, required=True, type=kind, metavar="FOLDER", help=help)


_messages = _folder(
    "--messages", "Your copy of the plan and of everyone's messages. All of it is public."
)
_state = _folder("--state", "Your secrets during the ceremony. Send it to nobody.")
_folders = options.bundle("state", StateFolder, _messages, _state, options.password_file)


def _show_plan(plan: Plan) -> None:
    """Print a plan without its digest, which operators could mistake for a participant's code."""
    for label, value in describe_plan(plan).items():
        say(f"{label + ':':<13}{value}")


def _load_source(data: bytes) -> _ExistingKey:
    """Read the file of --from."""
    if container.MARK in data:
        return Group.load(data)
    if share_files.is_share(data):
        return share_files.read(data).split
    try:
        key = load_key(data)
    except PasswordError:
        key = None
    if not isinstance(key, SignMasterPublicKey | EncryptMasterPublicKey):
        cause = "a master public key, a backup share or a group file is needed"
        is_private = key is None or isinstance(key, keys.Master)
        raise FormatError(cause, step=Step.EXPORT_PUBLIC if is_private else None)
    return key


def _plan_from(
    old: _ExistingKey, dealers: tuple[str, ...], t: int | None, names: tuple[str, ...]
) -> Plan:
    """Plan a refresh of a group, or the import of a whole key or of backup shares."""
    if isinstance(old, Group):
        if strangers := [name for name in dealers if name not in old.names]:
            raise Failure(f"{strangers[0]!r} is not among the old members, {', '.join(old.names)}")
        record, numbers = record_of(old), bytes(old.names.index(name) + 1 for name in dealers)
        committee = Committee(record.committee.scheme, t or old.tolerate, names)
        return Plan(committee, dealers, numbers, record.commitments, record.epoch)
    if isinstance(old, PublicPointKey):
        scheme = "sign" if isinstance(old, SignMasterPublicKey) else "encrypt"
        return Plan(Committee(scheme, t or 1, names), dealers, b"\0", (point_of(old).value,))
    if t is None:
        raise click.UsageError(
            f"give --tolerate. It takes {len(old.commitments)} of these shares to rebuild the "
            "master key; with --tolerate 1 any 2 members can, and with --tolerate 2 any 3."
        )
    holders, _, digits = zip(*[dealer.partition("=") for dealer in dealers])
    if not all(re.fullmatch("[0-9]{1,3}", n) and 1 <= int(n) <= old.count for n in digits):
        raise click.UsageError(
            f"give each --dealer with its share's number, from 1 to {old.count}, as in ann=1."
        )
    committee = Committee("sign" if old.kind is Kind.SIGN_MASTER else "encrypt", t, names)
    return Plan(committee, holders, bytes(map(int, digits)), old.commitments)


@command(
    "sm9 joint plan encrypt --messages mail --member ann --member bo --member cy --member di",
    "sm9 joint plan --from centre.pub --dealer hq --messages mail --member ann --member bo ...",
    "sm9 joint plan --from group.pem --dealer ann --dealer bo --messages mail --member ann ...",
)
@click.argument("purpose", type=click.Choice(list(SCHEMES)), required=False)
@_messages
@click.option(
    "--member", multiple=True, required=True, metavar="NAME", help="Repeat it for each member."
)
@click.option(
    "--tolerate",
    type=click.IntRange(1, MOST_TOLERATED),
    metavar="T",
    help="How many members may cheat. A key needs 2T + 1 answers, and any T + 1 members hold the "
    "master key. It is required with a backup share; otherwise 1, or as before in a refresh.",
)
@options.input_file(
    "--from", "The master public key or a backup share to import, or the group to refresh.", "old"
)
@click.option(
    "--dealer",
    multiple=True,
    metavar="NAME",
    help="With --from, each holder who deals the key. For a backup share, NAME=NUMBER.",
)
def plan(
    purpose: str | None,
    messages: str,
    member: tuple[str, ...],
    tolerate: int | None,
    old: str | None,
    dealer: tuple[str, ...],
) -> None:
    """Plan a ceremony: for a new signing or encryption key, or with --from for an existing one.

    Anyone may do this, as it takes no secret. Every participant then checks the plan.
    """
    if (old is None) != (not dealer) or (old is None and purpose is None):
        raise click.UsageError("give sign or encrypt for a new key, or else --from with --dealer.")
    source = None if old is None else keys.load(_load_source, old)
    if source is None:
        made = Plan(Committee(purpose or "", tolerate or 1, member), member)
    else:
        made = _plan_from(source, dealer, tolerate, member)
    if purpose not in (None, made.committee.scheme):
        raise Failure(f"the key in --from is not one to {purpose} with; check which file was given")
    mail = MessageFolder(messages)
    if not os.path.exists(mail.plan_path):
        mail.write_plan(made, source if isinstance(source, Group) else None)
    elif (earlier := mail.plan()) != dataclasses.replace(made, nonce=earlier.nonce):
        raise Failure(f"{show_path(messages)} holds another plan; give each ceremony a new folder")
    _show_plan(made)
    note(f"Send {show_path(mail.plan_path)} to {', '.join(made.participants)}.")
    note("Next, each of them runs: sm9 joint start --messages FOLDER --state FOLDER --name NAME")


def _print_next(when: str, step: str, more: str = "") -> None:
    """Print the next command, with the folders and the password file of this one."""
    given, words = click.get_current_context().params, ["sm9", "joint", step]
    words += ["--messages", given["messages"], "--state", given["state"]]
    password_file = given.get("new_password_file") or given["password_file"]
    if password_file and not given.get("no_password"):
        words += ["--password-file", password_file]
    note(f"{when}, run: {shlex.join(words)} {more}".rstrip())


def _files_to_finish(own: Participant, epoch: bytes) -> str:
    """Suggest the outputs of `finish`. A refresh keeps the old files, so it takes new names."""
    if not own.plan.index_of(own.name):
        return ""
    if own.plan.previous:
        return f"-o {own.name}-{epoch.hex()[:5]}.member --group group-{epoch.hex()[:5]}.pem"
    public = "" if own.plan.source else " --public centre.pub"
    return f"-o {own.name}.member --group group.pem{public}"


def _load_key(data: bytes, password: str | None) -> Member | OldShare:
    if container.MARK in data:
        return Member.load(data, password)
    if share_files.is_share(data):
        share, value = shares.opened(data, password)
        return OldShare(share.split.commitments, share.index, value)
    if not isinstance(master := load_key(data, password), keys.Master):
        raise Failure("--key must be a master key, a backup share or a member file")
    return whole_key(master)


@command("sm9 joint start --messages mail --state ann.state --name ann")
@_folders
@click.option("--name", required=True, metavar="NAME", help="Who you are in the plan.")
@options.input_file("--key", "Your old member file, or a dealer's master key or backup share.")
@options.input_file(
    "--new-password-file", "The password of the state and the member file, if not that of --key."
)
@options.no_password
def start(
    state: StateFolder, name: str, key: str | None, new_password_file: str | None, no_password: bool
) -> None:
    """Round 1: show the plan, make your secrets, and write your first message.

    The password protects your state, and then your member file. In a refresh, every old member
    gives its member file as --key, which signs the message.
    """
    mail, plan = state.mail, state.mail.plan()
    old, deals_old_key = mail.old_group(plan), bool(plan.source) and name in plan.dealers
    is_old_member = old is not None and name in old.names
    if not (deals_old_key or is_old_member):
        options.refuse("is only for old members, and for the dealers of an existing key", key=key)
    is_new = not state.has_started(plan, name)
    # New keys would replace a round 1 message that the others need in order to finish.
    if is_new and any(os.path.exists(mail.path(sender, 2)) for sender in plan.participants):
        raise Failure(
            f"the ceremony in {show_path(mail.folder)} is past round 1, and "
            f"{show_path(state.folder)} holds no state of it. Check --state, unless you have "
            "finished; if your state is lost, begin again with a new plan and new folders"
        )
    if is_new and deals_old_key and key is None:
        raise click.UsageError(f"{name} deals an existing key, so give that with --key.")
    new = Passwords(None, new_password_file, no_password)
    held = None if key is None else keys.load(_load_key, key, state.passwords)
    password = state.passwords.given if new_password_file is None and not no_password else None
    with toolkit.about(key or mail.plan_path):
        share = share_of(held, plan, name) if isinstance(held, Member) else held
        own = Participant.start(plan, name, share) if is_new else None
    if own is not None:
        password = password or new.new("--password-file", "SM9_PASSWORD")
        state.start(own, password)
        toolkit.warn_if_short(password, "the member's", "delete the state to set another")
    if isinstance(held, Member):
        state.sign(held)
    _show_plan(plan)
    note("Go on only if this is the plan that you agreed to.")
    if is_old_member and not state.is_signed():
        note(
            "Warning: your message lacks your signature as an old member. Run this again with "
            f"your old member file as --key or, if it is lost, tell the others: --lost {name}."
        )
    state.send(plan, name, 1)
    _print_next("Once you have everyone's", "compare")


@command("sm9 joint compare --messages mail --state ann.state")
@_folders
def compare(state: StateFolder) -> None:
    """Print your code, which stands for you, the plan and round 1.

    Read it to every other participant, and hear each one's code from that person, face to face or
    by telephone. Whoever can pose as other members in round 1 gets the master key.
    """
    own = state.own
    state.mail.old_group(own.plan)  # If `deal` would refuse the plan, say so before anyone calls.
    say(readable(state.first_round().code(own.name)))
    note(
        "Read this code to every other participant, and write down each one's own code, face to "
        "face or by telephone. Take no code that is passed on, or that comes as the files did."
    )
    heard = (f"--heard {name}=CODE" for name in own.plan.others(own.name))
    _print_next("With the codes that you heard", "deal", " ".join(heard))


def _read_codes(heard: tuple[str, ...], own: Participant) -> dict[str, bytes]:
    """Return the code that was heard from each other participant."""
    others = own.plan.others(own.name)
    pairs = [entry.lower().partition("=") for entry in heard]
    if sorted(name for name, _, _ in pairs) != sorted(others):
        raise click.UsageError(
            f"give --heard NAME=CODE once for each of {', '.join(others)}, with the code that "
            "`sm9 joint compare` printed for that person, and that you heard from that person."
        )
    codes = {name: re.sub(r"[\s-]", "", code) for name, _, code in pairs}
    for name, code in codes.items():
        if not re.fullmatch("[0-9a-f]{2}" * CODE_BYTES, code):
            raise click.UsageError(f"--heard takes all {2 * CODE_BYTES} digits of {name}'s code.")
    return {name: bytes.fromhex(code) for name, code in codes.items()}


@command(
    "sm9 joint deal --messages mail --state ann.state "
    "--heard bo=3f2a1-09bc4-77e10-5d2c8-a41f0-6be93-0c7d5-e8142 --heard cy=... --heard di=..."
)
@_folders
@click.option(
    "--heard",
    multiple=True,
    metavar="NAME=CODE",
    help="The code that NAME read to you. Give it once for every other participant.",
)
@click.option(
    "--lost",
    multiple=True,
    metavar="NAME",
    help="In a refresh, an old member who has told you that its member file is lost.",
)
def deal(heard: tuple[str, ...], lost: tuple[str, ...], state: StateFolder) -> None:
    """Round 2: write the message that holds, encrypted, your secrets for each member."""
    own = state.own
    codes, first, old = _read_codes(heard, own), state.first_round(), state.mail.old_group(own.plan)
    if strangers := [name for name in lost if old is None or name not in old.names]:
        raise click.UsageError(f"--lost is for a refresh's old members, not {strangers[0]!r}.")
    if old is not None:
        first.check_old_members(old, [*lost, own.name])
    if wrong := [name for name, code in codes.items() if code != first.code(name)]:
        # The right codes are not shown, or the operator could give them without hearing them.
        raise Failure(
            f"your round 1 gives another code for {', '.join(wrong)}, so nothing was dealt. Unless "
            "it was mistyped, someone has changed the plan or swapped a key; find out how, and "
            "begin again"
        )
    state.send_once(2, own.deal(first))
    _print_next("Once you have everyone's", "confirm")


@command("sm9 joint confirm --messages mail --state ann.state")
@_folders
def confirm(state: StateFolder) -> None:
    """Round 3: check round 2 and, as a member, sign the new epoch.

    If a message is refused, tell the others, erase your state, and begin again with a new plan.
    """
    own, second = state.own, state.second_round()
    if own.plan.index_of(own.name):
        state.send_once(3, own.confirm(second))
    else:
        note("Only the members send a message in this round.")
    say(f"epoch:       {readable(epoch := second.record.epoch)}")
    _print_next("Once you have every member's", "finish", _files_to_finish(own, epoch))


def _is_stream(path: str) -> bool:
    return path == "-" or (os.path.exists(path) and not os.path.isfile(path))


def _holds(path: str, data: bytes) -> bool:
    return os.path.isfile(path) and keys.load(bytes, path) == data


def _holds_member(path: str, member: Member, passwords: Passwords) -> bool:
    """Say whether an earlier run of `finish` has written this member to the file."""
    if not (os.path.isfile(path) and may_be_file_of(path, member)):
        return False  # Another member file may well have another password.
    return keys.load(Member.load, path, passwords).to_pem() == member.to_pem()


@command(
    "sm9 joint finish --messages mail --state ann.state -o ann.member --group group.pem "
    "--public centre.pub"
)
@_folders
@options.output_file("Your new member file. It gets the state's password.")
@options.output_file("The new group file, which is public.", "--group")
@options.public_file
def finish(output: str | None, group: str | None, public: str | None, state: StateFolder) -> None:
    """Check that every member has signed, write your files, and delete your state."""
    if any(map(_is_stream, filter(None, (output, group, public)))):
        raise click.UsageError(
            "name ordinary files, not standard output, a pipe or a device, "
            "since the state is then deleted."
        )
    if output and (is_inside(output, state.mail.folder) or is_inside(output, state.folder)):
        raise click.UsageError("put the member file outside --messages and --state.")
    options.require_distinct([output, group, public])
    own, passwords = state.own, state.passwords
    if not own.plan.index_of(own.name):
        options.refuse(f"is for members, and {own.name} only deals", output=output)
    elif output is None or group is None:
        raise click.UsageError("name the member file with -o, and the group file with --group.")
    second = state.second_round()
    made = second.conclude(state.mail.of_round(own.plan, 3))
    member = None if output is None else own.activate(second, made)
    with state.finishing(member, output):
        wanted = (group, made.to_pem()), (public, made.public_key().to_pem())
        files = [(Output(p, key=True), data) for p, data in wanted if p and not _holds(p, data)]
        if output is not None and member and not _holds_member(output, member, passwords):
            password = passwords.used.get(state.path)
            files.append((Output(output, private=True), member.to_pem(password)))
        toolkit.write_together(files)
    say(f"epoch:       {readable(second.record.epoch)}")
    say(f"fingerprint: {made.public_key().fingerprint()}")
    note("The ceremony is complete, and your state is deleted. Erase any copy of it.")
    if output is not None:
        note(
            f"Keep {show_path(output)} secret. Devices need {show_path(group or '')}, and the "
            "master public key from a source that they trust, for `sm9 joint assemble --public`."
        )
        answer = f"sm9 joint answer --member {shlex.quote(output)} --devices FILE -o FILE"
        note(f"To issue keys, run: {answer}")
    if own.plan.source:
        old = "member file" if own.plan.previous else "master key or backup share"
        note(
            f"Once every member has finished, erase each old {old}, with its backups. "
            "Until then they are still enough to rebuild the master key."
        )
