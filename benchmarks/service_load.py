"""The command `python -m benchmarks.service_load`: `sm9 serve` against its targets."""

import asyncio
import base64
import collections
import contextlib
import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click

import sm9
from benchmarks.harness import machine, report
from benchmarks.harness.tables import Table, at_least, at_most
from benchmarks.harness.timing import Timer, alternate, clock
from benchmarks.workload import ALICE, BOB, MESSAGE, Keys, stranger
from sm9.engines import ENGINE_NAMES
from sm9.service import limits

HOST = "127.0.0.1"
PATIENCE = 120
OVERLOAD = 10
OVERLOAD_ITEMS = 512
CONNECTIONS = 128
MEASURES = ("idle", "identities", "throughput", "overload")


def write_bytes(data: bytes) -> str:
    return base64.b64encode(data).decode()


@dataclass
class Server:
    pid: int
    port: int
    headers: dict[str, str]

    def connect(self) -> contextlib.closing[http.client.HTTPConnection]:
        return contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=PATIENCE))

    def post(self, connection: http.client.HTTPConnection, route: str, body: bytes) -> bytes:
        connection.request("POST", f"/v1/{route}", body, self.headers)
        response = connection.getresponse()
        if response.status != 200:
            raise click.ClickException(f"{route} answered {response.status}")
        return response.read()

    def megabytes(self) -> float:
        """Return the resident memory of the server's own process."""
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.pid)])) / 1024


@contextlib.contextmanager
def serving(keys: Keys, engine: str | None) -> Iterator[Server]:
    program = [sys.executable, "-m", "sm9"]
    grant = "token", "load", "--tokens=tokens", "--allow=extract-sign,sign,verify,encrypt,decrypt=*"
    command = [*program, "serve", f"--host={HOST}", "--port=0", "--tokens=tokens"]
    command += ["--sign-master=sign", "--encrypt-master=encrypt", "--audit-log=audit"]
    command += [f"--engine={engine}"] if engine else []
    with tempfile.TemporaryDirectory() as folder:
        made = subprocess.run([*program, *grant], cwd=folder, capture_output=True, check=True)
        token = made.stdout.decode().strip()
        Path(folder, "sign").write_bytes(keys.sign_master.to_pem())
        Path(folder, "encrypt").write_bytes(keys.master.to_pem())
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield Server(process.pid, _port(process), {"Authorization": f"Bearer {token}"})
            finally:
                process.kill()


def _port(process: subprocess.Popen) -> int:
    for line in process.stderr:
        if line.startswith("Listening on"):
            return int(line.rpartition(":")[2])
        click.echo(line, err=True, nl=False)
    raise click.ClickException("the server did not start")


def idle(server: Server, keys: Keys, rounds: int) -> Table:
    """Time lone requests and the bare calls in turn."""
    signature, ciphertext = keys.signer.sign(MESSAGE), keys.public.encrypt(BOB, MESSAGE)
    alice = {"identity": ALICE.decode(), "message": write_bytes(MESSAGE)}
    cases = {
        "sign": (alice, lambda: keys.signer.sign(MESSAGE)),
        "verify": (
            {**alice, "signature": write_bytes(signature)},
            lambda: keys.sign_public.verify(ALICE, MESSAGE, signature),
        ),
        "encrypt": (alice, lambda: keys.public.encrypt(ALICE, MESSAGE)),
        "decrypt": (_decrypting(ciphertext), lambda: keys.bob.decrypt(ciphertext)),
        "extract-sign": ({"identity": "alice"}, lambda: keys.sign_master.extract(ALICE).to_pem()),
    }
    rows = []
    for route, (item, call) in cases.items():
        body = json.dumps(item).encode()
        with server.connect() as connection:
            pairs = [
                (clock(call)[0], clock(server.post, connection, route, body)[0])
                for _ in range(rounds)
            ]
        bare, served = (1000 * statistics.median(column) for column in zip(*pairs))
        times = {"Bare (ms)": bare, "Served (ms)": served, "Added (ms)": served - bare}
        rows.append({"Route": route, **times, "Target": at_most(served - bare, 2)})
    notes = [
        f"Medians of {rounds} requests on one connection, with the time of Python's http.client.",
        "Extraction also waits for its audit record to reach the disk.",
    ]
    return Table("An idle request", rows, notes)


