"""The known-answer test that each kernel passes before its first use.

A kernel runs on values from the standard's examples, and must agree with the gmp engine, whose
pairing must in turn give the standard's published value. Kernels that write tables are tested
through the kernels that read them. No test uses the table budget, whose lock a waiting caller may
hold.
"""

import functools
import hashlib
from collections.abc import Callable, Sequence

from sm9.curves.parameters import G1, G2, Curve
from sm9.engines.columns import Column, words
from sm9.engines.compiler import chain_program, programs, sm3_programs
from sm9.engines.compiler.kernels import KernelSpec
from sm9.engines.elements import GT, Space
from sm9.engines.gmp import packed
from sm9.engines.gmp.engine import GmpEngine
from sm9.engines.gmp.pairings import TARGET
from sm9.engines.interface import Formula, Term
from sm9.engines.loader import Input, Kernel
from sm9.engines.symmetric import Symmetric
from sm9.engines.tables import complete
from sm9.errors import EngineError
from sm9.fields.prime import Element
from sm9.fields.towers import Fq2
from sm9.pairing import rate
from sm9.primitives import sm4

# The signature example's master key, and the first coefficient of its g = e(P1, [ks]P2).
_KS = bytes.fromhex("000130e78459d78545cb54c587e02cf480ce0b66340f319f348a1d5b1f2dc5f4")
_G = bytes.fromhex("4e378fb5561cd0668f906b731ac58fee25738edf09cadc7a29c0abc0177aea6d")
_SCALARS = [_KS, _G]
_HASH_INPUTS = [b"abc", bytes(range(200))]

# These come from OpenSSL, and are written down because some builds of it have no SM4.
_GCM_TAGS = {
    _G[:12]: bytes.fromhex("b1698465aa8aca9f0e438de41f4a8a09"),
    _G[:20]: bytes.fromhex("3869a925467a2591ce13a9188ee102ed"),
}
"""For two nonces, the tag that makes the text of `check_symmetric` a valid ciphertext."""
_DIGESTS = {
    "sm3": ("05b658ec488ecc1354dec6e8",) * 2,
    "xor": ("9cd9b2ce8dbd89232245a29e",) * 2,
    "sm4-gcm": ("0ed3985c980de9a3a4427428", "b6beeffb50ae15a5297d1923"),
    "sm4-cbc": ("33a1450d40aa86b54f6c7724", "eda010caf340c1a80b802150"),
    "sm4-ecb": ("34f598044b6b2323ffe73f6f", "c13426e1bd95bbbe0a611c35"),
    "sm4-ctr": ("c769ff061fa2647ab208744b",) * 2,
    "sm4-ofb": ("c4db2f65019b5dd07e323fea",) * 2,
    "sm4-cfb": ("b9b577f4e530c0121015e2f7", "590396b986eae031ded0050a"),
}
"""A digest of the results in `check_symmetric`, when encrypting and when decrypting."""

REFERENCE = GmpEngine()

_Test = Callable[..., bool]
_TESTS: dict[Callable[..., KernelSpec], _Test] = {}
_TESTED_BY_THEIR_READERS = (programs.table_row, programs.lines)


def _tests(make: Callable[..., KernelSpec]) -> Callable[[_Test], _Test]:
    """Name the program that a test is for. The test takes the kernel, and then its settings."""
    return lambda test: _TESTS.setdefault(make, test)


