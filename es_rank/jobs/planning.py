"""Fit a model, and decide which documents to write."""

from es_rank.config import Config
from es_rank.engine import scan
from es_rank.engine.side import SideIndex, State, keyed_hash, person_key
from es_rank.jobs import arrivals, storage
from es_rank.jobs.target import Target
from es_rank.logs.database import Database
from es_rank.model import Model
from es_rank.progress import log
from es_rank.scoring.popularity import Popularity
from es_rank.signals.profiles import build_profiles
from es_rank.signals.shrink import shrink
from es_rank.signals.weigh import Weighing


def plan(
    database: Database, target: Target, side: SideIndex, config: Config, weighing: Weighing, state: State
) -> tuple[Model, State]:
    """The model and the state to publish. Leaves the table `planned`."""
    log.info("Fitting priors")
    fit = shrink(database, weighing, config, scan.count(target.engine, target.name))
    key_of = keyed_hash(state.secret)
    controls = side.controls() if state.current else {}
    if controls and state.current:
        person_key(state.secret, "", state.current)  # another key would bring forgotten people back
    build_profiles(database, config, weighing.day, key_of, controls)

    marks = arrivals.advanced(state.marks, target.engine, target.indices, weighing.day, config.new_days)
    new_spans = arrivals.new_spans(marks, target.indices)
    # At an index's first update, nothing is known to be new.
    known = [new_spans[index.name] if index.uuid in state.marks else [[0, 0]] for index in target.indices]
    database.put("marks", {"_index": list(new_spans), "spans": known})

    popularity = Popularity.of(fit, config)
    lifts = database.arrow(
        """SELECT lift::FLOAT AS lift FROM targets UNION SELECT lift::FLOAT FROM category_lifts
           UNION SELECT coalesce(lift, 1) FROM held UNION SELECT 1::FLOAT"""
    )["lift"]
    database.put("pops", {"lift": lifts, "pop": list(map(popularity, lifts.to_pylist()))})
    database.derive("planned", day=weighing.day, new_days=config.new_days, tolerance=config.tolerance)
    if not config.write_documents:
        database.execute("UPDATE planned SET changed = false")

    draft = Model(
        version="",
        day=weighing.day,
        fit=fit,
        id_field=target.id_field,
        shards=sum(index.shards for index in target.indices),
        max_window=target.max_window,
        has_search_pipeline=any(index.has_search_pipeline for index in target.indices),
        recent_clicks=weighing.recent_clicks,
        new_spans=new_spans,
        interest_fields=target.interest_fields,
        key_check=key_of(""),
    )
    model = storage.versioned(database, draft)
    is_same = state.current is not None and state.current.version == model.version
    return model, State(
        model, state.previous if is_same else state.current, marks, popularity.params(config.w), state.secret
    )