def _decrypting(ciphertext: bytes, identity: bytes = BOB) -> dict[str, str]:
    return {"identity": identity.decode(), "ciphertext": write_bytes(ciphertext)}


class Signings:
    """A batch with a message for each identity, as a request and the check of its answer."""

    route = "batch/sign"

    def __init__(self, keys: Keys, identities: list[bytes]) -> None:
        self._public, self._identities = keys.sign_public, identities
        items = [{"identity": i.decode(), "message": write_bytes(MESSAGE)} for i in identities]
        self.body = json.dumps({"items": items}).encode()

    def is_answered_by(self, body: bytes) -> bool:
        signatures = [base64.b64decode(r.get("signature", "")) for r in json.loads(body)["results"]]
        triples = [(i, MESSAGE, s) for i, s in zip(self._identities, signatures, strict=True)]
        return all(sm9.batch.verify(self._public, triples))


class Decryptions:
    """A batch of ciphertexts with distinct messages, as a request and its right answer."""

    route = "batch/decrypt"

    def __init__(self, keys: Keys, identities: list[bytes]) -> None:
        messages = [i.to_bytes(32, "big") for i in range(len(identities))]
        self.ciphertexts = sm9.batch.encrypt(keys.public, zip(identities, messages))
        items = list(map(_decrypting, self.ciphertexts, identities))
        self.body = json.dumps({"items": items}).encode()
        self._answer = {"results": [{"message": write_bytes(message)} for message in messages]}

    def is_answered_by(self, body: bytes) -> bool:
        return json.loads(body) == self._answer


def _served_seconds(server: Server, work: Signings | Decryptions) -> float:
    with server.connect() as connection:
        seconds, answer = clock(server.post, connection, work.route, work.body)
    if not work.is_answered_by(answer):
        raise click.ClickException(f"{work.route} answered wrongly")
    return seconds


def many_identities(server: Server, keys: Keys, rounds: int) -> Table:
    """Time full batches for one identity, and for as many new ones as there are items, in turn."""

    def timer(kind: type[Signings | Decryptions], name: Callable[[], bytes]) -> Timer:
        def once() -> float:
            return _served_seconds(server, kind(keys, [name() for _ in range(limits.BATCH_ITEMS)]))

        return Timer(lambda count: sum(once() for _ in range(count)))

    rows = []
    for route, kind in ("sign", Signings), ("decrypt", Decryptions):
        contenders = {"one": timer(kind, lambda: BOB), "many": timer(kind, stranger)}
        timings = alternate(contenders, rounds, slice_seconds=0.001, limit_seconds=15)
        ratio = timings.ratio("many", "one")
        times = {"One (ms)": timings.ms("one"), "Many (ms)": timings.ms("many")}
        rows.append({"Route": route, **times, "Ratio": ratio, "Target": at_most(ratio, 1.3)})
    note = f"Medians of up to {rounds} batches each, in turn. The many are new in every batch."
    return Table(f"{limits.BATCH_ITEMS:,} identities over one identity", rows, [note])


def throughput(server: Server, keys: Keys, rounds: int) -> tuple[Table, float]:
    """Time full batches through the service and through `sm9.batch` in turn."""
    work, pairs = Decryptions(keys, [BOB] * limits.BATCH_ITEMS), []
    for _ in range(rounds + 1):
        seconds = _served_seconds(server, work)
        pairs.append((clock(sm9.batch.decrypt, keys.bob, work.ciphertexts)[0], seconds))
    bare, served = (limits.BATCH_ITEMS / statistics.median(c) for c in zip(*pairs[1:]))
    rates = {"sm9.batch (items/s)": bare, "Served (items/s)": served, "Ratio": served / bare}
    note = f"Medians of {rounds} batches of {limits.BATCH_ITEMS}, sent one at a time."
    return Table(
        "Batch decryption", [{**rates, "Target": at_least(served / bare, 0.8)}], [note]
    ), served


