"""The terms in which this package's SQL is written. Each is plain SQL, so that Spark can run it too.

Times are milliseconds (`ms`) and days are days, both since 1970 in UTC.
"""

from typing import Any, Protocol

from es_rank.rendering import sql_text
from es_rank.stored.days import MS_PER_DAY, MS_PER_HOUR
from es_rank.stored.model import RANKED_SLOTS, SLOTS
from es_rank.tables.database import statement

# The column `kinds` has a bit for each thing that happened. `engaged` and `converted` rely on their order.
SEARCH = -1  # no bit: `read` moves such a row to the searches' own records
IGNORE = 0
IMPRESSION = 1
CLICK = 2
ADD_TO_CART = 4
PURCHASE = 8

HOURS_PER_DAY = MS_PER_DAY // MS_PER_HOUR
# Each person sets one of this many bits in a count: enough to tell that several took part, and not who.
PERSON_BITS = 62
# The impressions of one search are logged within this time.
SEARCH_MS = MS_PER_HOUR
# How programs spell a missing value.
PLACEHOLDERS = ("null", "none", "nan", "na", "n/a", "#n/a", "\\n", "-", "undefined", "(not set)")
# How a spreadsheet labels the row that sums the others, in lower case.
TOTALS = ("total", "totals", "total:", "grand total", "subtotal", "sum", "summe", "gesamt", "totale", "totaal")
# An element of a list that is not JSON, as pandas, NumPy, Spark or Postgres writes it.
LISTED_WORD = r"""'[^']*'|"[^"]*"|[^,\s]+"""


class Tables[Handle](Protocol):
    """Where a stage that Spark shares makes its tables. A Database is one.

    A handle prints as its table's name: it is a Table here, and a view's name on Spark.
    """

    def create(self, label: str, selection: str) -> Handle: ...

    def view(self, label: str, selection: str) -> Handle: ...

    def rows(self, sql: str) -> list[Any]: ...


def day_of(ms: str) -> str:
    return f"({ms} // {MS_PER_DAY})"


def hour_of(ms: str) -> str:
    """The hour of the day."""
    return f"({ms} // {MS_PER_HOUR} % {HOURS_PER_DAY})"


def has(kinds: str, bits: int) -> str:
    return f"(({kinds} & {bits}) > 0)"


def searched(kinds: str) -> str:
    """Shown or clicked, as against a conversion that no search explains."""
    return has(kinds, IMPRESSION | CLICK)


def engaged(kinds: str) -> str:
    """Clicked, carted or bought. Unlike a test of bits, a comparison lets DuckDB skip whole blocks of rows."""
    return f"({kinds} >= {CLICK})"


def converted(kinds: str) -> str:
    """Carted or bought."""
    return f"({kinds} >= {ADD_TO_CART})"


def placeholder(text: str) -> str:
    """Whether it reads as a missing value."""
    return f"(lower({text}) IN ({', '.join(map(sql_text, PLACEHOLDERS))}))"


def made_up_id(*values: str) -> str:
    """A search's number, from these values."""
    return f"CAST(abs(hash({', '.join(values)}) % {2**62}) AS BIGINT)"


_TERMS = {
    "LISTED_WORD": LISTED_WORD,
    "TOTALS": TOTALS,
    "SEARCH": SEARCH,
    "IGNORE": IGNORE,
    "IMPRESSION": IMPRESSION,
    "CLICK": CLICK,
    "ADD_TO_CART": ADD_TO_CART,
    "PURCHASE": PURCHASE,
    "SLOTS": SLOTS,
    "ORGANIC": SLOTS.index("organic"),
    "SORTED": SLOTS.index("sorted"),
    "RANKED_SLOTS": RANKED_SLOTS,
    "SEARCH_MS": SEARCH_MS,
    "MS_PER_DAY": MS_PER_DAY,
    "HOURS_PER_DAY": HOURS_PER_DAY,
    "PERSON_BITS": PERSON_BITS,
    "day_of": day_of,
    "hour_of": hour_of,
    "has": has,
    "searched": searched,
    "engaged": engaged,
    "converted": converted,
    "placeholder": placeholder,
    "made_up_id": made_up_id,
}


def logs_sql(template: str, /, **values: Any) -> str:
    """A template under sql/logs, which may use the terms above."""
    return statement(f"logs/{template}", **_TERMS, **values)
