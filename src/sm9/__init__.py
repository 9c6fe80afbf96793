"""SM9 identity-based cryptography (GB/T 38635), with SM2 and SM3 alongside.

The public interface is this module's `__all__` and that of `sm9.batch`, `sm9.centre`, `sm9.groups`,
`sm9.joint`, `sm9.sm2`, `sm9.sm3` and `sm9.sm4`. Every other module is internal.
"""

import importlib as _importlib
import sys as _sys
import typing as _typing

# Lower layers first, so that imports nest less deeply. Deep in its stack, CPython can allocate and
# free a page of frames at every call, which cost a command up to 10 ms.
from sm9 import curves, engines, formats, keys

# isort: split
from sm9 import batch, groups, sm2, sm3, sm4
from sm9.engines import current_engine, use_engine
from sm9.engines.compile_thread import LOADING as _LOADING
from sm9.engines.tables import set_table_budget
from sm9.envelope.streams import decrypt_stream, encrypt_stream
from sm9.errors import (
    DecryptionError,
    EngineError,
    Error,
    FormatError,
    InvalidSignature,
    KeyExchangeError,
    PasswordError,
)
from sm9.keys.channel import Channel
from sm9.keys.encryption import EncryptKey, EncryptMasterKey, EncryptMasterPublicKey
from sm9.keys.loading import combine, load_key
from sm9.keys.ring import KeyRing
from sm9.keys.sessions import Initiator, Responder
from sm9.keys.signing import SignKey, SignMasterKey, SignMasterPublicKey
from sm9.periods import dated
from sm9.protocols.self_test import self_test

# Applications are loaded on first use. Type checkers and PyInstaller find them by this import.
_APPLICATIONS = ("centre", "joint")
if _typing.TYPE_CHECKING:
    from sm9 import centre, joint
else:

    def __getattr__(name: str) -> object:
        if name not in _APPLICATIONS:
            raise AttributeError(f"module 'sm9' has no attribute {name!r}")
        with _LOADING:  # A fork waits, so that no child inherits half of a module.
            return _importlib.import_module(f"sm9.{name}")


__version__ = "0.4.0"

__all__ = [
    "Channel",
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
    "KeyRing",
    "PasswordError",
    "Responder",
    "SignKey",
    "SignMasterKey",
    "SignMasterPublicKey",
    "batch",
    "centre",
    "combine",
    "current_engine",
    "dated",
    "decrypt_stream",
    "encrypt_stream",
    "groups",
    "joint",
    "load_key",
    "self_test",
    "set_table_budget",
    "sm2",
    "sm3",
    "sm4",
    "use_engine",
]

# Pickles and tracebacks name a class by its public module, so inner modules can move freely.
for _module in _sys.modules[__name__], groups, sm2:
    for _name in _module.__all__:
        if isinstance(_value := vars(_module).get(_name), type):
            _value.__module__ = _module.__name__
