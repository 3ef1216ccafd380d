"""When a schedule's slots are. A cron expression means what it means to Debian's cron."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from ledger.events.schedules import Slots, Timing
from ledger.values.units import format_duration

_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def check_cron(expression: str) -> None:
    """Raises ValueError with the cause."""
    fields = _fields(expression)
    if len(fields) != 5:
        raise ValueError(
            "it needs five fields (minute, hour, day of month, month, day of week), as in '30 2 * * 1-5', "
            f"or one of {', '.join(_NICKNAMES)}"
        )
    try:
        next(CronSim(" ".join(fields), datetime(2000, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        field = str(error).removeprefix("Bad ").replace("-", " ")
        raise ValueError(f"its {field} cannot be read, or is out of range") from None
    except StopIteration:
        raise ValueError("no day of any year matches it") from None


def slots_after(timing: Timing, since: datetime, after: datetime) -> Iterator[datetime]:
    """Each slot later than `after`, once, in order and in UTC. An interval counts from `since`."""
    after = max(after, since)
    if timing.every is not None:
        step = timedelta(milliseconds=timing.every)
        slot = since + (after - since) // step * step
        while True:
            yield (slot := slot + step)
    zone = ZoneInfo(timing.zone)
    for local in CronSim(" ".join(_fields(timing.cron or "")), after.astimezone(zone)):
        slot = local.astimezone(UTC)
        # From within a repeated hour, cronsim gives that hour's first pass again; and where the clocks
        # go forward at midnight, it gives a wildcard the 00:00 that never was.
        if slot > after and slot.astimezone(zone).time() == local.time():
            yield (after := slot)


def next_slot(timing: Timing, since: datetime, after: datetime) -> datetime | None:
    return next(slots_after(timing, since, after), None)


def slots_between(timing: Timing, since: datetime, after: datetime, until: datetime) -> Slots | None:
    """Those later than `after` and no later than `until`. It takes constant memory."""
    slots = slots_after(timing, since, after)
    first = last = next(slots, None)
    if first is None or last is None or first > until:
        return None
    if timing.every is not None:
        step = timedelta(milliseconds=timing.every)
        more = (until - first) // step
        return Slots(first, first + more * step, more + 1)
    count = 1
    while (slot := next(slots, None)) and slot <= until:
        last, count = slot, count + 1
    return Slots(first, last, count)


def describe_timing(timing: Timing) -> str:
    return (
        f"{timing.cron} ({timing.zone})" if timing.every is None else f"every {format_duration(timing.every)}"
    )


def _fields(expression: str) -> list[str]:
    text = expression.strip().lower()
    return re.sub(r"(?<!sun)(?<!0)-sun", "-7", _NICKNAMES.get(text, text)).split()
