"""SM9 on many items at once: on all cores, vector lanes, a GPU or a cluster.

Each function returns a list in input order. An item that fails has an `sm9.Error` in its place and
spoils no other; a fault in the key or an option raises, as in a single call.

`engine` is "auto", "gmp", "native" or "cuda". "auto" keeps to an engine chosen by `use_engine` or
SM9_ENGINE, and otherwise picks the installed one that should finish first. `executor` is any
`concurrent.futures.Executor`; the key, secret or not, is sent to its workers.
"""

from sm9.batch.algorithms import (
    decapsulate,
    decrypt,
    encapsulate,
    encrypt,
    extract,
    finish,
    initiate,
    respond,
    sign,
    verify,
)

__all__ = [
    "decapsulate",
    "decrypt",
    "encapsulate",
    "encrypt",
    "extract",
    "finish",
    "initiate",
    "respond",
    "sign",
    "verify",
]
