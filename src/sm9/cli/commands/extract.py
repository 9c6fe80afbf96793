"""`sm9 extract`: issuing users' keys."""

from concurrent.futures import Executor

import click

import sm9
from sm9.arguments import show_identity
from sm9.centre import AuditLog, KeyListEncoder, KeyRequest, issue
from sm9.choices import Dialect
from sm9.cli import issuer, options
from sm9.cli.command import command
from sm9.cli.engine import expect_many_calls
from sm9.cli.errors import Failure
from sm9.cli.files import identity_list, keys
from sm9.cli.files.outputs import Output
from sm9.cli.files.passwords import Passwords
from sm9.cli.terminal import note
from sm9.protocols import all_or_raise


@command(
    "sm9 extract --master centre.pem --id bob@example.com -o bob.pem",
    "sm9 extract --master centre.pem --ids staff.txt -o staff.jsonl",
)
@options.input_file("--master", "The key centre's master key.", required=True)
@options.identity("Who the key is for, exactly: case and spaces count.")
@options.input_file("--ids", "A list, or a table with an identity column; writes JSON Lines.")
@options.input_file("--to", "Wrap to this SM2 public key or certificate, in place of a password.")
@options.input_file(
    "--devices", "Like --ids: a table with the columns identity and public_key, to wrap each to."
)
@options.period
@options.hid("By default 1 for signing keys and 3 for encryption keys.")
@options.output_file("The file to write, which must not exist.", required=True)
@options.deny
@options.charset
@options.output_file("Add a line to this file for each key issued.", "--audit-log")
@keys.password_options
@options.new_password
@options.dialect
def extract(
    master: str,
    identity: bytes | None,
    ids: str | None,
    to: str | None,
    devices: str | None,
    period: str | None,
    hid: int | None,
    output: str,
    deny: str | None,
    charset: str,
    audit_log: str | None,
    passwords: Passwords,
    dialect: Dialect | None,
) -> None:
    """Issue the private key of one identity, or the keys of a list.

    The commands that take a key also take a key list with --id, or one line of a key list. They
    open a wrapped key with --unwrap.
    """
    if [identity, ids, devices].count(None) != 2:
        raise click.UsageError("give either --id for one key, or --ids or --devices for many.")
    if devices is not None:
        options.refuse("is not for --devices, whose rows have their own keys", to=to)
    if to is not None or devices is not None:
        reason = "is not for wrapped keys"
        options.refuse(reason, new_password_file=passwords.new_file, dialect=dialect)
        passwords.no_password = True
    if identity is None:
        expect_many_calls()
    target = Output(output, private=True)
    denied = identity_list.read_deny_list(deny, charset)
    recipient = None if to is None else keys.load(sm9.sm2.PublicKey.load, to)

    def unlock() -> tuple[keys.Master, str | None, AuditLog | None]:
        """Ask for passwords and create the log only once the input has been checked."""
        key = keys.load_master(master, passwords)
        return key, passwords.new(unlike=master), issuer.open_audit_log(audit_log, output)

    if identity is not None:
        options.warn_of_period(period)
        if (identity := options.dated(identity, period)) in denied:
            raise Failure(f"{show_identity(identity)} is on the deny list, and gets no key")
        master_key, password, audit = unlock()
        made = issue(master_key, [KeyRequest(identity, recipient)], audit=audit, hid=hid)
        ((key, wrapped),) = all_or_raise(made)
        target.write(wrapped or key.to_pem(password, dialect=dialect))
        return

    with identity_list.checked(ids or devices or "", charset, period, not ids, denied) as listed:
        master_key, password, audit = unlock()
        encoder = KeyListEncoder(password, dialect)

        def lines_for(chunk: list[KeyRequest], pool: Executor | None) -> bytes:
            made = issue(master_key, chunk, audit=audit, hid=hid, executor=pool)
            return b"".join(map(encoder.line, all_or_raise(made)))

        issuer.write_chunks("Extracting", listed.count, listed.chunks(recipient), lines_for, target)
    note(f"Issued {listed.count} key{'' if listed.count == 1 else 's'}.")
