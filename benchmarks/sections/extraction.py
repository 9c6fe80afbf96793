"""`sm9 extract --ids` on long lists of identities. It runs only when named."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import sm9
from benchmarks.harness.fresh import CAN_READ_MEMORY, NO_MEMORY, in_fresh_process, status_bytes
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Row, Table
from benchmarks.harness.timing import clock
from benchmarks.workload import shared_keys
from sm9.cli import main

_MIB = 1 << 20
_NOTE = (
    "Signing keys with no password, from a list on disk to a JSON Lines file, on all cores. Time "
    "is linear in the count if µs a key holds steady, and memory is flat if the peaks do."
)


def device_name(number: int) -> str:
    return f"device{number}@example.com"


def timed_command(arguments: list[str]) -> tuple[float, int, int]:
    """Run the command, and return its time, its peak memory and the sum of its workers' peaks."""
    seconds, status = clock(lambda: main(arguments, standalone_mode=False))
    if status:
        raise SystemExit(status)
    lists = Path("/proc/self/task").glob("*/children")
    workers = [Path("/proc", pid, "status") for path in lists for pid in path.read_text().split()]
    return seconds, status_bytes("VmHWM"), sum(status_bytes("VmHWM", path) for path in workers)


def _check(run: Run, engine: str, issued: Path, count: int) -> None:
    lines, last = 0, b""
    with issued.open("rb") as file:
        for line in file:
            lines, last = lines + 1, line
    expected = shared_keys().sign_master.extract(device_name(count - 1))
    found = sm9.SignKey.load(json.loads(last)["pem"])
    run.agree("a list of keys", {"single calls": (count, expected), engine: (lines, found)})


def _extract(run: Run, engine: str, count: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        master, names, issued = (Path(folder, name) for name in ("master", "names", "issued"))
        master.write_bytes(shared_keys().sign_master.to_pem())
        with names.open("w") as file:
            file.writelines(device_name(number) + "\n" for number in range(count))
        arguments = ["extract", "--master", master, "--ids", names, "-o", issued, "--no-password"]
        seconds, peak, workers = in_fresh_process(
            timed_command, list(map(str, arguments)), SM9_ENGINE=engine
        )
        _check(run, engine, issued, count)
    return {
        "Engine": engine,
        "Identities": count,
        "Seconds": seconds,
        "µs a key": 1e6 * seconds / count,
        "Peak MiB": peak / _MIB,
        "Worker processes' peak MiB": round(workers / _MIB),
    }


def measure(run: Run) -> Iterator[Table]:
    if not CAN_READ_MEMORY:
        run.skip("`sm9 extract --ids`", NO_MEMORY)
        return
    counts = run.size((30_000, 300_000), (1_000, 10_000))
    rows = [_extract(run, engine, count) for engine in run.engines for count in counts]
    yield Table("Issuing keys for a list", rows, [_NOTE])
