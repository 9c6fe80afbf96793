"""`sm9 serve` on loopback, with the `service` extra. It runs only when named."""

from collections.abc import Iterator

from benchmarks import service_load
from benchmarks.harness.run import Run
from benchmarks.harness.settings import default_engine
from benchmarks.harness.tables import Table
from benchmarks.workload import Keys


def measure(run: Run) -> Iterator[Table]:
    keys, rounds = Keys(), run.size(7, 1)
    with service_load.serving(keys, default_engine()) as server:
        yield service_load.idle(server, keys, 40 * rounds)
        yield service_load.many_identities(server, keys, rounds)
        table, capacity = service_load.throughput(server, keys, rounds)
        yield table
        table, wrong = service_load.overload(server, keys, capacity, run.size(20, 2))
        run.agree("wrong answers under overload", {"none": 0, "the service": wrong})
        yield table
