"""Suspending a key exchange in a sealed state, which the client keeps, and finishing it from that.

A state is salt + AES-256-GCM(expiry, lengths, our point, peer, secrets). Its key comes from the
master key and the salt, and serves once, so the nonce can be fixed. Any instance can open it.
"""

import contextlib
import hmac
import secrets
import struct
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import sm9
from sm9 import batch
from sm9.errors import Error, KeyExchangeError
from sm9.keys import encryption, implicit_key, take
from sm9.protocols import Agreement, Ephemeral, each, on_valid
from sm9.service import limits
from sm9.service import messages as m
from sm9.service.work.served_keys import ServedKey, Task

_SALT_BYTES = 32
_NONCE = bytes(12)
_HEADER = struct.Struct(">QII")
_CONFIRMATIONS = struct.Struct("32s32s")
_POINT_BYTES = 64
_INITIATOR, _RESPONDER = b"I", b"R"


@dataclass(repr=False, slots=True)
class State:
    """What a sealed state holds of one side of an exchange."""

    peer: bytes
    length: int
    point: bytes
    secret: bytes
    """The initiator's r, or the responder's SB, SA and shared key."""


def _cipher(task: Task[m.Item], salt: bytes) -> AESGCM:
    master = task.key.master.to_bytes()
    return AESGCM(hmac.digest(master, b"sm9 exchange state 1" + salt, "sha256"))


def _binding(task: Task[m.Item], role: bytes) -> bytes:
    """Return what a state is bound to. Only the last part varies in length."""
    return role + task.caller.token.digest + bytes([task.key.hid]) + task.item.identity


def suspend(task: Task[m.Item], side: sm9.Initiator | sm9.Responder) -> tuple[bytes, ...]:
    """Use up one side of an exchange. Return its message, its state, and any confirmation."""
    terms, secret = take(side)
    if isinstance(secret, Ephemeral):
        role, values = _INITIATOR, secret.secret
    else:
        role, values = _RESPONDER, secret.from_responder + secret.from_initiator + secret.key
    header = _HEADER.pack(int(time.time()) + limits.STATE_SECONDS, terms.length, len(terms.peer))
    content = header + side.message[-_POINT_BYTES:] + terms.peer + values
    salt = secrets.token_bytes(_SALT_BYTES)
    state = salt + _cipher(task, salt).encrypt(_NONCE, content, _binding(task, role))
    return (side.message, state, side.confirmation) if role == _RESPONDER else (side.message, state)


def open_state(task: Task[m.Confirm]) -> State:
    salt, sealed = task.item.state[:_SALT_BYTES], task.item.state[_SALT_BYTES:]
    role = _INITIATOR if isinstance(task.item, m.Finish) else _RESPONDER
    try:
        content = _cipher(task, salt).decrypt(_NONCE, sealed, _binding(task, role))
    except InvalidTag:
        raise KeyExchangeError(
            "the state is damaged, or is from another token, identity or master key; "
            "send `finish` the state from `initiate`, and `confirm` the one from `respond`"
        ) from None
    expiry, length, peer_bytes = _HEADER.unpack_from(content)
    if time.time() > expiry:
        raise KeyExchangeError(
            f"the state is over {limits.STATE_SECONDS} seconds old; start a new exchange"
        )
    point, rest = content[_HEADER.size :][:_POINT_BYTES], content[_HEADER.size + _POINT_BYTES :]
    return State(rest[:peer_bytes], length, point, rest[peer_bytes:])


def peer_of(task: Task[m.Item]) -> bytes | None:
    """Return the peer that an item names, or that its state holds if that opens."""
    if isinstance(item := task.item, m.Confirm):
        with contextlib.suppress(KeyExchangeError):  # The step itself says what is wrong.
            return open_state(Task(item, task.caller, task.key)).peer
    return item.peer if isinstance(item, m.Initiate | m.Respond) else None


def _user_key(task: Task[m.Item]) -> sm9.EncryptKey:
    master = cast(sm9.EncryptMasterKey, task.key.master)
    return implicit_key(master, task.item.identity, task.key.hid)


def finish(key: ServedKey, tasks: Sequence[Task[m.Finish]]) -> Sequence[object]:
    def resume(task: Task[m.Finish]) -> tuple[sm9.EncryptKey, sm9.Initiator, m.Finish]:
        user, state = _user_key(task), open_state(task)
        exchange = encryption.exchange_of(user, state.peer, state.length)
        ours = Ephemeral(state.secret, state.point)
        return user, sm9.Initiator(exchange, state.point, ours), task.item

    def conclude(rows: list[tuple[sm9.EncryptKey, sm9.Initiator, m.Finish]]) -> list[object]:
        replies = [(side, item.message, item.confirmation) for _, side, item in rows]
        agreed = batch.run(encryption.FINISH, [user for user, _, _ in rows], replies)
        return [
            shared if isinstance(shared, Error) else (shared, side.confirmation)
            for (_, side, _), shared in zip(rows, agreed)
        ]

    return on_valid(conclude, each(resume, tasks))


def confirm(key: ServedKey, tasks: Sequence[Task[m.Confirm]]) -> list[bytes | Error]:
    def conclude(task: Task[m.Confirm]) -> bytes:
        user, state = _user_key(task), open_state(task)
        exchange = encryption.exchange_of(user, state.peer, state.length)
        sb, sa = _CONFIRMATIONS.unpack_from(state.secret)
        agreement = Agreement(state.secret[_CONFIRMATIONS.size :], sb, sa)
        return sm9.Responder(exchange, state.point, agreement).finish(task.item.confirmation)

    return each(conclude, tasks)
