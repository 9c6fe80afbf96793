"""The package is loaded on first use."""

import os
import pickle
import subprocess
import sys

import pytest

from tests.joint.support import dealt
from tests.support import fork_while_loading


def run(script, stdin=b""):
    command = [sys.executable, "-W", "ignore", "-c", script]
    environment = {**os.environ, "SM9_ENGINE": "gmp"}
    result = subprocess.run(command, input=stdin, capture_output=True, env=environment, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode().strip()


def test_it_is_loaded_whole_on_first_use_and_without_the_command_line():
    script = """
import sys, sm9
sm9.use_engine("gmp")
master, device = sm9.SignMasterKey.generate(), sm9.sm2.PrivateKey.generate()
assert "sm9.joint" not in sys.modules
deal, loaded = sm9.joint.deal, set(sys.modules)
assert "sm9.centre" not in loaded
group, members = deal(master, 3)
members = [sm9.joint.Member.load(member.to_pem()) for member in members]
group.assemble("a", [member.answer("a", device.public_key()) for member in members], device)
print(set(sys.modules) - loaded, "click" in sys.modules)
"""
    assert run(script) == "set() False"


def test_a_pickle_names_the_public_class_and_loads_what_inspect_and_convert_leave_out():
    group, members = dealt()
    saved = pickle.dumps((group, members[0]), protocol=0)
    assert b"csm9.joint\nGroup\n" in saved
    assert b"csm9.joint\nMember\n" in saved
    script = """
import pickle, sys, sm9.cli.commands.convert, sm9.cli.commands.inspect
assert "sm9.joint" not in " ".join(sys.modules)
print(pickle.load(sys.stdin.buffer)[1].name)
"""
    assert run(script, saved) == "member-1"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_waits_while_it_is_loaded():
    script = fork_while_loading("joint", "member", "deal")
    assert run(script) == "7"
