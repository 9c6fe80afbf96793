"""The command line on a pseudo-terminal."""

import os
import select
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

import sm9
from sm9.cli.files import job
from tests.cli.support import MESSAGE, SM9, finish, launch, start

fcntl = pytest.importorskip("fcntl")
termios = pytest.importorskip("termios")


class Terminal:
    """A command whose controlling terminal, and by default every stream, is ours."""

    def __init__(self, line, start=start, **streams):
        self._master, slave = os.openpty()
        self.screen = b""
        self.process = start(
            line,
            **{"stdin": slave, "stdout": slave, "stderr": slave, **streams},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(slave, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    def _read(self):
        assert select.select([self._master], [], [], 60)[0], self.screen
        try:
            data = os.read(self._master, 1 << 16)
        except OSError:
            data = b""
        self.screen += data
        return data

    def answer(self, question, text):
        while question not in self.screen:
            assert self._read(), self.screen
        # click 8.1 asks before it turns the echo off, which discards what was typed by then.
        deadline = time.monotonic() + 60
        while question != b"Ctrl-D" and termios.tcgetattr(self._master)[3] & termios.ECHO:
            assert time.monotonic() < deadline, self.screen
            time.sleep(0.01)
        os.write(self._master, text)

    def kill(self, number):
        self.process.send_signal(number)
        # If a signal comes just before Python blocks in a read, its handler waits for that read.
        # So end the read, though not the line, which would answer the prompt.
        if not select.select([self._master], [], [], 3)[0]:
            os.write(self._master, b"x\x04")

    def wait(self):
        while self._read():
            pass
        status = finish(self.process)[0]
        self.echoes = bool(termios.tcgetattr(self._master)[3] & termios.ECHO)
        os.close(self._master)
        assert b"Traceback" not in self.screen
        return status


def test_a_new_password_is_typed_twice_and_unseen():
    terminal = Terminal("setup sign -o k")
    terminal.answer(b"Password for the new key: ", b"hunter2\n")
    terminal.answer(b"confirmation: ", b"hunter2\n")
    assert terminal.wait() == 0
    assert b"hunter2" not in terminal.screen
    assert isinstance(sm9.load_key(Path("k").read_bytes(), "hunter2"), sm9.SignMasterKey)


def test_the_prompt_leaves_piped_data_alone(run):
    with open("m", "rb") as message:
        terminal = Terminal("sign --key locked.pem -o s", stdin=message)
    terminal.answer(b"Password of 'locked.pem': ", "sésame\n".encode())
    assert terminal.wait() == 0
    run("verify --public sign.pub --id alice --signature s m")


def test_two_prompts_in_a_pipeline_take_turns():
    Path("bob").write_bytes(sm9.load_key(Path("bob.pem").read_bytes()).to_pem("hunter2"))
    passwords = {b"'locked.pem': ": "sésame".encode(), b"'bob': ": b"hunter2"}
    program = shlex.join(SM9)
    terminal = Terminal(
        f"{program} encrypt --public enc.pub --id bob --sign locked.pem m | "
        f"{program} decrypt --key bob -o out",
        lambda line, **settings: subprocess.Popen(line, shell=True, **settings),
    )
    terminal.answer(b"': ", b"")
    time.sleep(2)  # The other command reaches its question meanwhile.
    first, second = sorted(passwords, key=lambda question: question not in terminal.screen)
    terminal.answer(first, passwords[first] + b"\n")
    terminal.answer(second, passwords[second] + b"\n")
    assert terminal.wait() == 0 and terminal.echoes
    assert b"\n" in terminal.screen.partition(first)[2].partition(second)[0]
    assert not any(password in terminal.screen for password in passwords.values())
    assert Path("out").read_bytes() == MESSAGE


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGQUIT])
def test_a_kill_at_the_prompt_turns_the_echo_back_on(number):
    previous = signal.signal(number, signal.SIG_DFL)  # A background job inherits SIG_IGN.
    terminal = Terminal("setup sign -o k")
    signal.signal(number, previous)
    terminal.answer(b"new key: ", b"")
    terminal.kill(number)
    assert terminal.wait() == 2 and terminal.echoes


def test_giving_up_at_the_prompt():
    terminal = Terminal("setup sign -o k")
    terminal.answer(b"new key: ", b"\x04")
    assert terminal.wait() == 2
    assert not Path("k").exists()


