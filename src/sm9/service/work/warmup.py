"""Choosing the engines, and making them compile before the first request."""

import contextlib
from typing import Any

from sm9 import batch, engines
from sm9.errors import EngineError
from sm9.keys.encryption import EncryptKey, EncryptMasterKey
from sm9.keys.signing import SignKey, SignMasterKey

_IDENTITY = b"warm-up"
# A lone item and a batch run different programs.
_COUNTS = (1, 16)


def usable_engines() -> list[str]:
    """Name the engines that requests may run on, with that for a lone item first."""
    if named := engines.chosen_name():
        return [engines.load_engine(named).name]
    compiled = []
    for name in "native", "cuda":
        with contextlib.suppress(EngineError):
            compiled.append(engines.load_engine(name).name)
    return compiled if "native" in compiled else ["gmp", *compiled]


def warm(engine: str) -> None:
    """Run every algorithm on throwaway keys, so that "auto" has no compile time left to count."""
    for count in _COUNTS:
        masters = SignMasterKey.generate(), EncryptMasterKey.generate()
        signer, key = masters[0].extract(_IDENTITY), masters[1].extract(_IDENTITY)
        _exercise(masters, signer, key, count, engine)
        for owner in *masters, masters[0].public_key(), signer, key:
            owner._precompute(engines.load_engine(engine).for_batch(count))
        _exercise(masters, signer, key, count, engine)  # Keys with tables run other programs.


def _exercise(masters: Any, signer: SignKey, key: EncryptKey, count: int, engine: str) -> None:
    """Encryption includes encapsulation, and a response has all the arithmetic of an exchange."""
    names, texts = [_IDENTITY] * count, [bytes(32)] * count
    for master in masters:
        batch.extract(master, names, engine=engine)
    signatures: list[Any] = batch.sign(signer, texts, engine=engine)
    batch.verify(signer.master_public_key(), zip(names, texts, signatures), engine=engine)
    ciphertexts: list[Any] = batch.encrypt(
        key.master_public_key(), zip(names, texts), engine=engine
    )
    batch.decrypt(key, ciphertexts, engine=engine)
    batch.respond(key, [(key.initiate(_IDENTITY).message, _IDENTITY)] * count, engine=engine)
