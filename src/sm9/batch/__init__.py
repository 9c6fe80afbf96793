"""SM9 and SM2 on many items at once: on vector lanes, on all cores,, a GPU or a cluster.

Each function takes one key, or a sequence with a key for each item, and returns a list in input
order. An item that fails has an `sm9.Error` in its place and spoils no other; a fault in a key or
an option raises, as in a single call.

`engine` is "auto", "gmp", "native" or "cuda". "auto" is the engine of a single call, except that
SM9_GPU=1 lets it send large batches to a GPU. `executor` is any `concurrent.futures.Executor`; the
keys, secret or not, are sent to its workers.
"""

from sm9.batch.encryption import decapsulate, decrypt, encapsulate, encrypt, seal, unseal
from sm9.batch.exchanges import finish, initiate, respond
from sm9.batch.issuing import extract, wrap
from sm9.batch.signatures import sign, verify

__all__ = [
    "decapsulate",
    "decrypt",
    "encapsulate",
    "encrypt",
    "extract",
    "finish",
    "initiate",
    "respond",
    "seal",
    "sign",
    "unseal",
    "verify",
    "wrap",
]
