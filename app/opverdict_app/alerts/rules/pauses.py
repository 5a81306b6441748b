"""How long a destination that refused a request wants to be left alone."""

import re
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz


def asked_pause(headers: Mapping[str, str], now: float) -> float:
    """In seconds. The headers' names are in lower case, and their times are on the destination's clock."""
    now = _date(headers.get("date", "")) or now
    after = headers.get("retry-after", "")
    pauses = [0, _number(after), _date(after) - now]
    if headers.get("x-ratelimit-remaining") == "0":  # GitHub names the time of the reset in every answer
        pauses.append(_number(headers.get("x-ratelimit-reset", "")) - now)
    return max(pauses)


def _number(text: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,10}", text) else 0


def _date(text: str) -> int:
    try:
        return mktime_tz(parts) if (parts := parsedate_tz(text)) else 0
    except (ValueError, OverflowError):
        return 0
