"""`encrypt` and `decrypt`, with SM9 keys and with SM2 keys."""

import codecs
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import Literal

import click

import sm9
from sm9 import envelope, limits
from sm9.arguments import show_identity
from sm9.choices import CiphertextFormat, Mac, Sm2CiphertextFormat, Sm9Mode
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.engine import expect_many_calls
from sm9.cli.errors import Failure, show_path
from sm9.cli.files import inputs, keys, outputs
from sm9.cli.files.inputs import Source
from sm9.cli.files.job import FileJob, job_options
from sm9.cli.files.passwords import Passwords
from sm9.cli.terminal import note
from sm9.errors import DecryptionError, Error
from sm9.formats import LONGEST, Writable, message_in, sm2_messages, sm9_messages
from sm9.keys import record_of
from sm9.protocols import MACS
from sm9.sm2 import PrivateKey, PublicKey


def _format_options(layouts: Iterable[str]) -> Callable[[options.F], options.F]:
    help = "The envelope takes any size and several recipients; the rest are the standard's."
    return options.together(
        click.option("--armor", is_flag=True, help="Write the envelope as text, for mail or chat."),
        options.choice("--format", ["envelope", *layouts], help, default="envelope"),
        options.encoding,
    )


@command(
    "sm9 encrypt --public centre.pub --id bob@example.com report.pdf -o report.pdf.sm9",
    "sm9 encrypt --public centre.pub --id bob@example.com --armor --each report.pdf -o outbox",
)
@job_options("Encrypt", ".sm9")
@options.input_file("--public", "The key centre's master public key.", required=True)
@options.identity("A recipient, exactly; repeat it for more.", "--id", "identities", multiple=True)
@options.input_file("--ids", "More recipients: a list, or a table with an identity column.")
@options.charset
@options.period
@options.hid("The hid of the recipients' keys.", default=3)
@options.input_file("--sign", "Sign inside the envelope, with this key of the sender's.")
@options.password_file
@_format_options(sm9_messages.CIPHERTEXT_FORMATS)
@options.choice(
    "--mode",
    sm9_messages.MODES,
    "The cipher: by default sm4-cbc for der with the standard MAC, else xor.",
)
@options.choice("--mac", MACS, "The C3 in the standard's layouts; GmSSL reads only its own.")
def encrypt(
    job: FileJob,
    public: str,
    identities: tuple[bytes, ...],
    ids: str | None,
    charset: str,
    period: str | None,
    hid: int,
    sign: str | None,
    password_file: str | None,
    armor: bool,
    format: CiphertextFormat | Literal["envelope"],
    mode: Sm9Mode | None,
    mac: Mac | None,
    encoding: str,
) -> None:
    """Encrypt FILE, or standard input, to one or more identities.

    For other SM9 software use --format der, and for GmSSL also --mac gmssl.
    """
    recipients = [options.dated(name, period) for name in identities]
    if ids is not None:
        with inputs.parsing(ids) as file:  # One more than the limit shows that a list is too long.
            rows = list(islice(sm9.centre.read_list(file, charset, period), limits.RECIPIENTS + 1))
        if not rows:
            raise Failure(f"{show_path(ids)} holds no identity; put one on each line")
        recipients += [row.identity for row in rows]
        expect_many_calls()
    if not recipients:
        raise click.UsageError("name a recipient with --id, or a list of them with --ids.")
    if sign is None:
        options.refuse("is for the key of --sign", password_file=password_file)
    _check_format(job, format, encoding, armor, len(recipients))
    centre = keys.load(sm9.EncryptMasterPublicKey.load, public)
    if format == "envelope":
        options.refuse("is not for an envelope; add another --format, like der", mode=mode, mac=mac)
        signer = None if sign is None else _load_signer(sign, password_file)
        one = partial(sm9.encrypt_stream, centre, recipients, hid=hid, signer=signer, armor=armor)
        job.run(one, partial(envelope.encrypt_many, centre, recipients, **one.keywords))
    else:
        options.refuse("is for an envelope; sign other layouts with `sm9 sign`", sign=sign)
        mac = mac or "standard"
        in_memory = partial(
            centre.encrypt, recipients[0], hid=hid, format=format, mode=mode, mac=mac
        )
        job.run(partial(_encrypt_in_memory, in_memory, encoding))


