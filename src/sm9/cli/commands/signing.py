"""`sm9 sign` and `sm9 verify`."""

from functools import partial

import sm9
from sm9.arguments import show_identity
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.files import keys, signatures
from sm9.cli.files.outputs import Output
from sm9.cli.files.passwords import Passwords
from sm9.formats.messages.sm9_messages import SIGNATURE_FORMATS


@command("sm9 sign --key alice.pem report.pdf -o report.pdf.sig")
@options.file
@options.input_file("--key", "The signer's key.", required=True)
@options.output
@options.choice("--format", SIGNATURE_FORMATS, "The signature's layout.", default="der")
@options.encoding
@options.password_file
@options.key_owner
@options.key_centre
@options.unwrap
def sign(
    file: str,
    key: str,
    output: str,
    format: str,
    encoding: str,
    password_file: str | None,
    identity: bytes | None,
    hid: int | None,
    public: str | None,
    unwrap: str | None,
) -> None:
    """Sign FILE, or standard input, of any size."""
    target = Output(output, binary=encoding == "binary")
    passwords = Passwords(password_file)
    known = keys.user_key_options(identity, hid, public, unwrap, passwords)
    signer = keys.load(sm9.SignKey.load, key, passwords, known)
    # Signing never uses the identity, so a wrong one would otherwise show only on verifying.
    if identity is not None or (public is not None and signer.identity is not None):
        signer.check_identity()
    signatures.sign(partial(signer.sign, format=format), file, target, encoding)


@command(
    "sm9 verify --public master.pub --id alice@example.com --signature report.pdf.sig report.pdf"
)
@options.file
@options.input_file("--public", "The key centre's master public key.", required=True)
@options.identity("Who signed, exactly: case and spaces count.", required=True)
@options.period
@signatures.signature_file
@options.hid("The hid of the signer's key.", default=1)
def verify(
    file: str, public: str, identity: bytes, period: str | None, signature: str, hid: int
) -> None:
    """Check the signature of FILE, or of standard input. The exit status is 1 if it is bad."""
    identity = options.dated(identity, period)
    centre = keys.load(sm9.SignMasterPublicKey.load, public)
    verifier = partial(centre.verify, identity, hid=hid)
    signatures.verify(verifier, file, signature, show_identity(identity))
