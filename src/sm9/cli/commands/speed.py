"""`sm9 speed`: the time of each operation on this machine."""

import copy
import json
import platform
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import click

import sm9
from sm9.cli import options
from sm9.cli.command import command
from sm9.cli.engine import expect_many_calls
from sm9.cli.terminal import progress, say
from sm9.engines import forget_shared
from sm9.groups import G1, G2, GT, h1, h2, kdf, pairing, random_scalar
from sm9.keys import Key

_MESSAGE = bytes(32)
_ALICE, _BOB = "alice@example.com", "bob@example.com"
_EXCHANGE = "key exchange, both sides"

_Subject = Key | G1 | G2 | GT


class _Timed(NamedTuple):
    """An operation. `run` takes the `subjects`, the keys or elements that can have tables."""

    name: str
    run: Callable[..., object]
    subjects: Sequence[_Subject] = ()


@command("sm9 speed", "sm9 speed sm2 --seconds 0.1 --json", "sm9 speed groups")
@click.argument("scheme", type=click.Choice(["sm9", "sm2", "groups"]), required=False)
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

    "groups" gives the unit costs of `sm9.groups` instead: cold with no table, and warm with one.
    """
    expect_many_calls()
    makers = {"SM9": _sm9_rows, "SM2": _sm2_rows, "groups": _group_rows}
    names = [name for name in makers if name.lower() == scheme] or ["SM9", "SM2"]
    rows = [(name, row) for name in names for row in makers[name]()]
    results = []
    with progress("Timing", len(rows)) as advance:
        advance(0)
        for name, row in rows:
            results.append({"scheme": name, "operation": row.name, **_measure(row, seconds)})
            advance(1)
    setting = {
        "version": sm9.__version__,
        "engine": sm9.current_engine(),
        "python": f"{platform.python_implementation()} {platform.python_version()}",
        "machine": f"{platform.system()} {platform.machine()}",
    }
    if as_json:
        click.echo(json.dumps({**setting, "results": results}, indent=2))
        return
    say("sm9 {version}, {engine} engine, {python}, {machine}".format(**setting))
    say()
    if scheme == "groups":
        say(f"{'':<12}{'no table, ms':>14}{'with table, ms':>16}")
        line = "{operation:<12}{cold_ms:>14.4f}{warm_ms:>16.4f}"
    else:
        say(f"{'':<31}{'cold ms':>9}{'warm ms':>10}{'warm /s':>10}")
        line = "{scheme} {operation:<27}{cold_ms:>9.3f}{warm_ms:>10.3f}{warm_per_second:>10,}"
    for result in results:
        say(line.format(**result))


def _sm9_rows() -> Iterator[_Timed]:
    signing, encrypting = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
    verifier, public = signing.public_key(), encrypting.public_key()
    signer = signing.extract(_ALICE)
    alice, bob = encrypting.extract(_ALICE), encrypting.extract(_BOB)
    signature, ciphertext = signer.sign(_MESSAGE), public.encrypt(_BOB, _MESSAGE)
    (_, capsule), sealed = public.encapsulate(_BOB, 32), public.seal(_BOB, _MESSAGE)

    def exchange(alice: sm9.EncryptKey, bob: sm9.EncryptKey) -> None:
        a = alice.initiate(_BOB)
        _finish(a, bob.respond(a.message, _ALICE))

    yield _Timed("extract a signing key", lambda key: key.extract(_ALICE), [signing])
    yield _Timed("sign", lambda key: key.sign(_MESSAGE), [signer])
    yield _Timed("verify", lambda key: key.verify(_ALICE, _MESSAGE, signature), [verifier])
    yield _Timed("extract an encryption key", lambda key: key.extract(_BOB), [encrypting])
    yield _Timed("encrypt", lambda key: key.encrypt(_BOB, _MESSAGE), [public])
    yield _Timed("decrypt", lambda key: key.decrypt(ciphertext), [bob])
    yield _Timed("encapsulate", lambda key: key.encapsulate(_BOB, 32), [public])
    yield _Timed("decapsulate", lambda key: key.decapsulate(capsule, 32), [bob])
    yield _Timed(_EXCHANGE, exchange, [alice, bob])
    yield _Timed("seal", lambda key: key.seal(_BOB, _MESSAGE), [public])
    yield _Timed("unseal", lambda key: key.unseal(sealed), [bob])


def _sm2_rows() -> Iterator[_Timed]:
    private, other = sm9.sm2.PrivateKey.generate(), sm9.sm2.PrivateKey.generate()
    public = private.public_key()
    signature, ciphertext = private.sign(_MESSAGE), public.encrypt(_MESSAGE)

    def exchange(alice: sm9.sm2.PrivateKey, bob: sm9.sm2.PrivateKey) -> None:
        a = alice.initiate(bob.public_key())
        _finish(a, bob.respond(a.message, alice.public_key()))

    yield _Timed("generate a key", lambda key: key.generate(), [private])
    yield _Timed("sign", lambda key: key.sign(_MESSAGE), [private])
    yield _Timed("verify", lambda key: key.verify(_MESSAGE, signature), [public])
    yield _Timed("encrypt", lambda key: key.encrypt(_MESSAGE), [public])
    yield _Timed("decrypt", lambda key: key.decrypt(ciphertext), [private])
    yield _Timed(_EXCHANGE, exchange, [private, other])


def _finish(a: sm9.Initiator, b: sm9.Responder) -> None:
    a.finish(b.message, b.confirmation)
    b.finish(a.confirmation)


def _group_rows() -> Iterator[_Timed]:
    """Each row has the name under which `sm9.groups.counting` counts its operation."""
    p, q, g, k = G1.random(), G2.random(), GT.random(), random_scalar()
    yield _Timed("pairing", partial(pairing, p), [q])
    yield _Timed("G1 multiply", lambda p: p * k, [p])
    yield _Timed("G2 multiply", lambda q: q * k, [q])
    yield _Timed("GT power", lambda g: g**k, [g])
    yield _Timed("G1 add", partial(p.__add__, G1.random()))
    yield _Timed("G2 add", partial(q.__add__, G2.random()))
    yield _Timed("GT multiply", partial(g.__mul__, GT.random()))
    yield _Timed("G1 hash", partial(G1.hash, _MESSAGE, "sm9 speed"))
    yield _Timed("G2 hash", partial(G2.hash, _MESSAGE, "sm9 speed"))
    yield _Timed("H1", partial(h1, _ALICE, 1))
    yield _Timed("H2", partial(h2, _MESSAGE, g))
    yield _Timed("KDF", partial(kdf, g, 32))


def _fresh(row: _Timed) -> list[_Subject]:
    """Return the subjects as a new process would have them: no tables, not even shared ones."""
    forget_shared()
    return [copy.copy(subject) for subject in row.subjects]


def _median(row: _Timed, subjects: Callable[[], Sequence[_Subject]], seconds: float) -> float:
    """Return the median milliseconds of a call. Getting its `subjects` is not timed."""
    row.run(*subjects())  # The first call in a process also loads compiled code.
    end = time.perf_counter() + seconds
    samples: list[float] = []
    while not samples or time.perf_counter() < end:
        arguments, start = subjects(), time.perf_counter()
        row.run(*arguments)
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1000


def _measure(row: _Timed, seconds: float) -> dict[str, float]:
    cold = warm = _median(row, lambda: _fresh(row), seconds)
    if prepared := [subject.precompute() for subject in _fresh(row)]:
        warm = _median(row, lambda: prepared, seconds)
    rate = round(1000 / warm)
    return {"cold_ms": round(cold, 4), "warm_ms": round(warm, 4), "warm_per_second": rate}
