"""Python values as JSON, in the form that a run records."""

import base64
import dataclasses
import datetime
import math
from collections import deque
from collections.abc import Iterator, Mapping, MappingView, Set
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ..errors import NotJson

#: The largest whole number that JavaScript holds exactly.
LARGEST_EXACT = 2**53 - 1
_DEEPEST = 256


class _Unfit(Exception):
    def __init__(self, found: str, fix: str = "Use plain data.") -> None:
        self.found = found
        self.fix = fix
        self.trail: list[str] = []


def to_json(value: Any, name: str = "result") -> Any:
    """Raises `NotJson`, which calls the value `name`."""
    try:
        return _encode(value, 0)
    except _Unfit as unfit:
        place = name + "".join(unfit.trail[::-1][:12])
        raise NotJson(f"{place} is {unfit.found}, which JSON cannot hold. {unfit.fix}") from None


def _encode(value: Any, depth: int) -> Any:
    if value is None or type(value) is str or type(value) is bool:
        return value
    if depth > _DEEPEST:
        raise _Unfit(f"circular, or nested more than {_DEEPEST} deep")
    if type(value) is int:
        return value if abs(value) <= LARGEST_EXACT else format(Decimal(value), "f")
    if type(value) is float:
        if math.isfinite(value):
            return value
        raise _Unfit("NaN" if math.isnan(value) else "infinite", "Use None for a missing number.")
    place = ""
    try:
        if type(value) is list:
            items = []
            for index, item in enumerate(value):
                place = f"[{index}]"
                items.append(_encode(item, depth + 1))
            return items
        if type(value) is dict:
            fields = {}
            for key, item in value.items():
                text = key if type(key) is str else _key(key, value)
                place = f".{text}"
                fields[text] = _encode(item, depth + 1)
            return fields
    except _Unfit as unfit:
        unfit.trail.append(place)
        raise
    return _encode(_plainer(value), depth + 1)


def _key(key: object, within: dict[Any, Any]) -> str:
    text = _encode(key, 0)
    if isinstance(text, bool) or not isinstance(text, str | int):
        raise _Unfit(f"under the key {key!r}", "Use text or whole numbers as keys.")
    if text != key and str(text) in within:
        raise _Unfit(f'a map with two keys that both read "{text}"')
    return str(text)


def _plainer(value: Any) -> Any:
    """The value, one step nearer to JSON."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal):
        return format(value, "f") if value.is_finite() else float(value)
    if isinstance(value, UUID | PurePath):
        return str(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return base64.b64encode(value).decode()
    kind = type(value)
    if hasattr(kind, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | deque | range | MappingView):
        return list(value)  # type: ignore[arg-type]
    if isinstance(value, Set):
        return _in_order(value)
    # NumPy's arrays and numbers.
    if hasattr(kind, "tolist"):
        return value.tolist()
    named = f"{'an' if kind.__name__[0] in 'aeioAEIO' else 'a'} {kind.__name__}"
    if isinstance(value, Iterator) or hasattr(kind, "__anext__"):
        raise _Unfit(named, "Return a list.")
    raise _Unfit(named)


def _in_order(items: Set[Any]) -> list[Any]:
    """A set's own order differs from one process to the next."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)
