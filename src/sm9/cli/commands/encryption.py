"""`sm9 encrypt` and `sm9 decrypt`."""

from functools import partial

import click

import sm9
from sm9 import limits
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.files import ciphertexts, identity_list, keys
from sm9.cli.files.outputs import Output
from sm9.cli.files.passwords import Passwords
from sm9.formats.messages.sm9_messages import CIPHERTEXT_FORMATS, MODES
from sm9.protocols.sm9.encryption import MACS


@command("sm9 encrypt --public centre.pub --id bob@example.com report.pdf -o report.pdf.sm9")
@options.file
@options.input_file("--public", "The key centre's master public key.", required=True)
@options.identity("A recipient, exactly; repeat it for more.", "identities", multiple=True)
@options.input_file("--ids", "More recipients: a list, or a table with an identity column.")
@options.charset
@options.period
@options.hid("The hid of the recipients' keys.", default=3)
@options.output
@ciphertexts.format_option(CIPHERTEXT_FORMATS)
@options.choice(
    "--mode", MODES, "The cipher: by default sm4-cbc for der with the standard MAC, else xor."
)
@options.choice("--mac", MACS, "The C3 in the standard's layouts; GmSSL reads only its own.")
@options.encoding
def encrypt(
    file: str,
    public: str,
    identities: tuple[bytes, ...],
    ids: str | None,
    charset: str,
    period: str | None,
    hid: int,
    output: str,
    format: str,
    mode: str | None,
    mac: str | None,
    encoding: str,
) -> None:
    """Encrypt FILE, or standard input, to one or more identities.

    For other SM9 software use --format der, and for GmSSL also --mac gmssl.
    """
    recipients = [options.dated(name, period) for name in identities]
    if ids is not None:  # One more than the limit shows that the list is too long.
        recipients += identity_list.read(ids, charset, period, limits.RECIPIENTS + 1)
    if not recipients:
        raise click.UsageError("name a recipient with --id, or a list of them with --ids.")
    target = ciphertexts.output_for(output, format, encoding, len(recipients))
    centre = keys.load(sm9.EncryptMasterPublicKey.load, public)
    if format == ciphertexts.ENVELOPE:
        options.refuse("is not for an envelope; add another --format, like der", mode=mode, mac=mac)
        stream = partial(sm9.encrypt_stream, centre, recipients, hid=hid)
        ciphertexts.encrypt_envelope(stream, file, target)
    else:
        mac = mac or "standard"
        whole = partial(centre.encrypt, recipients[0], hid=hid, format=format, mode=mode, mac=mac)
        ciphertexts.encrypt_whole(whole, file, target, encoding)


@command("sm9 decrypt --key bob.pem report.pdf.sm9 -o report.pdf")
@options.file
@options.input_file("--key", "The recipient's key.", required=True)
@options.output
@options.choice("--mode", MODES, "The sender's cipher; needed unless it is xor, or sm4-cbc in der.")
@click.option(
    "--length",
    type=click.IntRange(0),
    metavar="BYTES",
    help="Refuse a message of any other length, which the standard's MAC does not cover.",
)
@options.password_file
@options.key_owner
@options.key_centre
@options.unwrap
def decrypt(
    file: str,
    key: str,
    output: str,
    mode: str | None,
    length: int | None,
    password_file: str | None,
    identity: bytes | None,
    hid: int | None,
    public: str | None,
    unwrap: str | None,
) -> None:
    """Decrypt FILE, or standard input, in any layout. The exit status is 1 if it is rejected.

    A file named by -o appears only once all of it is authentic.
    """
    target = Output(output)
    passwords = Passwords(password_file)
    known = keys.user_key_options(identity, hid, public, unwrap, passwords)
    recipient = keys.load(sm9.EncryptKey.load, key, passwords, known)
    whole = partial(recipient.decrypt, mode=mode, length=length)
    ciphertexts.decrypt(recipient, whole, file, target, length)
