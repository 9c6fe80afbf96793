"""Putting the service together, and running it until a signal ends it."""

import asyncio
import gc
import signal
import socket
import sys
from collections.abc import Callable

import sm9
from sm9.centre import AuditLog
from sm9.service import limits
from sm9.service.access.access_log import AccessLog
from sm9.service.access.policy import AccessPolicy
from sm9.service.app import App
from sm9.service.http.accepting import HttpServer
from sm9.service.http.listener import Tls
from sm9.service.work.served_keys import ServedKeys
from sm9.service.work.worker import BatchWorker

# After every socket call the event loop waits this long for a thread that computes in Python.
# At the default 5 ms it could not take requests in fast enough to merge or refuse them.
_SWITCH_SECONDS = 0.0002
_BACKLOG = 2048


def prepare(
    keys: ServedKeys,
    policy: AccessPolicy,
    audit: AuditLog | None,
    queue_size: int,
    note: Callable[[str], None],
) -> App:
    """Return the application, with the engine tested and compiled."""
    if (engine := sm9.current_engine()) != "gmp":
        note(f"Preparing the {engine} engine; the first time, this compiles it.")
    sm9.self_test()
    if sm9.current_engine() != "gmp":  # On gmp, tables are slow to build and so wait for use.
        for current, *_ in keys.values():
            current.precompute()
    return App(keys, BatchWorker(audit, policy.log), policy, queue_size)


def run(
    app: App,
    listener: socket.socket,
    tls: Tls | None,
    keep_alive: int,
    log: AccessLog | None,
    ready: Callable[[], None],
) -> None:
    """Serve until SIGTERM or Ctrl-C, and return once the accepted requests are answered."""
    signals: list[int] = []
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda caught, _: signals.append(caught))
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # Full collections need not walk the modules and tables again.
    listener.listen(_BACKLOG)
    ready()
    asyncio.run(_serve(HttpServer(app.answer, listener, tls, keep_alive), signals, log))


async def _serve(server: HttpServer, signals: list[int], log: AccessLog | None) -> None:
    serving, is_done = asyncio.create_task(server.serve(lambda: signals)), False
    while log is not None and not is_done:
        is_done = bool((await asyncio.wait([serving], timeout=limits.SUMMARY_SECONDS))[0])
        await asyncio.wrap_future(log.summarise())
    await serving
