"""The exceptions of the library. No message ever holds a secret."""

import enum


class Step(enum.Enum):
    """A next step that names the library's calls, and that a front end may put in its own terms."""

    GIVE_IDENTITY = "load it with identity="
    GIVE_MASTER_PUBLIC = "load it with master_public="
    USE_ENVELOPE = "use encrypt_stream"
    BE_LENIENT = "some banks and devices write such signatures, and lenient=True accepts them"
    CHECK_CIPHERTEXT = (
        "check that the data is whole and unchanged, that it was encrypted to this key's identity "
        "and hid under the same master key, the mode of a raw ciphertext, and any pinned length"
    )


class Error(Exception):
    """The base of every error that sm9 raises, apart from `TypeError` for a wrong argument type."""

    def __init__(self, *arguments: object, step: Step | None = None) -> None:
        super().__init__(*arguments)
        self.step = step

    def __str__(self) -> str:
        cause = super().__str__()
        return cause if self.step is None else f"{cause}; {self.step.value}"


class InvalidSignature(Error):
    """A signature is malformed, or was not made by this signer over this message."""


class DecryptionError(Error):
    """A ciphertext or capsule is malformed, damaged, or meant for another key."""


class KeyExchangeError(Error):
    """A key exchange got a bad message or confirmation, or was finished twice."""


class FormatError(Error, ValueError):
    """A key, point, identity or option is malformed, of the wrong kind, or past a limit."""


class PasswordError(Error):
    """An encrypted key needs a password, or the one given does not open it."""


class EngineError(Error):
    """The engine that was asked for is unknown, not installed, or cannot run here."""
