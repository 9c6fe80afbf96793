"""`sm9 trace`: every intermediate value, to compare another implementation with."""

import inspect
import itertools
import json
import re
from collections.abc import Callable

import click

import sm9
from sm9 import trace as schemes
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.errors import Failure, show_path
from sm9.cli.files import inputs, keys
from sm9.cli.files.passwords import Passwords, refuse_unused_file
from sm9.cli.terminal import say
from sm9.formats import sm9_messages
from sm9.groups import G1, G2, ORDER
from sm9.protocols import MACS
from sm9.trace import Recorder, bare

_WARNING = "This trace prints secrets: master keys, private keys and nonces. Use test keys only."
_LONGEST = 1 << 20
_SCHEMES: dict[str, Callable[..., None]] = {
    name: getattr(schemes, name)
    for name in ("parameters", "sign", "exchange", "encapsulate", "encrypt")
}


def _scalar(text: str) -> bytes:
    if not 0 < (k := int("0" + options.hex_digits(text), 16)) < ORDER:
        raise ValueError("it must lie between 1 and N - 1.")
    return bare(k)


@command(
    "sm9 trace sign",
    "sm9 trace encrypt --master-secret 1234ABCD --id bob --message hello --nonce 5678 --json",
)
@click.argument("scheme", type=click.Choice(list(_SCHEMES)), required=False)
@options.input_file("--master", "A master key's file.", "master_file")
@options.in_hex("--master-secret", "Or its secret, ks or ke.", _scalar)
@options.password_file
@options.identity("The signer, the recipient, or in an exchange A, who starts it.")
@options.identity("In an exchange, B.", "--peer")
@options.hid("The hid of every key.")
@click.option("--message", "text", metavar="TEXT", help="The message, as UTF-8.")
@options.in_hex("--message-hex", "Or as hex.")
@options.input_file("--message-file", "Or as a file.")
@options.in_hex("--nonce", "r, or in an exchange rA.", _scalar)
@options.in_hex("--peer-nonce", "In an exchange, rB.", _scalar)
@click.option(
    "--length",
    type=click.IntRange(1, _LONGEST),
    metavar="BYTES",
    help="klen of an exchange or an encapsulation.",
)
@options.choice("--mode", sm9_messages.MODES, "How C2 is enciphered.")
@options.choice("--mac", MACS, "How C3 is computed.")
@options.in_hex("--iv", "The IV of an SM4 mode; by default zeros.")
@click.option("--omit-iv", is_flag=True, help="Leave the IV out of C2, and so out of the MAC.")
@options.as_json
def trace(
    scheme: str | None,
    master_file: str | None,
    master_secret: bytes | None,
    password_file: str | None,
    text: str | None,
    message_hex: bytes | None,
    message_file: str | None,
    as_json: bool,
    **chosen: int | bytes | str | None,
) -> None:
    """Print each step of a scheme under the standard's labels, or of all schemes.

    A trace covers the master key, extraction and both sides: "sign" also verifies, and "encrypt"
    also decrypts. An input that is not given is that of the standard's example.

    It prints secrets, and a known nonce gives a key away. Use test keys only.
    """
    names = [scheme] if scheme else list(_SCHEMES)
    chosen["message"] = _message(text, message_hex, message_file)
    if scheme == "parameters":
        options.refuse(
            "plays no part in parameters", master=master_file, master_secret=master_secret
        )
    if master_file is not None:
        options.refuse("cannot go with --master", master_secret=master_secret)
        names, master_secret = _read_master(master_file, Passwords(password_file), scheme)
        refuse_unused_file()
    else:
        options.refuse("needs --master", password_file=password_file)
    chosen["master"] = master_secret
    given = options.given(**chosen)
    _check(names, given)
    steps = Recorder()
    for name in names:
        steps.scheme = name
        _SCHEMES[name](steps, **{key: given[key] for key in given.keys() & _inputs_of(name)})
    (_print_json if as_json else _print)(steps)


def _inputs_of(scheme: str) -> set[str]:
    return set(inspect.signature(_SCHEMES[scheme]).parameters)


def _message(text: str | None, from_hex: bytes | None, path: str | None) -> bytes | None:
    if [text, from_hex, path].count(None) < 2:
        raise click.UsageError("give only one of --message, --message-hex and --message-file.")
    if path is not None:
        refusal = Failure(f"{show_path(path)}: a traced message has at most {_LONGEST} bytes")
        with inputs.source(path) as source:
            return source.read_within(_LONGEST, refusal)
    return from_hex if text is None else text.encode(errors="surrogateescape")


def _read_master(path: str, passwords: Passwords, scheme: str | None) -> tuple[list[str], bytes]:
    """Return the schemes to trace, which are those of the key's kind, and its secret."""
    if scheme is not None:
        kind = sm9.SignMasterKey if scheme == "sign" else sm9.EncryptMasterKey
        return [scheme], keys.load(kind.load, path, passwords).to_bytes()
    key = keys.load_master(path, passwords)
    signs = isinstance(key, sm9.SignMasterKey)
    return ["sign"] if signs else ["exchange", "encapsulate", "encrypt"], key.to_bytes()


def _check(names: list[str], given: dict[str, object]) -> None:
    """Refuse an input that the trace would ignore, or could not use."""
    taken = {key for name in names for key in _inputs_of(name)}
    unused = {"id" if key == "identity" else key: True for key in given if key not in taken}
    options.refuse(f"plays no part in {', '.join(names)}", **unused)
    mode, iv = given.get("mode", "xor"), given.get("iv")
    if mode not in (with_iv := sm9_messages.IV_MODES):
        options.refuse(
            f"needs a --mode of {', '.join(with_iv)}", iv=iv, omit_iv=given.get("omit_iv")
        )
    if isinstance(iv, bytes) and len(iv) != 16:
        raise click.UsageError(f"--iv takes 16 bytes, not {len(iv)}.")
    if "encrypt" in names and mode == "xor" and given.get("message") == b"":
        raise click.UsageError("the mode xor cannot encrypt an empty message; give another --mode.")


def _print(steps: Recorder) -> None:
    say(_WARNING)
    say("Values are big-endian hex. A point is x, then y; in Fq2 and GT the top term comes first.")
    for title, section in itertools.groupby(steps, lambda step: f"{step.scheme}: {step.section}"):
        say()
        say(f"== {title} ==")
        for _, _, label, name, formula, value in section:
            say(f"{label:<4}{name} = {formula}" if formula else f"{label:<4}{name}")
            for line in re.findall(".{1,64}", bare(value).hex()) or ["(empty)"]:
                say(f"      {line}")


def _print_json(steps: Recorder) -> None:
    objects = []
    for step in steps:
        value = step.value.to_bytes() if isinstance(step.value, G1 | G2) else bare(step.value)
        objects.append({**step._asdict(), "value": value.hex()})
    click.echo(json.dumps({"warning": _WARNING, "steps": objects}, indent=2))
