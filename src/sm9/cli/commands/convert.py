"""`sm9 convert`: the same key, signature or ciphertext in another layout."""

from collections.abc import Callable

import click

import sm9
from sm9 import formats
from sm9.choices import Dialect
from sm9.cli import errors, options
from sm9.cli.command import command
from sm9.cli.files import inputs, keys, outputs
from sm9.cli.files.outputs import Output
from sm9.cli.files.passwords import warn_if_short
from sm9.cli.terminal import note
from sm9.errors import FormatError
from sm9.formats import SHORT_NAMES, describe, magic, sm9_messages, wrapped
from sm9.keys import KEY_CLASSES, AnyKey, MasterKey, PublicPointKey, UserKey, record_of

_KINDS = {SHORT_NAMES[kind]: cls for kind, cls in KEY_CLASSES.items()}
_KEY_FORMATS = ("pem", "der", "raw")
_PASSWORD_OPTIONS = ("password_file", "new_password_file", "no_password")
_FOR_OPENED_KEYS = ("hid", "public", "unwrap", "kind", "dialect", "public_only", *_PASSWORD_OPTIONS)


@command(
    "sm9 convert master.pem --public-only -o copy.pub",
    "sm9 convert staff.jsonl --id erin@example.com -o erin.pem",
    "sm9 convert report.pdf.sig --format raw --encoding hex",
)
@options.file
@options.output
@click.option(
    "--format",
    metavar="NAME",
    help="For a key: pem (the default), der or raw. Else: der (the default), raw, or a layout "
    "that `sign` or `encrypt` takes.",
)
@options.encoding
@options.dialect
@click.option("--public-only", is_flag=True, help="Write the key's (master) public key.")
@options.choice("--kind", _KINDS, "What a raw key is.", metavar="KIND")
@keys.reader_options
@options.period
@options.new_password
@options.choice("--scheme", formats.SCHEMES, "The scheme of raw input that fits both.")
@options.choice("--order", formats.ORDERS, "The order that a raw SM2 ciphertext has now.")
@options.choice("--mode", sm9_messages.MODES, "The cipher of a raw SM9 ciphertext; by default xor.")
def convert(
    file: str,
    output: str,
    format: str | None,
    encoding: str,
    dialect: Dialect | None,
    public_only: bool,
    kind: str | None,
    reader: keys.KeyReader,
    **of_raw_input: str | None,
) -> None:
    """Write the key, signature or ciphertext in FILE, or standard input, in another layout.

    It also changes a key's password, exports a public key, and takes one key out of a key list.
    It changes the password of a joint centre's member file, and exports a group's public key.

    \b
    KIND is sign-master, sign-public, sign-user, encrypt-master,
    encrypt-public, encrypt-user, sm2-private or sm2-public.
    """
    with inputs.parsing(file) as source:
        if is_list := keys.is_key_list(source):
            data = reader.read(source, file)
        elif source.is_envelope():
            data = magic.ENVELOPE  # The library refuses an envelope by this start alone.
        else:
            problem = "this is too long for a key, signature or ciphertext; check the file"
            data = source.read_within(formats.LONGEST, FormatError(problem))
    with errors.about(file):
        if keys.is_joint(data):
            from sm9.joint.commands import files as joint

            if not public_only:
                options.refuse(joint.NOT_FOR_THESE_FILES, encoding=encoding != "binary")
                reader.refuse(joint.NOT_FOR_THESE_FILES, "format", "dialect", "kind", *of_raw_input)
                return joint.change_password(data, file, output, reader)
            data = joint.group_in(data, file, reader).public_key().to_pem()
        if not (kind or _is_key(data, format)):
            reader.refuse("is for keys only", "id", *_FOR_OPENED_KEYS)
            result = formats.convert(data, format or "der", **of_raw_input)
            Output(output, binary=encoding == "binary").write(outputs.encode(result, encoding))
            return
        options.refuse("is not for a key", **of_raw_input)
        only_picks = not (format or options.given(**reader.flags).keys() & _FOR_OPENED_KEYS)
        closed = wrapped.read(data) if only_picks else None
        if closed and reader.identity in (None, closed.identity):
            Output(output, private=True).write(data)
            note("The key is still wrapped; with --unwrap it would be opened.")
            return
        key = _load(data, file, kind, reader)
        if public_only and not isinstance(key, PublicPointKey):
            key = key.master_public_key() if isinstance(key, UserKey) else key.public_key()
    _write_key(key, output, format or "pem", encoding, dialect, reader, file if is_list else "")


def _is_key(data: bytes, format: str | None) -> bool:
    """Say whether `data` is a key. For a point that may also be a capsule, --format decides."""
    if magic.is_envelope(data):
        return False
    is_key = {found["type"] in ("key", "share") for found in describe(data)}
    return is_key == {True} or (True in is_key and format in (None, *_KEY_FORMATS))


def _load(data: bytes, path: str, kind: str | None, reader: keys.KeyReader) -> AnyKey:
    cls = _KINDS.get(kind or "")
    loader: Callable[..., AnyKey] = sm9.load_key if cls is None else cls.load
    keywords = dict(reader.known) if cls is None or issubclass(cls, UserKey) else {}
    key = reader.passwords.unlock(path, lambda password: loader(data, password, **keywords))
    if not isinstance(key, UserKey):
        reader.refuse("is for SM9 user keys only", "id", "hid", "public", "unwrap")
    elif key.identity is not None and record_of(key).public is not None:
        key.check_identity()  # The identity is about to be written down beside the key.
    return key


def _write_key(
    key: AnyKey,
    output: str,
    format: str,
    encoding: str,
    dialect: Dialect | None,
    reader: keys.KeyReader,
    key_list: str,
) -> None:
    if format not in _KEY_FORMATS:
        raise click.UsageError(f"the --format of a key is one of {', '.join(_KEY_FORMATS)}.")
    if format == "pem" and encoding != "binary":
        raise click.UsageError("PEM is text already; --encoding needs --format der or raw.")
    private = not isinstance(key, PublicPointKey)
    if format == "raw":
        options.refuse("is not for a raw key", dialect=dialect)
        if private and not reader.passwords.no_password:
            raise click.UsageError("a raw private key cannot be encrypted; add --no-password.")
    binary = format != "pem" and encoding == "binary"
    target = Output(output, key=True, private=private, binary=binary)
    password = reader.passwords.new(unlike=key_list) if private else None
    write = key.to_pem if format == "pem" else key.to_der
    data = key.to_bytes() if format == "raw" else write(password, dialect=dialect)
    target.write(outputs.encode(data, encoding))
    if isinstance(key, MasterKey):
        warn_if_short(password)
    if isinstance(key, UserKey) and key.identity is not None and format != "pem":
        note("Only PEM remembers the identity, so commands will need --id with this key.")
