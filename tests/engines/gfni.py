"""The GFNI level on a CPU without it: the same IR, with functions for its three instructions."""

import contextlib
import functools
import hashlib
import re
from pathlib import Path
from unittest import mock

from sm9.engines import llvm
from sm9.engines.native import bulk, levels
from sm9.engines.native.jit import Linker
from tests.engines.host import BULK_SUPPORTED

REAL = [level for level in levels.BULK_LEVELS if level.instructions.gfni]
# Its cached code depends on this file, so its name does too.
_NAME = f"emulated-gfni-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:4]}"
EMULATED = [
    host._replace(name=_NAME, instructions=real.instructions)
    for real in REAL
    for host in BULK_SUPPORTED
    if host.name == "avx2-aes"
]

_CALL = re.compile(
    r"call (<\d+ x i\d+>) @llvm\.x86\.(vgf2p8affine\w*|pclmulqdq(?=\.512))\.\d+\((.*), i8 (\d+)\)"
)


def _product(type):
    """Multiply bytes in AES's field, a bit of y at a time."""
    lines = [f"%x0 = add {type} %x, zeroinitializer", f"%p0 = xor {type} %x, %x"]
    for i in range(8):
        lines += [
            f"%bit{i} = shl {type} %y, splat (i8 {7 - i})",
            f"%mask{i} = ashr {type} %bit{i}, splat (i8 7)",
            f"%term{i} = and {type} %x{i}, %mask{i}",
            f"%p{i + 1} = xor {type} %p{i}, %term{i}",
            f"%top{i} = ashr {type} %x{i}, splat (i8 7)",
            f"%fold{i} = and {type} %top{i}, splat (i8 27)",
            f"%twice{i} = add {type} %x{i}, %x{i}",
            f"%x{i + 1} = xor {type} %twice{i}, %fold{i}",
        ]
    return [*lines, f"ret {type} %p8"]


def _affine(type, size, constant, invert):
    """Bit i of each result is the parity of x and byte 7 - i of the matrix in y's same word."""
    lines, x = [f"%r0 = add {type} zeroinitializer, splat (i8 {constant})"], "%x"
    if invert:  # x²⁵⁴, by squaring and multiplying.
        for i in range(13):
            other = "%x" if i % 2 else x
            lines.append(f"%power{i} = call {type} @times{size}({type} {x}, {type} {other})")
            x = f"%power{i}"
    for i in range(8):
        picks = ", ".join(f"i32 {at // 8 * 8 + 7 - i}" for at in range(size))
        lines += [
            f"%row{i} = shufflevector {type} %y, {type} %y, <{size} x i32> <{picks}>",
            f"%both{i} = and {type} %row{i}, {x}",
            f"%count{i} = call {type} @llvm.ctpop({type} %both{i})",
            f"%parity{i} = and {type} %count{i}, splat (i8 1)",
            f"%bit{i} = shl {type} %parity{i}, splat (i8 {i})",
            f"%r{i + 1} = xor {type} %r{i}, %bit{i}",
        ]
    return [*lines, f"ret {type} %r8"]


def _carryless(type, halves):
    """Multiply each of four blocks by the instruction for one."""
    block, lines = "<2 x i64>", []
    for i in range(4):
        picks = f"<2 x i32> <i32 {2 * i}, i32 {2 * i + 1}>"
        lines += [f"%{v}{i} = shufflevector {type} %{v}, {type} %{v}, {picks}" for v in "xy"]
        operands = f"{block} %x{i}, {block} %y{i}, i8 {halves}"
        lines.append(f"%p{i} = call {block} @llvm.x86.pclmulqdq({operands})")
    for name, a, b, words in (
        ("low", "p0", "p1", 2),
        ("high", "p2", "p3", 2),
        ("all", "low", "high", 4),
    ):
        part, picks = f"<{words} x i64>", ", ".join(f"i32 {i}" for i in range(2 * words))
        lines.append(
            f"%{name} = shufflevector {part} %{a}, {part} %{b}, <{2 * words} x i32> <{picks}>"
        )
    return [*lines, f"ret {type} %all"]


class _EmulatingLinker(Linker):
    def module(self, routine):
        functions = {}

        def replace(match):
            type, name, operands, constant = match.groups()
            size = int(type[1:].split()[0])
            if name == "pclmulqdq":
                body = _carryless(type, constant)
            else:
                body = _affine(type, size, constant, "inv" in name)
                functions[f"times{size}"] = type, _product(type)
            functions[symbol := f"{name}.{size}.{constant}"] = type, body
            return f"call {type} @{symbol}({operands})"

        texts = [_CALL.sub(replace, routine.module())]
        for symbol, (type, body) in functions.items():
            head = f"define internal {type} @{symbol}({type} %x, {type} %y) nounwind {{"
            texts += [head, *body, "}"]
        return llvm.parse("\n".join(texts), self.machine)


_linker = functools.cache(_EmulatingLinker)


def emulating(level):
    """Within this, a level of `EMULATED` can be compiled and loaded. Others are left alone."""
    if level not in EMULATED:
        return contextlib.nullcontext()
    return mock.patch.object(bulk, "shared_linker", _linker)
