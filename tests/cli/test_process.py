"""What only a real process shows: imports, signals, full disks, pipes and memory."""

import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

import sm9
from sm9.centre import checked_list
from tests.cli.support import MESSAGE, finish, launch, posix, start

ENCRYPT = "encrypt --public enc.pub --id bob"
NEVER = {
    "sm9.cli.files.each",
    "sm9.cli.files.folders",
    "sm9.cli.commands.demo",
    "sm9.cli.commands.serve",
    "llvmlite",
    "sm9.centre",
    "sm9.joint",
    "sm9.service",
    "sm9.trace",
}
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full or /proc")


def observed(lines, report, before=""):
    """Run commands in one new process, and return what the expression `report` gives after each."""
    script = (
        f"import sys\n{before}\nfrom sm9.cli import main\n"
        "for line in sys.argv[1:]:\n"
        "    assert not main(line.split(), standalone_mode=False)\n"
        f"    print('observed', {report})"
    )
    command = [sys.executable, "-c", script, *lines]
    output = subprocess.check_output(command, env={**os.environ, "SM9_ENGINE": "gmp"}, text=True)
    return [line.split()[1:] for line in output.splitlines() if line.startswith("observed")]


def test_a_one_shot_command_builds_no_table_and_imports_no_extra():
    lines = [
        "--help",
        "sm3 m",
        "sign --key alice.pem m -o s",
        "verify --public sign.pub --id alice --signature s m",
        f"{ENCRYPT} m -o c",
        "decrypt --key bob.pem c -o out",
        "sm2 sign --key carol.pem m -o out",
        "extract --master sign.pem --id a --no-password -o k",
    ]
    spy = (
        "from sm9 import engines\n"
        "engine, built = engines.load_engine('gmp'), []\n"
        "build = engine.build_table\n"
        "engine.build_table = lambda *a: built.append(a) or build(*a)"
    )
    reports = observed(lines, "*sys.modules, len(built)", spy)
    for line, (*modules, built) in zip(lines, reports, strict=True):
        needed = {"sm9.centre"} if line.startswith("extract") else set()
        assert (NEVER & set(modules), built) == (needed, "0"), line


def test_standard_input_that_is_a_used_up_file_is_not_signed_as_empty():
    with open("m", "rb") as file:
        assert finish(start("sign --key alice.pem -o first", stdin=file))[0] == 0
        status, _, errors = finish(start("sign --key alice.pem -o second", stdin=file))
    assert status == 2 and "stands at its end" in errors


def test_a_pipeline():
    message = os.urandom(300_000) + b"\r\n\x1a"
    status, envelope, errors = finish(launch(ENCRYPT), message)
    assert (status, errors) == (0, "")
    assert finish(start("decrypt --key bob.pem"), envelope) == (0, message, "")


@posix
def test_a_closed_pipe_ends_quietly():
    process = launch(ENCRYPT)
    process.stdout.close()
    assert finish(process, MESSAGE)[::2] == (2, "")


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interruption_leaves_nothing(name):
    number, before = getattr(signal, name), set(os.listdir())
    process = start(f"{ENCRYPT} -o m", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    process.stdin.write(bytes(1 << 20))  # More than a pipe holds, so the work has begun.
    process.send_signal(number)
    assert finish(process)[::2] == (2, "Error: interrupted\n")
    assert set(os.listdir()) == before
    assert Path("m").read_bytes() == MESSAGE


@linux
def test_even_kill_9_leaves_no_plaintext(run):
    envelope = run(ENCRYPT, input=bytes(4 << 20)).stdout_bytes
    before = set(os.listdir())
    process = start("decrypt --key bob.pem -o plain")
    process.stdin.write(envelope[:-1])
    process.kill()
    finish(process)
    assert set(os.listdir()) == before


@posix
@pytest.mark.parametrize("name", ["/dev/stdin", "/dev/fd/0", "link"])
@pytest.mark.parametrize(
    ("line", "first"),
    [
        ("sign --key locked.pem -o out --password-file {}", "password"),
        ("sign -o out --key {}", "alice.pem"),
        ("encrypt --public enc.pub -o out --ids {}", "m"),
        ("sm3 - {}", "m"),
    ],
)
def test_standard_input_is_used_once_under_any_name(line, first, name):
    os.symlink("/dev/stdin", "link")
    Path("password").write_text("sésame\n", "utf-8")
    status, _, errors = finish(start(line.format(name)), Path(first).read_bytes() + MESSAGE)
    assert status == 2 and "standard input can stand for only one file" in errors
    assert not Path("out").exists()


@posix
def test_a_redirected_password_is_not_also_the_message():
    with open("m", "rb") as file:
        process = start("sign --key locked.pem --password-file /dev/stdin -o out", stdin=file)
    assert "only one file" in finish(process)[2]


@posix
def test_one_use_of_standard_input_by_name_works(run):
    line = "sign --key locked.pem --password-file /dev/stdin m -o s"
    assert finish(start(line), "sésame\n".encode())[0] == 0
    run("verify --public sign.pub --id alice --signature s m")


@posix
def test_a_named_pipe_is_used_once(run):
    os.mkfifo("pipe")
    run("sign --key locked.pem --password-file pipe ./pipe", 2, "the pipe 'pipe' can stand for")


def test_a_list_of_sums_on_standard_input_cannot_name_it(run):
    run("sm3 -c", 2, "only one file", input=run("sm3", input=b"").stdout_bytes)


@posix
@pytest.mark.parametrize("line", [f"{ENCRYPT} -o m", "setup sign --no-password -o k --public p"])
def test_a_failed_write_leaves_nothing(line):
    import resource

    before = set(os.listdir())
    process = start(line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)))
    assert finish(process, bytes(1000))[::2] == (2, "Error: File too large\n")
    assert set(os.listdir()) == before
    assert Path("m").read_bytes() == MESSAGE


