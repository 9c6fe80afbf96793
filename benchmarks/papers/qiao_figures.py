"""The cycle counts of Qiao et al.'s Tables 3 to 7."""

from benchmarks.harness.tables import Ratio, Row
from benchmarks.papers.gains import gain_columns

PRODUCT, ADDITION, DOUBLING = "Field product", "Point addition", "Point doubling"
MULTIPLE, SIGNATURE = "Scalar multiple", "Signature"
_ALL = PRODUCT, ADDITION, DOUBLING, MULTIPLE, SIGNATURE

GMSSL = dict(zip(_ALL, (580, 6938, 5488, 2_297_357, 2_739_607)))
OPENSSL = dict(zip(_ALL, (293, 5717, 4748, 2_119_235, 2_254_923)))
REDUCTION = dict(zip(_ALL, (298, 3864, 3133, 1_303_154, 1_721_517)))
NEON = dict(zip(_ALL[1:], (6502, 5030, 2_127_384, 2_604_049)))
NAF = dict(zip(_ALL[3:], (1_943_209, 2_428_375)))
COMBINED = dict(zip(_ALL, (261, 3493, 2840, 1_052_182, 1_447_182)))

PRODUCTS_IN_LANES = {
    "Curve25519, AVX2": (51, 64),
    "Curve448, AVX2": (110, 130),
    "SM2, AVX2": (65, 81),
    "SM2, NEON": (528, 567),
}
"""Table 4: the cycles of one product, and of two side by side."""


def columns(operation: str, cycles: dict[str, int], gain: Ratio) -> Row:
    """Return the paper's part of a row, beside our gain."""
    return {
        "Operation": operation,
        "Paper before, cycles": GMSSL[operation],
        "Paper after, cycles": cycles[operation],
        **gain_columns(GMSSL[operation] / cycles[operation], gain),
    }
