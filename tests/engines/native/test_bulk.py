"""The kernels for SM4 and SM3, on each level that this CPU runs, against OpenSSL."""

import functools
import tracemalloc
import warnings
from unittest import mock

import pytest
from cryptography.exceptions import UnsupportedAlgorithm
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("llvmlite")

import sm9
from sm9 import engines
from sm9.engines import llvm, native, notices, self_test, symmetric
from sm9.engines.native import bulk, levels
from sm9.engines.native.jit import Linker
from sm9.primitives import hashing, sm4
from tests.engines import gfni
from tests.engines.assembly import listings
from tests.engines.bulk_twins import CHECKS, KEY, OPENSSL, TEXT, agree, on_level
from tests.engines.host import BULK_SUPPORTED

if not BULK_SUPPORTED:
    pytest.skip("needs AES and carry-less multiply instructions", allow_module_level=True)

x86 = pytest.mark.skipif(not levels.TRIPLE.startswith("x86_64"), reason="needs x86-64")
by_level = {"ids": lambda level: level.name}


LEVELS = [*BULK_SUPPORTED, *gfni.EMULATED]


@functools.cache
def kernels_on(level):
    with gfni.emulating(level):
        return on_level(level)


@pytest.fixture(params=LEVELS, **by_level)
def kernels(request):
    return kernels_on(request.param)


@pytest.mark.parametrize("check", CHECKS)
def test_edges(check, kernels):
    check(kernels)


def patterned(least, most):
    """Random bytes, or runs of the bytes that carry."""
    runs = st.lists(st.sampled_from([0, 1, 0x80, 0xFF]), min_size=least, max_size=most).map(bytes)
    return st.binary(min_size=least, max_size=most) | runs


@given(patterned(16, 16), patterned(8, 128), patterned(0, 600), patterned(0, 600))
def test_gcm(key, nonce, text, associated):
    sealed = OPENSSL.encrypt_gcm(key, nonce, text, associated)
    for kernels in map(kernels_on, LEVELS):
        assert kernels.encrypt_gcm(key, nonce, text, associated) == sealed
        assert kernels.decrypt_gcm(key, nonce, sealed, associated) == text
        assert kernels.decrypt_gcm(key, nonce, sealed, associated + b"\0") is None


@pytest.mark.parametrize("mode", sm4.MODES)
@given(key=patterned(16, 16), iv=patterned(16, 16), text=patterned(0, 100))
def test_the_other_modes(mode, key, iv, text):
    arguments = mode, key, iv[: sm4.iv_length(mode)], sm4.pad(text) if mode in sm4.PADDED else text
    for kernels in map(kernels_on, LEVELS):
        assert kernels.encrypt_blocks(*arguments) == OPENSSL.encrypt_blocks(*arguments)
        assert kernels.decrypt_blocks(*arguments) == OPENSSL.decrypt_blocks(*arguments)


@given(st.lists(st.tuples(patterned(0, 300), st.integers(0, 130) | st.just(2100)), max_size=20))
def test_columns_of_unequal_lengths(rows):
    inputs, lengths = [z for z, _ in rows], [length for _, length in rows]
    prefixes = inputs[::-1]
    for kernels in map(kernels_on, LEVELS):
        assert kernels.sm3(inputs) == OPENSSL.sm3(inputs)
        assert kernels.kdf(inputs, lengths) == OPENSSL.kdf(inputs, lengths)
        agree(kernels, "hash_to_scalar", prefixes, inputs)


def test_a_streamed_message_among_short_ones(kernels):
    prefixes = [b"\2a", hashing.absorb(b"\2", TEXT), b"\2b"]
    for some in prefixes, prefixes[1:2]:
        assert kernels.hash_to_scalar(some, [KEY] * 3) == OPENSSL.hash_to_scalar(some, [KEY] * 3)


def test_a_result_of_one_byte_changes_no_shared_object(kernels):
    results = [kernels.encrypt_blocks("sm4-ctr", KEY, KEY, bytes([i])) for i in range(256)]
    assert sorted(results) == [bytes([i]) for i in range(256)]


