"""`sm9 inspect`: what a file is."""

import json

import click

import sm9
from sm9.arguments import show_identity
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.files import inputs, keys
from sm9.cli.terminal import say
from sm9.envelope import describe_envelope
from sm9.errors import FormatError, PasswordError
from sm9.formats import LONGEST, Description, describe, describe_identity
from sm9.keys import shares

_NOT_LISTED = ("type", "summary", "scheme", "kind", "private", "identity_hex")


@command("sm9 inspect report.pdf.sm9", "sm9 inspect --json --check alice.pem")
@options.file
@options.as_json
@click.option("--show-secrets", is_flag=True, help="Also print a private key's value.")
@click.option("--check", is_flag=True, help="Check a user key against its identity, or a share.")
@keys.reader_options
def inspect(
    file: str, as_json: bool, show_secrets: bool, check: bool, reader: keys.KeyReader
) -> None:
    """Say what FILE, or standard input, is: a key, share, list, signature or ciphertext.

    An encrypted key is opened if its password is given; only --show-secrets and --check prompt for
    one. --id, --hid, --public and --unwrap imply --check.
    """
    check = check or any(value is not None for value in reader.known.values())
    with inputs.parsing(file) as source:
        if keys.is_joint(source.peek(1 << 17)):
            from sm9.joint.commands import files as joint

            found = [joint.describe(source, file, reader, check, show_secrets)]
        elif check or (show_secrets and keys.is_key_list(source)):
            found = _describe(reader.read(source, file), file, reader, show_secrets, check)
        elif keys.is_key_list(source):
            found = [_describe_list(source)]
        elif source.is_envelope():
            found = [describe_envelope(source)]
        else:
            found = _describe(source.read(LONGEST + 1), file, reader, show_secrets, check)
    if not reader.passwords.used:
        reader.refuse("has no use, as no encrypted key was opened; check the file", "password_file")
    if as_json:
        click.echo(json.dumps(found, indent=2))
    else:
        _print(found)


def _describe(
    data: bytes, path: str, reader: keys.KeyReader, show_secrets: bool, check: bool
) -> list[Description]:
    def attempt(password: str | None) -> list[Description]:
        found = describe(data, password, show_secrets=show_secrets)
        is_locked = "encryption" in found[0] and "kind" not in found[0]
        if is_locked and (check or show_secrets or reader.passwords.given):
            raise PasswordError
        if not check:
            return found
        if found[0]["type"] == "share":
            reader.refuse("is not for a share", "id", "hid", "unwrap")
            shares.check(data, password, reader.known["master_public"])
            return [{**found[0], "checked": True}]
        owner = _check_key(sm9.load_key(data, password, **reader.known), show_secrets)
        return [{**description, **owner} for description in found]

    return reader.passwords.unlock(path, attempt)


def _check_key(key: object, show_secrets: bool) -> Description:
    if not isinstance(key, sm9.SignKey | sm9.EncryptKey):
        raise FormatError("only an SM9 user key has an identity to check; leave out that option")
    key.check_identity()
    secret = {"private_key": key.to_bytes().hex()} if show_secrets else {}
    identity = describe_identity(key.identity or b"")
    return {**secret, **identity, "hid": key.hid, "checked": True}


def _describe_list(source: inputs.Source) -> Description:
    return {
        "type": "key-list",
        "summary": "SM9 key list",
        "scheme": "SM9",
        "private": True,
        "version": sm9.centre.KEY_LIST_VERSION,
        "keys": sum(1 for _ in sm9.centre.read_key_list(source)),
    }


def _print(found: list[Description]) -> None:
    if len(found) > 1:
        say("A raw value does not say what it is. This could be any of:")
    for description in found:
        say(str(description["summary"]))
        for name in (name for name in description if name not in _NOT_LISTED):
            label = name.replace("_", " ") + ":"
            for text in _lines(description, name):
                say(f"  {label:<13}{text}")
                label = ""


def _lines(description: Description, name: str) -> list[str]:
    value = description[name]
    if name == "identity":
        return [show_identity(bytes.fromhex(str(description["identity_hex"])))]
    if isinstance(value, list):  # The recipients.
        return [line for item in value for line in _lines(item, next(iter(item)))]
    if isinstance(value, dict):  # The encryption.
        return [f"{value['cipher']}, {value['kdf']}, {value['iterations']} iterations"]
    if name == "checked" and description["type"] == "share":
        return ["this share matches its commitments, and so the master public key"]
    if name == "checked":
        return ["the master key issued this key to this identity and hid"]
    return ["not stored" if value is None else str(value)]
