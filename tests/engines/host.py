"""The levels that this CPU can run, best first."""

from sm9.engines.native import levels

SUPPORTED, BULK_SUPPORTED = levels.supported(levels.LEVELS), levels.supported(levels.BULK_LEVELS)
BEST = SUPPORTED[0]
WITHOUT_AVX512 = [level for level in SUPPORTED if "avx512f" not in level.features]
"""Valgrind can run only these."""
