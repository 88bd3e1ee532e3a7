"""What weighing the counts left out, or could not correct, each with its fix."""

from collections.abc import Iterator
from itertools import groupby

from es_rank.logs.findings import Finding, some_of
from es_rank.signals.feed import Fault, Feed
from es_rank.signals.surges import Burst
from es_rank.signals.weigh import Weighed
from es_rank.stored.days import date_of

STALE_DAYS = 3
# A nightly job is given the same history each night, and need not hear of a burst for ever.
BURST_NEWS_DAYS = 30
QUOTED_CHARACTERS = 60
_FAULTS = {
    Fault.NO_IMPRESSIONS: ("having clicks but hardly any impressions", "Check the impression feed for those days."),
    Fault.NO_CLICKS: (
        "having impressions but hardly any clicks",
        "Check the click feed for those days, or look for a crawler.",
    ),
    Fault.STRAY: ("having a few events long after all the others", "Check the loggers' clocks."),
    Fault.FUTURE: ("being in the future", "Check the loggers' clocks."),
}


def in_signal(weighed: Weighed) -> Iterator[Finding]:
    yield from _about_positions(weighed)
    yield from _about_days(weighed.feed)
    yield from _about_bursts([each for each in weighed.pairs.bursts if weighed.day - each.day < BURST_NEWS_DAYS])


def _about_days(feed: Feed) -> Iterator[Finding]:
    for fault, (cause, fix) in _FAULTS.items():
        if days := [day for day, found in feed.left_out.items() if found is fault]:
            yield Finding(f"Days left out for {cause}: {len(days):,} ({some_of(_spans(days))}).", fix)
    if feed.age > STALE_DAYS:
        yield Finding(
            f"The logs are {feed.age:,} days old: their last usable clicks are from {date_of(feed.newest)}.",
            "If there should be newer ones, check the feed.",
        )
    if feed.undated:
        yield Finding("Some events have no timestamp, so they do not decay.", "Log a timestamp or date.")


def _about_bursts(bursts: list[Burst]) -> Iterator[Finding]:
    if over := [each for each in bursts if each.fate == "over"]:
        yield Finding(
            f"Suspicious bursts of clicks, left out because later traffic did not bear them out: {_named(over)}.",
            "If they keep coming, block their source.",
        )
    if repeated := [each for each in bursts if each.fate == "repeated"]:
        yield Finding(
            f"Suspicious bursts of clicks by people who keep coming back, and count about once: {_named(repeated)}.",
            "Block their source, unless they are your own staff or tests.",
        )
    if standing := [each for each in bursts if each.fate == "standing"]:
        yield Finding(
            f"Suspicious bursts of clicks, which count unless later traffic disagrees: {_named(standing)}.",
            "Each is a sudden hit, or an attack.",
        )


def _about_positions(weighed: Weighed) -> Iterator[Finding]:
    if weighed.feed.basis == "count":
        yield Finding(
            "Most clicks come with no impressions, so popularity follows decayed counts, "
            "not corrected for exposure or position.",
            "Log page.impressions to correct both.",
        )
        return
    if weighed.unplaced_impressions:
        yield Finding(
            "Impressions left out for having no position, or all the first, where their query's others have one: "
            f"{weighed.unplaced_impressions:,}.",
            "Log each hit's position. Pass `offset` with each `search_after` page.",
        )
    if weighed.placed_share < 0.99:
        yield Finding(
            f"{1 - weighed.placed_share:.0%} of impressions have no position, so their position bias stays.",
            "Log each hit's position.",
        )
    how_far = {"default": "cannot", "partly measured": "only partly"}.get(weighed.examination.source)
    if weighed.placed_share and how_far:
        yield Finding(
            f"The logs {how_far} identify position bias, so the examination curve leans on the default, 1/position.",
            "More pages served by Ranker.search, whose swaps measure it, will sharpen it. Or set `examination`.",
        )


def _spans(days: list[int | None]) -> list[str]:
    """Each run of days, the latest first."""
    dated = sorted(day for day in days if day is not None)
    runs = [[day for _, day in run] for _, run in groupby(enumerate(dated), lambda each: each[1] - each[0])]
    spans = [" to ".join(str(date_of(day)) for day in sorted({run[0], run[-1]})) for run in reversed(runs)]
    return spans + ["events with no timestamp"] * (None in days)


def _named(bursts: list[Burst]) -> str:
    def name(burst: Burst) -> str:
        query = f" for '{burst.query[:QUOTED_CHARACTERS]}'" if burst.query else ""
        return f"{burst.people:,} on '{burst.doc_id[:QUOTED_CHARACTERS]}'{query} on {date_of(burst.day)}"

    return some_of(list(map(name, bursts)))
