"""The exceptions of the library. No message ever holds a secret."""


class Error(Exception):
    """The base of every error that sm9 raises, apart from `TypeError` for a wrong argument type."""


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
