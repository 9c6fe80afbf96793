"""SM9 identity-based cryptography (GB/T 38635), with SM2 and SM3 alongside.

The public interface is this module's `__all__` and that of `sm9.batch`, `sm9.groups`, `sm9.sm2`,
`sm9.sm3` and `sm9.sm4`. Every other module is internal.
"""

import importlib as _importlib
import typing as _typing

import sm9.forks as _forks
from sm9.errors import (
    DecryptionError,
    EngineError,
    Error,
    FormatError,
    InvalidSignature,
    KeyExchangeError,
    PasswordError,
)

__version__ = "0.2.0"

__all__ = [
    "DecryptionError",
    "EncryptKey",
    "EncryptMasterKey",
    "EncryptMasterPublicKey",
    "EngineError",
    "Error",
    "FormatError",
    "Initiator",
    "InvalidSignature",
    "KeyExchangeError",
    "PasswordError",
    "Responder",
    "SignKey",
    "SignMasterKey",
    "SignMasterPublicKey",
    "batch",
    "combine",
    "current_engine",
    "dated",
    "decrypt_stream",
    "encrypt_stream",
    "groups",
    "load_key",
    "self_test",
    "set_table_budget",
    "sm2",
    "sm3",
    "sm4",
    "use_engine",
]

if _typing.TYPE_CHECKING:
    import sm9.batch as batch
    import sm9.groups as groups
    import sm9.sm2 as sm2
    import sm9.sm3 as sm3
    import sm9.sm4 as sm4
    from sm9.engines import current_engine, use_engine
    from sm9.engines.tables import set_table_budget
    from sm9.envelope.streams import decrypt_stream, encrypt_stream
    from sm9.keys.encryption import EncryptKey, EncryptMasterKey, EncryptMasterPublicKey
    from sm9.keys.loading import combine, load_key
    from sm9.keys.signing import SignKey, SignMasterKey, SignMasterPublicKey
    from sm9.periods import dated
    from sm9.protocols.self_test import self_test
    from sm9.protocols.sessions import Initiator, Responder
else:
    # Names load on first use, so that a command pays only for the modules it runs.
    _HOMES = {
        "dated": "periods",
        **dict.fromkeys(["combine", "load_key"], "keys.loading"),
        "self_test": "protocols.self_test",
        "set_table_budget": "engines.tables",
        **dict.fromkeys(["current_engine", "use_engine"], "engines"),
        **dict.fromkeys(["decrypt_stream", "encrypt_stream"], "envelope.streams"),
        **dict.fromkeys(["Initiator", "Responder"], "protocols.sessions"),
        **dict.fromkeys(["SignKey", "SignMasterKey", "SignMasterPublicKey"], "keys.signing"),
        **dict.fromkeys(
            ["EncryptKey", "EncryptMasterKey", "EncryptMasterPublicKey"], "keys.encryption"
        ),
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'sm9' has no attribute {name!r}")
        with _forks.held_off():
            module = _importlib.import_module(f"sm9.{_HOMES.get(name, name)}")
        globals()[name] = getattr(module, name) if name in _HOMES else module
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
