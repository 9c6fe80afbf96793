"""The known-answer test that each kernel passes before its first use.

A kernel runs on values from the standard's examples, and must agree with the gmp engine, whose
pairing must in turn give the standard's published value. Kernels that write tables are tested
through the kernels that read them.
"""

import functools
from collections.abc import Callable
from typing import Any

from sm9.curves.parameters import G1, G2, Curve
from sm9.engines.compiler import programs
from sm9.engines.compiler.kernels import Program
from sm9.engines.gmp.engine import GmpEngine
from sm9.engines.interface import GT, Base, Space
from sm9.engines.tables import complete
from sm9.errors import EngineError
from sm9.fields.towers import Fq2
from sm9.primitives import hashing

# The signature example's master key, and the first coefficient of its g = e(P1, [ks]P2).
_KS = bytes.fromhex("000130e78459d78545cb54c587e02cf480ce0b66340f319f348a1d5b1f2dc5f4")
_G = bytes.fromhex("4e378fb5561cd0668f906b731ac58fee25738edf09cadc7a29c0abc0177aea6d")
_SCALARS = [_KS, _G]
_HASH_INPUTS = [b"abc", bytes(range(200))]

_reference = GmpEngine()


@functools.cache
def _example(space: Space) -> bytes:
    if isinstance(space, Curve):
        return _reference.multiply(space, [space.generator], [_KS])[0]
    (g,) = _reference.pair(([G1.generator], Base(G2, _example(G2))))
    if not g.startswith(_G):
        raise EngineError("the gmp engine failed its known-answer test")
    return g


def _evaluate(engine: Any, kernel: Any, formula: Any, order: Any, divide: bool) -> bool:
    columns = [_SCALARS[:: (-1) ** i] for i in range(formula.__code__.co_argcount)]
    method = _reference.evaluate_quotient if divide else _reference.evaluate
    return kernel(*columns) == method(formula, order, *columns)


def _add(engine: Any, kernel: Any, space: Space) -> bool:
    left = [_example(space)] * 2
    right = [left[0], *_reference.multiply(space, left[:1], [_G])]
    return kernel(left, right) == _reference.add(space, left, right)


def _negate(engine: Any, kernel: Any, space: Space) -> bool:
    return kernel([_example(space)]) == _reference.negate(space, [_example(space)])


def _multiply(engine: Any, kernel: Any, space: Space) -> bool:
    elements = [_example(space)] * 2
    return kernel(elements, _SCALARS) == _reference.multiply(space, elements, _SCALARS)


def _multiply_fixed(engine: Any, kernel: Any, space: Space, *widths: int) -> bool:
    tables = [complete(engine.build_table(space, _example(space), width)) for width in widths]
    inputs = [x for table in tables for x in (table.data, _SCALARS)]
    terms = [_reference.multiply(space, [_example(space)] * 2, _SCALARS)] * len(widths)
    return kernel(*inputs) == functools.reduce(functools.partial(_reference.add, space), terms)


def _pair(engine: Any, kernel: Any, terms: int, final: bool) -> bool:
    values = kernel(*[[G1.generator], complete(engine.build_lines(_example(G2), 1)).data] * terms)
    if not final:
        values = engine.kernel(programs.final_exponentiation)(values)
    return values == _reference.multiply_public(GT, [_example(GT)], [terms.to_bytes(32, "big")])


def _pair_points(engine: Any, kernel: Any, terms: int, final: bool) -> bool:
    values = kernel(*[[G1.generator], [_example(G2)]] * terms)
    if not final:
        values = engine.kernel(programs.final_exponentiation)(values)
    return values == _reference.multiply_public(GT, [_example(GT)], [terms.to_bytes(32, "big")])


def _g2_membership(engine: Any, kernel: Any) -> bool:
    x = Fq2((1, 0))
    stray = G2.write((x, G2.y_squared(x).square_root()))
    return [any(out) for out in kernel([_example(G2), stray])] == [False, True]


def _final_exponentiation(engine: Any, kernel: Any) -> bool:
    exponent = (G1.p**12 - 1) // GT.order % GT.order
    return kernel([_example(GT)]) == _reference.multiply(
        GT, [_example(GT)], [exponent.to_bytes(32, "big")]
    )


def _membership(engine: Any, kernel: Any) -> bool:
    return [any(out) for out in kernel([_example(GT), _KS * 12])] == [False, True]


def _kdf_blocks(engine: Any, kernel: Any) -> bool:
    blocks = engine.hash_blocks(kernel, _HASH_INPUTS, 2)
    return blocks == b"".join(hashing.kdf(z, 64) for z in _HASH_INPUTS)


def _hash_range(engine: Any, kernel: Any) -> bool:
    expected = _reference.hash_to_scalar(_HASH_INPUTS, [b"", b""])
    return kernel([hashing.kdf(z, 64) for z in _HASH_INPUTS]) == expected


_TESTS: dict[str, Callable[..., bool] | None] = {
    "evaluate": _evaluate,
    "add": _add,
    "negate": _negate,
    "multiply": _multiply,
    "multiply_fixed": _multiply_fixed,
    "pair": _pair,
    "pair_points": _pair_points,
    "g2_membership": _g2_membership,
    "final_exponentiation": _final_exponentiation,
    "membership": _membership,
    "kdf_blocks": _kdf_blocks,
    "hash_range": _hash_range,
    "table_row": None,
    "lines": None,
}


def check(engine: Any, program: Program, kernel: Any) -> None:
    """Raise EngineError if a kernel gives a wrong answer."""
    test = _TESTS[program.make.__name__]
    if test is not None and not test(engine, kernel, *program.settings):
        raise EngineError(
            f"the {engine.name} engine failed its known-answer test in {program.make.__name__}; "
            "use the gmp engine, and report this with your CPU or GPU and llvmlite version"
        )
