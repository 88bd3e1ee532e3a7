"""What is wrong with the logs, or could not be corrected, each with its fix."""

from collections.abc import Iterator

from es_rank.catalogue.contents import UnknownIds
from es_rank.config import Config
from es_rank.logs.findings import Finding, hit_lists_without_ids, malformed_rows, missing_queries, some_of
from es_rank.logs.sources import Counts
from es_rank.tables.database import Table


def in_logs(counts: Counts) -> Iterator[Finding]:
    read, counted, gaps = counts.files, counts.totals, counts.gaps
    yield from (malformed_rows(file) for file in read.files if file.malformed)
    if read.not_logs:
        yield Finding(f"Not logs, and skipped: {some_of(read.not_logs)}.", "Move them, or name the logs alone.")
    if read.other_actions:
        names = [f"{name} ({count:,})" for name, count in read.other_actions.most_common()]
        yield Finding(
            f"Events with other actions, not counted: {read.other_actions.total():,}.",
            'Under [actions], map each to a known action or to "ignore".',
            f"They are {some_of(names)}.",
        )
    # Other lists are usual. They are a fault where they seem to hold the search results too.
    if read.other_lists and not (counted.impressions and counted.clicks):
        names = [f"{name} ({count:,})" for name, count in read.other_lists.most_common()]
        yield Finding(
            f"Events in lists that are not named like search results, not counted: {read.other_lists.total():,}.",
            "Name those that are in search_lists.",
            f"They are {some_of(names)}.",
        )
    if read.searches_without_ids:
        yield hit_lists_without_ids(read.searches_without_ids)
    if gaps.days_without_queries:
        yield missing_queries(gaps, read.unread_columns)
    if gaps.stray_clicks:
        yield Finding(
            f"Clicks with no impression: {gaps.stray_clicks:,}.",
            "Log every hit that is shown, and give each click its impression's search_id.",
        )
    if gaps.stray_conversions:
        yield Finding(
            f"Carts and purchases with no search in the attribution window: {gaps.stray_conversions:,}.",
            "Log their search_id, user_id or session_id, or raise attribution_hours.",
        )
    if counted.duplicates > 5 * (counted.impressions + counted.clicks + counted.carts + counted.purchases):
        yield Finding(
            f"Most events repeat another's search id and document, and were dropped: {counted.duplicates:,}.",
            "Unless they are copies, give each search an id of its own, or log a user_id or session_id.",
        )
    if counted.bots:
        yield Finding(
            f"Suspected bots left out: {counted.bots:,}, with {counted.bot_rows:,} impressions or clicks.",
            "If one id stands for many people, log a session id in its place.",
        )
    if counted.people == 1:
        yield Finding(
            "Every event has the same user id, so it all counts as one person.",
            "Log an id for each person or session, or none.",
        )
    if counts.idle_rules:
        numbers = [f"number {place}" for place in counts.idle_rules]
        yield Finding(
            f"Rules under [[ignore]] that cover nothing in these logs: {some_of(numbers)}.",
            "Check their spelling. Rollups name nobody, so to take a user_id out of one, roll its days up again.",
        )
    if counted.overlapping_days:
        yield Finding(
            "Days that more than one rollup or log holds in part, so that some events may be lost or count twice: "
            f"{counted.overlapping_days:,}.",
            "Roll those days' logs up again, together, or tell files of counts apart by a column.",
        )


def in_profiles(profiles: Table, config: Config) -> Iterator[Finding]:
    if config.lambda_max and not profiles.count():
        yield Finding(
            "lambda_max is above 0, but these logs build nobody a profile, so only `recent` personalises.",
            "Rollups name nobody: pass recent raw logs with a user_id beside them.",
        )


def in_ids(unknown: UnknownIds, counts: Counts, id_field: str | None) -> Iterator[Finding]:
    if unknown.missing:
        named = [name for name, _ in counts.files.id_fields.most_common(1) if name != (id_field or "_id")]
        hint = "".join(f" (the logs name '{name}')" for name in named)
        examples = ", ".join(unknown.examples)
        yield Finding(
            f"{unknown.missing:,} of {unknown.asked:,} logged ids are not in the index, such as {examples}.",
            f"That is normal for deleted documents. If the ids are not `{id_field or '_id'}`, set id_field{hint}.",
        )