def _load_signer(path: str, password_file: str | None) -> sm9.SignKey:
    signer = keys.load(sm9.SignKey.load, path, Passwords(password_file))
    if signer.identity is None or record_of(signer).public is None:
        raise Failure(
            f"{show_path(path)} lacks the signer's identity or master public key; write a file "
            "that has both with `sm9 convert --id IDENTITY --public FILE`"
        )
    return signer


@command("sm9 sm2 encrypt --public carol.pub report.pdf -o report.pdf.sm2")
@job_options("Encrypt", ".sm9")
@options.input_file(
    "--public",
    "A recipient's public key or certificate; repeat it for more.",
    required=True,
    multiple=True,
)
@_format_options(sm2_messages.CIPHERTEXT_FORMATS)
def sm2_encrypt(
    job: FileJob,
    public: tuple[str, ...],
    armor: bool,
    format: Sm2CiphertextFormat | Literal["envelope"],
    encoding: str,
) -> None:
    """Encrypt FILE, or standard input, to one or more public keys.

    For other SM2 software use --format der.
    """
    _check_format(job, format, encoding, armor, len(public))
    recipients = [keys.load(PublicKey.load, path) for path in public]
    if format == "envelope":
        job.run(partial(sm9.sm2.encrypt_stream, recipients, armor=armor))
    else:
        job.run(
            partial(_encrypt_in_memory, partial(recipients[0].encrypt, format=format), encoding)
        )


def _check_format(job: FileJob, format: str, encoding: str, armor: bool, recipients: int) -> None:
    """Check that the format can do what was asked, and that the output can take it."""
    if format != "envelope":
        options.refuse("is for an envelope; for text, use --encoding base64", armor=armor)
        if recipients > 1:
            raise click.UsageError(f"--format {format} has one recipient; use an envelope.")
    elif encoding != "binary":
        raise click.UsageError(
            "an envelope is binary, or text with --armor; --encoding needs a --format like der."
        )
    job.check_output(binary=encoding == "binary" and not armor)


def _encrypt_in_memory(
    encrypt: Callable[[bytes], bytes], encoding: str, source: Source, sink: Writable
) -> None:
    """Write a layout of the standard, which needs the whole message in memory."""
    limit = limits.KDF_BYTES
    refusal = Failure(f"the standard's layouts take at most {limit} bytes; use --format envelope")
    sink.write(outputs.encode(encrypt(source.read_within(limit, refusal)), encoding))


@command(
    "sm9 decrypt --key bob.pem report.pdf.sm9 -o report.pdf",
    "sm9 decrypt --key bob.pem --each outbox -o inbox",
)
@job_options("Decrypt", ".sm9", removes_suffix=True)
@options.input_file("--key", "The recipient's key.", required=True)
@options.identity("Refuse all but what this identity signed.", "--from", "sender")
@options.input_file("--from-public", "The signing master public key of the sender's key centre.")
@options.hid("The hid of the sender's key, if it is not 1.", "--from-hid")
@options.choice(
    "--mode",
    sm9_messages.MODES,
    "The sender's cipher; needed except for an envelope, or sm4-cbc in der.",
)
@click.option(
    "--length",
    type=click.IntRange(0),
    metavar="BYTES",
    help="Refuse a message of any other length, which the standard's MAC does not cover.",
)
@options.in_hex("--iv", "The IV, if C2 lacks it.")
@keys.reader_options
def decrypt(
    job: FileJob,
    key: str,
    sender: bytes | None,
    from_public: str | None,
    from_hid: int | None,
    mode: Sm9Mode | None,
    length: int | None,
    iv: bytes | None,
    reader: keys.KeyReader,
) -> None:
    """Decrypt FILE, or standard input, in any layout. The exit status is 1 if it is rejected.

    A file named by -o appears only once all of it is authentic. Only with --from does success say
    who wrote it.
    """
    job.check_output(binary=False)
    expected = None
    if sender is None:
        options.refuse("needs --from", from_public=from_public, from_hid=from_hid)
    elif from_public is None:
        raise click.UsageError("--from needs --from-public, the sender's master public key.")
    else:
        options.refuse("is not for an envelope, which --from needs", length=length, iv=iv)
        centre = keys.load(sm9.SignMasterPublicKey.load, from_public)
        expected = envelope.expect_sender(sender, centre, 1 if from_hid is None else from_hid)
    recipient = reader.load(sm9.EncryptKey.load, key)
    in_memory = partial(recipient.decrypt, mode=mode, length=length, iv=iv)
    _decrypt_files(job, recipient, in_memory, expected, length=length, iv=iv)
    if sender is not None:
        note(f"Good signature{'s' if job.is_each else ''} from {show_identity(sender)}")


