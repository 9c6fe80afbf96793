"""The cuda engine as far as it can be checked without a GPU, and on one where there is one."""

import ctypes
import enum
import functools
import gc
import importlib.metadata
import subprocess
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sm9
from sm9 import engines
from sm9.batch import dispatch
from sm9.curves.parameters import G1, G2, SM2
from sm9.engines.compile_thread import exclusive
from sm9.engines.compiler import programs, sm3_programs
from sm9.engines.compiler.kernels import KernelSpec, Program
from sm9.engines.cuda import GPU
from sm9.engines.cuda.columns import Concatenation
from sm9.engines.elements import GT
from sm9.engines.loader import Kernel
from sm9.protocols.sm9.identities import EXTRACT_SIGN, _t2
from tests.engines.backends import compiled
from tests.support import residues, scalar

gmp = engines.load_engine("gmp")

KERNELS = [
    Program(programs.evaluate, (_t2, G1.order, True)),
    Program(programs.add, (G1,)),
    *(
        Program(programs.multiples, (space, False, programs.NO_TABLE))
        for space in (G1, G2, GT, SM2)
    ),
    *(Program(programs.multiples, (space, False, 8)) for space in (G1, G2, GT)),
    Program(programs.multiples, (G1, False, 8, 8)),
    Program(programs.multiples, (SM2, False, 8, programs.NO_TABLE)),
    Program(programs.pair, (True, programs.LINES, programs.NO_TABLE)),
    Program(programs.g2_membership),
    Program(programs.clear_cofactor),
    Program(sm3_programs.hash_parts, (3,)),
]


@pytest.fixture(scope="module")
def ptxas():
    try:
        files = importlib.metadata.files("nvidia-cuda-nvcc-cu12")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("needs NVIDIA's ptxas")
    return next(file.locate() for file in files if file.stem == "ptxas")


@pytest.mark.parametrize("program", KERNELS, ids=lambda program: program.make.__name__)
def test_nvidias_assembler_accepts_the_ptx(program, ptxas, tmp_path):
    device = pytest.importorskip("sm9.engines.cuda.device")
    symbol, text = device.emit_ptx(GPU, program)
    assert b".entry " + symbol.encode() in text
    assert b"madc" not in text and b".extern" not in text  # 64-bit madc is known to miscompile.
    (tmp_path / "kernel.ptx").write_bytes(text)
    command = [ptxas, "-arch=sm_80", "kernel.ptx", "-o", "out"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "out").read_bytes().startswith(b"\x7fELF")


def test_hashing_in_the_kernel_at_every_padding():
    engine = compiled("gpu-on-host")
    inputs, lengths = [bytes(range(256))[:size] for size in range(1, 257)], range(1, 257)
    assert engine.kdf(inputs, lengths) == gmp.kdf(inputs, lengths)
    assert engine.hash_to_scalar(inputs, inputs) == gmp.hash_to_scalar(inputs, inputs)
    assert {(sm3_programs.hash_parts, parts) for parts in (1, 2)} <= set(engine.kernels)


@settings(max_examples=10)
@given(st.lists(st.lists(st.binary(max_size=70), min_size=1, max_size=3), min_size=1, max_size=3))
def test_hashing_parts_of_any_lengths_beside_a_kernels_results(samples):
    engine = compiled("gpu-on-host")
    parts = [(sample * 256)[:256] for sample in samples]
    parts.insert(1, engine.negate(G1, [G1.generator, bytes(64)] * 128))
    expected = gmp.kdf(gmp.concatenate(*parts), [40] * 256)
    assert engine.kdf(engine.concatenate(*parts), [40] * 256) == expected


@pytest.mark.parametrize("excess", [0, 1])
def test_long_messages_and_key_streams_are_hashed_on_the_host(excess, monkeypatch):
    engine, short = compiled("gpu-on-host"), [b"z"] * 256
    spy = mock.Mock(wraps=engine.kernels.__getitem__)
    monkeypatch.setattr(engine, "kernels", mock.MagicMock(__getitem__=spy))
    inputs, lengths = [bytes(2047 + excess), *short[1:]], [1024 + excess, *[1] * 255]
    assert engine.hash_to_scalar(inputs, short) == gmp.hash_to_scalar(inputs, short)
    assert engine.kdf(short, lengths) == gmp.kdf(short, lengths)
    assert spy.call_count == (0 if excess else 2)


@functools.cache
@exclusive
def range_kernel():
    def make(backend):
        def body(out, blocks):
            sm3_programs.reduce_to_range(backend.emitter, *out, *blocks)

        return KernelSpec(32, [64], body)

    engine = compiled("gpu-on-host")
    return Kernel(engine, engine.loader, Program(make))


