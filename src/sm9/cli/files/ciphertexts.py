"""Encrypting and decrypting a file, for SM9 and SM2 alike."""

from collections.abc import Callable, Iterable
from typing import Final

import click

import sm9
from sm9 import limits
from sm9.cli import options
from sm9.cli.errors import Failure
from sm9.cli.files import each, outputs
from sm9.cli.files.inputs import Source
from sm9.cli.files.small_envelopes import From
from sm9.errors import DecryptionError
from sm9.formats.recognise import LONGEST, message_in
from sm9.formats.streams import Writable

ENVELOPE: Final = "envelope"
ENCRYPTING = each.Verb("Encrypting", "Encrypted", ".sm9")
DECRYPTING = each.Verb("Decrypting", "Decrypted", ".sm9", removes_suffix=True)

files_to_encrypt = each.arguments("Encrypt each FILE, or the files in each folder, to NAME.sm9.")
files_to_decrypt = each.arguments("Decrypt each NAME.sm9, also in folders, to a new file NAME.")
armor = click.option("--armor", is_flag=True, help="Write the envelope as text, for mail and chat.")


def format_option(layouts: Iterable[str]) -> Callable[[options.F], options.F]:
    help = "The envelope takes any size and several recipients; the rest are the standard's."
    return options.choice("--format", [ENVELOPE, *layouts], help, default=ENVELOPE)


def check_format(format: str, encoding: str, armor: bool, recipients: int) -> None:
    """Check that the format can do what was asked."""
    if format == ENVELOPE and encoding != "binary":
        raise click.UsageError(
            "an envelope is binary, or text with --armor; --encoding needs another --format, "
            "like der."
        )
    if format != ENVELOPE:
        options.refuse("is for an envelope; for text, use --encoding base64", armor=armor)
    if format != ENVELOPE and recipients > 1:
        raise click.UsageError(f"--format {format} has one recipient; an envelope can have more.")


def encrypt_whole(
    seal: Callable[[bytes], bytes], encoding: str, source: Source, sink: Writable
) -> None:
    refusal = Failure(
        f"the standard's layouts take at most {limits.KDF_BYTES} bytes; use --format envelope"
    )
    sink.write(outputs.encode(seal(source.read_within(limits.KDF_BYTES, refusal)), encoding))


def _refuse_damaged_armour(start: bytes) -> None:
    # Zero bytes are UTF-16's, and c2 a0 is a mail program's no-break space.
    if b"SM9ENVELOPE-----" in start.translate(None, b"\0 \xc2\xa0"):
        raise DecryptionError(
            "the envelope's armour cannot be read; check that its BEGIN line is there and "
            "unchanged, and that the file is saved as UTF-8"
        )


def decrypt(
    key: "sm9.EncryptKey | sm9.sm2.PrivateKey",
    unseal: Callable[[bytes], bytes],
    source: Source,
    sink: Writable,
    length: int | None = None,
    sender: From | None = None,
) -> None:
    """Decrypt an envelope as a stream with `key`, or any other layout whole with `unseal`."""
    if not (is_envelope := source.is_envelope()):
        _refuse_damaged_armour(source.peek(limits.TEXT_BEFORE_ARMOUR))
    if sender is not None:
        if not is_envelope:
            raise DecryptionError(
                "this is no envelope, so it is not signed; check which file was given"
            )
        identity, public, hid = sender
        sm9.decrypt_stream(key, source, sink, sender=identity, sender_public=public, sender_hid=hid)
    elif is_envelope:
        options.refuse("is not for an envelope, which authenticates its own", length=length)
        sm9.decrypt_stream(key, source, sink)
    else:
        refusal = DecryptionError(
            "this is no envelope, and too long for the standard's layouts; check which file was "
            "given, and that it is undamaged"
        )
        sink.write(unseal(message_in(source.read_within(LONGEST, refusal))))
