"""`sm9 speed`: the time of each operation on this machine."""

import copy
import json
import platform
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import click

import sm9
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.progress import progress
from sm9.cli.terminal import say
from sm9.cli.timing import timed
from sm9.engines.interface import forget_shared

_MESSAGE = bytes(32)
_ALICE, _BOB = "alice@example.com", "bob@example.com"


class _Operation(NamedTuple):
    """`run` takes `keys`."""

    name: str
    run: Callable[..., object]
    keys: tuple[Any, ...]


@command(
    """
    sm9 speed
    sm9 speed sm2 --seconds 0.1 --json
    """
)
@click.argument("scheme", type=click.Choice(["sm9", "sm2"]), required=False)
@click.option(
    "--seconds",
    type=click.FloatRange(0, 3600),
    default=0.2,
    show_default=True,
    help="How long to repeat each measurement.",
)
@options.as_json
def speed(scheme: str | None, seconds: float, as_json: bool) -> None:
    """Time each operation of SM9 and SM2, or of one of them, on one core.

    Cold is the first call on a freshly loaded key; warm is a call after `precompute()`. Each is a
    median, for a 32-byte message, with DER in and out.
    """
    operations = [
        (name, operation)
        for name, make in (("SM9", _sm9_operations), ("SM2", _sm2_operations))
        if scheme in (None, name.lower())
        for operation in make()
    ]
    results = []
    with progress("Timing", len(operations)) as advance:
        advance(0)
        for name, operation in operations:
            results.append({"scheme": name, **_measure(operation, seconds)})
            advance(1)
    report = {
        "version": sm9.__version__,
        "engine": sm9.current_engine(),
        "python": f"{platform.python_implementation()} {platform.python_version()}",
        "machine": f"{platform.system()} {platform.machine()}",
        "results": results,
    }
    if as_json:
        click.echo(json.dumps(report, indent=2))
    else:
        _print(report)


def _sm9_operations() -> Iterator[_Operation]:
    signing, encrypting = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
    signer, verifier, public = (
        signing.extract(_ALICE),
        signing.public_key(),
        encrypting.public_key(),
    )
    alice, bob = encrypting.extract(_ALICE), encrypting.extract(_BOB)
    signature, ciphertext = signer.sign(_MESSAGE), public.encrypt(_BOB, _MESSAGE)
    _, capsule = public.encapsulate(_BOB, 32)

    def exchange(alice: sm9.EncryptKey, bob: sm9.EncryptKey) -> None:
        a = alice.initiate(_BOB)
        _finish(a, bob.respond(a.message, _ALICE))

    yield _Operation("extract a signing key", lambda key: key.extract(_ALICE), (signing,))
    yield _Operation("sign", lambda key: key.sign(_MESSAGE), (signer,))
    yield _Operation("verify", lambda key: key.verify(_ALICE, _MESSAGE, signature), (verifier,))
    yield _Operation("extract an encryption key", lambda key: key.extract(_BOB), (encrypting,))
    yield _Operation("encrypt", lambda key: key.encrypt(_BOB, _MESSAGE), (public,))
    yield _Operation("decrypt", lambda key: key.decrypt(ciphertext), (bob,))
    yield _Operation("encapsulate", lambda key: key.encapsulate(_BOB, 32), (public,))
    yield _Operation("decapsulate", lambda key: key.decapsulate(capsule, 32), (bob,))
    yield _Operation("key exchange, both sides", exchange, (alice, bob))


def _sm2_operations() -> Iterator[_Operation]:
    private, other = sm9.sm2.PrivateKey.generate(), sm9.sm2.PrivateKey.generate()
    public = private.public_key()
    signature, ciphertext = private.sign(_MESSAGE), public.encrypt(_MESSAGE)

    def exchange(alice: sm9.sm2.PrivateKey, bob: sm9.sm2.PrivateKey) -> None:
        a = alice.initiate(bob.public_key())
        _finish(a, bob.respond(a.message, alice.public_key()))

    yield _Operation("generate a key", lambda key: key.generate(), (private,))
    yield _Operation("sign", lambda key: key.sign(_MESSAGE), (private,))
    yield _Operation("verify", lambda key: key.verify(_MESSAGE, signature), (public,))
    yield _Operation("encrypt", lambda key: key.encrypt(_MESSAGE), (public,))
    yield _Operation("decrypt", lambda key: key.decrypt(ciphertext), (private,))
    yield _Operation("key exchange, both sides", exchange, (private, other))


def _finish(a: sm9.Initiator, b: sm9.Responder) -> None:
    a.finish(b.message, b.confirmation)
    b.finish(a.confirmation)


def _fresh(keys: tuple[Any, ...]) -> list[Any]:
    """Return the keys as a new process would have them: no tables, not even the generators'."""
    forget_shared()
    return [copy.copy(key) for key in keys]


def _median(sample: Callable[[], float], seconds: float) -> float:
    sample()  # The first call in a process also imports modules and loads compiled code.
    end = time.perf_counter() + seconds
    samples = [sample()]
    while time.perf_counter() < end:
        samples.append(sample())
    return statistics.median(samples)


def _measure(operation: _Operation, seconds: float) -> dict[str, Any]:
    name, run, keys = operation
    cold = _median(lambda: timed(run, *_fresh(keys))[1], seconds)
    prepared = [key.precompute() for key in _fresh(keys)]
    warm = _median(lambda: timed(run, *prepared)[1], seconds)
    figures = {"cold_ms": round(cold, 4), "warm_ms": round(warm, 4)}
    return {"operation": name, **figures, "warm_per_second": round(1000 / warm)}


def _print(report: dict[str, Any]) -> None:
    say("sm9 {version}, {engine} engine, {python}, {machine}".format(**report))
    say()
    say(f"{'':<31}{'cold ms':>9}{'warm ms':>10}{'warm /s':>10}")
    row = "{scheme} {operation:<27}{cold_ms:>9.3f}{warm_ms:>10.3f}{warm_per_second:>10,}"
    for result in report["results"]:
        say(row.format(**result))
