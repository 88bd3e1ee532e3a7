"""The last stage: add the votes to what arrived already counted, as tallies or in rollups."""

from es_rank.logs.overlaps import Disjoint
from es_rank.logs.reduce import Totals
from es_rank.logs.sql import logs_sql
from es_rank.logs.votes import Votes
from es_rank.tables.database import Table


def daily(votes: Votes[Table], sources: Disjoint) -> Table:
    database = votes.daily.database
    table = database.create("daily", f"FROM {votes.daily}")
    database.append(table, logs_sql("combine/tallies_daily", tallies=sources.tallies, wording=sources.showings.wording))
    database.append(table, f"SELECT * EXCLUDE (file) FROM {sources.rollups.daily}")
    return table


def spans(votes: Votes[Table], sources: Disjoint) -> Table:
    selection = logs_sql(
        "combine/spans", vote_spans=votes.spans, tallies=sources.tallies, rollup_spans=sources.rollups.spans
    )
    return votes.spans.database.create("spans", selection)


def totals(votes: Votes[Table], sources: Disjoint, duplicates: int) -> Totals:
    selection = logs_sql(
        "combine/totals",
        showings=sources.showings.rows,
        tallies=sources.tallies,
        rollups=sources.rollups.daily,
        people=votes.people,
    )
    (sums,) = votes.people.database.arrow(selection).to_pylist()
    return Totals(
        **{name: int(total or 0) for name, total in sums.items()},
        duplicates=duplicates,
        overlapping_days=len(sources.overlapping_days),
    )
