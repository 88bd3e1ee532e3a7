"""Sum each pair's days, so that its evidence comes from many people and not from much traffic.

- Only visits in which something was chosen count against a result, so a crawler cannot touch a query's usual page.
  That alone would flatter a result on a short or later page, which few visits click on. So one that only some visits
  saw is charged its share of them, and never more than if they had all seen it.
- Counts cannot tell visits apart, and a flood of clicks brings its own impressions, so a query's flooded day is also
  scaled down.
- A person counts about once, however often they come back. Counts name nobody, but each person falls in one of 62
  groups. Honest votes spread over those evenly, so a group far above the rest is cut down to their size.
- A burst is left out once it is over, and a jump is believed at once: see surges.py.
"""

from dataclasses import dataclass

from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.logs.sql import PERSON_BITS
from es_rank.signals import surges
from es_rank.signals.decay import MAX_HALF_LIVES, REMEMBERED_HALF_LIVES
from es_rank.signals.feed import Feed
from es_rank.signals.surges import Burst
from es_rank.stored.model import SLOTS
from es_rank.tables.database import Table

REPEAT_DEVIATIONS = 2.5
FLOOD_TOLERANCE = 1.5
# The share of visits that click is measured on the queries' days that have this many such visits.
MIN_ENGAGED_VISITS = 5
# Below this much of the usual share, a query's day is taken to have been crawled.
LEAST_OF_USUAL_SHARE = 0.5
# What a result's votes are worth is half its own once it could expect this many buyers.
PRIOR_BUYERS = 3


@dataclass(frozen=True)
class Pairs:
    sums: Table  # see signals/pairs.sql.j2
    discounts: Table  # of each `pair_day` that is cut, the share of its votes that is `kept`, and whether it `is_over`
    prior_people: float  # see signals/engagement.sql.j2
    bursts: list[Burst]
    engaged_share: float | None  # of visits, that usually have a click


def sum_pairs(cells: Table, feed: Feed, config: Config) -> Pairs:
    database = cells.database
    with database.dropping_new_tables() as kept:
        pair_days = database.derive(
            "signals/pair_days",
            cells=cells,
            uncounted_weight=_uncounted_weight(cells),
            organic_slot=SLOTS.index("organic"),
            cart_weight=config.cart_weight,
            purchase_weight=config.purchase_weight,
        )
        query_days = database.derive("signals/query_days", pair_days=pair_days)
        engaged_share = _engaged_share(query_days)
        fair_days = _fair_days(pair_days, query_days, engaged_share)
        ((people, buyers, value),) = database.rows(f"SELECT sum(people), sum(buyers), sum(value) FROM {fair_days}")
        if not people:
            raise LogError("Every click is on a page sorted by a field. Log the pages in your default order too.")
        if not value:
            raise LogError("The logs hold only carts and purchases, and their weights are 0. Raise one of them.")
        found = surges.find_surges(fair_days, feed.day, has_rates=feed.basis == "rate")
        sums = database.derive(
            "signals/pairs",
            fair_days=fair_days,
            bursts=found.bursts,
            jumps=found.jumps,
            day=feed.day,
            half_life=config.half_life_days,
            max_half_lives=MAX_HALF_LIVES,
            remembered_decay=0.5**REMEMBERED_HALF_LIVES,
            mean_value=f"{value / people:.6g}",
        )
        discounts = database.create(
            "discounts",
            f"""SELECT pair_day, votes_kept AS kept, is_over
                FROM {fair_days} LEFT JOIN {found.bursts} USING (pair, day) WHERE votes_kept < 1 OR is_over""",
        )
        kept.update((sums, discounts))
        prior_people = float(f"{PRIOR_BUYERS * people / max(buyers, 1):.4g}")
        bursts = surges.listed(found, fair_days, config.min_people)
        return Pairs(sums, discounts, prior_people, bursts, engaged_share)


def _engaged_share(query_days: Table) -> float | None:
    """A median, to one digit, so that a crawler hardly moves it."""
    share = query_days.database.value(
        f"SELECT median(engaged_visits / visits) FROM {query_days} WHERE engaged_visits >= {MIN_ENGAGED_VISITS}"
    )
    return None if share is None else float(f"{share:.1g}")


def _fair_days(pair_days: Table, query_days: Table, engaged_share: float | None) -> Table:
    database = pair_days.database

    def repeats(votes: str, bits: str) -> Table:
        return database.derive(
            "signals/repeats",
            pair_days=pair_days,
            votes=votes,
            bits=bits,
            groups=PERSON_BITS,
            deviations=REPEAT_DEVIATIONS,
        )

    return database.derive_view(
        "signals/fair_days",
        pair_days=pair_days,
        query_days=query_days,
        least_share=LEAST_OF_USUAL_SHARE * (engaged_share or 0),
        repeated_votes=repeats("people", "clicker_bits"),
        repeated_buyers=repeats("buyers", "buyer_bits"),
        flooded_days=database.derive("signals/flooded_days", query_days=query_days, tolerance=FLOOD_TOLERANCE),
    )


def _uncounted_weight(cells: Table) -> str:
    """What an impression counts for where visits cannot be told apart, so that it gives the same rates as the rest."""
    rates = dict(
        cells.database.rows(
            f"""SELECT engaged_impressions IS NULL, sum(least(clicks, impressions))
                    / sum(coalesce(engaged_impressions, impressions) * examined)
                FROM {cells} GROUP BY ALL HAVING sum(least(clicks, impressions)) > 0"""
        )
    )
    return f"{min(rates[True] / rates[False], 1):.4g}" if len(rates) == 2 else "1"
