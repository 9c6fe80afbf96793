"""SM2's field with Qiao et al.'s reduction (Algorithms 3 and 4) in place of Montgomery's."""

from benchmarks.algorithms.qiao import P, column_sums
from sm9.engines.compiler.integers import Integer
from sm9.engines.compiler.ir import Emitter, Place
from sm9.engines.compiler.limbs.base import Limbs


def with_qiao_reduction(words: type, emitter: Emitter, p: int) -> Limbs:
    """Return the limb layer `words`, with the same products but no Montgomery form modulo P."""

    class Qiao(words):
        radix = 1

        def _write_reduction(self, out: Place, wide: Place) -> None:
            c = [Integer.load(emitter, wide.at(4 * i), 32, big_endian=False) for i in range(17)]
            # A lazy sum has a seventeenth word, and 2⁵¹² mod p has only small words.
            columns = list(column_sums(c[:16]))
            for i, factor in enumerate((3, 2, -1, 3, 1, 1, 2, 4)):
                columns[i] += c[16] * factor
            z = sum(column << 32 * i for i, column in enumerate(columns))
            z -= ((z >> 256) + 1) * P
            (z + (z >> 319 & P)).store(out, 256, big_endian=False)

    return (Qiao if p == P else words)(emitter, p)
