"""Issuing keys through answer lists: a member's command, and a device's."""

import itertools
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import cast

import click

from sm9.arguments import as_identity, show_identity
from sm9.centre import KeyRequest
from sm9.choices import Dialect
from sm9.cli import toolkit
from sm9.cli.toolkit import Failure, Output, Passwords, command, keys, note, options, show_path
from sm9.formats import LineError, parsed_lines
from sm9.joint.answer_lists import AnswerLine, read_line
from sm9.joint.group import Assembler, Group, PendingKey, hid_for, record_of
from sm9.joint.member import Member
from sm9.protocols import all_or_raise
from sm9.sm2 import PrivateKey, PublicKey

_WARNINGS_SHOWN = 10

answer_files = click.argument("files", nargs=-1, required=True, type=toolkit.inputs.FILE)
_hid = options.hid("By default 1 for signing keys and 3 for encryption keys.")


@command("sm9 joint answer --member ann.member --devices devices.csv --period month -o ann.jsonl")
@options.input_file("--member", "Your member file.", required=True)
@options.input_file(
    "--devices", "Your own table, with the columns identity and public_key.", required=True
)
@options.period
@_hid
@options.output_file("The answer list to write. Only the devices can read it.", required=True)
@options.deny
@options.charset
@options.output_file("Add a line to this file for each answer.", "--audit-log")
@keys.password_options
def answer(
    member: str,
    devices: str,
    period: str | None,
    hid: int | None,
    output: str,
    deny: str | None,
    charset: str,
    audit_log: str | None,
    passwords: Passwords,
) -> None:
    """Write one member's answer for each device of a table.

    Keep the table yourself. If the members all take it from one source, that source can put its
    own SM2 key beside any identity.
    """

    def lines_for(requests: list[KeyRequest], pool: Executor | None) -> bytes:
        rows = [(as_identity(r.identity), cast(PublicKey, r.to)) for r in requests]
        made = all_or_raise(own.answer_many(rows, hid=purpose, executor=pool))
        if audit is not None:  # An answer is in the log before it is written.
            operation = f"answer-{record_of(own.group).committee.scheme}"
            audit.record(operation, own.group.public_key().fingerprint(), purpose, requests)
        lines = (AnswerLine(name, purpose, to.to_bytes(), [a]) for (name, to), a in zip(rows, made))
        return b"".join(line.encode() for line in lines)

    toolkit.expect_many_calls()
    target, denied = Output(output, key=True), toolkit.identity_list.read_deny_list(deny, charset)
    with toolkit.identity_list.checked(devices, charset, period, True, denied) as listed:
        own = keys.load(Member.load, member, passwords)
        purpose, audit = hid_for(own.group, hid), toolkit.open_audit_log(audit_log, output)
        toolkit.write_chunks("Answering", listed.count, listed.chunks(), lines_for, target)
    note(f"Answered for {listed.count} device{'' if listed.count == 1 else 's'} as {own.name}.")


class Warnings:
    """Prints only the first few warnings, so that one bad file cannot flood the terminal."""

    def __init__(self, about: str = "") -> None:
        self._about, self._count = about, itertools.count()

    def __call__(self, problem: object) -> None:
        if (count := next(self._count)) <= _WARNINGS_SHOWN:
            shown = problem if count < _WARNINGS_SHOWN else "there are more like these"
            note(f"Warning: {self._about}{shown}.")


def lines_of(path: str, warn: Warnings) -> Iterator[AnswerLine]:
    """Yield a list's entries. Go on after a bad line, so that it cannot spoil the others."""
    with toolkit.inputs.source(path) as source:
        try:
            yield from (line for _, line in parsed_lines(source, read_line, warn))
        except LineError as error:  # The rest of the file is not text.
            warn(error)


@command(
    "sm9 joint assemble --public centre.pub --group group.pem --id dev-1 --period month "
    "--unwrap dev-1.pem answers.jsonl -o dev-1-key.pem"
)
@answer_files
@options.input_file("--public", "The master public key that you trust. The key must be from it.")
@options.input_file("--group", "The group file. Without --public, you trust it.", required=True)
@options.identity("Whose key it is, exactly: case and spaces count.", required=True)
@options.period
@_hid
@options.input_file("--unwrap", "The device's SM2 private key.", required=True)
@options.output_file("The key's file, which must not exist.", required=True)
@keys.password_options
@options.new_password
@options.dialect
def assemble(
    files: tuple[str, ...],
    public: str | None,
    group: str,
    identity: bytes,
    period: str | None,
    hid: int | None,
    unwrap: str,
    output: str,
    passwords: Passwords,
    dialect: Dialect | None,
) -> None:
    """Make an ordinary user key from the answers in FILES: answer lists, or servers' replies.

    Bad answers are passed over with a warning, and the key is checked before it is written.
    """
    target = Output(output, private=True)
    members, device = keys.load(Group.load, group), keys.load(PrivateKey.load, unwrap, passwords)
    # A key is checked against its group's master public key, so only that need be trusted.
    claimed = members.public_key()
    if public is not None and keys.load(type(claimed).load, public) != claimed:
        raise Failure(
            f"the group in {show_path(group)} has another master key than {show_path(public)}; "
            "ask the key centre for its own group file and answers"
        )
    identity, hid = options.dated(identity, period), hid_for(members, hid)
    found: dict[bytes, str] = {}
    for path in files:
        for line in lines_of(path, Warnings(f"{show_path(path)}, ")):
            if (line.identity, line.hid) == (identity, hid):
                found.update(dict.fromkeys(line.answers, f"an answer in {show_path(path)}"))
    if not found:
        raise Failure(
            f"there is no answer for {show_identity(identity)} with hid {hid}; check the spelling, "
            "the case, --period, and any warning above"
        )
    pending = PendingKey(identity, [(title, data) for data, title in found.items()], device)
    (result,), warn = all_or_raise(Assembler(members, hid).assemble([pending])), Warnings()
    for problem in result.ignored:
        warn(problem)
    unless = f", unless {show_path(group)} is forged" if public else ""
    for name in result.wrong:
        note(f"Warning: the member {name} signed a wrong answer{unless}; tell the key centre.")
    target.write(result.key.to_pem(passwords.new(), dialect=dialect))
