"""The fourth stage: showings as votes, one for each person, query, scope, document and day, and none for a bot.

`count_votes` runs on Spark too, so its templates keep to plain SQL.
"""

from dataclasses import dataclass

from es_rank.config import Config
from es_rank.logs.reduce import Showings
from es_rank.logs.sql import Tables, logs_sql
from es_rank.tables.database import Table

# A person's day is a bot's when it passes one of these limits and is far above that day's median clicker's too.
BOT_LIMITS = {"max_shown": 2000, "max_engaged": 100, "max_repeats": 10, "times_typical": 10}
# A search follows from a failed one that came no more than this long, and this many searches, before it.
CHAIN_LIMITS = {"retry_ms": 180_000, "max_tries": 3}


@dataclass(frozen=True)
class Votes[Handle]:
    people: Handle  # a row for each person and day, with `shown` and `bot`
    daily: Handle  # a view with the columns of Counts.daily
    dead_ends: Handle  # and one with those of Counts.dead_ends


def count_votes[Handle](tables: Tables[Handle], showings: Showings[Handle]) -> Votes[Handle]:
    people = tables.create("people", logs_sql("votes/people", showings=showings.rows, **BOT_LIMITS))
    daily = logs_sql(
        "votes/daily",
        showings=showings.rows,
        people=people,
        documents=showings.documents,
        wording=showings.wording,
        extras=showings.extras,
    )
    dead_ends = logs_sql("votes/dead_ends", showings=showings, people=people, **CHAIN_LIMITS)
    return Votes(people, tables.view("votes", daily), tables.view("dead_ends", dead_ends))


def person_clicks(showings: Showings[Table], people: Table, user_ids: Table, config: Config) -> Table:
    selection = logs_sql(
        "votes/person_clicks",
        showings=showings.rows,
        documents=showings.documents,
        people=people,
        user_ids=user_ids,
        personal=config.lambda_max > 0,
    )
    return people.database.create("person_clicks", selection)