def test_no_kernel_is_given_a_value_of_the_wrong_size(kernels):
    for call, *arguments in [
        (kernels.encrypt_gcm, KEY[:15], KEY, b"", b""),
        (kernels.decrypt_gcm, KEY[:15], KEY, KEY, b""),
        (kernels.encrypt_blocks, "sm4-ctr", KEY[:15], KEY, b""),
        (kernels.encrypt_blocks, "sm4-ctr", KEY, KEY[:15], b""),
        (kernels.decrypt_blocks, "sm4-cbc", KEY, KEY, KEY[:15]),
        (kernels.encrypt_blocks, "sm4-cbc", KEY, KEY, KEY[:15]),
        (kernels.encrypt_blocks, "sm4-cbc", KEY, KEY, KEY[:15], 0, KEY),
        (kernels.encrypt_blocks, "sm4-ctr", KEY, KEY, KEY, 0, KEY),
        (kernels.encrypt_blocks, "sm4-ecb", KEY, b"", KEY, 16),
        (kernels.decrypt_blocks, "sm4-ctr", KEY, KEY, KEY[:15], 16),
        (kernels.encrypt_gcm, KEY, KEY, b"", b"", 17),
        (kernels.encrypt_gcm, KEY, KEY, b"", b"", 0, 17),
        (kernels.decrypt_gcm, KEY, KEY, TEXT, b"", 0, 17),
        (kernels.decrypt_gcm, KEY, KEY, TEXT, b"", 0, 0),
        (kernels.xor, TEXT, TEXT[1:]),
    ]:
        with pytest.raises(sm9.EngineError, match="wrong size"):
            call(*arguments)


@x86
@pytest.mark.parametrize(
    ("hidden", "expected"),
    [
        ("", ["avx512-gfni"]),
        ("gfni", ["vaes"]),
        ("avx512bw", ["vaes"]),
        ("vaes", ["avx2-aes"]),
        ("vpclmulqdq", ["avx2-aes"]),
        ("avx2", ["ssse3-aes"]),
        ("aes", []),
        ("pclmul", []),
    ],
)
def test_the_level_follows_the_cpu(hidden, expected, monkeypatch):
    features = {name: name != hidden for name in levels.BULK_LEVELS[0].features}
    monkeypatch.setattr(llvm.binding, "get_host_cpu_features", lambda: features)
    assert [level.name for level in native.create().bulk.levels[:1]] == expected


