"""How much an old event counts."""

# People who used a query more than this many half-lives ago no longer keep it stored.
REMEMBERED_HALF_LIVES = 6
# Older events count as this old, so that their weight stays a number.
MAX_HALF_LIVES = 100


def decay(day: int | None, today: int, half_life: float) -> float:
    """An event with no timestamp does not decay."""
    age = 0 if day is None else max(today - day, 0)
    return float(0.5 ** min(age / half_life, MAX_HALF_LIVES))
