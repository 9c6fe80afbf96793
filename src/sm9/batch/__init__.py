"""SM9 and SM2 on many items at once: on vector lanes, on all cores, a GPU or a cluster.

Each function takes one key, or a sequence with a key for each item, and returns a list in input
order. An item that fails has an `sm9.Error` in its place and spoils no other; a fault in a key or
an option raises, as in a single call.

`engine` is "auto", "gmp", "native" or "cuda". "auto" is the engine of a single call, except that
SM9_GPU=1 lets it send large batches to a GPU. `executor` is any `concurrent.futures.Executor`; the
keys, secret or not, are sent to its workers.
"""

from sm9.batch.adapting import run, run_as
from sm9.batch.dispatch import Runner, last_engine
from sm9.batch.functions import (
    decapsulate,
    decrypt,
    encapsulate,
    encrypt,
    extract,
    finish,
    initiate,
    respond,
    seal,
    sign,
    unseal,
    verify,
    wrap,
)
from sm9.batch.threads import spread, usable_cores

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
