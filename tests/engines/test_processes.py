"""The native engine in awkward processes: small stacks, forks, exits and broken packages."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("llvmlite")


def run(script, **environment):
    command, environment = [sys.executable, "-c", script], {**os.environ, **environment}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_kernels_fit_a_small_thread_stack():
    script = """
import threading, sm9
sm9.use_engine("native")
def work():
    master = sm9.EncryptMasterKey.generate()
    bob = sm9.batch.extract(master, ["bob"] * 50)[0]
    sealed = sm9.batch.encrypt(master.public_key(), [("bob", b"x")] * 50)
    print(set(sm9.batch.decrypt(bob, sealed)))
work()
threading.stack_size(128 * 1024)
sm9.engines.interface.forget_shared()
threading.Thread(target=work).start()
"""
    assert run(script) == "{b'x'}\n" * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_a_compile_can_compile():
    script = """
import os, threading, time, sm9
from sm9.engines import llvm
sm9.use_engine("native")
started = threading.Event()
def compile_slowly():
    with llvm.compiling():
        started.set()
        time.sleep(0.3)
threading.Thread(target=compile_slowly).start()
started.wait()
if os.fork() == 0:
    sm9.sm2.PrivateKey.generate()
    os._exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(script) == "7\n"


def test_exit_waits_for_a_compile_in_a_daemon_thread():
    script = """
import threading, time
from sm9.engines import llvm
started = threading.Event()
def compile_slowly():
    with llvm.compiling():
        started.set()
        time.sleep(0.3)
        print("finished", flush=True)
threading.Thread(target=compile_slowly, daemon=True).start()
started.wait()
"""
    assert run(script) == "finished\n"


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("binding.llvm_version_info = (15, 0, 7)", "llvmlite 0.48 or later"),
        ("binding.parse_assembly = lambda text: exec('raise RuntimeError(1)')", "failed"),
        (
            "binding.ExecutionEngine.add_object_file = lambda *_: exec('raise RuntimeError(1)')",
            "failed",
        ),
    ],
)
def test_an_unusable_llvmlite_is_passed_over_unless_named(damage, words):
    script = f"""
from llvmlite import binding
{damage}
import sm9
master = sm9.SignMasterKey.generate()
print(sm9.batch.extract(master, ["a"] * 9) == [master.extract("a")] * 9)
try:
    sm9.batch.extract(master, ["a"] * 9, engine="native")
except sm9.EngineError as error:
    print(error)
"""
    same, message = run(script, SM9_ENGINE="").splitlines()
    assert same == "True" and words in message
