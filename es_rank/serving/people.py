"""One person's interests: read them for a search, show them, dismiss one, forget them all."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from es_rank.dsl import Json, listed, with_given_ids
from es_rank.engine.client import status_of
from es_rank.errors import EngineError, RefusedError
from es_rank.page.personal import affinities, interests_in
from es_rank.serving import searches
from es_rank.serving.calls import Call, Calls
from es_rank.serving.published import TIMEOUT_SECONDS, Published
from es_rank.serving.searches import USUAL_TIMEOUT_SECONDS
from es_rank.stored.model import Model
from es_rank.stored.names import STATE_ID, control_id, people_bucket_id
from es_rank.stored.people import NO_PROFILE, Control, Profile, interest_name, person_keys
from es_rank.stored.state import State

MAX_RECENT = 50
MAX_CONFLICTS = 20
RecentItem = str | int | Mapping[str, Any]
Recent = Iterable[RecentItem] | RecentItem | None


def interests(published: Published, model: Model, user_id: str | None, recent: Recent = ()) -> Calls[dict[str, float]]:
    """In one round trip, and never cached, so that a dismissal holds from the next search on every server."""
    items = _latest(recent)
    session = [
        interest_name(field, value)
        for item in items
        if isinstance(item, Mapping)
        for field, values in item.items()
        for value in listed(values)
    ]
    ids = [str(item) for item in items if not isinstance(item, Mapping)]
    state = published.state or State()
    key = person_keys(state.secret, state.key_check)(str(user_id)) if user_id else ""

    stored: Json = {}
    if ids or key:
        reply = yield _search(published, model, ids, key)
        for hit in searches.whole(reply)["hits"]["hits"]:
            if hit["_index"] == published.side:
                stored |= hit["_source"]
            else:
                session += interests_in(hit.get("fields", {}), model.interest_fields)
    control, profile = Control(**stored), Profile.from_json(stored[key]) if stored.get(key) else NO_PROFILE
    # An update that was running when the person was forgotten may still have stored them.
    if profile.oldest_ms <= control.forgotten_ms:
        profile = NO_PROFILE
    return affinities(session, profile.affinities, control.dismissed)


def _latest(recent: Recent) -> list[RecentItem]:
    items = [recent] if isinstance(recent, str | Mapping) or not isinstance(recent, Iterable) else recent
    return [item for item in items if item is not None and item != ""][-MAX_RECENT:]


def _search(published: Published, model: Model, ids: list[str], key: str) -> Call:
    """One search of both indices, for the recent documents and for what is stored about the person."""
    in_side, wanted = {"term": {"_index": published.side}}, {}
    if ids:
        named = with_given_ids(model.id_field, ids)
        wanted[published.index] = {"bool": {"filter": named, "must_not": in_side}}
    if key:
        documents = [control_id(key), *([people_bucket_id(model, key)] if model.people_buckets else [])]
        wanted[published.side] = {"bool": {"must": {"ids": {"values": documents}}, "filter": in_side}}
    body = {
        "query": {"bool": {"should": list(wanted.values())}},
        "size": MAX_RECENT + 2,
        "docvalue_fields": model.interest_fields,
        # The engine refuses to filter a source that is disabled.
        "_source": bool(key) and ([key, *Control.model_fields] if model.has_source else True),
    }
    return searches.search(",".join(wanted), body, {}, TIMEOUT_SECONDS)


def shown(published: Published, user_id: str) -> Calls[dict[str, float]]:
    model = yield from published.model()
    return (yield from interests(published, model, user_id)) if model else {}


def dismiss(published: Published, user_id: str, interest: str) -> Calls[None]:
    key, _ = yield from _key_and_models(published, user_id)
    address = {"index": published.side, "id": control_id(key)}
    for _ in range(MAX_CONFLICTS):
        found = yield from _unless(404, Call("get", address, USUAL_TIMEOUT_SECONDS))
        control = Control(**found["_source"]) if found else Control()
        dismissed = tuple(dict.fromkeys([*control.dismissed, interest]))
        body = Control(dismissed=dismissed, forgotten_ms=control.forgotten_ms).model_dump(mode="json")
        if found:
            unchanged = {"if_seq_no": found["_seq_no"], "if_primary_term": found["_primary_term"]}
        else:
            unchanged = {"op_type": "create"}
        if (yield from _unless(409, _write("index", address | unchanged, body))):
            return
    raise EngineError("This person's dismissals are being changed by another caller. Try again.", 409)


def forget(published: Published, user_id: str) -> Calls[None]:
    key, models = yield from _key_and_models(published, user_id)
    # The time is all that is kept, so that updates leave this person's older clicks alone.
    forgotten = Control(forgotten_ms=int(time.time() * 1000)).model_dump(mode="json")
    yield _write("index", {"index": published.side, "id": control_id(key)}, forgotten)
    for model in models:
        if model.people_buckets:
            bucket = {"index": published.side, "id": people_bucket_id(model, key), "retry_on_conflict": MAX_CONFLICTS}
            yield from _unless(404, _write("update", bucket, {"doc": {key: None}}))


def _write(method: str, address: Json, body: Json) -> Call:
    return Call(method, address | {"body": body, "refresh": True}, USUAL_TIMEOUT_SECONDS)


def _unless(status: int, call: Call) -> Calls[Json | None]:
    """The reply, or None if the engine answers with this status."""
    try:
        reply: Json = yield call
    except Exception as error:
        if status_of(error) != status:
            raise
        return None
    return reply


def _key_and_models(published: Published, user_id: str) -> Calls[tuple[str, list[Model]]]:
    found = yield from _unless(404, Call("get", {"index": published.side, "id": STATE_ID}, USUAL_TIMEOUT_SECONDS))
    state = State.from_source(found["_source"]) if found else State()
    if not state.key_check:
        raise RefusedError(
            f"'{published.index}' has no model, so there is nowhere to record this. Run `es-rank update`."
        )
    return person_keys(state.secret, state.key_check)(str(user_id)), state.models