@settings(max_examples=100)
@given(residues(2**64), residues(G1.order - 1), st.binary(min_size=24, max_size=24))
def test_the_range_of_h1_and_h2_in_the_kernel(quotient, remainder, unused):
    value = (quotient * int(G1.order - 1) + remainder) % 2**320
    (result,) = range_kernel().run([value.to_bytes(40, "big") + unused])
    assert int.from_bytes(result, "big") == value % (G1.order - 1) + 1


def test_a_kernel_is_never_given_results_of_a_wrong_size():
    engine = compiled("gpu-on-host")
    points = engine.negate(G1, [G1.generator] * 2)
    with pytest.raises(sm9.EngineError, match="wrong size"):
        engine.multiply(G1, points, points)


@given(st.lists(residues(G1.order).filter(bool).map(scalar), min_size=2, max_size=5))
def test_results_go_from_kernel_to_kernel_unsplit(k):
    engine = compiled("gpu-on-host")
    points = [G1.generator] * len(k)
    first = engine.multiply(G1, points, k)
    second = engine.multiply(G1, first, k)
    assert first._made is None
    assert second == gmp.multiply(G1, gmp.multiply(G1, points, k), k)
    assert compiled("lanes").multiply(G1, first, k) == second == gmp.multiply(G1, first, k)


@given(st.lists(st.tuples(st.binary(max_size=3), st.binary(max_size=3)), min_size=1))
def test_a_concatenation_reads_as_a_list(rows):
    a, b = zip(*rows)
    column, expected = Concatenation(a, Concatenation(b, a)), [x + y + x for x, y in rows]
    assert (column, list(column), len(column)) == (expected, expected, len(expected))
    assert (column[-1], column[1:], column.count(b"")) == (
        expected[-1],
        expected[1:],
        expected.count(b""),
    )


class HostDriver:
    """NVIDIA's driver calls, answered from host memory by the same kernels compiled for the CPU."""

    def __init__(self, device, monkeypatch):
        self.memory, self.kernels, self.host = {}, {}, compiled("gpu-on-host").loader
        self.downloaded = 0

        def emit(backend, program, emit=device.emit_ptx):
            symbol, text = emit(backend, program)
            self.kernels[symbol.encode()] = program
            return symbol, text

        monkeypatch.setattr(device, "emit_ptx", emit)

    def __getattr__(self, name):
        return lambda *arguments: (0, name)

    def cuMemAlloc(self, size):
        buffer = ctypes.create_string_buffer(size)
        self.memory[ctypes.addressof(buffer)] = buffer
        return 0, ctypes.addressof(buffer)

    def cuMemFree(self, pointer):
        del self.memory[pointer]
        return (0,)

    def cuMemcpyHtoD(self, pointer, data, size):
        self.memory[pointer].raw = data[:size]
        return (0,)

    def cuMemcpyDtoH(self, target, pointer, size):
        target[:size] = self.memory[pointer].raw[:size]
        self.downloaded += size
        return (0,)

    def cuModuleGetFunction(self, module, symbol):
        return 0, self.host.load(self.kernels[symbol])

    def cuLaunchKernel(
        self, launch, blocks, gy, gz, threads, ty, tz, shared, stream, parameters, _
    ):
        (count, out, *inputs), types = parameters
        assert len(types) == len(inputs) + 2 and 0 <= blocks * threads - count < threads
        result = self.memory[out]
        result.raw = launch(count, len(result), [self.memory[p].raw for p in inputs])
        return (0,)


def free_tables():
    """Give the tables back to the driver that holds them, before that is replaced."""
    sm9.set_table_budget(sm9.set_table_budget(0))
    gc.collect()


@pytest.fixture(params=["host-driver", "gpu"])
def cuda(request, monkeypatch):
    device = pytest.importorskip("sm9.engines.cuda.device")
    monkeypatch.setattr(
        engines, "_loaded", {k: v for k, v in engines._loaded.items() if k != "cuda"}
    )
    if request.param == "host-driver":
        monkeypatch.setattr(device, "driver", HostDriver(device, monkeypatch))
        request.addfinalizer(free_tables)
        return engines.load_engine("cuda")
    try:
        device.DeviceLoader(GPU)
    except sm9.EngineError as error:
        pytest.skip(str(error))
    return engines.load_engine("cuda")


def test_batches_agree_with_the_gmp_engine(cuda, monkeypatch):
    monkeypatch.setattr("sm9.batch.dispatch._GPU_CHUNK", 260)
    batch, names = sm9.batch, [f"device {i}" for i in range(520)]
    signing, encrypting = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
    for master in (signing, encrypting):
        assert batch.extract(master, names, engine="cuda") == batch.extract(
            master, names, engine="gmp"
        )

    messages = [name.encode() for name in names[:256]]
    signatures = batch.sign(signing.extract("a"), messages, engine="cuda")
    triples = [("a", message, signature) for message, signature in zip(messages, signatures)]
    assert all(batch.verify(signing.public_key(), triples[::16], engine="gmp"))
    verdicts = batch.verify(
        signing.public_key(), [triples[0], ("b", *triples[0][1:])], engine="cuda"
    )
    assert verdicts == [True, False]

    sealed = batch.encrypt(encrypting.public_key(), [("a", m) for m in messages], engine="cuda")
    for engine in ("gmp", "cuda"):
        assert batch.decrypt(encrypting.extract("a"), sealed[::16], engine=engine) == messages[::16]


