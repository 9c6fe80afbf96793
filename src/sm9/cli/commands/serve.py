"""`sm9 serve`: the HTTP service."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import click

import sm9
from sm9.centre import AuditLog
from sm9.cli import options, reloading
from sm9.cli.command import command
from sm9.cli.commands.tokens import read_entries
from sm9.cli.engine import expect_many_calls
from sm9.cli.errors import Failure, show_path
from sm9.cli.files import keys, overwrite_guard
from sm9.cli.files.identity_list import read_deny_list, read_devices
from sm9.cli.files.passwords import Passwords, refuse_unused_file
from sm9.cli.terminal import note
from sm9.joint import hid_for, record_of
from sm9.service import limits
from sm9.service.access.access_log import AccessLog
from sm9.service.access.policy import AccessPolicy
from sm9.service.access.tokens import TokenEntry
from sm9.service.http import listener
from sm9.service.work.served_keys import ServedKey, ServedKeys

_log_file = partial(click.option, type=click.Path(dir_okay=False, readable=False), metavar="FILE")
_number = partial(click.option, show_default=True, metavar="N")


class _ServeOptions(NamedTuple):
    sign_master: tuple[str, ...]
    encrypt_master: tuple[str, ...]
    exchange_master: tuple[str, ...]
    exchange_hid: int
    member: tuple[str, ...]
    password_file: str | None
    tokens: str
    devices: str | None
    deny: str | None
    charset: str
    audit_log: str | None
    access_log: str | None
    host: str
    port: int
    tls_cert: str | None
    tls_key: str | None
    allow_plain_http: bool
    queue_size: int
    keep_alive: int


@command(
    "sm9 setup sign -o master.pem --public master.pub",
    "sm9 token mailer --tokens tokens.jsonl --allow 'sign,verify=*@example.com'",
    "sm9 serve --sign-master master.pem --tokens tokens.jsonl",
)
@options.input_file("--sign-master", "The master key for signatures.", multiple=True)
@options.input_file(
    "--encrypt-master", "The master key for encryption and key encapsulation.", multiple=True
)
@options.input_file(
    "--exchange-master", "The encryption master key for key exchange.", multiple=True
)
@options.hid("The hid of exchange keys; GmSSL uses 2.", "--exchange-hid", default=3)
@options.input_file(
    "--member", "Answer as this member of a joint centre, in place of master keys.", multiple=True
)
@options.password_file
@options.input_file("--tokens", "The tokens' hashes and scopes, from `sm9 token`.", required=True)
@options.input_file(
    "--devices", "A table of identity and public_key: issue only to these, wrapped to their keys."
)
@options.deny
@options.charset
@_log_file("--audit-log", help="Where to record each key issued; needed if a token may extract.")
@_log_file("--access-log", help="Where to record each use of a private key, and each 401 and 403.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@_number("--port", type=click.IntRange(0, 65535), default=8099, help="0 takes a free one.")
@options.input_file("--tls-cert", "The PEM certificate chain.")
@options.input_file("--tls-key", "The certificate's unencrypted PEM key.")
@click.option("--allow-plain-http", is_flag=True, help="Listen beyond loopback without TLS.")
@_number(
    "--queue-size",
    type=click.IntRange(1),
    default=limits.QUEUE_ITEMS,
    help="The waiting items at which an algorithm answers 429.",
)
@_number(
    "--keep-alive",
    type=click.IntRange(1, 86_400),
    default=limits.KEEP_ALIVE_SECONDS,
    metavar="SECONDS",
    help="How long an idle connection stays open; exceed your load balancer's time.",
)
def serve(**given: object) -> None:
    """Offer SM9 as JSON over HTTP, so that applications need hold no keys.

    Give a master key for each scheme to serve. Repeat its option for earlier master keys, which
    only verify and open. /openapi.json describes the routes.

    SIGHUP reloads the tokens, the device table, the deny list and the TLS certificate. SIGTERM or
    Ctrl-C stops the server once it has answered the requests that it accepted.
    """
    expect_many_calls()
    with reloading.on_hangup() as reload:
        _serve(_ServeOptions._make(given[name] for name in _ServeOptions._fields), reload)


def _serve(given: _ServeOptions, reload: Callable[[list[reloading.Reloadable]], None]) -> None:
    try:  # The command's help must work without the extra.
        from sm9.service import server
    except ModuleNotFoundError as error:
        raise Failure(
            f'the service needs the package {error.name}: install sm9 with its "service" extra, '
            'as in pip install ".[service]"'
        ) from None
    tls = _tls(given.tls_cert, given.tls_key)
    entries = read_entries(given.tokens)
    if not entries:
        raise Failure(f"{show_path(given.tokens)} holds no token; add one with `sm9 token`")
    denied = read_deny_list(given.deny, given.charset)
    devices = None if given.devices is None else read_devices(given.devices, given.charset)
    with listener.bind(given.host, given.port, bool(tls or given.allow_plain_http)) as port:
        served = _members(given) if given.member else _masters(given)
        refuse_unused_file()
        _check_audited(entries, given.audit_log)
        audit, access = _logs(given.audit_log, given.access_log)
        policy = AccessPolicy(entries, denied, access, devices)
        app = server.prepare(served, policy, audit, given.queue_size, note)
        reload(_reloadable(given, policy, tls))
        ready = f"Listening on {listener.url(port, tls)}"
        server.run(app, port, tls, given.keep_alive, access, lambda: note(ready))


def _tls(certificate: str | None, key: str | None) -> listener.Tls | None:
    if certificate is None and key is None:
        return None
    if certificate is None or key is None:
        raise click.UsageError("give --tls-cert and --tls-key together.")
    return listener.Tls(certificate, key)


def _members(given: _ServeOptions) -> ServedKeys:
    """Load a member for one scheme or for both."""
    if given.sign_master or given.encrypt_master or given.exchange_master:
        raise click.UsageError("give --member or master keys, not both.")
    if given.devices is None:
        raise click.UsageError("a member answers only for its own table, so give --devices.")
    passwords = Passwords(given.password_file)
    served: dict[str, list[ServedKey]] = {}
    for path in given.member:
        member = keys.load(sm9.joint.Member.load, path, passwords)
        if (scheme := record_of(member.group).committee.scheme) in served:
            raise Failure("a server answers as one member for signing and one for encryption")
        served[scheme] = [ServedKey(member, hid_for(member.group, None))]
    return served


def _masters(given: _ServeOptions) -> ServedKeys:
    """Load each scheme's master keys."""
    passwords = Passwords(given.password_file)

    def load(
        loader: Callable[..., keys.Master], paths: tuple[str, ...], hid: int
    ) -> list[ServedKey]:
        loaded: dict[str, ServedKey] = {}
        for path in paths:
            key = ServedKey(keys.load(loader, path, passwords), hid)
            if loaded.setdefault(key.fingerprint, key) is not key:
                raise Failure(f"{show_path(path)} repeats a master key; check which file was given")
        return list(loaded.values())

    served = {
        "sign": load(sm9.SignMasterKey.load, given.sign_master, 1),
        "encrypt": load(sm9.EncryptMasterKey.load, given.encrypt_master, 3),
        "exchange": load(sm9.EncryptMasterKey.load, given.exchange_master, given.exchange_hid),
    }
    if not any(served.values()):
        raise click.UsageError(
            "give --sign-master, --encrypt-master or --exchange-master, or --member."
        )
    decrypting = {(key.fingerprint, key.hid) for key in served["encrypt"]}
    if any((key.fingerprint, key.hid) in decrypting for key in served["exchange"]):
        raise Failure(
            "with one master key and one hid, an exchange key would also decrypt; "
            "give --exchange-master a key of its own, or give --exchange-hid 2"
        )
    return {scheme: loaded for scheme, loaded in served.items() if loaded}