class Overload:
    """Requests at a fixed rate, whatever the answers, over a bounded set of connections."""

    def __init__(self, server: Server, work: Decryptions, rate: float, seconds: float) -> None:
        self._server, self._work, self._rate, self._seconds = server, work, rate, seconds
        headers = {**server.headers, "Host": HOST, "Content-Length": len(work.body)}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._request = f"POST /v1/batch/decrypt HTTP/1.1\r\n{head}\r\n".encode() + work.body
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        self.counts = collections.Counter(dict.fromkeys(["Right", "429", "Other"], 0))
        self.memory = [server.megabytes()]

    async def _connection(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if self._idle:
            return self._idle.pop()
        return await asyncio.open_connection(HOST, self._server.port)

    async def _exchange(self) -> str:
        reader, writer = await self._connection()
        writer.write(self._request)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        if b"connection: close" in head:
            writer.close()
        else:
            self._idle.append((reader, writer))
        if head.startswith(b"http/1.1 429") and b"retry-after:" in head:
            return "429"
        return "Right" if self._work.is_answered_by(body) else "Other"

    async def _send(self, slots: asyncio.Semaphore) -> None:
        try:
            verdict = await asyncio.wait_for(self._exchange(), PATIENCE)
        except (OSError, EOFError, ValueError, asyncio.TimeoutError):
            verdict = "Other"
        self.counts[verdict] += 1
        slots.release()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(self._seconds / 60)
            self.memory.append(await asyncio.to_thread(self._server.megabytes))

    async def run(self) -> None:
        watcher, slots = asyncio.create_task(self._watch()), asyncio.Semaphore(CONNECTIONS)
        start, requests = time.monotonic(), []
        for number in range(round(self._rate * self._seconds)):
            await asyncio.sleep(start + number / self._rate - time.monotonic())
            await slots.acquire()
            if time.monotonic() > start + self._seconds:
                break
            requests.append(asyncio.create_task(self._send(slots)))
        await asyncio.gather(*requests)
        watcher.cancel()
        self.memory.append(self._server.megabytes())
        for _, writer in self._idle:
            writer.close()


def overload(server: Server, keys: Keys, capacity: float, seconds: float) -> tuple[Table, int]:
    rate = OVERLOAD * capacity / OVERLOAD_ITEMS
    load = Overload(server, Decryptions(keys, [BOB] * OVERLOAD_ITEMS), rate, seconds)
    asyncio.run(load.run())
    half = len(load.memory) // 2
    first, second = max(load.memory[:half]), max(load.memory[half:])
    row = {
        "Offered (× capacity)": load.counts.total() * OVERLOAD_ITEMS / seconds / capacity,
        **load.counts,
        "Peak, first half (MiB)": first,
        "Peak, second half (MiB)": second,
        "Growth": second / first,
        "Target": at_most(second / first, 1.05),
    }
    note = (
        f"Requests of {OVERLOAD_ITEMS} decryptions for {seconds:g} s, from a client on the same "
        "cores. Other counts whatever is neither right nor a 429. Memory is the server process's."
    )
    return Table("Overload", [row], [note]), load.counts["Other"]


def _show(table: Table) -> None:
    click.echo(report.table_markdown(table) + "\n")


@click.command(epilog="Example: python -m benchmarks.service_load --seconds 5 --rounds 3")
@click.option(
    "--seconds",
    type=click.IntRange(1, 600),
    default=60,
    show_default=True,
    help="How long the overload lasts.",
)
@click.option(
    "--rounds",
    type=click.IntRange(1, 100),
    default=15,
    show_default=True,
    help="Batches to time; each idle route gets 40 times as many requests.",
)
@click.option("--engine", type=click.Choice(ENGINE_NAMES), help="By default, the server's choice.")
@click.option(
    "--only",
    type=click.Choice(MEASURES),
    multiple=True,
    help="Take just this measure; repeatable. Overload needs throughput, and takes it too.",
)
def main(seconds: int, rounds: int, engine: str | None, only: tuple[str, ...]) -> None:
    """Start a server on loopback with throwaway keys, measure it, and stop it.

    The exit status is 1 if an answer is wrong. An unmet target does not change it.
    """
    keys, wanted, wrong = Keys(), only or MEASURES, 0
    with serving(keys, engine) as server:
        sm9.use_engine(engine or "auto")
        facts = {**machine.describe(), "Engine": sm9.current_engine()}
        click.echo("".join(f"- {name}: {fact}\n" for name, fact in facts.items()))
        if "idle" in wanted:
            _show(idle(server, keys, 40 * rounds))
        if "identities" in wanted:
            _show(many_identities(server, keys, rounds))
        if "throughput" in wanted or "overload" in wanted:
            table, capacity = throughput(server, keys, rounds)
            _show(table)
        if "overload" in wanted:
            table, wrong = overload(server, keys, capacity, seconds)
            _show(table)
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.service_load")
