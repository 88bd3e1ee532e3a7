"""`update`: logs in, popularity fields and a published model out."""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter

from es_rank.catalogue.contents import UnknownIds, read_contents
from es_rank.catalogue.target import Target
from es_rank.checking import findings
from es_rank.checking.signal_findings import in_signal
from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.engine.bulk import Failure
from es_rank.errors import ConfigError
from es_rank.log import log
from es_rank.logs.findings import Finding
from es_rank.logs.sources import Counts, Logs, count, names_in
from es_rank.publish import guards, storage, unchanged
from es_rank.publish.apply import Applied, apply_update, not_applied
from es_rank.publish.installation import Installation
from es_rank.publish.plan import UpdatePlan, plan_update
from es_rank.publish.preview import PageChange, page_changes
from es_rank.publish.settings import settings_for
from es_rank.publish.writing import Pace, WriteError
from es_rank.scoring.body import PLACEHOLDER
from es_rank.signals.profiles import build_profiles
from es_rank.signals.shrink import fit_signals
from es_rank.signals.weigh import Weighed, weigh
from es_rank.stored.days import When, day_number
from es_rank.stored.model import Fit
from es_rank.stored.people import person_keys
from es_rank.tables.database import scratch_database


@dataclass(frozen=True)
class UpdateResult:
    """In a dry run, `written` is what would be written."""

    written: int
    unchanged: int
    unknown: int
    unknown_examples: list[str]
    impressions: int
    clicks: int
    queries: int
    version: str
    date: str
    fit: Fit
    examination_source: str
    notes: list[str]
    dry_run: bool
    published: bool
    deleted_meanwhile: int
    left_alone: int
    failed: int
    failures: list[Failure]
    pages: list[PageChange] = field(default_factory=list)


def update(
    client: Any,
    index: str,
    logs: Logs,
    *,
    config: Config | None = None,
    now: When = None,
    dry_run: bool = False,
    body: Json | None = None,
    force: bool = False,
    workers: int = 2,
    max_rate: float | None = None,
) -> UpdateResult:
    """Rank `index` by the evidence in `logs`: files, folders, globs, or `index:NAME`.

    With no `config`, the settings stay as the last update published them.
    A dry run with your search `body`, which holds {{query}}, also shows how the busiest queries' pages would change.
    `force` publishes even a feed that looks broken, and reads logs that have not changed.
    `max_rate` limits documents written a second.
    Raises WriteError, which carries the result, if any write does not land.
    """
    day_number(now)  # a bad date should fail before the logs are read
    if body is not None and not (dry_run and PLACEHOLDER in str(body)):
        raise ConfigError(f"A body is for a dry run, and must hold {PLACEHOLDER} where the typed text goes.")
    pace, config = Pace(workers, max_rate), settings_for(config, client, index)
    target = Target.of(client, index, config)
    guards.check_index(target, config, force=force)

    logs, installation = names_in(logs), Installation.read(target)
    if not dry_run:
        target.refresh()
    start = None if dry_run else unchanged.start_of(logs, config, now, installation)
    if start and not force and (last := unchanged.last_result(start, installation)):
        log.info("The logs, the settings and the index are as the last update left them")
        return TypeAdapter(UpdateResult).validate_python(last)

    with scratch_database() as database:
        counts = count(database, logs, config, target.engine)
        contents = read_contents(target, counts.ids(), storage.earlier_scan(installation))
        unknown, weighed = contents.unknown_ids(), weigh(counts.renamed(contents.aliases), config, now)
        if not force:
            guards.check_evidence(weighed, installation.state.current, config)
            guards.check_ids(unknown, counts, target)

        log.info("Fitting priors")
        catalogue, key_of = contents.catalogue(), person_keys(installation.state.secret)
        signals = fit_signals(weighed, catalogue, config)
        profiles = build_profiles(counts.person_clicks, weighed, catalogue, config, key_of, installation.controls())

        plan = plan_update(weighed, signals, profiles, contents, installation.state, config)
        applied = not_applied(plan) if dry_run else apply_update(plan, installation, pace)
        found = [
            *findings.in_logs(counts),
            *in_signal(weighed),
            *findings.in_profiles(profiles, config),
            *findings.in_ids(unknown, counts, target.id_field),
        ]
        result = _result(counts, weighed, unknown, plan, applied, found, dry_run=dry_run)
        if body is not None:
            in_force = settings_for(None, client, index)
            result = replace(result, pages=page_changes(client, index, body, plan, config, in_force))
        if start and applied.outcome.is_complete:
            notes = [*applied.notes, *(each.unquoted() for each in found)]
            unchanged.record(start, _repeated(result, notes), _valued(plan, applied), installation)
    if not applied.outcome.is_complete:
        raise WriteError(applied.outcome, result)
    return result


def _repeated(result: UpdateResult, notes: list[str]) -> UpdateResult:
    """What the same update gives when it is run again."""
    untouched = result.unchanged + result.written
    return replace(result, written=0, unchanged=untouched, published=False, deleted_meanwhile=0, notes=notes)


def _valued(plan: UpdatePlan, applied: Applied) -> int:
    """How many documents should now have values."""
    documents, outcome = plan.writes.documents, applied.outcome
    rows = documents.database.rows(f"SELECT _index, count(lift) FROM {documents} GROUP BY ALL")
    return (
        sum(int(count) for index, count in rows if index in plan.writes.ways)
        - outcome.left_alone
        - outcome.deleted_meanwhile
    )


def _result(
    counts: Counts,
    weighed: Weighed,
    unknown: UnknownIds,
    plan: UpdatePlan,
    applied: Applied,
    found: list[Finding],
    *,
    dry_run: bool,
) -> UpdateResult:
    model, outcome = plan.model, applied.outcome
    return UpdateResult(
        written=plan.writes.count if dry_run else outcome.written,
        unchanged=plan.writes.documents.count() - plan.writes.count,
        unknown=unknown.missing,
        unknown_examples=unknown.examples,
        impressions=counts.totals.impressions,
        clicks=counts.totals.clicks,
        queries=plan.parts.queries.database.value(f"SELECT count(*) - count(scope) FROM {plan.parts.queries}"),
        version=model.version,
        date=model.date.isoformat(),
        fit=model.fit,
        examination_source=weighed.examination.source,
        notes=[*applied.notes, *map(str, found)],
        dry_run=dry_run,
        published=applied.published,
        deleted_meanwhile=outcome.deleted_meanwhile,
        left_alone=outcome.left_alone,
        failed=outcome.failed,
        failures=outcome.failures,
    )
