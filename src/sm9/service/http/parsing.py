"""From a request's body to tasks, with an error in the place of each item that is not one."""

import json
from collections.abc import Sequence

from pydantic import ValidationError

from sm9.errors import Error
from sm9.protocols.columns import each
from sm9.service import limits
from sm9.service.access.access_log import Event
from sm9.service.access.policy import AccessPolicy, Caller
from sm9.service.access.tokens import READING_SCOPES
from sm9.service.messages import Extract, Item
from sm9.service.wire import Refusal
from sm9.service.work.centre import AnyCentre, choose
from sm9.service.work.states import peer_of
from sm9.service.work.tasks import Endpoint, Task


def read_tasks(
    endpoint: Endpoint,
    centres: Sequence[AnyCentre],
    policy: AccessPolicy,
    caller: Caller,
    values: list[object],
) -> list[Task[Item] | Error]:
    scope, forbidden = endpoint.scope, []

    def read(value: object) -> Task[Item]:
        item = _read_item(endpoint.item, value)
        try:
            is_wrapped = isinstance(item, Extract) and (item.to, policy.devices) != (None, None)
            policy.check(caller.token, scope, item.identity, is_wrapped)
            if isinstance(item, Extract):
                item.to = policy.recipient(caller.token, scope, item.identity, item.to)
            centre = choose(centres, item.master, scope in READING_SCOPES)
            if (peer := peer_of(centre, caller.token, item)) is not None:
                policy.check_peer(caller.token, scope, peer)
            return Task(item, caller, centre)
        except Refusal as refusal:
            if refusal.status == 403:
                asked = caller.token.name, caller.client, endpoint.name, item.identity
                forbidden.append(Event(403, *asked, reason=str(refusal)))
            raise

    tasks = each(read, values)
    policy.record(forbidden)
    # A traceback would keep the whole parsed body alive in a cycle with its error.
    return [task.with_traceback(None) if isinstance(task, Error) else task for task in tasks]


def read_values(body: bytearray, many: bool) -> list[object]:
    value = _read_json(body)
    return _batch_items(value) if many else [value]


def _as_object(pairs: list[tuple[str, object]]) -> object:
    """Turn an object that repeats a field into a tuple, which is valid nowhere."""
    fields = dict(pairs)
    return fields if len(fields) == len(pairs) else ()


def _read_json(body: bytearray) -> object:
    try:
        return json.loads(body, object_pairs_hook=_as_object)
    except json.JSONDecodeError as error:
        problem = f"is not JSON: {error}"
    except ValueError:
        problem = "is not JSON in UTF-8, or holds too long a number"
    except RecursionError:
        problem = "is nested too deeply"
    raise Refusal(400, f"the body {problem}")


def _batch_items(value: object) -> list[object]:
    items = value.get("items") if isinstance(value, dict) and len(value) == 1 else None
    if not isinstance(items, list):
        raise Refusal(400, 'a batch must be {"items": [...]}, with every option inside the items')
    if len(items) > limits.BATCH_ITEMS:
        raise Refusal(413, f"the batch has {len(items)} items; the limit is {limits.BATCH_ITEMS}")
    return items


def _read_item(kind: type[Item], value: object) -> Item:
    """Validate an item. An error quotes nothing of it, not even an unknown field's name."""
    fields = kind.model_fields
    if not isinstance(value, dict) or not value.keys() <= fields.keys():
        names = ", ".join(name for name in fields if name != "master")
        raise Refusal(
            400, f"an item must be an object with only the fields {names}, master, and none twice"
        )
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        faults = [
            f"{e['loc'][0]}: {e['msg'].removeprefix('Value error, ')}" for e in error.errors()
        ]
    raise Refusal(400, "; ".join(faults))