@posix
@pytest.mark.parametrize("line", ["sign --key alice.pem m", "sm3 m"])
def test_a_short_write_to_unbuffered_output_is_an_error(line):
    import resource

    with open("out", "wb") as output:
        process = launch(
            line,
            stdout=output,
            env={**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
        )
    assert finish(process)[::2] == (2, "Error: File too large\n")


@posix
def test_pipes_left_non_blocking_lose_nothing(run):
    (their_input, ours), (results, their_output) = os.pipe(), os.pipe()
    for descriptor in their_input, their_output:
        os.set_blocking(descriptor, False)
    process = start(ENCRYPT, stdin=their_input, stdout=their_output)
    os.close(their_output)
    with open(results, "rb") as output:
        with open(ours, "wb", buffering=0) as source:
            source.write(b"before, ")
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(2)
            source.write(b"after")
        envelope = output.read()
    assert finish(process)[::2] == (0, "")
    assert not os.get_blocking(their_input)
    os.close(their_input)
    assert run("decrypt --key bob.pem", input=envelope).stdout_bytes == b"before, after"


@posix
@pytest.mark.parametrize(("key", "mode"), [("bob.pem --no-password", 0o600), ("enc.pub", 0o644)])
def test_a_redirected_private_key_is_for_its_owner(key, mode):
    with open("out", "wb") as output:
        os.chmod("out", 0o644)
        assert finish(start(f"convert {key}", stdout=output))[0] == 0
    assert os.stat("out").st_mode & 0o777 == mode


@linux
@pytest.mark.parametrize("line", ["sign --key alice.pem m", "sm3 m"])
def test_a_full_standard_output(line):
    with open("/dev/full", "wb") as full:
        status, _, errors = finish(launch(line, stdout=full))
    assert status == 2
    assert errors == "Error: No space left on device; free some space or write elsewhere\n"


@posix
def test_redirections_cannot_feed_a_file_to_itself():
    with open("m", "ab") as output:
        assert "redirected to an input" in finish(start(f"{ENCRYPT} m", stdout=output))[2]
    with open("m", "rb") as source:
        assert "also an input" in finish(start(f"{ENCRYPT} -o m", stdin=source))[2]
    assert Path("m").read_bytes() == MESSAGE


def test_an_output_encoding_that_lacks_the_identity(run):
    run("encrypt --public enc.pub --id 张三 m -o c")
    process = launch("inspect c", env={**os.environ, "PYTHONIOENCODING": "latin-1"})
    assert b"\\u5f20\\u4e09" in finish(process)[1]


@linux
def test_sums_of_names_outside_the_locale(run):
    Path("报告").touch()
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = finish(launch("sm3 -c", env=ascii_only), run("sm3 报告").stdout_bytes)
    assert result == (0, "报告: OK\n".encode(), "")


@linux
def test_memory_does_not_grow_with_the_file():
    with open("big", "wb") as file:
        file.truncate(32 << 20)
    lines = [
        "sign --key alice.pem {} -o s",
        "verify --public sign.pub --id alice --signature s {}",
        ENCRYPT + " {} -o c",
        "decrypt --key bob.pem c -o {}",
    ]
    peak = "open('/proc/self/status').read().split('VmHWM:')[1].split()[0]"
    reports = observed([line.format(name) for name in ("m", "big") for line in lines], peak)
    small, large = (int(reports[place][0]) << 10 for place in (3, 7))
    assert large < min(small + (16 << 20), 100 << 20)
    for name in ("big", "c"):
        os.remove(name)


def test_memory_does_not_grow_with_a_table_of_devices(run, monkeypatch):
    """Python's own peak is counted, in small chunks, so that a few rows are enough to show it."""
    pytest.importorskip("llvmlite")
    for name, value in ("_FIRST_CHUNK", 64), ("_CHUNK", 64), ("_IN_MEMORY_BYTES", 1):
        monkeypatch.setattr(checked_list, name, value)
    points = [sm9.sm2.PrivateKey.generate().public_key().to_bytes().hex() for _ in range(640)]
    peaks = []
    for count in (640, 128, 640):  # The first run loads the code.
        rows = (f"{number:01000},{points[number]}\n" for number in range(count))
        Path("table").write_text("identity,public_key\n" + "".join(rows))
        if peaks:
            tracemalloc.start()
        try:
            run(f"extract --engine native --master sign.pem --devices table -o keys{len(peaks)}")
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[2] - peaks[1] < 512 * 1000 / 2
