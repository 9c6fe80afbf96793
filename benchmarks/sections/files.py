"""Signing and encrypting a large file, against the bare hash and cipher, and beside age."""

import secrets
import statistics
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import sm9
from benchmarks.harness.fresh import CAN_READ_MEMORY, in_fresh_process, status_bytes
from benchmarks.harness.run import Run
from benchmarks.harness.tables import Ratio, Row, Table, at_least, at_most
from benchmarks.harness.timing import Timer, alternate, clock, on_the_wall
from benchmarks.peers.absence import Absent, output_of
from benchmarks.workload import ALICE, BOB, Keys

_MIB = 1 << 20
_BLOCK_BYTES = 1 << 16
_SLICE_BYTES = 8 * _MIB
_BARE_BLOCKS = 64
# The cipher's thread may finish this much while the clock is stopped, so it is not counted.
_UNTIMED_BYTES = {"SM3": 0, "SM4-GCM": 2 * _BLOCK_BYTES}
_LEAST_SHARE, _PEAK_LIMIT_MIB = 0.8, 100
_NOTE = (
    "The library reads and writes real files, in a fresh process on the default engine. After "
    "every 8 MiB its clock stops while the bare primitive takes 4 MiB from memory. The peak is "
    "that of the whole process so far. The cipher runs on a second thread, beside the files' "
    "reads and writes. The bare cipher is `sm4.encrypt`, whose GCM costs the same both ways."
)
_COMMANDS_NOTE = (
    "Whole commands on the same file, by the wall clock, with their start and with the code cache "
    "filled. age's cipher is ChaCha20-Poly1305."
)


class _Interleaved:
    """A file that times its reader, and between slices times a bare primitive."""

    def __init__(self, file: BinaryIO, bare: Callable[[bytes], Any], untimed: int) -> None:
        block = secrets.token_bytes(_BLOCK_BYTES)
        self._file, self._untimed = file, untimed
        self._bare = on_the_wall(lambda: bare(block))
        self._count, self._start = 0, time.perf_counter()
        self.rates: list[tuple[float, float]] = []

    def read(self, size: int = -1) -> bytes:
        if self._count >= _SLICE_BYTES:
            ours = (self._count - self._untimed) / (time.perf_counter() - self._start)
            bare = _BARE_BLOCKS * _BLOCK_BYTES / self._bare.seconds(_BARE_BLOCKS)
            self.rates.append((ours, bare))
            self._count, self._start = 0, time.perf_counter()
        data = self._file.read(size)
        self._count += len(data)
        return data


def _encrypt_bare(block: bytes) -> bytes:
    return sm9.sm4.encrypt(bytes(16), block, iv=bytes(12))


def _row(name: str, primitive: str, source: _Interleaved) -> Row:
    ours, bare = map(statistics.median, zip(*source.rates))
    share = Ratio.of([a / b for a, b in source.rates])
    peak = status_bytes("VmHWM") / _MIB if CAN_READ_MEMORY else None
    return {
        "Operation": name,
        "MB/s": ours / 1e6,
        "Primitive": primitive,
        "Bare MB/s": bare / 1e6,
        "Share": share,
        "Share target": at_least(share, _LEAST_SHARE),
        "Peak MiB": peak,
        "Peak target": at_most(peak, _PEAK_LIMIT_MIB),
    }


def _checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while block := file.read(_MIB):
            total = zlib.crc32(block, total)
    return total


def _process(folder: Path, mebibytes: int) -> tuple[list[Row], dict[str, int]]:
    keys, rows, plain, sealed = Keys(), [], folder / "plain", folder / "sealed"
    with plain.open("wb") as file:
        file.writelines(secrets.token_bytes(_MIB) for _ in range(mebibytes))
    original = _checksum(plain)

    def timed(name: str, path: Path, primitive: str, bare: Any, call: Callable[[Any], Any]) -> Any:
        with path.open("rb") as file:
            source = _Interleaved(file, bare, _UNTIMED_BYTES[primitive])
            result = call(source)
        rows.append(_row(name, primitive, source))
        return result

    hashing = plain, "SM3", sm9.sm3.new().update
    signature = timed("Sign", *hashing, keys.signer.sign)
    timed("Verify", *hashing, lambda source: keys.sign_public.verify(ALICE, source, signature))
    with sealed.open("wb") as target:
        sealing = plain, "SM4-GCM", _encrypt_bare
        timed("Encrypt", *sealing, lambda file: sm9.encrypt_stream(keys.public, BOB, file, target))
    with plain.open("wb") as target:
        opening = sealed, "SM4-GCM", _encrypt_bare
        timed("Decrypt", *opening, lambda file: sm9.decrypt_stream(keys.bob, file, target))
    return rows, {"the original": original, "the decrypted file": _checksum(plain)}


def _command(output: Path, *words: object) -> Timer:
    """Time a command that makes a new file, by the wall clock."""

    def once() -> float:
        output.unlink(missing_ok=True)
        return clock(output_of, *map(str, (*words[:-1], "-o", output, words[-1])))[0]

    return Timer(lambda count: sum(once() for _ in range(count)))


def _beside_age(run: Run, folder: Path) -> Table:
    keys, plain, opened = Keys(), folder / "plain", folder / "opened"
    key, public, age_key = (folder / name for name in ("bob.pem", "public.pem", "age.key"))
    key.write_bytes(keys.bob.to_pem())
    public.write_bytes(keys.public.to_pem())
    ours, sealed, theirs = (sys.executable, "-m", "sm9"), folder / "sealed", folder / "sealed.age"
    recipient = "--public", public, "--id", BOB.decode()
    encrypting = {"sm9": _command(sealed, *ours, "encrypt", *recipient, plain)}
    decrypting = {"sm9": _command(opened, *ours, "decrypt", "--key", key, sealed)}
    notes = [_COMMANDS_NOTE]
    try:
        output_of("age-keygen", "-o", str(age_key))
        notes.append(f"age is version {output_of('age', '--version').strip()}.")
        encrypting["age"] = _command(theirs, "age", "-e", "-i", age_key, plain)
        decrypting["age"] = _command(folder / "opened by age", "age", "-d", "-i", age_key, theirs)
    except Absent as reason:
        run.skip("age", reason)
    rows: list[Row] = []
    for label, commands in ("Encrypt", encrypting), ("Decrypt", decrypting):
        timings, size = alternate(commands, run.size(7, 1), 1e-3), plain.stat().st_size
        rates = {f"{name} MB/s": size / timings.us(name) for name in commands}
        rows.append({"Command": label, **rates, "sm9 ÷ age": timings.ratio("sm9", "age")})
    run.agree("the commands", {"the original": _checksum(plain), "decrypted": _checksum(opened)})
    return Table("Beside age", rows, notes)


def measure(run: Run) -> Iterator[Table]:
    mebibytes = run.size(512, 17)
    with tempfile.TemporaryDirectory() as folder:
        rows, checksums = in_fresh_process(_process, Path(folder), mebibytes)
        run.agree("file encryption", checksums)
        yield Table("A large file", rows, [f"The file has {mebibytes} MiB. {_NOTE}"])
        yield _beside_age(run, Path(folder))
