"""Fit a model, and decide which documents to write."""

from dataclasses import replace

from es_rank.catalogue.target import Target
from es_rank.config import Config
from es_rank.engine import scan
from es_rank.engine.side import SideIndex, keyed_hash, person_key
from es_rank.log import log
from es_rank.publish import arrivals, storage
from es_rank.scoring.popularity import Popularity
from es_rank.signals.profiles import build_profiles
from es_rank.signals.shrink import shrink
from es_rank.signals.weigh import Weighing
from es_rank.stored.model import Model
from es_rank.stored.state import State
from es_rank.tables.database import Database


def plan(
    database: Database, target: Target, side: SideIndex, config: Config, weighing: Weighing, state: State
) -> tuple[Model, State]:
    """The model and the state to publish. Leaves the table `planned`."""
    log.info("Fitting priors")
    fit = shrink(database, weighing, config, scan.count(target.engine, target.name))
    key_of = keyed_hash(state.secret)
    controls = side.controls() if state.key_check else {}
    if controls:
        person_key(state.secret, "", state.key_check)  # another key would bring forgotten people back
    build_profiles(database, config, weighing.day, key_of, controls)

    marks = arrivals.advanced(state.marks, target.engine, target.indices, weighing.day, config.new_days)
    new_spans = arrivals.new_spans(marks, target.indices)
    # At an index's first update, nothing is known to be new.
    known = [new_spans[index.name] if state.marks.get(index.uuid) else [[0, 0]] for index in target.indices]
    database.put("marks", {"_index": list(new_spans), "spans": known})

    popularity = Popularity.of(fit, config)
    lifts = database.arrow(
        """SELECT lift::FLOAT AS lift FROM targets UNION SELECT lift::FLOAT FROM category_lifts
           UNION SELECT coalesce(lift, 1) FROM held UNION SELECT 1::FLOAT"""
    )["lift"]
    database.put("pops", {"lift": lifts, "pop": list(map(popularity, lifts.to_pylist()))})
    database.derive("planned", day=weighing.day, new_days=config.new_days, tolerance=config.tolerance)

    draft = Model(
        version="",
        day=weighing.day,
        fit=fit,
        settings=config.model_dump(mode="json"),
        id_field=target.id_field,
        shards=sum(index.shards for index in target.indices),
        max_window=target.max_window,
        has_search_pipeline=any(index.has_search_pipeline for index in target.indices),
        has_source=all(index.has_source for index in target.indices),
        has_format_1_values=_may_keep_format_1(database, target, config),
        inference_fields=sorted({name for index in target.indices for name in index.inference_fields}),
        recent_clicks=weighing.recent_clicks,
        new_spans=new_spans,
        interest_fields=target.interest_fields,
    )
    model = storage.versioned(database, draft)
    previous = state.current
    if state.current and state.current.version == model.version:
        model, previous = replace(model, last_writes=state.current.last_writes), state.previous
    return model, State(model, previous, marks, popularity.params(config.w), state.secret, key_of(""))


def _may_keep_format_1(database: Database, target: Target, config: Config) -> bool:
    """The user's own indexer may go on writing format 1's object."""
    if not config.write_documents:
        return target.value_fields.with_format_1
    return bool(database.value("SELECT bool_or(has_format_1) FROM held"))
