"""Turns NumPy's times, of any unit, into the class that a field's annotation names."""

import sys
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import EcsOverflowError

_PYTHON_TIMES = {datetime, date, timedelta, NoneType}


def as_times(values: NDArray[Any], classes: frozenset[type]) -> list[Any] | None:
    """Convert times that have no zone all at once, or return `None` if one needs `as_time`."""
    if not classes <= _PYTHON_TIMES:
        return None
    times: list[Any] = _to_microseconds(values).tolist()
    return times if classes.issuperset(map(type, times)) else None


def as_time(value: Any, zone: tzinfo | None, classes: frozenset[type], label: str) -> Any:
    """Convert a `datetime64` or a `timedelta64`. With a zone, `value` is in UTC."""
    is_moment = isinstance(value, np.datetime64)
    try:
        if (pandas := sys.modules.get("pandas")) is not None:
            if is_moment and pandas.Timestamp in classes:
                moment = pandas.Timestamp(value)
                return moment if zone is None else moment.tz_localize(UTC).tz_convert(zone)
            if not is_moment and pandas.Timedelta in classes:
                return pandas.Timedelta(value)
        result = _to_microseconds(value).item()
        if isinstance(result, int):  # NumPy's answer where Python has no such time.
            raise OverflowError
        if zone is not None:
            return result.replace(tzinfo=UTC).astimezone(zone)
    except (OverflowError, ValueError):
        cls = datetime if is_moment else timedelta
        raise EcsOverflowError(
            f"{value} is out of range for {label}; give what a {cls.__name__} can hold"
        ) from None
    return as_day_or_moment(result, classes) if is_moment else result


def as_day_or_moment(value: date, classes: frozenset[type]) -> date:
    """Turn a date into its midnight, or a midnight into its date, if the annotation asks for it."""
    if not isinstance(value, datetime):
        wants_moment = datetime in classes and date not in classes
        return datetime.combine(value, time()) if wants_moment else value
    wants_day = date in classes and datetime not in classes
    return value.date() if wants_day and value.time() == time() else value


def _to_microseconds(times: Any) -> Any:
    """Drop what is finer than Python's times. A coarser unit stays, as it could overflow."""
    is_finer = np.datetime_data(times.dtype)[0] in ("ns", "ps", "fs", "as")
    return times.astype(f"{times.dtype.kind}8[us]") if is_finer else times
