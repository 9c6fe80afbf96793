"""`sm9 extract` on long lists of identities and tables of devices. It runs only when named."""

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
_WRAPPING_NOTE = (
    "`--devices`, with a new SM2 public key in hex on each row, beside `--ids --no-password`, with "
    "no engine chosen. Each is the best of alternating runs in new processes. The target is 3."
)


def _identity(number: int) -> str:
    return f"device{number}@example.com"


def _command(arguments: list[str]) -> tuple[float, int, int]:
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
    expected = shared_keys().sign_master.extract(_identity(count - 1))
    found = sm9.SignKey.load(json.loads(last)["pem"])
    run.agree("a list of keys", {"single calls": (count, expected), engine: (lines, found)})


def _extract(run: Run, engine: str, count: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        master, names, issued = (Path(folder, name) for name in ("master", "names", "issued"))
        master.write_bytes(shared_keys().sign_master.to_pem())
        with names.open("w") as file:
            file.writelines(_identity(number) + "\n" for number in range(count))
        arguments = ["extract", "--master", master, "--ids", names, "-o", issued, "--no-password"]
        seconds, peak, workers = in_fresh_process(
            _command, list(map(str, arguments)), SM9_ENGINE=engine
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


def _wrap(run: Run, scheme: str, count: int) -> Row:
    master = (sm9.SignMasterKey if scheme == "signing" else sm9.EncryptMasterKey).generate()
    with tempfile.TemporaryDirectory() as folder:
        key, ids, devices, issued = (Path(folder, n) for n in ("key", "ids", "devices", "issued"))
        key.write_bytes(master.to_pem())
        with ids.open("w") as names, devices.open("w") as table:
            table.write("identity,public_key\n")
            for name in map(_identity, range(count)):
                device = sm9.sm2.PrivateKey.generate()
                names.write(name + "\n")
                table.write(f"{name},{device.public_key().to_bytes().hex()}\n")

        def extract(source: Path) -> tuple[float, int, int]:
            issued.unlink(missing_ok=True)
            arguments = ["extract", "--master", key, f"--{source.name}", source, "-o", issued]
            return in_fresh_process(_command, [*map(str, arguments), "--no-password"])

        rounds = [(extract(ids), extract(devices)) for _ in range(run.size(3, 1))]
        plain, wrapped = map(min, zip(*rounds))
        last = json.loads(issued.read_bytes().splitlines()[-1])["pem"]
    found = sm9.load_key(last, unwrap=device)
    run.agree("a wrapped key", {"a single call": master.extract(name), "the list": found})
    return {
        "Keys": scheme,
        "Devices": count,
        "Plain seconds": plain[0],
        "Wrapped seconds": wrapped[0],
        "Ratio": wrapped[0] / plain[0],
        "Peak MiB": wrapped[1] / _MIB,
    }


def measure(run: Run) -> Iterator[Table]:
    if not CAN_READ_MEMORY:
        run.skip("`sm9 extract --ids`", NO_MEMORY)
        return
    counts = run.size((50_000, 500_000), (1_000, 10_000))
    rows = [_extract(run, engine, count) for engine in run.engines for count in counts]
    yield Table("Issuing keys for a list", rows, [_NOTE])
    rows = [_wrap(run, scheme, run.size(100_000, 500)) for scheme in ("signing", "encryption")]
    yield Table("Wrapping keys for a table of devices", rows, [_WRAPPING_NOTE])
