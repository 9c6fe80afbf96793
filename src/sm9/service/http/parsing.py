"""From a request's body to tasks, with an error in the place of each item that is not one."""

import json
from typing import Any

from pydantic import ValidationError

from sm9.errors import Error
from sm9.protocols.columns import each
from sm9.service import limits
from sm9.service.access.access_log import Event
from sm9.service.access.gate import Caller, Gate
from sm9.service.refusal import Refusal
from sm9.service.work.operations import Operation, Task


def read_tasks(
    operation: Operation, body: bytearray, many: bool, caller: Caller, gate: Gate
) -> list[Task | Error]:
    token, client = caller
    refusals: list[Event] = []

    def read(value: object) -> Task:
        item = _read_item(operation, value)
        try:
            gate.check(token, operation.scope, item.identity, getattr(item, "peer", None))
        except Refusal as refusal:
            asked = token.name, client, operation.name, item.identity
            refusals.append(Event(refusal.status, *asked, reason=str(refusal)))
            raise
        return Task(item, token, client)

    value = _read_json(body)
    tasks = each(read, _batch_items(value) if many else [value])
    gate.record(refusals)
    # A traceback would keep the whole parsed body alive in a cycle with its error.
    return [task.with_traceback(None) if isinstance(task, Error) else task for task in tasks]


def _read_json(body: bytearray) -> object:
    try:
        return json.loads(body)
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


def _read_item(operation: Operation, value: object) -> Any:
    """Validate an item. An error quotes nothing of it, not even an unknown field's name."""
    fields = operation.item.model_fields
    if not isinstance(value, dict) or not value.keys() <= fields.keys():
        raise Refusal(400, f"an item must be an object with only the fields {', '.join(fields)}")
    try:
        return operation.item.model_validate(value)
    except ValidationError as error:
        faults = [
            f"{e['loc'][0]}: {e['msg'].removeprefix('Value error, ')}" for e in error.errors()
        ]
    raise Refusal(400, "; ".join(faults))
