"""Whole protocols on IFMA: emulated on any CPU, and real where it exists."""

import functools
import os
from unittest import mock

import pytest

pytest.importorskip("llvmlite")

import sm9
from sm9 import batch, engines, sm2
from sm9.curves.parameters import G1
from sm9.engines import native
from sm9.engines.compiled import CompiledEngine
from sm9.engines.native import levels
from tests.engines.backends import BACKENDS
from tests.engines.host import SUPPORTED, WITHOUT_AVX512
from tests.support import nonces, scalar


@functools.cache
def ifma_engine(emulated):
    if not emulated:
        return native.NativeEngine([levels.IFMA])
    single, batches = BACKENDS["sliced"], BACKENDS["ifma"]
    return native.NativeEngine([WITHOUT_AVX512[0]._replace(single=single, batches=batches)])


@pytest.fixture(params=["emulated", "real"])
def ifma(request, monkeypatch):
    if request.param == "real" and levels.IFMA not in SUPPORTED:
        pytest.skip("needs AVX-512 IFMA")
    engine = ifma_engine(request.param == "emulated")
    monkeypatch.setitem(engines._loaded, "native", engine)
    monkeypatch.setattr(engines, "_chosen", "native")
    return engine


def test_the_standards_examples(ifma):
    sm9.self_test()
    assert [form.loader.backend.lanes for form in ifma.forms() if form.kernels] == [1, 8]


COUNT = 11  # One full vector, and one that is not.
NAMES = [f"user {i}" for i in range(COUNT)]
TEXTS = [name.encode() for name in NAMES]


def transcript(signing, encrypting, private, precomputed):
    """Run each scheme singly and in batches, with one key and with many, on fixed nonces."""
    signing, encrypting = (sm9.load_key(key.to_pem()) for key in (signing, encrypting))
    verifier, sender = signing.public_key(), encrypting.public_key()
    signers, readers = batch.extract(signing, NAMES), batch.extract(encrypting, NAMES)
    yield [key.to_bytes() for key in signers + readers]
    if precomputed:
        for key in signers[0], readers[0], verifier, sender:
            key.precompute()

    signatures = [signers[0].sign(TEXTS[0]), *batch.sign(signers[1:], TEXTS[1:])]
    yield signatures + batch.sign(signers[0], TEXTS)
    verifier.verify(NAMES[0], TEXTS[0], signatures[0])
    verdicts = batch.verify(verifier, zip(NAMES, [b"other", *TEXTS[1:]], signatures))
    assert verdicts == [False] + [True] * (COUNT - 1)

    sent = [sender.encrypt(NAMES[0], TEXTS[0], mode="xor")]  # The default mode has a random IV.
    sent += batch.encrypt(sender, zip(NAMES[1:], TEXTS[1:]), mode="xor")
    yield sent
    assert readers[0].decrypt(sent[0], mode="xor") == TEXTS[0]
    assert batch.decrypt(readers, sent, mode="xor") == TEXTS
    assert batch.decrypt(readers[0], sent[:1] * COUNT, mode="xor") == TEXTS[:1] * COUNT

    signatures, sent = batch.sign(private, TEXTS), batch.encrypt(private[0].public_key(), TEXTS)
    yield signatures + sent
    assert all(batch.verify([key.public_key() for key in private], zip(TEXTS, signatures)))
    assert batch.decrypt(private[0], sent) == TEXTS


@functools.cache
def keys():
    private = [sm2.PrivateKey.generate() for _ in NAMES]
    return sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate(), private


def transcript_on(name, precomputed):
    arguments = *keys(), precomputed
    secrets = [scalar(pow(7, 100 + i, 2**255 - 19)) for i in range(5 * COUNT)]
    with (
        nonces(*secrets),
        mock.patch.object(engines, "_chosen", name),
        mock.patch.dict(os.environ, PYTHON_CPU_COUNT="1"),
    ):
        return list(transcript(*arguments))


@pytest.fixture(scope="module", params=[False, True])
def on_gmp(request):
    """Whether the keys are precomputed, and the gmp engine's transcript."""
    return request.param, transcript_on("gmp", request.param)


def test_protocols_agree_with_the_gmp_engine(ifma, on_gmp):
    precomputed, expected = on_gmp
    assert transcript_on("native", precomputed) == expected


@pytest.mark.parametrize("lane", range(8))
def test_a_fault_in_any_one_lane_fails_the_known_answer_test(lane):
    loader = ifma_engine(True).for_batch(COUNT).loader

    def load(program):
        def launch(count, size, *buffers):
            out = bytearray(loader.load(program)(count, size, *buffers))
            if lane < count:
                out[size // count * lane] ^= 1
            return bytes(out)

        return launch

    faulty = CompiledEngine("native", mock.Mock(backend=loader.backend, load=load))
    with pytest.raises(sm9.EngineError, match="known-answer"):
        faulty.negate(G1, [G1.generator])
