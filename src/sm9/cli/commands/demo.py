"""`sm9 demo`: a self-test that needs no files."""

import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import sm9
from sm9.cli.command import command
from sm9.cli.engine import expect_many_calls
from sm9.cli.errors import Failure
from sm9.cli.terminal import say
from sm9.protocols import self_test

T = TypeVar("T")

_ALICE, _BOB = "alice@example.com", "bob@example.com"
_MESSAGE = b"Meet at noon."


@command("sm9 demo")
def demo() -> None:
    """Check the standard's examples, then run all four schemes on a throwaway key centre.

    It reads and writes no file. Each time is that of a single call; see also `sm9 speed`.
    """
    expect_many_calls()
    say(f"sm9 {sm9.__version__}, {sm9.current_engine()} engine")
    say()
    say("The standard's examples")
    for label in self_test.EXAMPLES:
        _require(label, partial(self_test.passes, label, batches=False))
    say()
    say("A throwaway key centre")
    _signatures()
    _encryption()
    say()
    say("Everything works. Next: sm9 --help")


def _step(label: str, function: Callable[..., T], *arguments: object) -> T:
    start = time.perf_counter()
    result = function(*arguments)
    say(f"  {label:<56}{(time.perf_counter() - start) * 1000:>7.2f} ms")
    return result


def _require(label: str, check: Callable[[], bool]) -> None:
    try:
        passed = check()
    except sm9.Error:
        passed = False
    say(f"  {label:<56}{'ok' if passed else 'FAILED':>10}")
    if not passed:
        raise Failure("the self-test failed, so do not use this installation; reinstall sm9")


def _refuses(function: Callable[..., object], *arguments: object) -> bool:
    try:
        function(*arguments)
    except (sm9.InvalidSignature, sm9.DecryptionError):
        return True
    return False


def _signatures() -> None:
    master = _step("create a signing master key", sm9.SignMasterKey.generate)
    alice = _step(f"issue a key to {_ALICE}", master.extract, _ALICE)
    signature = _step("sign as Alice", alice.sign, _MESSAGE)
    verify = master.public_key().verify
    _step("verify, knowing only her address", verify, _ALICE, _MESSAGE, signature)
    _require("it does not pass for Bob's", lambda: _refuses(verify, _BOB, _MESSAGE, signature))


def _encryption() -> None:
    """Run the three schemes that share an encryption master key."""
    master = _step("create an encryption master key", sm9.EncryptMasterKey.generate)
    alice = _step(f"issue a key to {_ALICE}", master.extract, _ALICE)
    bob = _step(f"issue a key to {_BOB}", master.extract, _BOB)
    public = master.public_key()

    ciphertext = _step("encrypt to Bob, knowing only his address", public.encrypt, _BOB, _MESSAGE)
    message = _step("decrypt as Bob", bob.decrypt, ciphertext)
    _require("Bob reads the message", lambda: message == _MESSAGE)
    _require("Alice cannot", lambda: _refuses(alice.decrypt, ciphertext))

    sent, capsule = _step("encapsulate a key for Bob", public.encapsulate, _BOB, 32)
    received = _step("decapsulate as Bob", bob.decapsulate, capsule, 32)
    _require("both hold the same key", lambda: sent == received)

    a = _step("start a key exchange as Alice", alice.initiate, _BOB)
    b = _step("answer as Bob", bob.respond, a.message, _ALICE)
    key = _step("finish as Alice", a.finish, b.message, b.confirmation)
    _require("both hold the same confirmed key", lambda: key == b.finish(a.confirmation))
