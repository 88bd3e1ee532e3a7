"""Carry a plan out, in an order that leaves a whole ranking wherever it is stopped."""

from dataclasses import dataclass, replace

from es_rank.config import Config
from es_rank.engine import scan
from es_rank.engine.bulk import Outcome
from es_rank.engine.client import with_retries
from es_rank.engine.index import add_mapping
from es_rank.log import log
from es_rank.publish import arrivals, storage, writing
from es_rank.publish.installation import Installation
from es_rank.publish.plan import UpdatePlan
from es_rank.publish.scripts import migrate_script
from es_rank.publish.writing import Pace, WritePlan
from es_rank.scoring.popularity import Popularity
from es_rank.stored.model import Model
from es_rank.stored.values import FORMAT_1_OBJECT


@dataclass(frozen=True)
class Applied:
    outcome: Outcome
    notes: list[str]
    published: bool


def not_applied(plan: UpdatePlan) -> Applied:
    return Applied(Outcome(), plan.writes.notes, published=False)


def apply_update(plan: UpdatePlan, installation: Installation, pace: Pace) -> Applied:
    target, side, lease, state = installation.target, installation.side, installation.lease, installation.state
    if plan.state == state and not plan.writes.count and not any(each.unmapped_values for each in target.indices):
        return not_applied(plan)

    writing.check_role(plan.writes)
    with lease.held():
        if is_new := state.current is None or state.current.version != plan.model.version:
            side.put_state(replace(state, unfinished=True))
        add_mapping(target.engine, target.indices)
        script_notes = list(migrate_script(side, state.current))
        if is_new:
            log.info("Storing model %s", plan.model.version)
            storage.store(plan.parts, plan.model, installation)

        # An update's own writes are no arrivals. A few do not matter, and many would slow a search.
        before = arrivals.sequence_numbers(target) if plan.writes.count > arrivals.MANY_WRITES else None
        outcome = writing.write(plan.writes, lease, pace)
        notes = [*writing.left_alone_notes(plan.writes, outcome), *script_notes]
        if outcome.stopped:
            return Applied(outcome, notes, published=False)

        arrived = (
            arrivals.skipping(plan.state.arrivals, before, target, plan.model.day) if before else plan.state.arrivals
        )
        model = replace(
            plan.model,
            new_spans=arrivals.new_spans(arrived, target.indices),
            last_writes=list(outcome.last_writes) if is_new else plan.model.last_writes,
            has_format_1_values=plan.model.has_format_1_values and not _is_migrated(plan.writes),
        )
        with_retries(lease.renew)
        reusing_versions = [*state.reusing_versions, *outcome.reusing_versions]
        side.publish(replace(plan.state, current=model, arrivals=arrived, reusing_versions=reusing_versions))
    return Applied(outcome, notes, published=True)


def apply_rollback(model: Model, writes: WritePlan, installation: Installation, config: Config, pace: Pace) -> Outcome:
    side, state = installation.side, installation.state
    if model.settings is None and state.current:  # format 1 stored none, so those in force stay
        model = replace(model, settings=state.current.settings)
    settings = model.config or config
    restored = replace(state, current=model, params=Popularity.of(model.fit, settings).params(settings.w))
    if not state.unfinished:
        restored = replace(restored, previous=None, withdrawn=state.current)
    writing.check_role(writes)
    with installation.lease.held():
        # Published first, so that a rerun after a crash heads for the same model.
        side.publish(replace(restored, unfinished=True))
        outcome = writing.write(writes, installation.lease, pace)
        if outcome.is_complete:
            side.put_state(replace(restored, unfinished=False))
    return outcome


def _is_migrated(writes: WritePlan) -> bool:
    unmigrated = {"exists": {"field": f"{FORMAT_1_OBJECT}.lift"}}
    return bool(writes.ways) and not scan.count(writes.target.engine, writes.target.name, unmigrated)
