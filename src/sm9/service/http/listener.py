"""The listening socket, which is closed to other machines unless TLS or the operator opens it."""

import ipaddress
import os
import socket
import ssl

from sm9.errors import Error, FormatError


class Tls:
    def __init__(self, certificate: str, key: str) -> None:
        self.paths = certificate, key
        self.load()

    def load(self) -> None:
        """Read the files, for the connections that are made from now on."""
        for path in self.paths:
            open(path, "rb").close()  # The ssl module would not say which file it cannot read.
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self.paths, password=b"")
        except ssl.SSLError:
            raise FormatError(
                "--tls-cert and --tls-key must be a PEM certificate and its unencrypted PEM key"
            ) from None
        self.context = context


def bind(host: str, port: int, beyond_loopback: bool) -> socket.socket:
    """Take the address now, so that a clash shows at once. Nothing connects until `listen`."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP
        )[0]
    except (socket.gaierror, UnicodeError):
        raise Error(f"--host {host!r} is not an address or a known name") from None
    if not beyond_loopback and not ipaddress.ip_address(address[0]).is_loopback:
        raise Error(
            f"other machines can reach {host}, so tokens and keys would travel unencrypted; "
            "give --tls-cert and --tls-key, or --allow-plain-http if a proxy adds TLS"
        )
    listener = socket.socket(family, kind, protocol)
    if os.name == "posix":  # On Windows this would let a second server share the port.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise Error(
            f"cannot listen on {host} port {port}: {error.strerror}; change --host or --port"
        ) from None
    return listener


def url(listener: socket.socket, tls: Tls | None) -> str:
    host, port = listener.getsockname()[:2]
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
