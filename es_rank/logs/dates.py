"""The date spellings that a file may use besides ISO 8601 and epoch numbers."""

from es_rank.errors import LogError

# Dates that start with two small numbers, in an order that only the rest of the file can tell.
UNORDERED = r"^(\d{1,2})[/-](\d{1,2})[/-]\d{2}"

_CLOCKS = (
    "",
    " %H:%M:%S",
    " %H:%M",
    " %I:%M:%S %p",
    " %I:%M %p",
    " %H:%M:%S.%f",
    " %H:%M:%S%z",
    " %H:%M:%S %z",
)
_PLAIN_DATES = (
    "%d.%m.%y", "%d.%m.%Y", "%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y",
    "%a, %d %b %Y",
)  # fmt: skip


def formats(day_first: bool | None) -> list[str]:
    """strptime formats. Two-digit years come first, since %Y would read 24 as the year 24."""
    order = () if day_first is None else ("%d", "%m") if day_first else ("%m", "%d")
    ordered = [mark.join((*order, year)) for year in ("%y", "%Y") for mark in "/-" if order]
    return [date + clock for date in (*ordered, *_PLAIN_DATES) for clock in _CLOCKS]


def is_day_first(largest_first: int, largest_second: int, ambiguous: str | None) -> bool:
    """Decide from the largest numbers seen in each place, and a date that reads both ways."""
    if largest_first > 12 and largest_second > 12:
        raise LogError("some of its dates put the day first and some the month. Write them as 2026-01-31")
    if largest_first <= 12 and largest_second <= 12 and ambiguous:
        raise LogError(
            f"the date '{ambiguous}' is ambiguous: the day or the month could come first. "
            "Set day_first to true or false, or write dates as 2026-01-31"
        )
    return largest_first > 12
