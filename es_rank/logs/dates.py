"""The date spellings that a file may use besides ISO 8601 and epoch numbers."""

import re

from es_rank.errors import LogError

# Dates that start with two small numbers, in an order that only the rest of the file can tell.
UNORDERED = r"^(\d{1,2})[/-](\d{1,2})[/-]\d{2}"

_MONTHS = 12
_CLOCKS = (
    "",
    " %H:%M:%S",
    " %H:%M",
    " %I:%M:%S %p",
    " %I:%M %p",
    " %H:%M:%S.%f",
    " %I %p",
    " %H:%M:%S%z",
    " %H:%M:%S %z",
)
_PLAIN_DATES = (
    "%d.%m.%y", "%d.%m.%Y", "%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y",
    "%b %d %Y", "%d/%b/%Y",
)  # fmt: skip


def any_unordered(text: bytes) -> bool:
    """Whether such a date appears anywhere in some lines of a file."""
    return re.search(rb"(?<![\w/-])\d\d?[/-]\d\d?[/-]\d\d", text) is not None


def formats(day_first: bool | None) -> list[str]:
    """strptime formats. Two-digit years come first, since %Y would read 24 as the year 24."""
    ordered = []
    if day_first is not None:
        first, second = ("%d", "%m") if day_first else ("%m", "%d")
        ordered = [separator.join((first, second, year)) for year in ("%y", "%Y") for separator in "/-"]
    return [date + clock for date in (*ordered, *_PLAIN_DATES) for clock in _CLOCKS]


def is_day_first(largest_first: int, largest_second: int, ambiguous: str | None) -> bool:
    """Decide from the largest numbers seen in each place, and a date that reads both ways."""
    if largest_first > _MONTHS and largest_second > _MONTHS:
        raise LogError("some of its dates put the day first and some the month. Write them as 2026-01-31")
    if largest_first <= _MONTHS and largest_second <= _MONTHS and ambiguous:
        raise LogError(
            f"the date '{ambiguous}' is ambiguous: the day or the month could come first. "
            "Set day_first to true or false, or write dates as 2026-01-31"
        )
    return largest_first > _MONTHS
