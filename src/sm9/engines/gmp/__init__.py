"""The engine that runs everywhere: Python on GMP integers."""

from sm9.engines.gmp.engine import GmpEngine


def create() -> GmpEngine:
    return GmpEngine()
