"""The options and arguments that several commands share."""

import io
from collections.abc import Callable, Iterable
from typing import TypeVar

import click

from sm9 import periods
from sm9.arguments import as_identity
from sm9.cli.files.inputs import FILE
from sm9.errors import FormatError

F = TypeVar("F", bound=Callable[..., object])


class Identity(click.ParamType):  # type: ignore[type-arg]
    """An identity exactly as typed: UTF-8 for text, and bytes that are no text unchanged."""

    name = "identity"

    def __init__(self, may_be_empty: bool = False) -> None:
        self._may_be_empty = may_be_empty

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> bytes:
        try:
            data = value.encode(errors="surrogateescape")
            return as_identity(data, may_be_empty=self._may_be_empty)
        except (FormatError, UnicodeEncodeError) as error:
            self.fail(str(error), param, ctx)


def _fix_period(_: click.Context, __: click.Parameter, period: str | None) -> str | None:
    """Turn "month" into its date once, so that a long run cannot straddle two periods."""
    try:
        return None if period is None else str(periods.read(period))
    except FormatError as error:
        raise click.BadParameter(str(error)) from None


def _check_charset(_: click.Context, __: click.Parameter, charset: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), charset).read()
    except (LookupError, ValueError):
        raise click.BadParameter(f"{charset!r} is not a text encoding, such as gbk.") from None
    return charset


def dated(name: bytes, period: str | None) -> bytes:
    """Apply --period, if it was given."""
    return name if period is None else periods.dated(name, period)


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    """Combine options, which keep their order in the help."""

    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _option(*names: str, **settings: object) -> Callable[[F], F]:
    return click.option(*names, cls=click.Option, **settings)


def input_file(flag: str, help: str, *names: str, **settings: object) -> Callable[[F], F]:
    """An option that names a file to read."""
    return _option(flag, *names, type=FILE, metavar="FILE", help=help, **settings)


def choice(flag: str, words: Iterable[str], help: str, **settings: object) -> Callable[[F], F]:
    kind = click.Choice(list(words))
    return _option(flag, type=kind, show_default=True, help=help, **settings)


def identity(help: str, name: str = "identity", **settings: object) -> Callable[[F], F]:
    return _option("--id", name, type=Identity(), help=help, **settings)


def hid(help: str, flag: str = "--hid", **settings: object) -> Callable[[F], F]:
    kind = click.IntRange(0, 255)
    return _option(flag, type=kind, metavar="N", show_default=True, help=help, **settings)


def output_file(help: str, *flags: str, **settings: object) -> Callable[[F], F]:
    """An option that names a file to write, by default -o."""
    kind = click.Path(allow_dash=True, readable=False)
    flags = flags or ("-o", "--output")
    return _option(*flags, type=kind, help=help, **{"metavar": "FILE", **settings})


def refuse(reason: str, **values: object) -> None:
    """Refuse whichever of these options, named as their flags are, has a value."""
    for name, value in values.items():
        if value is not None and value is not False:
            raise click.UsageError(f"--{name.replace('_', '-')} {reason}.")


file = click.argument("file", type=FILE, default="-")
output = output_file("Where to write; by default standard output.", default="-")
outputs = output_file(
    "Where to write; by default standard output. With --each, a folder.", default="-"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
encoding = choice(
    "--encoding", ["binary", "hex", "base64"], "Write bytes or text.", default="binary"
)
password_file = input_file(
    "--password-file", "Its first line is the key's password; else SM9_PASSWORD or a prompt."
)
no_password = click.option("--no-password", is_flag=True, help="Write the private key unencrypted.")
new_password = together(
    input_file(
        "--new-password-file",
        "Its first line is the password of what is written; else SM9_NEW_PASSWORD, "
        "a single key's own password, or a prompt.",
    ),
    no_password,
)
key_owner = together(
    identity("The key's identity: for a file that lacks it, or to pick a key from a key list."),
    hid("The key's hid, if its file lacks it and it is not the usual one."),
)
key_centre = input_file("--public", "The master public key, if the key's file lacks it.")
period = click.option(
    "--period",
    metavar="PERIOD",
    callback=_fix_period,
    help="Use the identity NAME|DATE: 2027, 2027-03 or 2027-03-15, or the current year, month "
    "or day in UTC.",
)
charset = click.option(
    "--charset",
    default="UTF-8",
    show_default=True,
    metavar="NAME",
    callback=_check_charset,
    help="The encoding of lists and tables; Chinese Excel saves CSV in gbk.",
)
deny = input_file("--deny", "A list of names that are refused in every period, one a line.")
unwrap = input_file("--unwrap", "The SM2 private key to which the key was wrapped.")
