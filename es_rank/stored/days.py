"""Days are counted from 1970, in UTC."""

from datetime import UTC, date, datetime, timedelta

from es_rank.errors import ConfigError

When = str | date | None
MS_PER_HOUR = 3_600_000
MS_PER_DAY = 24 * MS_PER_HOUR
_FIRST_DAY = date(1970, 1, 1)


def date_of(day: int) -> date:
    return _FIRST_DAY + timedelta(days=day)


def day_number(now: When) -> int:
    """None is today."""
    try:
        moment = datetime.fromisoformat(now) if isinstance(now, str) else now or datetime.now(UTC)
    except ValueError:
        raise ConfigError(f"now is '{now}'. Write it as 2026-01-31 or 2026-01-31T12:00:00Z.") from None
    if isinstance(moment, datetime):
        moment = (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    return (moment - _FIRST_DAY).days