def test_typed_input_ends_at_one_ctrl_d():
    terminal = Terminal("sm3")
    terminal.answer(b"Ctrl-D", b"abc\n\x04")
    assert terminal.wait() == 0
    assert sm9.sm3.new(b"abc\n").hexdigest().encode() in terminal.screen


@pytest.mark.parametrize(
    "line",
    [
        "sign --key locked.pem",
        "sign --key alice.pem m -o /dev/tty",
        "sign --key alice.pem m -o -",
        "encrypt --public enc.pub --id bob",
        "convert sign.pub --format der",
        "decrypt --key bob.pem c",
        "decrypt --key bob.pem latin",
    ],
)
def test_no_binary_reaches_a_terminal(run, line):
    run("encrypt --public enc.pub --id bob -o c", input=b"text \x1b[2J")
    run("encrypt --public enc.pub --id bob -o latin", input=b"caf\xe9 noir")
    terminal = Terminal(line)
    assert terminal.wait() == 2
    assert terminal.screen.startswith(b"Error: the output is binary")


@pytest.mark.parametrize(
    ("line", "name", "check"),
    [
        ("sign --key alice.pem m", "m.sig", "verify --public sign.pub --id alice m"),
        ("sm2 sign --key carol.pem m", "m.sig", "sm2 verify --public carol.pub m"),
        ("encrypt --public enc.pub --id bob m", "m.sm9", "decrypt --key bob.pem m.sm9"),
        ("sm2 encrypt --public carol.pub m", "m.sm9", "sm2 decrypt --key carol.pem m.sm9"),
    ],
)
def test_binary_for_a_terminal_goes_beside_its_file(run, monkeypatch, line, name, check):
    assert run(line).stdout_bytes and not os.path.exists(name)
    monkeypatch.setattr(job, "is_terminal", lambda _: True)
    assert run(line, 0, f"Wrote '{name}'.").stdout_bytes == b""
    first = Path(name).read_bytes()
    run(line, 2, "replace it with --force")
    assert Path(name).read_bytes() == first
    run(f"{line} --force")
    assert Path(name).read_bytes() != first
    run(check)
    os.replace("eve.pem", name)
    run(f"{line} --force", 2, "refusing to overwrite")
    os.remove(name)
    os.symlink("elsewhere", name)
    run(f"{line} --force", 2, "not a regular file")


def test_a_real_terminal_is_told_the_name_and_standard_input_has_none():
    terminal = Terminal("sign --key alice.pem m")
    assert (terminal.wait(), terminal.screen) == (0, b"Wrote 'm.sig'.\r\n")
    os.symlink("/dev/stdin", "link")
    with open("m", "rb") as message:
        assert Terminal("sign --key alice.pem link", stdin=message).wait() == 2


def test_verify_says_which_signature_it_looked_for(run):
    run("verify --public sign.pub --id alice m", 2, "there is no 'm.sig'")
    run("verify --public sign.pub --id alice lost", 2, "'lost': No such file")
    run("verify --public sign.pub --id alice", 2, "name the signature with --signature")


def type_in(terminal, *turns):
    """Answer each question in turn, and return the exit status."""
    for question, answer in turns:
        terminal.answer(question, answer.encode() + b"\n")
        terminal.screen = b""
    return terminal.wait()


@pytest.mark.parametrize(("last", "status"), [("sésame", 0), ("wrong", 2)])
def test_a_wrong_password_is_asked_for_three_times(last, status):
    turns = [(b"Password of 'locked.pem': ", answer) for answer in ("a", "b", last)]
    assert type_in(Terminal("sign --key locked.pem m -o s"), *turns) == status


def test_the_password_of_the_master_key_is_refused_before_it_is_confirmed(run, monkeypatch):
    monkeypatch.setenv("SM9_PASSWORD", "master")
    run("setup sign -o k")
    turns = [(b"new key: ", "master"), (b"new key: ", "own"), (b"confirmation: ", "own")]
    assert type_in(Terminal("extract --master k --id a -o a"), *turns) == 0
    assert sm9.load_key(Path("a").read_bytes(), "own").identity == b"a"


def test_a_share_s_holder_is_asked_again_before_the_next_holder(run, monkeypatch):
    monkeypatch.setenv("SM9_PASSWORD", "master")
    run("setup sign -o k")
    a, b, again = b"'a': ", b"'b': ", b"confirmation: "
    terminal = Terminal("split --master k --threshold 2 --share a --share b")
    assert type_in(terminal, (a, "master"), (a, "1"), (again, "1"), (b, "2"), (again, "2")) == 0
    assert type_in(Terminal("combine a b --check"), (a, "2"), (a, "1"), (b, "2")) == 0


