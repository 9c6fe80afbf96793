"""Encrypting and decrypting a file, for SM9 and SM2 alike."""

from collections.abc import Callable, Iterable

import click

import sm9
from sm9 import limits
from sm9.arguments import Readable
from sm9.cli import options
from sm9.cli.errors import Failure, show_path
from sm9.cli.files import encodings, inputs
from sm9.cli.files.outputs import Output
from sm9.errors import DecryptionError
from sm9.formats import magic
from sm9.formats.recognise import LONGEST, message_in
from sm9.formats.streams import Writable

ENVELOPE = "envelope"


def format_option(layouts: Iterable[str]) -> Callable[[options.F], options.F]:
    help = "The envelope takes any size and several recipients; the rest are the standard's."
    return options.choice("--format", [ENVELOPE, *layouts], help, default=ENVELOPE)


def output_for(path: str, format: str, encoding: str, recipients: int) -> Output:
    """Return where a ciphertext goes, after checking that the format can do what was asked."""
    if format == ENVELOPE and encoding != "binary":
        raise click.UsageError(
            "an envelope is binary; --encoding needs another --format, like der."
        )
    if format != ENVELOPE and recipients > 1:
        raise click.UsageError(f"--format {format} has one recipient; an envelope can have more.")
    return Output(path, binary=encoding == "binary")


def encrypt_envelope(seal: Callable[[Readable, Writable], None], file: str, target: Output) -> None:
    with target.open() as sink, inputs.source(file, "Encrypting") as source:
        seal(source, sink)


def encrypt_whole(seal: Callable[[bytes], bytes], file: str, target: Output, encoding: str) -> None:
    refusal = Failure(
        f"the standard's layouts take at most {limits.KDF_BYTES} bytes; use --format envelope"
    )
    with inputs.source(file) as source:
        message = source.read_within(limits.KDF_BYTES, refusal)
    target.write(encodings.encode(seal(message), encoding))


def decrypt(
    key: "sm9.EncryptKey | sm9.sm2.PrivateKey",
    unseal: Callable[[bytes], bytes],
    file: str,
    target: Output,
    length: int | None = None,
) -> None:
    """Decrypt an envelope as a stream with `key`, or any other layout whole with `unseal`."""
    with target.open() as sink, inputs.source(file, "Decrypting") as source:
        if magic.is_envelope(source.peek(len(magic.ENVELOPE))):
            options.refuse("is not for an envelope, which authenticates its own", length=length)
            sm9.decrypt_stream(key, source, sink)
            return
        refusal = DecryptionError(
            f"{show_path(file)} is no envelope, and too long for the standard's layouts; "
            "check which file was given, and that it is undamaged"
        )
        sink.write(unseal(message_in(source.read_within(LONGEST, refusal))))