@x86
@pytest.mark.parametrize("level", levels.BULK_LEVELS, **by_level)
def test_a_level_lists_every_feature_that_its_code_needs(level):
    everywhere = {"64bit", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2"}
    others = set(llvm.binding.get_host_cpu_features()) - everywhere - set(level.features)
    features = [f"+{name}" for name in level.features] + [f"-{name}" for name in others]
    usual, strict = (Linker(level) for _ in range(2))
    strict.machine = llvm.target_machine(levels.TRIPLE, "x86-64", ",".join(features), jit=True)
    kernel = bulk.trace(level, ("sm4-gcm", False))
    assert usual.compile(kernel) == strict.compile(kernel)


@pytest.fixture
def fresh(monkeypatch):
    """A new native engine, as the one in use."""
    monkeypatch.setitem(engines._loaded, "native", engine := native.create())
    monkeypatch.setattr(engines, "_chosen", "native")
    return engine


def test_the_self_test_loads_every_kernel(fresh):
    sm9.self_test()
    assert {name for name, kernel in fresh.bulk.items() if kernel} == set(bulk.PROGRAMS)


def test_the_native_engine_leaves_no_sm4_to_openssl(fresh, tmp_path):
    sm9.self_test()
    master, sealed, opened = sm9.EncryptMasterKey.generate(), tmp_path / "a", tmp_path / "b"
    public, key = master.public_key(), master.extract("bob")
    opened.write_bytes(TEXT)
    with mock.patch.object(sm4, "Cipher", side_effect=AssertionError):
        assert sm9.sm4.decrypt(KEY, sm9.sm4.encrypt(KEY, TEXT)) == TEXT
        assert key.decrypt(public.encrypt("bob", TEXT)) == TEXT
        assert key.unseal(public.seal("bob", TEXT)) == TEXT
        with opened.open("rb") as source, sealed.open("wb") as target:
            sm9.encrypt_stream(public, "bob", source, target)
        with sealed.open("rb") as source, opened.open("wb") as target:
            sm9.decrypt_stream(key, source, target)
    assert opened.read_bytes() == TEXT


@pytest.mark.parametrize("mode", ["gcm", "cbc", "ecb", "ctr", "ofb", "cfb"])
def test_a_long_text_is_never_copied(mode, fresh):
    def peak_of(call, data):
        tracemalloc.start()
        result = call(KEY, data, mode=mode, iv="prefix")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result, peak

    sm9.sm4.decrypt(KEY, sm9.sm4.encrypt(KEY, b"", mode=mode), mode=mode, iv="prefix")
    ciphertext, encrypting = peak_of(sm9.sm4.encrypt, text := TEXT * 100 + b".")
    message, decrypting = peak_of(sm9.sm4.decrypt, ciphertext)
    assert message == text and len(text) < max(encrypting, decrypting) < 1.1 * len(text)


def test_a_short_process_compiles_a_hash_only_for_a_long_stream(fresh):
    with engines.short_process():
        fresh.kdf([KEY], [1 << 16]), fresh.sm3([KEY] * 9), fresh.hash_to_scalar([KEY], [KEY])
        assert not fresh.bulk
        fresh.kdf([KEY], [1 << 23])
        assert list(fresh.bulk) == [symmetric.HASH_LANES]


@pytest.mark.parametrize("all_cpus", [False, True])
def test_compiling_ahead(all_cpus, tmp_path, monkeypatch):
    monkeypatch.setenv("SM9_CACHE_DIR", str(tmp_path))
    native.create().fill_cache(all_cpus)
    missing = set()
    monkeypatch.setattr(notices, "on_compile", [lambda: missing.add(level)])
    for level in BULK_SUPPORTED:
        on_level(level)
    assert missing == set(() if all_cpus else BULK_SUPPORTED[1:])


@pytest.fixture
def faults(monkeypatch):
    """Levels whose kernels do nothing."""
    faults, compile = set(), bulk.compile

    def nothing(builder, sizes):
        pass

    def compile_badly(level, name):
        if level in faults:
            routine = bulk._builder(level.instructions).routine(nothing)
            return bulk.shared_linker(level).compile(routine)
        return compile(level, name)

    monkeypatch.setattr(bulk, "compile", compile_badly)
    return faults


@pytest.mark.parametrize("name", bulk.PROGRAMS, ids=str)
def test_each_kernel_has_a_known_answer(name, faults):
    faults.update(levels.BULK_LEVELS)
    with pytest.warns(RuntimeWarning, match="runs OpenSSL.*known-answer"):
        assert bulk.BulkKernels(BULK_SUPPORTED)[name] is None


@pytest.mark.parametrize("name", bulk.PROGRAMS, ids=str)
def test_the_known_answers_are_those_of_openssl(name):
    self_test.check_symmetric(OPENSSL, *name)


def test_the_kernels_serve_where_openssl_has_no_sm4(fresh):
    expected = OPENSSL.encrypt_gcm(KEY, KEY, TEXT, b"")
    with mock.patch.object(sm4, "Cipher", side_effect=UnsupportedAlgorithm("not in this build")):
        assert all(fresh.bulk[name] for name in bulk.PROGRAMS)
        assert sm9.sm4.encrypt(KEY, TEXT, iv=KEY) == expected


@pytest.mark.parametrize("broken", range(1, len(BULK_SUPPORTED) + 1))
def test_a_wrong_answer_costs_a_level_and_one_warning(broken, faults, fresh):
    faults.update(BULK_SUPPORTED[:broken])
    instead = [*(level.name for level in BULK_SUPPORTED), "OpenSSL"][broken]
    with pytest.warns(RuntimeWarning, match=f"runs {instead}.*known-answer") as caught:
        sm9.self_test()
    assert len(caught) == 1


def test_a_cpu_without_the_instructions_uses_openssl_in_silence(fresh):
    fresh.bulk = bulk.BulkKernels([])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        sm9.self_test()
    assert set(fresh.bulk.values()) == {None}


def test_the_kernels_compile_for_aarch64():
    (level,) = levels._BULK_AARCH64
    machine = llvm.target_machine("aarch64-unknown-linux-gnu", "generic", "+aes")
    kernels = [bulk.trace(level, name) for name in bulk.PROGRAMS]

    def assemble(routine):
        return machine.emit_assembly(llvm.parse(routine.module(), machine))

    code = "".join(listings(kernels, level.name, assemble).values())
    assert "aese" in code and "pmull" in code
