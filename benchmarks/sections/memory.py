"""What `precompute()` costs each kind of key, in time and resident memory."""

from collections.abc import Iterator

from benchmarks.harness.fresh import CAN_READ_MEMORY, NO_MEMORY, held_bytes, in_fresh_process
from benchmarks.harness.run import Run
from benchmarks.harness.settings import choose
from benchmarks.harness.tables import Row, Table, at_most
from benchmarks.harness.timing import cpu_seconds
from benchmarks.workload import Keys

_KEY_LIMIT_MB = 32
_KINDS = {
    "`SignKey`": "signer",
    "`EncryptKey`": "bob",
    "`SignMasterPublicKey`": "sign_public",
    "`EncryptMasterPublicKey`": "public",
    "`SignMasterKey`": "sign_master",
    "`sm2.PublicKey`": "sm2_public",
    "`sm2.PrivateKey`": "sm2_key",
}
_NOTE = (
    "Memory is the growth of the resident set. The first key of a process also pays for the "
    "generators' tables, which all keys share; the next key is of another centre."
)


def _cost(keys: Keys, kind: str) -> tuple[float, float]:
    before = held_bytes()
    seconds = cpu_seconds(getattr(keys, _KINDS[kind]).precompute)
    return 1000 * seconds, (held_bytes() - before) / 1e6


def _columns(engine: str, kind: str) -> Row:
    if engine != "gmp":
        _cost(Keys(), kind)  # Loads the kernels, so that their code is not counted.
    first, second = Keys(), Keys()
    (ms, megabytes), (_, further) = _cost(first, kind), _cost(second, kind)
    return {
        f"{engine} ms": ms,
        f"{engine} MB": megabytes,
        f"{engine} MB, next key": further,
        f"{engine} target": at_most(further, _KEY_LIMIT_MB),
    }


def _all_columns(engine: str, kinds: list[str]) -> list[Row]:
    choose(engine)
    return [_columns(engine, kind) for kind in kinds]


def measure(run: Run) -> Iterator[Table]:
    if not CAN_READ_MEMORY:
        run.skip("the memory of precomputed keys", NO_MEMORY)
        return
    kinds = list(_KINDS)[: run.size(None, 1)]
    rows: list[Row] = [{"Key": kind} for kind in kinds]
    for engine in run.cpu_engines:
        for row, columns in zip(rows, in_fresh_process(_all_columns, engine, kinds)):
            row |= columns
    yield Table("Precomputed keys", rows, [_NOTE])