@command("sm9 sm2 decrypt --key carol.pem report.pdf.sm2 -o report.pdf")
@job_options("Decrypt", ".sm9", removes_suffix=True)
@options.input_file("--key", "The private key.", required=True)
@keys.password_options
def sm2_decrypt(job: FileJob, key: str, passwords: Passwords) -> None:
    """Decrypt FILE, or standard input, in any layout. The exit status is 1 if it is rejected.

    A file named by -o appears only once all of it is authentic.
    """
    job.check_output(binary=False)
    recipient = keys.load(PrivateKey.load, key, passwords)
    _decrypt_files(job, recipient, recipient.decrypt)


def _decrypt_files(
    job: FileJob,
    key: sm9.EncryptKey | PrivateKey,
    decrypt_in_memory: Callable[[bytes], bytes],
    sender: envelope.Sender | None = None,
    **not_for_envelopes: object,
) -> None:
    """Open envelopes as streams with `key`, and any other layout with `decrypt_in_memory`."""
    were_signed = set()

    def decrypt_file(source: Source, sink: Writable) -> None:
        if source.is_envelope():
            reason = "is not for an envelope, which authenticates its own length and nonces"
            options.refuse(reason, **not_for_envelopes)
            were_signed.add(envelope.decrypt_one(key, source, sink, sender))
            return
        start = source.peek(limits.TEXT_BEFORE_ARMOUR)
        cause = "so it is not signed" if sender else "and too long for the standard's layouts"
        refusal = DecryptionError(f"this is no envelope, {cause}; check that it is the right file")
        try:
            if sender is not None:
                raise refusal
            sink.write(decrypt_in_memory(message_in(source.read_within(LONGEST, refusal))))
        except DecryptionError:
            _raise_if_cause_is_known(start)
            raise

    def decrypt_small_files(files: list[bytes]) -> list[bytes | Error]:
        results = envelope.decrypt_many(key, files, sender)
        were_signed.update(r.is_signed for r in results if not isinstance(r, Error))
        return [result if isinstance(result, Error) else result.content for result in results]

    try:
        job.run(decrypt_file, None if options.given(**not_for_envelopes) else decrypt_small_files)
    finally:
        if any(were_signed) and sender is None:
            note(
                "Note: a signature inside the envelope was not checked, so anyone could have "
                "written it; --from and --from-public check it."
            )


def _raise_if_cause_is_known(start: bytes) -> None:
    if not start:
        raise DecryptionError("the input is empty; check the step that wrote it")
    # Zero bytes are UTF-16's, and c2 a0 is a mail program's no-break space.
    if b"SM9ENVELOPE-----" in start.translate(None, b"\0 \xc2\xa0"):
        raise DecryptionError(
            "the envelope's armour cannot be read; check that its BEGIN line is there and "
            "unchanged, and that the file is saved as UTF-8"
        )
    if start.startswith(codecs.BOM_UTF16_LE):
        raise DecryptionError(
            "the file is UTF-16 text, which the > of Windows PowerShell 5 makes of any output; "
            "have it written again with -o"
        )