def _check_audited(entries: dict[bytes, TokenEntry], audit_path: str | None) -> None:
    for entry in entries.values():
        if entry.extracts and audit_path is None:
            raise Failure(f"the token {entry.name!r} may extract keys, so give --audit-log")


def _logs(audit: str | None, access: str | None) -> tuple[AuditLog | None, AccessLog | None]:
    for flag, path, other in ("--access-log", access, audit), ("--audit-log", audit, None):
        if path is not None:
            overwrite_guard.check_log(flag, path, other)
    return None if audit is None else AuditLog(audit), None if access is None else AccessLog(access)


def _reloadable(
    given: _ServeOptions, policy: AccessPolicy, tls: listener.Tls | None
) -> list[reloading.Reloadable]:
    def load_tokens() -> None:
        entries = read_entries(given.tokens)  # None may be left, if the last was revoked.
        _check_audited(entries, given.audit_log)
        policy.entries = entries

    def load_deny_list() -> None:
        # The names that can be read are denied even if another line is at fault.
        read_deny_list(given.deny, given.charset, into=policy.denied)
        policy.denied = read_deny_list(given.deny, given.charset)
        policy.may_issue = True

    def load_devices() -> None:
        policy.devices = read_devices(given.devices or "", given.charset)

    # The lists come first, so that no new token meets an old one.
    parts = []
    if given.deny is not None:
        parts.append(
            reloading.Reloadable("deny list", [given.deny], load_deny_list, policy.stop_issuing)
        )
    if given.devices is not None:
        parts.append(reloading.Reloadable("device table", [given.devices], load_devices))
    parts.append(reloading.Reloadable("tokens", [given.tokens], load_tokens))
    return parts + ([reloading.Reloadable("TLS certificate", tls.paths, tls.load)] if tls else [])
