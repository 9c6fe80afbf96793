"""The default engine: Python on GMP integers."""

from sm9.engines.gmp.engine import GmpEngine


def create() -> GmpEngine:
    return GmpEngine()
