"""IFMA's backends for a CPU without it: the same IR, with functions for its two instructions."""

import dataclasses
import functools
import hashlib

from sm9.engines.compiler.ir import Routine
from sm9.engines.compiler.limbs.ifma import Ifma
from sm9.engines.compiler.sliced import SlicedTarget
from sm9.engines.native import levels
from tests.engines.host import BEST

_EMULATION = """
%a0 = and <8 x i64> %a, splat (i64 67108863)
%b0 = and <8 x i64> %b, splat (i64 67108863)
%a26 = lshr <8 x i64> %a, splat (i64 26)
%b26 = lshr <8 x i64> %b, splat (i64 26)
%a1 = and <8 x i64> %a26, splat (i64 67108863)
%b1 = and <8 x i64> %b26, splat (i64 67108863)
%p00 = mul <8 x i64> %a0, %b0
%p01 = mul <8 x i64> %a0, %b1
%p10 = mul <8 x i64> %a1, %b0
%p11 = mul <8 x i64> %a1, %b1
%cross = add <8 x i64> %p01, %p10
%raised = shl <8 x i64> %cross, splat (i64 26)
%lower = add <8 x i64> %p00, %raised
%l = and <8 x i64> %lower, splat (i64 4503599627370495)
%carry = lshr <8 x i64> %p00, splat (i64 26)
%middle = add <8 x i64> %cross, %carry
%upper = lshr <8 x i64> %middle, splat (i64 26)
%h = add <8 x i64> %p11, %upper
%sum = add <8 x i64> %total, %{half}
"""
"""Either instruction, from 26-bit halves. Inlined, it would take minutes to compile."""

# Cached code is named by the package's source, which does not cover that function.
_SUFFIX = f"emulated-{hashlib.sha256(_EMULATION.encode()).hexdigest()[:4]}"


def stand_in(half, body=_EMULATION):
    """Return the routine for an instruction. Its body makes %sum from %total, %a and %b."""
    symbol = f"emulated.vpmadd52{half}.uq.512"
    parameters = "<8 x i64> %total, <8 x i64> %a, <8 x i64> %b"
    head = f"<8 x i64> @{symbol}({parameters}) nounwind memory(none)"
    definition = f"define {head} {{\n{body.format(half=half)}\nret <8 x i64> %sum\n}}"
    return Routine(symbol, definition, f"declare {head}", (), frozenset(), 0)


_STAND_INS = {half: stand_in(half) for half in "lh"}


class EmulatedIfma(Ifma):
    def _instruction(self, half):
        routine = _STAND_INS[half]
        self.function._callees[routine.symbol] = routine
        return f"@{routine.symbol}"


SLICED = dataclasses.replace(
    levels.SLICED,
    name=f"sliced-{_SUFFIX}",
    limbs=levels.scalar_backend(BEST).limbs,
    target=functools.partial(SlicedTarget, limbs=EmulatedIfma),
)
LANES = dataclasses.replace(levels.IFMA_LANES, name=f"ifma-{_SUFFIX}", limbs=EmulatedIfma)
