"""`sm9 serve`: the HTTP service."""

import os
from typing import TYPE_CHECKING, Any

import click

import sm9
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.commands.tokens import read_entries
from sm9.cli.errors import Failure, show_path
from sm9.cli.files import keys, precious
from sm9.cli.files.passwords import Passwords
from sm9.cli.terminal import note
from sm9.service import limits
from sm9.service.access.audit import AuditLog
from sm9.service.access.tokens import EXTRACTION_SCOPES, Entry

if TYPE_CHECKING:
    from sm9.service.http.listener import Tls

_EXAMPLE = """
sm9 setup sign -o master.pem --public master.pub
sm9 token mailer --tokens tokens.jsonl --allow 'sign,verify=*@example.com'
sm9 serve --sign-master master.pem --tokens tokens.jsonl
"""


@command(_EXAMPLE)
@options.input_file("--sign-master", "The master key for signatures.")
@options.input_file("--encrypt-master", "The master key for encryption and key encapsulation.")
@options.input_file("--exchange-master", "The encryption master key for key exchange.")
@click.option(
    "--exchange-hid",
    type=click.IntRange(0, 255),
    default=3,
    show_default=True,
    metavar="N",
    help="The hid of exchange keys; GmSSL uses 2.",
)
@options.password_file
@options.input_file("--tokens", "The tokens' hashes and scopes, from `sm9 token`.", required=True)
@click.option(
    "--audit-log",
    type=click.Path(dir_okay=False, readable=False),
    metavar="FILE",
    help="Where to record each key issued; needed if a token may extract.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8099,
    show_default=True,
    metavar="N",
    help="0 takes a free one.",
)
@options.input_file("--tls-cert", "The PEM certificate chain.")
@options.input_file("--tls-key", "The certificate's unencrypted PEM key.")
@click.option("--allow-plain-http", is_flag=True, help="Listen beyond loopback without TLS.")
@click.option(
    "--queue-size",
    type=click.IntRange(1),
    default=limits.QUEUE_ITEMS,
    show_default=True,
    metavar="N",
    help="The waiting items at which an algorithm answers 429.",
)
def serve(**given: Any) -> None:
    """Offer SM9 as JSON over HTTP, so that applications need hold no keys.

    Give a master key for each scheme to serve. /openapi.json describes the routes. SIGTERM or
    Ctrl-C stops the server once it has answered the requests that it accepted.
    """
    try:
        from sm9.service import server
        from sm9.service.http import listener
    except ModuleNotFoundError as error:
        raise Failure(
            f'the service needs the package {error.name}: install sm9 with its "service" extra, '
            'as in pip install ".[service]"'
        ) from None
    tls = _tls(given["tls_cert"], given["tls_key"])
    entries = read_entries(given["tokens"])
    if not entries:
        raise Failure(f"{show_path(given['tokens'])} holds no token; add one with `sm9 token`")
    with listener.bind(
        given["host"], given["port"], bool(tls or given["allow_plain_http"])
    ) as port:
        masters = _masters(given)
        audit = _audit_log(given["audit_log"], entries)
        app = server.prepare(masters, entries, audit, given["queue_size"], note)
        server.run(app, port, tls, lambda: note(f"Listening on {listener.url(port, tls)}"))


def _tls(certificate: str | None, key: str | None) -> "Tls | None":
    from sm9.service.http.listener import Tls

    if certificate is None and key is None:
        return None
    if certificate is None or key is None:
        raise click.UsageError("give --tls-cert and --tls-key together.")
    tls = Tls(certificate, key)
    tls.check()
    return tls


def _masters(given: dict[str, Any]) -> dict[str, tuple[Any, int]]:
    """Load each scheme's master key, and pair it with its hid."""
    schemes: dict[str, tuple[Any, int]] = {
        "sign": (sm9.SignMasterKey, 1),
        "encrypt": (sm9.EncryptMasterKey, 3),
        "exchange": (sm9.EncryptMasterKey, given["exchange_hid"]),
    }
    passwords = Passwords(given["password_file"])
    masters = {
        scheme: (keys.load(cls.load, path, passwords), hid)
        for scheme, (cls, hid) in schemes.items()
        if (path := given[f"{scheme}_master"]) is not None
    }
    if not masters:
        raise click.UsageError("give --sign-master, --encrypt-master or --exchange-master.")
    if "exchange" in masters and masters["exchange"] == masters.get("encrypt"):
        raise Failure(
            "with one master key and one hid, an exchange key would also decrypt; "
            "give --exchange-master a key of its own, or give --exchange-hid 2"
        )
    return masters


def _audit_log(path: str | None, entries: list[Entry]) -> AuditLog | None:
    if path is not None:
        if path == "-" or (os.path.exists(path) and precious.is_input(os.stat(path))):
            raise click.UsageError("--audit-log must name a file of its own.")
        return AuditLog(path)
    for entry in entries:
        if not entry.scopes.keys().isdisjoint(EXTRACTION_SCOPES):
            raise Failure(f"the token {entry.name!r} may extract keys, so give --audit-log")
    return None
