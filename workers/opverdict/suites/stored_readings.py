"""A data set's readings, in a pack's frame and in a file of an exported data set."""

from __future__ import annotations

import json
import math
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opverdict.core import dtypes, wire
from opverdict.core.case import Former, Reading, Readings
from opverdict.core.values import Tensor, Value
from opverdict.suites.user_files import Malformed, content_of, reading

FILE = "readings.bin"  # other runners read only a data set's .pb files


def add_readings(readings: Readings, body: wire.Body) -> dict[str, Any]:
    each = [
        {
            "choices": [list(map(body.add_value, choice)) for choice in one.choices],
            "open": [[at, body.add_value(mask)] for at, mask in one.open.items()],
            "bounds": [[at, *map(body.add_value, pair)] for at, pair in one.bounds.items()],
        }
        for one in readings.each
    ]
    rare = {
        "allows_any": readings.allows_any,
        "unknown": readings.unknown,
        "unspecified": [[at, body.add_value(mask)] for at, mask in readings.unspecified.items()],
        "formers": [[one.before, one.change, add_readings(one.readings, body)] for one in readings.formers],
        "row_shares": [[at, body.add_value(shares)] for at, shares in readings.row_shares.items()],
    }
    given = {name: value for name, value in rare.items() if value}  # so that no other digest changes
    return {"each": each, "may_refuse": readings.may_refuse, **given}


def read_readings(header: dict[str, Any], body: memoryview) -> Readings:
    def read(reference: Any) -> Any:
        return wire.read_value(reference, body)

    each = (
        Reading(
            tuple(tuple(map(read, choice)) for choice in one["choices"]),
            {at: read(mask) for at, mask in one["open"]},
            {at: (read(low), read(high)) for at, low, high in one["bounds"]},
        )
        for one in header["each"]
    )
    return Readings(
        tuple(each),
        bool(header["may_refuse"]),
        bool(header.get("allows_any")),
        tuple(header.get("unknown", ())),
        {at: read(mask) for at, mask in header.get("unspecified", ())},
        tuple(
            Former(str(before), str(change), read_readings(allowed, body))
            for before, change, allowed in header.get("formers", ())
        ),
        {at: read(shares) for at, shares in header.get("row_shares", ())},
    )


def write_file(folder: Path, readings: Readings) -> None:
    body = wire.Body()
    header = add_readings(readings, body)
    with (folder / FILE).open("wb") as file:
        file.writelines(wire.stream(header, body))


def read_file(folder: Path, outputs: Sequence[Value]) -> Readings | None:
    file = folder / FILE
    if not file.exists():
        return None
    with reading(file):
        content = content_of(file)
    try:
        readings = read_readings(*wire.decode(content))
        if _are_sound(readings, outputs):
            return readings
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, struct.error):
        pass
    raise Malformed(file, "is damaged, or is not for these outputs; export the case again")


def _are_sound(readings: Readings, outputs: Sequence[Value]) -> bool:
    return (
        all(type(at) is int and 0 <= at < len(outputs) for at in (*readings.unknown, *readings.unspecified))
        and all(_kind(mask) == ("bool", _kind(outputs[at])[1]) for at, mask in readings.unspecified.items())
        and all(_are_shares(each, outputs, at) for at, each in readings.row_shares.items())
        and all(_is_sound(each, len(outputs)) for each in readings.each)
        and all(_are_sound(each.readings, outputs) for each in readings.formers)
    )


def _are_shares(shares: Tensor, outputs: Sequence[Value], at: int) -> bool:
    shape = _kind(outputs[at])[1]
    return at >= 0 and bool(shape) and _kind(shares) == ("float32", (*shape[:-1], 1))


def _is_sound(one: Reading, outputs: int) -> bool:
    kinds = [[_kind(value) for value in choice] for choice in one.choices]
    first = kinds[0]
    return (
        len(first) == outputs
        and all(each == first for each in kinds)
        and all(_kind(mask) == ("bool", first[at][1]) for at, mask in one.open.items())
        and all(first[at] and _kind(end) == first[at] for at, ends in one.bounds.items() for end in ends)
    )


def _kind(value: Value) -> Any:
    """A tensor's dtype and shape. Raises ValueError if its data do not fill that shape."""
    if not isinstance(value, Tensor):
        for item in value.values() if isinstance(value, dict) else value or ():
            _kind(item)
        return None
    count = math.prod(value.shape)
    if value.dtype == "string":
        is_whole = len(json.loads(bytes(value.data))) == count
    else:
        is_whole = len(value.data) == count * max(1, dtypes.BY_NAME[value.dtype].bits // 8)
    if not is_whole or not all(isinstance(size, int) and size >= 0 for size in value.shape):
        raise ValueError("a tensor is cut short")
    return value.dtype, value.shape
