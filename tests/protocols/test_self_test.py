import os
import subprocess
import sys

import pytest

import sm9
from sm9.protocols import example_values, self_test


def test_it_passes_on_each_engine(engine):
    assert sm9.self_test() is None


@pytest.mark.parametrize(
    ("example", "field"),
    [
        ("SM3", "digest"), ("SIGNATURE", "ds"), ("SIGNATURE", "r"), ("EXCHANGE", "rB"),
        ("EXCHANGE", "SA"), ("KEM", "r"), ("ENCRYPTION", "r"), ("ENCRYPTION_SM4", "C2"),
        ("SM2_SIGNATURE", "k"), ("SM2_ENCRYPTION", "k"), ("SM2_EXCHANGE", "SB"),
    ],
)  # fmt: skip
def test_a_wrong_value_in_any_scheme_raises(example, field, monkeypatch):
    monkeypatch.setattr(sm9.engines, "_chosen", "gmp")
    values = getattr(example_values, example)
    right = getattr(values, field)
    monkeypatch.setattr(values, field, right[:-1] + bytes([right[-1] ^ 1]))
    with pytest.raises(sm9.EngineError, match="failed the standard's example"):
        self_test.self_test()


def test_it_covers_the_form_that_batches_use(monkeypatch):
    pytest.importorskip("llvmlite")
    monkeypatch.setattr(sm9.engines, "_chosen", "native")
    lanes = sm9.engines.current().for_batch(1000)
    monkeypatch.setattr(lanes, "kdf", lambda inputs, lengths: [b"\1" * n for n in lengths])
    with pytest.raises(sm9.EngineError):
        sm9.self_test()


WORK = """
import sm9
from sm9 import batch, sm2
from sm9.engines.native.jit import HostLoader

loaded, load = [], HostLoader.load
HostLoader.load = lambda loader, program: loaded.append(program.name()) or load(loader, program)

def work(counts):
    for count in counts:
        names = ["a"] * count
        batch.extract(signing, names), batch.extract(master, names)
        signatures = batch.sign(alice, [b"m"] * count)
        assert all(batch.verify(signing.public_key(), [("a", b"m", s) for s in signatures]))
        batch.unseal(bob, batch.seal(master.public_key(), [("a", b"m")] * count))
        batch.respond(bob, [(side.message, "a") for side in batch.initiate(bob, names)])
        signatures = batch.sign(private, [b"m"] * count)
        assert all(batch.verify(private.public_key(), [(b"m", s) for s in signatures]))
        batch.decrypt(private, batch.encrypt(private.public_key(), [b"m"] * count))

{before}
signing, master = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
alice, bob, private = signing.extract("a"), master.extract("a"), sm2.PrivateKey.generate()
{after}
work([1] * 100 + [9] * 12)
print(loaded)
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [("sm9.self_test(); assert loaded; loaded.clear()", ""), ("", "work([1, 9]); loaded.clear()")],
    ids=["the self-test", "a first call"],
)
def test_no_call_stalls_to_compile_after(before, after):
    pytest.importorskip("llvmlite")
    command = [sys.executable, "-c", WORK.format(before=before, after=after)]
    environment = {**os.environ, "SM9_ENGINE": "native"}
    assert subprocess.check_output(command, env=environment, text=True) == "[]\n"
