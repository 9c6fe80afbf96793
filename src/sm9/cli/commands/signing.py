"""`sign` and `verify`, with SM9 keys and with SM2 keys."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

import click

import sm9
from sm9 import limits
from sm9.arguments import Readable, show_identity
from sm9.choices import SignatureFormat, Sm2SignatureFormat
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.engine import prefer_gmp
from sm9.cli.errors import about, show_path
from sm9.cli.files import inputs, keys, outputs
from sm9.cli.files.job import FileJob, check_files, files_and_each, job_options, name_beside
from sm9.cli.files.passwords import Passwords
from sm9.cli.terminal import say
from sm9.errors import FormatError, InvalidSignature
from sm9.formats import is_utf16, message_in, signature_files, sm2_messages, sm9_messages
from sm9.sm2 import DEFAULT_IDENTITY, PrivateKey, PublicKey

_sm2_signer = options.identity(
    'The signer\'s identity. OpenSSL uses "" unless told otherwise.',
    may_be_empty=True,
    default=DEFAULT_IDENTITY.decode(),
    show_default=True,
)


@command(
    "sm9 sign --key alice.pem report.pdf -o report.pdf.sig",
    "sm9 sign --key alice.pem --format pem --each report.pdf staff.txt -o signatures",
)
@job_options("Sign", ".sig")
@options.input_file("--key", "The signer's key.", required=True)
@options.choice(
    "--format",
    [*sm9_messages.SIGNATURE_FORMATS, "pem"],
    "The layout; pem also notes the signer.",
    default="der",
)
@options.encoding
@keys.reader_options
def sign(
    job: FileJob,
    key: str,
    format: SignatureFormat | Literal["pem"],
    encoding: str,
    reader: keys.KeyReader,
) -> None:
    """Sign FILE, or standard input, of any size."""
    if format == "pem" and encoding != "binary":
        raise click.UsageError("PEM is text already; --encoding needs another --format.")
    job.check_output(binary=format != "pem" and encoding == "binary")
    signer = reader.load(sm9.SignKey.load, key)
    # Signing never uses the identity, so a wrong one would otherwise show only on verifying.
    if signer.identity and (reader.identity or reader.known["master_public"] or format == "pem"):
        signer.check_identity()
    encode = partial(outputs.encode, encoding=encoding)
    if format == "pem":
        notes = signature_files.SignerInfo(signer.identity, signer.hid, signer.fingerprint())
        format, encode = "der", partial(signature_files.write, signer=notes)
    one, many = partial(signer.sign, format=format), partial(sm9.batch.sign, signer, format=format)
    _sign(job, one, many, encode)


@command("sm9 sm2 sign --key carol.pem report.pdf -o report.pdf.sig")
@job_options("Sign", ".sig")
@options.input_file("--key", "The private key.", required=True)
@_sm2_signer
@options.choice(
    "--format", sm2_messages.SIGNATURE_FORMATS, "The signature's layout.", default="der"
)
@options.encoding
@keys.password_options
def sm2_sign(
    job: FileJob,
    key: str,
    identity: bytes,
    format: Sm2SignatureFormat,
    encoding: str,
    passwords: Passwords,
) -> None:
    """Sign FILE, or standard input, of any size."""
    job.check_output(binary=encoding == "binary")
    signer = keys.load(PrivateKey.load, key, passwords)
    one = partial(signer.sign, identity=identity, format=format)
    many = partial(sm9.batch.sign, signer, identity=identity, format=format)
    _sign(job, one, many, partial(outputs.encode, encoding=encoding))


def _sign(
    job: FileJob,
    one: Callable[[Readable], bytes],
    many: outputs.WriteMany,
    encode: Callable[[bytes], bytes],
) -> None:
    job.run(
        lambda source, sink: sink.write(encode(one(source))),
        lambda messages: [encode(s) if isinstance(s, bytes) else s for s in many(messages)],
    )


class _Signature(NamedTuple):
    value: bytes
    file: bytes
    """All of its file, which may note the signer."""

    def why_not_by(self, signer: signature_files.SignerInfo) -> str | None:
        """Say what the notes suggest about a failure, unless the signature is itself malformed."""
        try:
            sm9_messages.decode_signature(self.value)
        except (FormatError, InvalidSignature):
            return None
        if (noted := signature_files.signer_in(self.file)) == signer:
            return (
                "its notes name this signer and this key centre, so the file differs from the one "
                "that was signed, or the signature is false"
            )
        problem = signature_files.difference(noted, signer)
        return problem and f"its notes say that the file {problem}"


def _read_signature(file: Readable, path: str) -> _Signature:
    data = file.read(limits.SIGNATURE_FILE_BYTES + 1)
    if len(data) > limits.SIGNATURE_FILE_BYTES:
        raise InvalidSignature(f"{show_path(path)} is too long to be a signature; check the name")
    if is_utf16(data):
        raise InvalidSignature("the signature's file is in UTF-16; save it as UTF-8")
    with about(path):
        return _Signature(message_in(data), data)


class _SignedFiles:
    """The files that `verify` checks, and where their signatures are."""

    def __init__(
        self, files: Sequence[str], is_each: bool, signature: str | None, output: str | None
    ) -> None:
        check_files(files, is_each, output)
        if is_each:
            options.refuse("is not for --each; name their folder with -o", signature=signature)
        elif output is not None:
            raise click.UsageError("-o names a folder of signatures, and needs --each.")
        else:
            prefer_gmp()
            signature = _signature_beside(files) if signature is None else signature
        self.files, self.is_each = files, is_each
        self._signature, self._folder = signature or "", output

    def verify(
        self,
        name: str,
        one: Callable[[Readable, bytes], None],
        many: Callable[[list[tuple[bytes, bytes]]], list[bool]],
        signer: signature_files.SignerInfo | None = None,
    ) -> None:
        """Check the files by `one`, or small ones by `many`, and say that `name` signed them.

        An SM9 `signer` is compared with the notes of a signature that fails, to say why it does.
        """

        def check(source: Readable, found: _Signature) -> None:
            try:
                one(source, found.value)
            except InvalidSignature:
                if signer and (reason := found.why_not_by(signer)):
                    raise InvalidSignature(f"the signature does not match; {reason}") from None
                raise

        def check_many(claims: list[tuple[bytes, _Signature]]) -> list[bool]:
            return many([(message, found.value) for message, found in claims])

        if self.is_each:
            from sm9.cli.files import each, folders  # A command on one file does not load these.

            search = folders.FolderSearch(self.files, ".sig", self._folder)
            each.check(search, _read_signature, check, check_many)
            say(f"Good signatures from {name} on {search.tally.conclude('file to check')}")
            return
        with inputs.source(self._signature) as file:
            found = _read_signature(file, self._signature)
        # `sm2 verify --digest` reads no file.
        with inputs.source(self.files[0] if self.files else os.devnull, "Verifying") as file:
            check(file, found)
        say(f"Good signature from {name}")


def _signature_beside(files: Sequence[str]) -> str:
    path = name_beside(files[0], ".sig") if files else None
    if path is None or not os.path.isfile(path):
        missing = "" if path is None else f"there is no {show_path(path)}; "
        raise click.UsageError(f"{missing}name the signature with --signature.")
    return path


_to_verify = options.bundle(
    "signed",
    _SignedFiles,
    files_and_each("Check each FILE, or the files in each folder, against NAME.sig."),
    options.input_file("--signature", "Binary, PEM, hex or base64; by default FILE.sig."),
    options.output_file("With --each: the folder that `sign -o` wrote.", metavar="FOLDER"),
)


@command(
    "sm9 verify --public master.pub --id alice@example.com report.pdf",
    "sm9 verify --public master.pub --id alice@example.com --each report.pdf staff.txt "
    "-o signatures",
)
@_to_verify
@options.input_file("--public", "The key centre's master public key.", required=True)
@options.identity("Who signed, exactly: case and spaces count.", required=True)
@options.period
@options.hid("The hid of the signer's key.", default=1)
def verify(
    signed: _SignedFiles, public: str, identity: bytes, period: str | None, hid: int
) -> None:
    """Check the signature of FILE, or of standard input. The exit status is 1 if it is bad."""
    name = options.dated(identity, period)
    centre = keys.load(sm9.SignMasterPublicKey.load, public)
    signed.verify(
        show_identity(name),
        partial(centre.verify, name, hid=hid),
        lambda claims: sm9.batch.verify(centre, [(name, *claim) for claim in claims], hid=hid),
        signature_files.SignerInfo(name, hid, centre.fingerprint()),
    )


def _digest(text: str) -> bytes:
    if len(digits := options.hex_digits(text)) != 64:
        raise ValueError("a digest is 64 hex digits.")
    return bytes.fromhex(digits)


@command("sm9 sm2 verify --public carol.pub report.pdf")
@_to_verify
@options.input_file("--public", "The signer's public key or certificate.", required=True)
@_sm2_signer
@options.in_hex(
    "--digest",
    "In place of FILE and --id: SM3(Z + message), which is not the file's SM3 sum.",
    _digest,
    is_eager=True,  # It is read first, since with it a missing FILE is not standard input.
)
@click.option(
    "--lenient", is_flag=True, help="Also accept padded or unsigned DER, or dropped zero bytes."
)
def sm2_verify(
    signed: _SignedFiles, public: str, identity: bytes, digest: bytes | None, lenient: bool
) -> None:
    """Check the signature of FILE, or of standard input. The exit status is 1 if it is bad.

    A certificate only supplies its key; who issued it, and for how long, is not checked.
    """
    if digest is not None and (signed.is_each or signed.files or identity != DEFAULT_IDENTITY):
        raise click.UsageError("--digest covers the message and the identity; leave those out.")
    signer = keys.load(PublicKey.load, public)

    def one(source: Readable, signature: bytes) -> None:
        if digest is None:
            signer.verify(source, signature, identity=identity, lenient=lenient)
        else:
            signer.verify_digest(digest, signature, lenient=lenient)

    many = partial(sm9.batch.verify, signer, identity=identity, lenient=lenient)
    signed.verify(f"the key {signer.fingerprint()}", one, many)
