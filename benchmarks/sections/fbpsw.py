"""FBPSW, the fixed-block parallel sliding window for SM2: Tables 1 to 3."""

from collections.abc import Iterator

from benchmarks.harness.fresh import CAN_READ_MEMORY, NO_MEMORY
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Table
from benchmarks.papers import fbpsw_parallel, fbpsw_serial


def measure(run: Run) -> Iterator[Table]:
    yield fbpsw_serial.table_1(run)
    yield fbpsw_parallel.table_2(run)
    if CAN_READ_MEMORY:
        yield fbpsw_parallel.table_3()
    else:
        run.skip("FBPSW's Table 3", NO_MEMORY)