def test_batches_with_a_key_for_each_item(cuda):
    batch, messages = sm9.batch, [b"one", b"two", b"three"]
    signers = [sm9.SignMasterKey.generate().extract("a") for _ in messages]
    signatures = batch.sign(signers, messages, engine="cuda")
    publics = [key.master_public_key() for key in signers]
    items = [("a", *pair) for pair in zip(messages, signatures)]
    for engine in ("gmp", "cuda"):
        assert batch.verify(publics, items, engine=engine) == [True] * 3
    assert batch.verify(publics[::-1], items, engine="cuda") == [False, True, False]

    receivers = [sm9.EncryptMasterKey.generate().extract("a") for _ in messages]
    publics = [key.master_public_key() for key in receivers]
    sealed = batch.encrypt(publics, [("a", message) for message in messages], engine="cuda")
    keys = [sm9.sm2.PrivateKey.generate() for _ in messages]
    publics = [key.public_key() for key in keys]
    signed = list(zip(messages, batch.sign(keys, messages, engine="cuda")))
    wrapped = batch.encrypt(publics, messages, engine="cuda")
    for engine in ("gmp", "cuda"):
        assert batch.decrypt(receivers, sealed, engine=engine) == messages
        assert batch.verify(publics, signed, engine=engine) == [True] * 3
        assert batch.decrypt(keys, wrapped, engine=engine) == messages


def test_only_the_results_come_back_from_the_device(cuda):
    driver = pytest.importorskip("sm9.engines.cuda.device").driver
    if not isinstance(driver, HostDriver):
        pytest.skip("a real driver does not count its copies")
    signer, messages = sm9.SignMasterKey.generate().extract("a"), [b"m"] * 256
    for _ in range(2):  # The first batch tests the kernels.
        driver.downloaded = 0
        sm9.batch.sign(signer, messages, engine="cuda")
    assert driver.downloaded // len(messages) == 32 + 64  # h and S, but not w.


@pytest.fixture
def failing(cuda, monkeypatch):
    """Make the driver's next allocation fail with a status."""
    device = pytest.importorskip("sm9.engines.cuda.device")
    if not isinstance(device.driver, HostDriver):
        pytest.skip("a real driver cannot be told to fail")
    statuses, allocate = [], device.driver.cuMemAlloc
    device.driver.cuMemAlloc = lambda size: (statuses.pop(), 0) if statuses else allocate(size)
    device.driver.cuGetErrorString = lambda status: (0, b"in the driver's words")
    return lambda name: statuses.append(enum.IntEnum("Status", name)[name])


def test_running_out_of_memory_costs_the_gpu_one_batch(failing, monkeypatch):
    monkeypatch.setattr(engines, "_chosen", "auto")
    monkeypatch.setattr(engines, "_unusable", {})
    monkeypatch.setattr(dispatch, "_GPU_THRESHOLD", 0)
    monkeypatch.setenv("SM9_GPU", "1")
    master = sm9.SignMasterKey.generate()
    failing("CUDA_ERROR_OUT_OF_MEMORY")
    with pytest.warns(RuntimeWarning, match="this batch on the CPU.*in the driver's words"):
        on_the_cpu = sm9.batch.extract(master, ["a"])
    assert dispatch.last_engine.get() != "cuda"
    assert sm9.batch.extract(master, ["a"]) == on_the_cpu
    assert dispatch.last_engine.get() == "cuda"


def test_a_forked_child_is_told_why_it_has_no_gpu(failing):
    master = sm9.SignMasterKey.generate()
    failing("CUDA_ERROR_NOT_INITIALIZED")
    with pytest.raises(sm9.EngineError, match="a forked child cannot use the GPU"):
        sm9.batch.extract(master, ["a"], engine="cuda")


@pytest.mark.parametrize(
    ("count", "sizes"), [(511, [511]), (512, [256] * 2), (513, [256, 257]), (131_073, [43_691] * 3)]
)
def test_a_batch_is_cut_in_two_so_that_host_and_device_overlap(count, sizes, monkeypatch):
    cut = []
    monkeypatch.setattr(dispatch, "spread", lambda run, chunks, workers: cut.extend(chunks))
    dispatch._run_here(compiled("gpu-on-host"), EXTRACT_SIGN, [None] * count, [None] * count, 1, 1)
    assert [len(range(count)[chunk]) for chunk in cut] == sizes
