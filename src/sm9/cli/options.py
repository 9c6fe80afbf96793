"""The options and arguments that several commands share."""

import functools
import inspect
import itertools
import os
import re
from collections.abc import Callable, Iterable
from typing import TypeVar, cast

import click

from sm9 import periods
from sm9.arguments import as_identity
from sm9.cli.files.inputs import FILE
from sm9.cli.terminal import note
from sm9.formats import DIALECTS

F = TypeVar("F", bound=Callable[..., object])


class _Parsed(click.ParamType):  # type: ignore[type-arg]
    """Text that goes through `parse`, whose ValueError says what is wrong with it."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name, self._parse = name, parse

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> object:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _fix_period(period: str) -> str:
    """Turn "month" into its date once, so that a long run cannot straddle two periods."""
    return str(periods.read(period))


def hex_bytes(text: str) -> bytes:
    if len(digits := hex_digits(text)) % 2:
        raise ValueError("this has an odd number of hex digits.")
    return bytes.fromhex(digits)


def hex_digits(text: str) -> str:
    """Read hex in either case, with spaces or colons, or after 0x."""
    digits = re.sub(r"[\s:]", "", text).lower().removeprefix("0x")
    if not re.fullmatch("[0-9a-f]*", digits):
        raise ValueError("this is not hex.")
    return digits


def dated(name: bytes, period: str | None) -> bytes:
    """Apply --period, if it was given."""
    return name if period is None else periods.dated(name, period)


def warn_of_period(period: str | None) -> None:
    """Warn a command that issues keys if its --period is probably a slip, such as 2072-02."""
    if period is not None and (doubt := periods.read(period).doubt()):
        note(f"Warning: the period {period} {doubt}; check that it is the one you meant.")


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    """Combine options, which keep their order in the help."""

    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def bundle(name: str, make: Callable[..., object], *declared: Callable[[F], F]) -> Callable[[F], F]:
    """Declare options that a command receives as one object, in its argument `name`.

    `make` builds that object, and is given each of the command's options that its parameters name.
    """

    def apply(function: F) -> F:
        @functools.wraps(function)
        def bundled(**values: object) -> object:
            taken = values.keys() & inspect.signature(make).parameters
            values[name] = make(**{key: values.pop(key) for key in taken})
            return function(**values)

        return together(*declared)(cast(F, bundled))

    return apply


def _option(*names: str, **settings: object) -> Callable[[F], F]:
    return click.option(*names, cls=click.Option, **settings)


def input_file(flag: str, help: str, *names: str, **settings: object) -> Callable[[F], F]:
    """An option that names a file to read."""
    return _option(flag, *names, type=FILE, metavar="FILE", help=help, **settings)


def choice(flag: str, words: Iterable[str], help: str, **settings: object) -> Callable[[F], F]:
    kind = click.Choice(list(words))
    return _option(flag, type=kind, show_default=True, help=help, **settings)


def in_hex(
    flag: str, help: str, parse: Callable[[str], bytes] = hex_bytes, **settings: object
) -> Callable[[F], F]:
    return _option(flag, type=_Parsed("hex", parse), help=help, **settings)


def identity(
    help: str, *names: str, may_be_empty: bool = False, **settings: object
) -> Callable[[F], F]:
    """An option, by default --id, for an identity as typed. Bytes that are not text stay too."""

    def parse(text: str) -> bytes:
        return as_identity(text.encode(errors="surrogateescape"), may_be_empty=may_be_empty)

    names = names or ("--id", "identity")
    return _option(*names, type=_Parsed("identity", parse), help=help, **settings)


def hid(help: str, flag: str = "--hid", **settings: object) -> Callable[[F], F]:
    kind = click.IntRange(0, 255)
    return _option(flag, type=kind, metavar="N", show_default=True, help=help, **settings)


def output_file(help: str, *flags: str, **settings: object) -> Callable[[F], F]:
    """An option that names a file to write, by default -o."""
    kind = click.Path(allow_dash=True, readable=False)
    flags = flags or ("-o", "--output")
    return _option(*flags, type=kind, help=help, **{"metavar": "FILE", **settings})


def given(**values: object) -> dict[str, object]:
    """Return those of these options that the user gave."""
    return {key: value for key, value in values.items() if value is not None and value is not False}


def refuse(reason: str, **values: object) -> None:
    """Refuse whichever of these options was given. Each is named as its flag is."""
    for name in given(**values):
        raise click.UsageError(f"--{name.replace('_', '-')} {reason}.")


def require_distinct(paths: Iterable[str | None]) -> None:
    places = sorted((os.path.realpath(path), path) for path in paths if path is not None)
    for (place, first), (other_place, second) in itertools.pairwise(places):
        if place == other_place:
            raise click.UsageError(f"'{first}' and '{second}' name the same file; name two.")


file = click.argument("file", type=FILE, default="-")
output = output_file("Where to write; by default standard output.", default="-")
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
period = click.option(
    "--period",
    type=_Parsed("period", _fix_period),
    help="Use the identity NAME|DATE: 2027, 2027-03 or 2027-03-15; the current year, month or "
    "day in UTC; or next-year, next-month or next-day.",
)
charset = click.option(
    "--charset",
    default="UTF-8",
    show_default=True,
    metavar="NAME",
    help="The encoding of lists and tables; Chinese Excel saves CSV in gbk.",
)
deny = input_file("--deny", "A list of names that are refused in every period, one a line.")
dialect = choice(
    "--dialect", DIALECTS, "Whose key layout to write; by default GmSSL 3.2's (gmssl)."
)
public_file = output_file("Also write the public key, to this new file.", "--public")
