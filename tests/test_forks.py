"""A child that is forked during another thread's first call."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

FIRST_CALLS = """
def first_calls():
    master, private = sm9.EncryptMasterKey.generate(), sm9.sm2.PrivateKey.generate()
    public, bob = master.public_key(), master.extract("bob")
    for key in bob, private:
        sm9.load_key(key.to_pem("a password", dialect="gmsm"), "a password")
        type(key).load(key.to_der())
    bob.decrypt(public.encrypt("bob", b"m", mode="sm4-cfb")), bob.unseal(public.seal("bob", b"m"))
    sm9.encrypt_stream(public, "bob", io.BytesIO(bytes(5_000_000)), sealed := io.BytesIO())
    sm9.decrypt_stream(bob, io.BytesIO(sealed.getvalue()), io.BytesIO())
    sm9.sm2.encrypt_stream(private.public_key(), io.BytesIO(), io.BytesIO())
    sm9.batch.extract(master, ["a"] * 100), sm9.groups.GT.generator() ** 2
    sm9.load_key(bob.wrap(private.public_key()), unwrap=private), sm9.combine(master.split(2, 2))
    sm9.dated("bob", "day"), sm9.sm4.encrypt(bytes(16), b"m"), sm9.batch.decrypt(bob, [b"a" * 200])
"""


def run(script):
    command = [sys.executable, "-W", "ignore", "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize(
    "module", ["sm9.keys.base", "sm9.engines.gmp.engine", "sm9.formats.keyfiles.keys"]
)
def test_the_child_does_not_hang_on_an_import_under_way(module):
    script = f"""
import os, signal, sys, threading, time, sm9

class Slow:
    def find_spec(self, name, *_):
        spec = name == {module!r} and sys.meta_path[-1].find_spec(name, *_)
        if spec:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda m: (reached.set(), time.sleep(0.3), execute(m))
            return spec

def call():
    sm9.use_engine("gmp")
    sm9.SignMasterKey.generate().to_pem(dialect="bouncycastle")

reached = threading.Event()
sys.meta_path.insert(0, Slow())
threading.Thread(target=call).start()
assert reached.wait(60)
if os.fork() == 0:
    signal.alarm(30)
    call()
    os._exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(script) == "7\n"


def test_every_late_import_holds_forks_off(engine):
    script = f"""
import io, sys, sm9
from sm9 import forks

class Watch:
    def find_spec(self, name, *_):
        if not forks.held_off()._is_owned():
            print(name)

sys.meta_path.insert(0, Watch())
sm9.use_engine({engine.name!r})
{FIRST_CALLS}
first_calls()
"""
    assert run(script) == ""


@pytest.mark.parametrize("program_imports", ["logging", "os"])
def test_waiting_for_an_import_that_makes_a_logger_is_no_deadlock(program_imports):
    script = f"""
import os, signal, sys, threading, time, sm9, {program_imports}

class Slow:
    def find_spec(self, name, *_):
        if name == "pyasn1":  # It calls logging.getLogger.
            reached.set(), time.sleep(0.3)

reached, key = threading.Event(), sm9.sm2.PrivateKey
sm9.use_engine("gmp")
sys.meta_path.insert(0, Slow())
threading.Thread(target=key.generate().to_pem, args=["a password"]).start()
assert reached.wait(60)
signal.alarm(30)
if os.fork() == 0:
    os._exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(script) == "7\n"
