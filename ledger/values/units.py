"""Money is whole micro-dollars and time is whole milliseconds. Here they are read and written."""

import re
from decimal import Decimal
from fractions import Fraction

MICROS = 1_000_000
_LARGEST = 2**62

_MONEY = re.compile(r"\$\s?([0-9]{1,12}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,3}(?=\.))?(?:\.([0-9]+))?")
_PART = re.compile(r"([0-9]{1,19}(?:\.[0-9]{0,19})?|\.[0-9]{1,19})(ns|us|\u00b5s|\u03bcs|ms|s|m|h)")
_NANOS = {"ns": 1, "us": 10**3, "\u00b5s": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": 10**9}
_NANOS |= {"m": 60 * 10**9, "h": 3600 * 10**9}


def parse_money(text: str) -> int:
    """Read `$2.50`. Raises ValueError with the cause."""
    match = _MONEY.fullmatch(text.strip())
    if not match or not any(match.groups()):
        raise ValueError(f"{text!r} is not an amount of money; write it with a $ and a point, such as $2.50")
    dollars, decimals = (match[1] or "0").replace(",", ""), match[2] or ""
    if len(decimals) > 6:
        raise ValueError(f"{text!r} has more than six decimal places")
    return int(dollars) * MICROS + int(decimals.ljust(6, "0"))


def format_money(micros: int) -> str:
    """Write every decimal that matters, and at least two."""
    whole, part = divmod(abs(micros), MICROS)
    return f"{'-' if micros < 0 else ''}${whole}.{f'{part:06d}'.rstrip('0').ljust(2, '0')}"


def dollars(micros: int | None) -> float | None:
    """Money as the JSON output gives it."""
    return None if micros is None else micros / MICROS


def to_micros(amount: float | Decimal) -> int:
    """Round a finite number of dollars to the nearest micro-dollar."""
    return round(Decimal(str(amount)) * MICROS)


def parse_duration(text: str) -> int:
    """Read a Go duration above zero, such as `90s` or `1h30m`. Raises ValueError with the cause."""
    rest = text.strip().removeprefix("+")
    nanos, at = Fraction(0), 0
    while at < len(rest) and (part := _PART.match(rest, at)):
        nanos += Fraction(Decimal(part[1])) * _NANOS[part[2]]
        at = part.end()
    if not rest or at < len(rest):
        raise ValueError(f"{text!r} is not a duration; write a number and a unit, such as 90s, 20m or 1h30m")
    if not 10**6 <= nanos < _LARGEST:
        raise ValueError(f"{text!r} is out of range; a duration is from 1ms to a century")
    return nanos // 10**6


def format_duration(millis: int) -> str:
    """Write a duration that `parse_duration` reads back."""
    hours, rest = divmod(millis, 3_600_000)
    minutes, rest = divmod(rest, 60_000)
    seconds = f"{rest // 1000}.{rest % 1000:03d}".rstrip("0").rstrip(".")
    parts = [f"{hours}h" if hours else "", f"{minutes}m" if minutes else "", f"{seconds}s" if rest else ""]
    return "".join(parts) or "0s"
