"""`sm9 sm2 …`: the same commands with SM2 keys."""

from functools import partial

import click

from sm9.cli import options
from sm9.cli.command import Group, command
from sm9.cli.files import ciphertexts, keys, saving, signatures
from sm9.cli.files.outputs import Output, write_together
from sm9.cli.files.passwords import Passwords
from sm9.formats.messages.sm2_messages import CIPHERTEXT_FORMATS, SIGNATURE_FORMATS
from sm9.sm2 import DEFAULT_IDENTITY, PrivateKey, PublicKey, encrypt_stream

sm2 = Group(
    "sm2",
    help="Sign and encrypt with SM2 keys. `sm9 inspect` and `sm9 convert` take SM2 files too.",
    subcommands={
        "setup": ("sm2:setup", "Create a key pair."),
        "sign": ("sm2:sign", "Sign a file."),
        "verify": ("sm2:verify", "Check a file's signature."),
        "encrypt": ("sm2:encrypt", "Encrypt a file to one or more public keys."),
        "decrypt": ("sm2:decrypt", "Decrypt a file."),
    },
    example="sm9 sm2 setup -o dave.pem --public dave.pub",
)

_private_key = options.input_file("--key", "The private key.", required=True)
_signer = click.option(
    "--id",
    "identity",
    type=options.Identity(may_be_empty=True),
    default=DEFAULT_IDENTITY.decode(),
    show_default=True,
    help='The signer\'s identity. OpenSSL uses "" unless told otherwise.',
)


@command("sm9 sm2 setup -o carol.pem --public carol.pub")
@saving.pair_options
def setup(
    output: str,
    public: str | None,
    password_file: str | None,
    no_password: bool,
    dialect: str | None,
) -> None:
    """Create an SM2 key pair."""
    pair = saving.Pair(output, public, password_file, no_password, dialect)
    key = PrivateKey.generate()
    write_together(pair.files(key))
    saving.announce(key)


@command("sm9 sm2 sign --key carol.pem report.pdf -o report.pdf.sig")
@options.file
@_private_key
@_signer
@options.output
@options.choice("--format", SIGNATURE_FORMATS, "The signature's layout.", default="der")
@options.encoding
@options.password_file
def sign(
    file: str,
    key: str,
    identity: bytes,
    output: str,
    format: str,
    encoding: str,
    password_file: str | None,
) -> None:
    """Sign FILE, or standard input, of any size."""
    target = Output(output, binary=encoding == "binary")
    signer = keys.load(PrivateKey.load, key, Passwords(password_file))
    signatures.sign(partial(signer.sign, identity=identity, format=format), file, target, encoding)


@command("sm9 sm2 verify --public carol.pub --signature report.pdf.sig report.pdf")
@options.file
@options.input_file("--public", "The signer's public key or certificate.", required=True)
@_signer
@signatures.signature_file
@click.option(
    "--lenient", is_flag=True, help="Also accept padded or unsigned DER, or dropped zero bytes."
)
def verify(file: str, public: str, identity: bytes, signature: str, lenient: bool) -> None:
    """Check the signature of FILE, or of standard input. The exit status is 1 if it is bad.

    A certificate only supplies its key; who issued it, and for how long, is not checked.
    """
    signer = keys.load(PublicKey.load, public)
    verifier = partial(signer.verify, identity=identity, lenient=lenient)
    signatures.verify(verifier, file, signature, f"the key {signer.fingerprint()}")


@command("sm9 sm2 encrypt --public carol.pub report.pdf -o report.pdf.sm2")
@options.file
@options.input_file(
    "--public",
    "A recipient's public key or certificate; repeat it for more.",
    required=True,
    multiple=True,
)
@options.output
@ciphertexts.format_option(CIPHERTEXT_FORMATS)
@options.encoding
def encrypt(file: str, public: tuple[str, ...], output: str, format: str, encoding: str) -> None:
    """Encrypt FILE, or standard input, to one or more public keys.

    For other SM2 software use --format der.
    """
    target = ciphertexts.output_for(output, format, encoding, len(public))
    recipients = [keys.load(PublicKey.load, path) for path in public]
    if format == ciphertexts.ENVELOPE:
        ciphertexts.encrypt_envelope(partial(encrypt_stream, recipients), file, target)
    else:
        whole = partial(recipients[0].encrypt, format=format)
        ciphertexts.encrypt_whole(whole, file, target, encoding)


@command("sm9 sm2 decrypt --key carol.pem report.pdf.sm2 -o report.pdf")
@options.file
@_private_key
@options.output
@options.password_file
def decrypt(file: str, key: str, output: str, password_file: str | None) -> None:
    """Decrypt FILE, or standard input, in any layout. The exit status is 1 if it is rejected.

    A file named by -o appears only once all of it is authentic.
    """
    target = Output(output)
    recipient = keys.load(PrivateKey.load, key, Passwords(password_file))
    ciphertexts.decrypt(recipient, recipient.decrypt, file, target)
