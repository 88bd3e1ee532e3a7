"""One person's interests: read them for a search, show them, dismiss one, forget them all."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from es_rank.engine.client import Json, status_of
from es_rank.engine.side import STATE_ID, State, control_id, people_bucket_id, person_key
from es_rank.errors import RefusedError
from es_rank.model import Model, interest_name
from es_rank.page.personal import affinities, interests_in
from es_rank.scoring.body import listed
from es_rank.serving.calls import Call, Calls
from es_rank.serving.published import TIMEOUT_SECONDS, Published

MAX_RECENT = 50
Recent = Iterable[str | int | Mapping[str, Any]]

_DISMISS = "if (!ctx._source.dismissed.contains(params.interest)) { ctx._source.dismissed.add(params.interest) }"


def interests(published: Published, model: Model, user_id: str | None, recent: Recent = ()) -> Calls[dict[str, float]]:
    """In one round trip, and never cached, so that a dismissal holds from the next search on every server."""
    items = list([recent] if isinstance(recent, str | Mapping) else recent)[-MAX_RECENT:]
    session = [
        interest_name(field, value)
        for item in items
        if isinstance(item, Mapping)
        for field, values in item.items()
        for value in listed(values)
    ]
    searches: dict[str, Json] = {}
    if ids := [str(item) for item in items if not isinstance(item, Mapping)]:
        searches[published.index] = {
            "query": model.documents(ids),
            "size": MAX_RECENT,
            "_source": False,
            "docvalue_fields": model.interest_fields,
        }
    key = ""
    if user_id:
        key = person_key(published.secret, str(user_id), model)
        wanted = [control_id(key), *([people_bucket_id(model, key)] if model.people_buckets else [])]
        searches[published.side] = {
            "query": {"ids": {"values": wanted}},
            "_source": [key, "dismissed", "forgotten_ms"],
        }

    stored: Json = {}
    if searches:
        lines = [line for index, body in searches.items() for line in ({"index": index}, body)]
        for reply in (yield Call("msearch", {"body": lines}, TIMEOUT_SECONDS))["responses"]:
            for hit in reply["hits"]["hits"]:
                session += interests_in(hit.get("fields", {}), model.interest_fields)
                stored |= hit.get("_source", {})
    oldest_ms, profile = orjson.loads(stored.get(key, "[0, {}]"))
    # An update that was running when the person was forgotten may still have stored them.
    if oldest_ms <= stored.get("forgotten_ms", -1):
        profile = {}
    return affinities(session, profile, stored.get("dismissed", ()))


def shown(published: Published, user_id: str) -> Calls[dict[str, float]]:
    model = yield from published.model()
    return (yield from interests(published, model, user_id)) if model else {}


def dismiss(published: Published, user_id: str, interest: str) -> Calls[None]:
    key, _ = yield from _key_and_models(published, user_id)
    body = {"script": {"source": _DISMISS, "params": {"interest": interest}}, "upsert": _control([interest])}
    yield Call(
        "update",
        {
            "index": published.side,
            "id": control_id(key),
            "body": body,
            "refresh": True,
            "retry_on_conflict": 5,
        },
    )


def forget(published: Published, user_id: str) -> Calls[None]:
    key, models = yield from _key_and_models(published, user_id)
    # The time is all that is kept, so that updates leave this person's older clicks alone.
    mark = _control([]) | {"forgotten_ms": int(time.time() * 1000)}
    yield Call("index", {"index": published.side, "id": control_id(key), "body": mark, "refresh": True})
    removal = {"script": {"source": "ctx._source.remove(params.key)", "params": {"key": key}}}
    for model in models:
        try:
            if model.people_buckets:
                yield Call(
                    "update",
                    {
                        "index": published.side,
                        "id": people_bucket_id(model, key),
                        "body": removal,
                        "refresh": True,
                        "retry_on_conflict": 5,
                    },
                )
        except Exception as error:
            if status_of(error) != 404:
                raise


def _control(dismissed: list[str]) -> Json:
    return {"control": True, "dismissed": dismissed, "forgotten_ms": -1}


def _key_and_models(published: Published, user_id: str) -> Calls[tuple[str, list[Model]]]:
    try:
        state = State.from_dict((yield Call("get", {"index": published.side, "id": STATE_ID}))["_source"])
    except Exception as error:
        if status_of(error) != 404:
            raise
        raise RefusedError(
            f"'{published.index}' has no model, so there is nowhere to record this. Run `es-rank update`."
        ) from None
    models = [model for model in (state.current, state.previous) if model]
    return person_key(state.secret, str(user_id), models[0]), models
