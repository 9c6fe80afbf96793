"""Encrypting and signing a large file in one pass, against bare SM3."""

import filecmp
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

import sm9
from benchmarks.harness.fresh import CAN_READ_MEMORY, in_fresh_process, status_bytes
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Row, Table, at_least, at_most
from benchmarks.harness.timing import alternate, on_the_wall
from benchmarks.workload import ALICE, BOB, Keys

_MIB = 1 << 20
_LEAST_SHARE, _MOST_GROWTH_MIB = 0.8, 16
_NOTE = (
    "The library reads and writes real files, in a fresh process on the default engine, and takes "
    "turns with SM3 of as many bytes in memory. Both are timed by the wall clock, since the hash "
    "and the cipher run on different threads. Growth is what the process's peak memory gains over "
    "that for a file of an eighth of the size."
)


def _peak_mib() -> float:
    return status_bytes("VmHWM") / _MIB if CAN_READ_MEMORY else 0


def _process(folder: Path, mebibytes: int, rounds: int) -> tuple[list[Row], bool]:
    keys, block = Keys(), secrets.token_bytes(_MIB)
    plain, sealed, copy = (folder / name for name in ("plain", "sealed", "copy"))

    def encrypt() -> None:
        sealed.unlink(
            missing_ok=True
        )  # Overwriting would make some file systems wait for the disk.
        with plain.open("rb") as source, sealed.open("wb") as target:
            sm9.encrypt_stream(keys.public, BOB, source, target, signer=keys.signer)

    def decrypt() -> None:
        copy.unlink(missing_ok=True)
        with sealed.open("rb") as source, copy.open("wb") as target:
            sender = {"sender": ALICE, "sender_public": keys.sign_public}
            sm9.decrypt_stream(keys.bob, source, target, **sender)

    def bare() -> None:
        state = sm9.sm3.new()
        for _ in range(mebibytes):
            state.update(block)

    peaks = []
    for size in mebibytes // 8, mebibytes:
        with plain.open("wb") as file:
            file.writelines(block for _ in range(size))
        encrypt()
        decrypt()
        peaks.append(_peak_mib())
    growth = peaks[1] - peaks[0] if CAN_READ_MEMORY else None
    work = {"Encrypt and sign": encrypt, "Decrypt and verify": decrypt}
    timers = {name: on_the_wall(call) for name, call in {"SM3": bare, **work}.items()}
    times, rows = alternate(timers, rounds, 0.001), []
    for name, call in work.items():
        share = times.ratio("SM3", name)
        rows.append(
            {
                "Operation": name,
                "MB/s": mebibytes * _MIB / times.us(name),
                "SM3, MB/s": mebibytes * _MIB / times.us("SM3"),
                "Share": share,
                "Share target": at_least(share, _LEAST_SHARE) if call is encrypt else None,
                "Growth, MiB": growth,
                "Growth target": at_most(growth, _MOST_GROWTH_MIB),
            }
        )
    return rows, filecmp.cmp(plain, copy, shallow=False)


def measure(run: Run) -> Iterator[Table]:
    mebibytes, rounds = run.size((128, 7), (16, 3))
    with tempfile.TemporaryDirectory() as folder:
        # A first process fills the code cache, as compiling would set the peak.
        in_fresh_process(_process, Path(folder), 8, 0)
        rows, is_same = in_fresh_process(_process, Path(folder), mebibytes, rounds)
    run.agree("a signed envelope", {"the original": True, "the decrypted file": is_same})
    yield Table("A signed envelope", rows, [f"The file has {mebibytes} MiB. {_NOTE}"])
