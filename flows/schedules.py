"""When a served pipeline runs. Every time that is announced is Prefect's own reading."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from prefect.client.schemas.objects import DeploymentSchedule
from prefect.schedules import Cron, Interval, Schedule
from prefect.server.schemas.schedules import SCHEDULE_TYPES, CronSchedule
from pydantic import TypeAdapter
from tzlocal import get_localzone_name

from tokenizer_core.errors import TokmillError

# Periods count from a fixed moment, or each restart would put off the next run.
_ANCHOR = datetime(2020, 1, 1, tzinfo=UTC)
_HOUR, _YEAR = 3600, 366 * 86400


def schedule_of(cron: str | None, interval: timedelta | None) -> Schedule | None:
    if interval:
        return Interval(interval, anchor_date=_ANCHOR, timezone="UTC")
    if cron is None:
        return None
    zone = local_zone()
    try:
        _next_times(CronSchedule(cron=cron, timezone=zone))
    except ValueError:
        raise TokmillError(
            f"--cron {cron!r}: this names no time that will come. "
            "Give minute, hour, day, month and weekday, such as '0 2 * * *'."
        ) from None
    return Cron(cron, timezone=zone)


def local_zone() -> str:
    """A named zone that keeps this machine's time. TZ may hold a rule such as CST-8 instead."""
    now = int(time.time())
    offsets = {at: time.localtime(at).tm_gmtoff for at in range(now, now + _YEAR, _HOUR)}
    for name in _likely_zones():
        zone = ZoneInfo(name)
        if all(
            datetime.fromtimestamp(at, zone).utcoffset() == timedelta(seconds=offset)
            for at, offset in offsets.items()
        ):
            return name
    raise TokmillError("no time zone keeps this machine's time. Set TZ to one, as Asia/Shanghai.")


def _likely_zones() -> Iterator[str]:
    names = available_timezones()
    with suppress(LookupError, ValueError):
        yield from names & {get_localzone_name()}
    yield from sorted(names, key=lambda name: (not name.startswith("Etc/"), name))


def _next_times(schedule: SCHEDULE_TYPES) -> list[datetime]:
    return list(asyncio.run(schedule.get_dates(n=3)))


def announcement(schedules: list[DeploymentSchedule]) -> str:
    """When a deployment with these schedules, as the server has them, will run."""
    if not schedules:
        return "No schedule: runs start from the dashboard."
    read: TypeAdapter[SCHEDULE_TYPES] = TypeAdapter(SCHEDULE_TYPES)
    active = [read.validate_python(one.schedule.model_dump()) for one in schedules if one.active]
    if not (times := sorted(at for schedule in active for at in _next_times(schedule))):
        return "The schedule is paused: switch it on again on the deployment's page."
    first, *later = (f"{at.astimezone():%Y-%m-%d %H:%M:%S %Z}" for at in times[:3])
    return f"Next scheduled run: {first}." + f" Then {' and '.join(later)}." * bool(later)