def test_text_does_and_short_work_shows_no_bar(run):
    run("encrypt --public enc.pub --id bob m -o c")
    terminal = Terminal("decrypt --key bob.pem c")
    assert terminal.wait() == 0
    assert terminal.screen == MESSAGE.replace(b"\n", b"\r\n")


def test_a_file_name_stays_text():
    Path("a\x1b[2J").touch()
    terminal = Terminal("sm3 'a\x1b[2J' 'b\x1b[2J'")
    assert terminal.wait() == 2
    assert terminal.screen.count(b"\\x1b[2J") == 2
    assert b"\x1b" not in terminal.screen


def test_long_work_shows_a_bar():
    terminal = Terminal("encrypt --public enc.pub --id bob -o c", stdin=subprocess.PIPE)
    terminal.process.stdin.write(bytes(1 << 20))
    time.sleep(0.4)
    terminal.process.stdin.write(bytes(1 << 20))
    terminal.process.stdin.close()
    terminal.process.stdin = None
    assert terminal.wait() == 0
    assert b"Encrypting  [" in terminal.screen


def test_each_holder_types_the_password_of_a_share():
    terminal = Terminal("split --master enc.pem --threshold 2 --share a --share b --ask-passwords")
    for question, answer in [
        (b"'a', or nothing for none: ", b"hunter2\n"),
        (b"'b', or nothing for none: ", b"\n"),
    ]:
        terminal.answer(question, answer)
        terminal.screen = b""
        terminal.answer(b"confirmation: ", answer)
    assert terminal.wait() == 0
    terminal = Terminal("combine b a --check --public enc.pub")
    terminal.answer(b"Password of 'a': ", b"hunter2\n")
    assert terminal.wait() == 0


def test_a_first_compile_is_announced_once_and_only_on_a_terminal(monkeypatch, folder):
    pytest.importorskip("llvmlite")
    monkeypatch.setenv("SM9_ENGINE", "native")
    monkeypatch.setenv("SM9_CACHE_DIR", str(folder / "cache"))
    for name, times in ("first", 1), ("second", 0):
        terminal = Terminal(f"sm2 setup --no-password -o {name}", launch)
        assert terminal.wait() == 0
        assert terminal.screen.count(b"Compiling") == times
    status, _, errors = finish(launch("sm2 sign --key first m -o s"))
    assert (status, errors) == (0, "")


def test_the_shares_of_a_protected_key_are_asked_a_password_each(monkeypatch):
    monkeypatch.setenv("SM9_PASSWORD", "the master key's")
    terminal = Terminal("setup sign -o k --threshold 2 --share a --share b")
    for name in b"a", b"b":
        terminal.answer(b"Password for '%b'" % name, name + b"\n")
        terminal.screen = b""
        terminal.answer(b"Repeat", name + b"\n")
    assert terminal.wait() == 0
    shares = [Path(name).read_bytes() for name in "ab"]
    assert all(sm9.formats.keyfiles.shares.read(share).is_encrypted for share in shares)
    restored = sm9.combine(shares, passwords=["a", "b"])
    assert restored == sm9.load_key(Path("k").read_bytes(), "the master key's")


def test_many_files_show_a_bar_and_failures_on_lines_of_their_own(run, monkeypatch):
    monkeypatch.setattr("sm9.cli.terminal._DELAY_SECONDS", 0)
    monkeypatch.setattr("sm9.cli.files.each._BATCH_FILES", 2)
    Path("d").mkdir()
    run("encrypt --public enc.pub --id bob m -o c")
    for number in range(4):
        Path(f"d/{number}.sm9").write_bytes(Path("c").read_bytes())
    Path("d/z.sm9").write_bytes(b"junk")
    terminal = Terminal("decrypt --key bob.pem --each d")
    assert terminal.wait() == 1
    before, _, after = terminal.screen.partition(b" \r'd/z.sm9': ")
    assert b"Decrypting  [" in before and b"1 of 5 files failed" in after


def test_armour_may_go_to_a_terminal():
    terminal = Terminal("encrypt --public enc.pub --id bob --armor m")
    assert terminal.wait() == 0
    assert terminal.screen.endswith(b"-----END SM9 ENVELOPE-----\r\n")
