"""The native engine in awkward processes: small stacks, forks, exits and broken packages."""

import os
import signal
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
sm9.engines.elements.forget_shared()
threading.Thread(target=work).start()
"""
    assert run(script) == "{b'x'}\n" * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_a_compile_can_compile():
    script = """
import os, threading, time, sm9
from sm9.engines.compile_thread import exclusive
sm9.use_engine("native")
started = threading.Event()
@exclusive
def compile_slowly():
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
from sm9.engines.compile_thread import exclusive
started = threading.Event()
@exclusive
def compile_slowly():
    started.set()
    time.sleep(0.3)
    print("finished", flush=True)
threading.Thread(target=compile_slowly, daemon=True).start()
started.wait()
"""
    assert run(script) == "finished\n"


def test_a_daemon_thread_starts_no_compile_as_the_process_exits():
    script = """
import atexit, threading, time
begun = threading.Event()
atexit.register(lambda: (begun.set(), time.sleep(0.1)))
from sm9.engines.compile_thread import exclusive
late = lambda: (begun.wait(), exclusive(print)("compiling", flush=True))
threading.Thread(target=late, daemon=True).start()
"""
    assert run(script) == ""


@pytest.mark.parametrize("daemon", [False, True])
def test_an_exit_handler_can_wait_for_other_threads_to_compile(daemon):
    script = f"""
import atexit, queue, threading, sm9
asked, answered = queue.Queue(), queue.Queue()
def batch():
    return len(sm9.batch.extract(master, ["a"] * 300))
def last():
    asked.put(1)
    print(answered.get() if {daemon} else batch())
atexit.register(last)
sm9.use_engine("native")
master = sm9.SignMasterKey.generate()
if {daemon}:
    threading.Thread(target=lambda: asked.get() and answered.put(batch()), daemon=True).start()
"""
    assert run(script) == "300\n"


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="signals one thread")
def test_ctrl_c_inside_llvmlite_leaves_it_usable_by_other_threads():
    # The signal arrives just when llvmlite has taken its lock, and cannot release it if it raises.
    script = """
import signal, threading, time, sm9
from llvmlite.binding import ffi
sm9.use_engine("native")
signal.signal(signal.SIGINT, signal.default_int_handler)
once = [signal.SIGINT]
def interrupt():
    if once:
        time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, once.pop())
        time.sleep(0.05)
ffi.register_lock_callback(interrupt, lambda: None)
try:
    sm9.EncryptMasterKey.generate().public_key()
except KeyboardInterrupt:
    print("interrupted")
work = lambda: print(bool(sm9.sm2.PrivateKey.generate().public_key()))
other = threading.Thread(target=work, daemon=True)
other.start()
other.join(100)
"""
    assert run(script) == "interrupted\nTrue\n"


def test_a_compile_keeps_the_programs_own_stack_size():
    script = """
import threading, sm9
threading.stack_size(256 * 1024)
sm9.use_engine("native")
print(threading.stack_size() // 1024)
"""
    assert run(script) == "256\n"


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


def test_compiles_that_start_together_each_get_a_large_stack():
    # The second caller arrives while the first has raised the size, and starts after it has left.
    script = """
import _thread, threading, time
from sm9.engines.compile_thread import exclusive
start, arrived, sizes = _thread.start_new_thread, threading.Event(), {}
def start_slowly(work, arguments):
    size = threading.stack_size(0)
    threading.stack_size(size)
    if size > 256 * 1024:
        arrived.set()
        time.sleep(0.2)
        size = threading.stack_size(0)
        threading.stack_size(size)
    return start(lambda: (sizes.update({_thread.get_ident(): size // 1024}), work()), ())
show = exclusive(lambda: print(sizes[_thread.get_ident()]))
threading.stack_size(256 * 1024)
second = threading.Thread(target=lambda: (arrived.wait(), time.sleep(0.1), show()))
second.start()
_thread.start_new_thread = start_slowly
show()
second.join()
print(threading.stack_size() // 1024)
"""
    assert run(script).split() == ["7168", "7168", "256"]


@pytest.mark.skipif(not hasattr(signal, "SIGUSR1"), reason="needs POSIX signals")
@pytest.mark.parametrize(
    "interrupted",
    [
        "tables._Budget.make_room = raising(tables._Budget.make_room); sm9.set_table_budget(10**8)",
        "_thread.start_new_thread = raising(_thread.start_new_thread); exclusive(int)()",
        "exclusive(raising(time.sleep))(0.2)",
    ],
    ids=["in the budget", "starting a compile", "waiting for a compile"],
)
def test_a_signal_handler_can_run_a_batch_on_other_threads(interrupted):
    script = f"""
import _thread, faulthandler, os, signal, threading, time, sm9
from concurrent.futures import ThreadPoolExecutor
from sm9.engines import tables
from sm9.engines.compile_thread import exclusive
sm9.use_engine("native")
master, once = sm9.SignMasterKey.generate(), [signal.SIGUSR1]
def handler(*_):
    print(len(sm9.batch.extract(master, ["a"] * 100, executor=ThreadPoolExecutor(2))))
def raising(function):
    def call(*arguments):
        if once:
            signal.pthread_kill(threading.main_thread().ident, once.pop())
        return function(*arguments)
    return call
signal.signal(signal.SIGUSR1, handler)
faulthandler.dump_traceback_later(60, exit=True)
{interrupted}
"""
    assert run(script) == "100\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_waits_for_an_engine_that_is_loading():
    script = """
import os, signal, threading, time
from sm9.engines.compile_thread import LOADING
started = threading.Event()
def load():
    with LOADING:
        started.set()
        time.sleep(0.3)
        import sm9.engines.native
threading.Thread(target=load).start()
started.wait()
signal.alarm(60)
if os.fork() == 0:
    signal.alarm(30)
    with LOADING:
        from sm9.engines.native import create
    os._exit(7 if create() else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(script) == "7\n"
