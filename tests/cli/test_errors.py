"""Exit statuses when the machine fails, and next steps in the command line's terms."""

import os
import sys
import warnings

import pytest

import sm9
from sm9.cli.errors import explain
from sm9.errors import Step
from tests.cli.support import finish, launch

VERIFY = "verify --public sign.pub --signature s m --id"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    ("line", "status"),
    [
        (f"{VERIFY} alice", 2),
        (f"{VERIFY} eve", 1),
        ("verify --nonsense", 2),
        ("--help", 2),
        ("", 2),
    ],
)
def test_a_log_on_a_full_disk_never_makes_a_rejection(run, line, status, unbuffered):
    run("sign --key alice.pem m -o s")
    env = {**os.environ, "PYTHONUNBUFFERED": unbuffered}
    with open("/dev/full", "wb") as full:
        assert finish(launch(line, stdout=full, stderr=full, env=env))[0] == status


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
def test_a_log_that_nobody_reads_never_makes_a_rejection():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as broken:
        assert finish(launch(f"{VERIFY} alice", stderr=broken))[0] == 2


def test_running_out_of_memory_is_no_fault_in_sm9(run, monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError

    monkeypatch.setattr(sm9.SignKey, "sign", exhausted)
    assert "fault" not in run("sign --key alice.pem m -o s", 2, "out of memory").stderr


@pytest.mark.filterwarnings("default")
def test_a_warning_is_a_line_of_our_own(run, monkeypatch):
    def sign(*_, **__):
        warnings.warn("the cache is \x1b[2Jfull", RuntimeWarning, stacklevel=1)
        return b"signature"

    monkeypatch.setattr(sm9.SignKey, "sign", sign)
    assert run("sign --key alice.pem m -o s").stderr == "Warning: the cache is \\x1b[2Jfull\n"


@pytest.mark.parametrize("step", Step)
def test_no_step_names_python_on_the_command_line(step):
    text = explain(sm9.FormatError("the cause", step=step))
    assert text.startswith("the cause; ")
    assert not any(sign in text for sign in ("=", "_stream", "sm9.", "bytes."))


def test_a_user_s_text_is_never_taken_for_a_step():
    message = "the list has no key for 'use encrypt_stream'"
    assert explain(sm9.FormatError(message)) == message
