"""`update`: logs in, popularity fields and a published model out."""

from dataclasses import dataclass, field, replace
from typing import Any

from es_rank.catalogue.contents import read_logged, unknown_ids
from es_rank.catalogue.target import Target
from es_rank.checking import findings
from es_rank.commands.export import migrate_script
from es_rank.config import Config
from es_rank.engine import scan
from es_rank.engine.bulk import Failure, Outcome
from es_rank.engine.client import with_retries
from es_rank.engine.index import add_mapping, check_numeric
from es_rank.engine.lease import Lease
from es_rank.engine.safety import check_safe
from es_rank.engine.side import SideIndex
from es_rank.errors import ConfigError, RefusedError
from es_rank.log import log
from es_rank.logs.rollups import load
from es_rank.logs.sources import Logs, weigh_as_of
from es_rank.publish import arrivals, sharing, storage, writing
from es_rank.publish.planning import plan
from es_rank.publish.settings import settings_for
from es_rank.signals.weigh import HEALTH_HALF_LIFE, Weighing
from es_rank.stored.days import When, day_number
from es_rank.stored.model import Fit, Model
from es_rank.stored.values import FORMAT_1_OBJECT
from es_rank.tables.database import scratch_database

# Below these shares the feed is taken to be broken: of the last run's evidence, and of logged ids found.
MIN_EVIDENCE_KEPT = 0.4
MIN_IDS_FOUND = 0.05
_FORCE = "Nothing was written. If that is as it should be, rerun with --force."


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
    published: bool = False
    deleted_meanwhile: int = 0
    left_alone: int = 0
    failed: int = 0
    failures: list[Failure] = field(default_factory=list)


def update(
    client: Any,
    index: str,
    logs: Logs,
    *,
    config: Config | None = None,
    now: When = None,
    dry_run: bool = False,
    force: bool = False,
    workers: int = 2,
    max_rate: float | None = None,
) -> UpdateResult:
    """Rank `index` by the evidence in `logs`: files, folders, globs, or `index:NAME`.

    With no `config`, the settings stay as the last update published them.
    `force` publishes even a feed that looks broken. `max_rate` limits documents written a second.
    Raises WriteError, which carries the result, if any write does not land.
    """
    day_number(now)  # a bad date should fail before the logs are read
    writing.check_pace(workers, max_rate)
    config = settings_for(config, client, index)
    target = Target.of(client, index, config)
    check_safe(target.indices, writing=config.write_documents)
    if config.lambda_max and not target.interest_fields:
        raise ConfigError(
            "lambda_max is above 0, so set category_field or interest_fields to say what people can like."
        )
    check_numeric(target.indices, config)
    side = SideIndex(target.engine, index)
    is_installed, ways = side.check_ours(), writing.safe_ways(target, config)
    if ways:
        sharing.check_unshared(target, trust_values=is_installed or force)

    with scratch_database() as database:
        loaded = load(database, logs, config, target.engine)
        weighing = weigh_as_of(database, config, now)
        lease, state = Lease(side), side.state()
        if not force:
            _check_evidence(weighing, state.current)

        if not dry_run:
            writing.refresh(target)
        read_logged(database, target, storage.stored_fetched(side, state.current, target))
        unknown, logged, examples = unknown_ids(database)
        about_ids = list(findings.in_ids(unknown, logged, examples, loaded, target.id_field))
        if not force and logged - unknown < MIN_IDS_FOUND * logged:
            raise RefusedError(f"{about_ids[0]} {_FORCE}")

        model, planned_state = plan(database, target, side, config, weighing, state)
        changes = writing.keep_safe_writes(database, ways)
        result = UpdateResult(
            written=changes,
            unchanged=database.value("SELECT count(*) FROM planned") - changes,
            unknown=unknown,
            unknown_examples=examples,
            impressions=loaded.reduction.impressions,
            clicks=loaded.reduction.clicks,
            queries=database.value("SELECT count(*) FROM query_evidence"),
            version=model.version,
            date=model.date.isoformat(),
            fit=model.fit,
            examination_source=weighing.examination.source,
            notes=[str(each) for each in (*findings.in_logs(loaded), *findings.in_signal(weighing), *about_ids)],
            dry_run=dry_run,
        )
        is_mapped = not any(each.unmapped_values for each in target.indices)
        if dry_run or (not changes and planned_state == state and is_mapped):
            return replace(result, notes=[*writing.left_alone(target, config, Outcome()), *result.notes])

        if changes:
            writing.check_role(target, ways)
        with lease.held():
            side.put_state(replace(state, unfinished=True))
            add_mapping(target.engine, target.indices)
            notes = list(migrate_script(side, state.current))
            is_new = not state.current or state.current.version != model.version
            if is_new:
                log.info("Storing model %s", model.version)
                storage.store(database, target, side, model, lease)
            before = arrivals.readings(target.engine, target.indices) if changes > arrivals.MANY_WRITES else None
            outcome = writing.write_planned(database, target, ways, lease, workers, max_rate)
            result = _with_outcome(result, outcome, [*writing.left_alone(target, config, outcome), *notes])
            if outcome.stopped:
                raise writing.WriteError(outcome, result)
            if is_new:
                model = replace(model, last_writes=list(outcome.last_writes))
            if model.has_format_1_values and config.write_documents:
                unmigrated = scan.count(target.engine, target.name, {"exists": {"field": f"{FORMAT_1_OBJECT}.lift"}})
                model = replace(model, has_format_1_values=unmigrated > 0)
            planned_state = replace(planned_state, current=model)
            if before:
                planned_state = arrivals.skipping(planned_state, before, target.engine, target.indices)
            with_retries(lease.renew)
            side.publish(planned_state)
    if outcome.failed:
        raise writing.WriteError(outcome, result)
    return result


def _with_outcome(result: UpdateResult, outcome: Outcome, notes: list[str]) -> UpdateResult:
    return replace(
        result,
        published=not outcome.stopped,
        written=outcome.written,
        deleted_meanwhile=outcome.deleted_meanwhile,
        left_alone=outcome.left_alone,
        failed=outcome.failed,
        failures=outcome.failures,
        notes=[*notes, *result.notes],
    )


def _check_evidence(weighing: Weighing, last: Model | None) -> None:
    if last is None:
        return
    expected = last.recent_clicks * 0.5 ** (max(weighing.day - last.day, 0) / HEALTH_HALF_LIFE)
    if weighing.recent_clicks < MIN_EVIDENCE_KEPT * expected:
        raise RefusedError(
            f"The evidence has collapsed: these logs hold {weighing.recent_clicks:,.0f} recent clicks, where the "
            f"last update's would give {expected:,.0f}. Pass the whole history, raw or as rollups. {_FORCE}"
        )
