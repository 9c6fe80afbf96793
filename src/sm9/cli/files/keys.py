"""Loading the keys that a command names."""

import functools
import re
from collections.abc import Callable
from typing import TypedDict, TypeVar

import click

import sm9
from sm9 import limits
from sm9.cli import errors, options
from sm9.cli.files import inputs
from sm9.cli.files.passwords import Passwords
from sm9.errors import FormatError, PasswordError
from sm9.formats import is_encrypted, wrapped
from sm9.keys import kind_of, record_of
from sm9.sm2 import PrivateKey

K = TypeVar("K")

Master = sm9.SignMasterKey | sm9.EncryptMasterKey


class Known(TypedDict):
    """What the options say of a user's key, as the keywords of its class's `load`."""

    identity: bytes | None
    hid: int | None
    master_public: bytes | None
    unwrap: PrivateKey | None


class KeyReader:
    """Reads a user's key, from its own file or a key list, as the command's options say."""

    def __init__(
        self,
        passwords: Passwords,
        id: bytes | None,
        hid: int | None,
        public: str | None,
        unwrap: str | None,
        period: str | None = None,
    ) -> None:
        self.flags = click.get_current_context().params
        """The value of each of the command's options."""
        if id is None:
            options.refuse("needs --id", period=period)
        self.passwords, self.identity = passwords, id and options.dated(id, period)
        self._hid, self._public, self._unwrap = hid, public, unwrap

    def refuse(self, reason: str, *names: str) -> None:
        options.refuse(reason, **{name: self.flags[name] for name in names})

    @functools.cached_property
    def known(self) -> Known:
        public = None if self._public is None else load(bytes, self._public)
        path = self._unwrap
        unwrap = None if path is None else load(PrivateKey.load, path, self.passwords)
        return Known(identity=self.identity, hid=self._hid, master_public=public, unwrap=unwrap)

    def load(self, loader: Callable[..., K], path: str) -> K:
        known = self.known
        with errors.about(path):
            with inputs.source(path) as source:
                data = self.read(source, path, loader)
            return self.passwords.unlock(path, functools.partial(loader, data, **known))

    def read(
        self, source: inputs.Source, path: str, loader: Callable[..., object] = sm9.load_key
    ) -> bytes:
        """Return the content of a key file, or the PEM of one user in a key list."""
        if not is_key_list(source):
            return _read_key_file(source)
        device = self.known["unwrap"]
        holder = None if device is None else device.fingerprint()
        files = sm9.centre.find_in_key_list(source, self.identity, self._hid, holder)
        if len(files) == 1:
            return files[0]
        return self.passwords.unlock(path, functools.partial(self._choose, files, loader))

    def _choose(
        self, files: list[bytes], loader: Callable[..., object], password: str | None
    ) -> bytes:
        """Of several files for one identity, return the only key that suits the options."""
        keys, unsuitable, locked = {}, [], []
        for file in files:
            try:
                keys[self._identify(file, loader, password if is_encrypted(file) else None)] = file
            except FormatError as error:
                unsuitable.append(error)
            except PasswordError as error:
                locked.append(error)
        # Joined lists may have different passwords. The password then picks, but must open a file.
        if locked and len(locked) == sum(map(is_encrypted, files)):
            raise locked[0]
        if not keys:
            raise unsuitable[0]
        if len(keys) > 1:
            raise FormatError(
                f"the list has {len(keys)} different keys for this identity; pick one with "
                "--public or --hid"
            )
        return keys.popitem()[1]

    def _identify(self, file: bytes, loader: Callable[..., object], password: str | None) -> object:
        """Return what tells a file's key from others, or raise FormatError if it does not suit."""
        public = self.known["master_public"]
        if self._unwrap is None and (closed := wrapped.read(file)):
            if public is not None and record_of(sm9.load_key(public)).value != closed.public:
                raise FormatError("this key was issued under another master key than the one given")
            return closed.public, closed.hid, closed.recipient
        key = loader(file, password, **self.known)
        if public is not None and isinstance(key, sm9.SignKey | sm9.EncryptKey):
            key.check_identity()  # One dialect does not store the master public key.
        return key


password_options = options.bundle("passwords", Passwords, options.password_file)
reader_options = options.bundle(
    "reader",
    KeyReader,
    password_options,
    options.identity(
        "The key's identity: for a file that lacks it, or to pick from a key list.", "--id"
    ),
    options.hid("The key's hid, if its file lacks it and it is not the usual one."),
    options.input_file("--public", "The master public key, if the key's file lacks it."),
    options.input_file("--unwrap", "The SM2 private key to which the key was wrapped."),
)


def is_key_list(source: inputs.Source) -> bool:
    """Say whether a file was written by `sm9 extract --ids`, or holds some lines of such a file."""
    # An envelope's recipients may hold any text, but a zero byte comes before them.
    return b'"pem":' in source.peek(1 << 17).partition(b"\0")[0]


def is_joint(start: bytes) -> bool:
    """Say whether this starts a joint centre's file, without loading `sm9.joint`."""
    # The marks must start a line, since a key's file may show any text as its identity.
    marks = rb"""(?m)^(\xef\xbb\xbf)?[ \t]*(-----BEGIN SM9 JOINT |{.*"answers":)"""
    return bool(re.search(marks, start.partition(b"\0")[0]))


def _read_key_file(source: inputs.Source) -> bytes:
    if is_key_list(source):
        raise FormatError(
            "this is a key list, which holds only SM9 users' keys; check which file was given"
        )
    limit = limits.KEY_FILE_BYTES
    refusal = FormatError(f"a key file has at most {limit} bytes; check which file was given")
    return source.read_within(limit, refusal)


def load(loader: Callable[..., K], path: str, passwords: Passwords | None = None) -> K:
    """Load a key by a class's `load`, or by `sm9.load_key`. A public key needs no `passwords`."""
    with errors.about(path):
        with inputs.source(path) as source:
            data = _read_key_file(source)
        if passwords is None:
            return loader(data)
        return passwords.unlock(path, functools.partial(loader, data))


def load_master(path: str, passwords: Passwords) -> Master:
    """Load the master key of either scheme."""
    key = load(sm9.load_key, path, passwords)
    if not isinstance(key, Master):
        raise errors.Failure(
            f"{errors.show_path(path)}: this is an {kind_of(key).value}, but a key centre's "
            "private master key is needed; use the file that `sm9 setup` wrote with -o"
        )
    return key
