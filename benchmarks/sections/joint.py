"""A joint centre beside an ordinary one. It runs only when named."""

import base64
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import sm9
from benchmarks.harness.fresh import CAN_READ_MEMORY, NO_MEMORY, in_fresh_process
from benchmarks.harness.run import Run
from benchmarks.harness.settings import on_engine
from benchmarks.harness.tables import Row, Table, at_most
from benchmarks.sections.extraction import device_name, timed_command
from benchmarks.sections.wrapping import write_devices

_MASTERS = {"signing": sm9.SignMasterKey, "encryption": sm9.EncryptMasterKey}
_ANSWERING = (
    "`sm9 joint answer` by one member of four beside `sm9 extract --devices`, with no engine "
    "chosen. Each is the best of alternating runs in new processes. Equal peaks mean flat memory."
)
_ASSEMBLING = (
    "`group.assemble` beside `sm9.load_key` of a wrapped key. Both end with the same pairing check."
)


def _answering(run: Run, scheme: str, count: int) -> Row:
    master = _MASTERS[scheme].generate()
    group, (member, *others) = sm9.joint.deal(master, 4)
    with tempfile.TemporaryDirectory() as folder:
        key, share, devices, out = (Path(folder, n) for n in ("master", "member", "table", "out"))
        key.write_bytes(master.to_pem())
        share.write_bytes(member.to_pem())
        name, device = write_devices(devices, count)

        def timed(*command: object) -> tuple[float, int, int]:
            out.unlink(missing_ok=True)
            arguments = *command, "--devices", devices, "-o", out
            return in_fresh_process(timed_command, list(map(str, arguments)))

        rounds = [
            (timed("extract", "--master", key), timed("joint", "answer", "--member", share))
            for _ in range(run.size(3, 1))
        ]
        wrapped, answered = map(min, zip(*rounds))
        (last,) = json.loads(out.read_bytes().splitlines()[-1])["answers"]
    answers = [base64.b64decode(last), *(m.answer(name, device.public_key()) for m in others[:2])]
    found = group.assemble(name, answers, device)
    run.agree("an assembled key", {"the master key": master.extract(name), "the list": found})
    return {
        "Keys": scheme,
        "Devices": count,
        "Extract seconds": wrapped[0],
        "Answer seconds": answered[0],
        "Ratio": answered[0] / wrapped[0],
        "Target": at_most(answered[0] / wrapped[0], 2),
        "Peak MiB": answered[1] / 2**20,
    }


def _assembling(run: Run, engine: str, scheme: str) -> Iterator[Row]:
    master, device = _MASTERS[scheme].generate(), sm9.sm2.PrivateKey.generate()
    (group, members), name, public = sm9.joint.deal(master, 4), device_name(0), master.public_key()
    wrapped = master.extract(name).wrap(device.public_key())
    answers = [member.answer(name, device.public_key()) for member in members]
    calls = {
        "unwrap": lambda: sm9.load_key(wrapped, unwrap=device, master_public=public),
        3: lambda: group.assemble(name, [answers[0], *answers[2:]], device),
        4: lambda: group.assemble(name, answers, device),
    }
    contenders = {label: on_engine(engine, call) for label, call in calls.items()}
    for contender in contenders.values():
        contender.seconds(run.size(50, 1))  # Compile, and build the tables.
    run.agree("an assembled key", {label: call() for label, call in calls.items()})
    timings = run.compare(contenders)
    for count in 3, 4:
        ratio = timings.ratio(count, "unwrap")
        yield {
            "Engine": engine,
            "Keys": scheme,
            "Answers": count,
            "Unwrap ms": timings.ms("unwrap"),
            "Assemble ms": timings.ms(count),
            "Ratio": ratio,
            "Target": at_most(ratio, 3),
        }


def measure(run: Run) -> Iterator[Table]:
    rows = [row for e in run.cpu_engines for s in _MASTERS for row in _assembling(run, e, s)]
    yield Table("Assembling a joint centre's key", rows, [_ASSEMBLING])
    if not CAN_READ_MEMORY:
        run.skip("`sm9 joint answer`", NO_MEMORY)
        return
    counts = run.size((30_000, 100_000), (200,))
    rows = [_answering(run, scheme, count) for scheme in _MASTERS for count in counts]
    yield Table("Answering for a table of devices", rows, [_ANSWERING])
