"""Signing and verifying a file, for SM9 and SM2 alike."""

from collections.abc import Callable

from sm9.arguments import Readable
from sm9.cli import options
from sm9.cli.errors import about, show_path
from sm9.cli.files import encodings, inputs
from sm9.cli.files.outputs import Output
from sm9.cli.terminal import say
from sm9.errors import InvalidSignature
from sm9.formats.recognise import message_in

signature_file = options.input_file(
    "--signature", "The signature, in any layout: binary, hex or base64.", required=True
)

_SIGNATURE_FILE_BYTES = 1 << 12


def sign(signer: Callable[[Readable], bytes], file: str, target: Output, encoding: str) -> None:
    with inputs.source(file, "Signing") as source:
        signature = signer(source)
    target.write(encodings.encode(signature, encoding))


def verify(verifier: Callable[[Readable, bytes], None], file: str, path: str, signer: str) -> None:
    refusal = InvalidSignature(
        f"{show_path(path)} is too long to be a signature; check which file --signature names"
    )
    with about(path), inputs.source(path) as source:
        signature = message_in(source.read_within(_SIGNATURE_FILE_BYTES, refusal))
    with inputs.source(file, "Verifying") as source:
        verifier(source, signature)
    say(f"Good signature from {signer}")