def _run(kernel: Kernel, *inputs: Input) -> Column:
    """Repeat the items until they fill every lane. Return no results if the repeats differ."""
    items = max((len(column) for column in inputs if isinstance(column, list)), default=1)
    times = -(-kernel.loader.backend.lanes // items)
    results = list(kernel.run(*(x * times if isinstance(x, list) else x for x in inputs)))
    return results[:items] if results == results[:items] * times else []


@functools.cache
def _example(space: Space) -> bytes:
    if isinstance(space, Curve):
        return REFERENCE.multiply(space, [space.generator], [_KS])[0]
    (g,) = REFERENCE.pair_terms(Term([G1.generator], [_example(G2)], None))
    if not g.startswith(_G):
        raise EngineError("the gmp engine failed its known-answer test")
    return g


def _multiples(space: Space, scalars: Column) -> Column:
    return REFERENCE.multiply_public(space, [_example(space)] * len(scalars), scalars)


@functools.cache
def _expected(space: Space) -> Column:
    return _multiples(space, _SCALARS)


@_tests(programs.evaluate)
def _evaluate(kernel: Kernel, formula: Formula, order: Element, divide: bool) -> bool:
    columns = [_SCALARS[:: (-1) ** i] for i in range(formula.__code__.co_argcount)]
    method = REFERENCE.evaluate_quotient if divide else REFERENCE.evaluate
    return _run(kernel, *columns) == method(formula, order, *columns)


@_tests(programs.add)
def _add(kernel: Kernel, space: Space) -> bool:
    left, right = [_example(space)] * 2, [_example(space), _expected(space)[0]]
    return _run(kernel, left, right) == REFERENCE.add(space, left, right)


@_tests(programs.negate)
def _negate(kernel: Kernel, space: Space) -> bool:
    return _run(kernel, [_example(space)]) == REFERENCE.negate(space, [_example(space)])


@_tests(programs.multiples)
def _sum_of_multiples(kernel: Kernel, space: Space, public: bool, *widths: int) -> bool:
    fixed: dict[int, Input] = {programs.NO_TABLE: [_example(space)] * 2}
    for width in {*widths} - {programs.NO_TABLE}:
        table = complete(kernel.engine.build_table(space, _example(space), width))
        fixed[width] = kernel.input_of(table)
    inputs, expected = [fixed[widths[0]], _SCALARS], _expected(space)
    if len(widths) == 2:  # The first item adds two different multiples, and the second equal ones.
        inputs += fixed[widths[1]], _SCALARS[1:] * 2
        expected = REFERENCE.add(space, expected, [expected[1]] * 2)
    return _run(kernel, *inputs) == expected


@_tests(chain_program.follow_chain)
def _follow_chain(kernel: Kernel, space: Space) -> bool:
    terms = space, _expected(space), _SCALARS
    return _run(kernel, *chain_program.chain_buffers(*terms)) == [REFERENCE.multi_multiply(*terms)]


@_tests(programs.pair)
def _pair(kernel: Kernel, final: bool, *widths: int) -> bool:
    inputs: list[Input] = []
    for width in widths:
        lines = complete(kernel.engine.build_lines(_example(G2), width)) if width else None
        inputs += kernel.input_of(lines) if lines else [_example(G2)], [G1.generator]
    values = _run(kernel, *inputs)
    if not final:
        powers = (rate.final_exponentiation(TARGET, packed.from_bytes(f)) for f in values)
        values = [*map(packed.to_bytes, powers)]
    return values == _multiples(GT, [len(widths).to_bytes(32, "big")])


@_tests(programs.final_exponentiation)
def _final_exponentiation(kernel: Kernel) -> bool:
    exponent = (G1.p**12 - 1) // GT.order % GT.order
    return _run(kernel, [_example(GT)]) == _multiples(GT, [exponent.to_bytes(32, "big")])


@_tests(programs.membership)
def _membership(kernel: Kernel) -> bool:
    return [any(out) for out in _run(kernel, [_example(GT), _KS * 12])] == [False, True]


@_tests(programs.g2_membership)
def _g2_membership(kernel: Kernel) -> bool:
    x = Fq2((1, 0))
    stray = G2.write((x, G2.y_squared(x).square_root()))
    verdicts = _run(kernel, [_example(G2), stray, _KS * 4, b"\xff" * G2.size])
    return list(map(any, verdicts)) == [False, True, True, True]


@_tests(programs.clear_cofactor)
def _clear_cofactor(kernel: Kernel) -> bool:
    return _run(kernel, [_example(G2)]) == REFERENCE.clear_cofactor([_example(G2)])


@_tests(sm3_programs.hash_parts)
def _hash_parts(kernel: Kernel, parts: int) -> bool:
    columns = [_HASH_INPUTS[:: (-1) ** i] for i in range(parts)]
    buffers = [buffer for column in columns for buffer in sm3_programs.text_buffers(column)]
    inputs, launch = REFERENCE.concatenate(*columns), kernel.launch
    streams = launch(2, 2 * 96, [words([3, 0]), *buffers])
    scalars = launch(2, 2 * 32, [words([2, 1]), *buffers])
    expected = *REFERENCE.kdf(inputs, [96] * 2), *REFERENCE.hash_to_scalar(inputs, [b""] * 2)
    return bytes(streams) + bytes(scalars) == b"".join(expected)


def check(kernel: Kernel) -> None:
    """Raise EngineError if a kernel gives a wrong answer."""
    make, settings = kernel.program
    if make not in _TESTED_BY_THEIR_READERS and not _TESTS[make](kernel, *settings):
        raise _failure(kernel.engine.name, make.__name__)


def _failure(engine: str, kernel: str) -> EngineError:
    return EngineError(
        f"the {engine} engine failed its known-answer test in {kernel}; "
        "report this with your CPU or GPU and your version of llvmlite"
    )


def check_symmetric(engine: Symmetric, algorithm: str, decrypt: bool) -> None:
    """Raise EngineError unless a hash or a cipher gives the answers that OpenSSL is known to.

    The text fills a whole group of blocks, then part of one, and ends inside a block.
    """
    key, text = _KS[-16:], hashlib.shake_128(_KS).digest(1363)
    results: Sequence[bytes | None]
    if algorithm == "sm3":
        inputs = [text[size : 2 * size] for size in range(0, 200, 15)]
        streams = engine.kdf(inputs, [70] * len(inputs))
        results = [*engine.sm3(inputs), *streams, *engine.hash_to_scalar(inputs, inputs)]
    elif algorithm == "xor":
        results = [engine.xor(text, text[::-1])]
    elif algorithm != "sm4-gcm":
        run = engine.decrypt_blocks if decrypt else engine.encrypt_blocks
        iv, text = _G[: sm4.iv_length(algorithm)], text[:1360] if algorithm in sm4.PADDED else text
        results = [run(algorithm, key, iv, text)]
    elif decrypt:
        results = [engine.decrypt_gcm(key, n, text + tag, n) for n, tag in _GCM_TAGS.items()]
    else:
        results = [engine.encrypt_gcm(key, nonce, text, nonce) for nonce in _GCM_TAGS]
    digest = hashlib.sha256(b"".join(filter(None, results))).hexdigest()[:24]
    if digest != _DIGESTS[algorithm][decrypt]:
        raise _failure("native", algorithm)
