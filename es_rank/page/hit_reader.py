"""Ask for what a hit's multipliers depend on, read it back, and leave no trace of having asked."""

from collections.abc import Sequence

from es_rank.dsl import MATCH_ALL, Json, address_of, first, listed, without
from es_rank.page.hiding import drop_fields, drop_names
from es_rank.page.hit import Hit
from es_rank.page.personal import interests_in
from es_rank.page.request import Request
from es_rank.scoring import business
from es_rank.scoring.body import has_pins, score_floor
from es_rank.scoring.boost import Boost

PINNED_SCORE = 1e37  # Elasticsearch scores pinned hits near the largest float
NAME_PREFIX = "es_rank:"


class HitReader:
    """`tests` are filters, by name, whose match each hit should report. `has_own_scores` if no query is wrapped."""

    def __init__(
        self,
        request: Request,
        boost: Boost,
        tests: dict[str, Json],
        more_fields: Sequence[str] = (),
        *,
        tells_new: bool = False,
        has_own_scores: bool = False,
    ) -> None:
        body, model = request.body, boost.model
        self._boost, self._id_field, self._tests = boost, model.id_field, tests | boost.filters
        self._interest_fields = [name for name in model.interest_fields if name in more_fields]
        self._query, self._has_pins = body.get("query") or MATCH_ALL, has_own_scores or has_pins(body)
        self._floor = 0.0 if has_own_scores else score_floor(body.get("query"))
        self.lowest_score = 0.0  # taken off every score, if any is negative
        self._family_field, self._tells_new = request.family_field, tells_new
        self._hides_seq_no = tells_new and any(model.new_spans.values()) and not body.get("seq_no_primary_term")
        self._value_fields, self._signals = model.value_fields, list(boost.config.business.items())
        self._is_guarded = not has_own_scores
        self._theirs = listed(body.get("docvalue_fields"))
        ours = [*model.value_fields.names("lift", "head"), *more_fields, *listed(self._id_field)]
        ours += listed(self._family_field)
        ours += [signal.field for signal in boost.config.business.values() if signal.field]
        self._asked = [name for name in dict.fromkeys(ours) if not request.returns(name, model)]
        self._hidden_fields = [name for name in self._asked if not request.shows(name)]

    def asking(self, body: Json) -> Json:
        asked = body | {"docvalue_fields": self._theirs + self._asked}
        if self._hides_seq_no:
            asked["seq_no_primary_term"] = True
        if "_none_" in listed(body.get("stored_fields")):  # it would drop the ids
            asked = without(asked, "stored_fields") | {"_source": False}
        if self._tests or (self._is_guarded and "post_filter" in body):
            # Never a bare filter, which `exhaustive` explains.
            named = [{"bool": {"filter": test, "_name": NAME_PREFIX + name}} for name, test in self._tests.items()]
            asked["post_filter"] = {"bool": {"filter": body.get("post_filter") or MATCH_ALL, "should": named}}
        return asked

    def highlighting_theirs(self, body: Json) -> Json:
        """For a search that adds filters of ours, which the engine would highlight too."""
        if "highlight" not in body:
            return body
        return body | {"highlight": {"highlight_query": self._query, **body["highlight"]}}

    def hits(self, response: Json, *, boosted: bool) -> list[Hit]:
        return [self.hit(raw, boosted=boosted) for raw in response["hits"]["hits"]]

    def hit(self, raw: Json, *, boosted: bool) -> Hit:
        boost, fields = self._boost, raw.get("fields", {})
        keys = fields.get(self._id_field, ()) if self._id_field else (raw["_id"],)
        values = self._value_fields.read(fields)
        given = float(raw.get("_score") or (0 if boosted else self._floor))
        family = first(fields, self._family_field, None) if self._family_field else None
        family_key = boost.families.keys.get(family) if boost.families else None
        parts = boost.parts([family_key] if family_key else keys, values.lift)
        for name, signal in self._signals:
            value = first(fields, signal.field, None) if signal.field else _matches(raw, name)
            parts[name] = business.multiplier(signal, value)
        pinned = self._has_pins and given > PINNED_SCORE
        multiplier = 1.0 if pinned else boost.multiplier(parts)
        return Hit(
            identity=family if self._family_field else address_of(raw),
            key=boost.key_among(keys) if keys else raw["_id"],
            score=given if boosted else given * multiplier,
            relevance=given / multiplier if boosted else given,
            multiplier=multiplier,
            parts={} if pinned else parts,
            lift=values.lift,
            head=values.head,
            settled=values.settled,
            new=self._tells_new and boost.model.is_new(raw["_index"], raw.get("_seq_no", -1), values),
            keys=list(map(str, keys)) if self._id_field else keys,
            family_key=family_key,
            pinned=pinned,
            interests=interests_in(fields, self._interest_fields) if self._interest_fields else (),
            raw=raw,
        )

    def shown(self, score: float) -> float:
        """On the engine's own scale, and so 0 where its score was 0."""
        return self.lowest_score + (0.0 if 0 < score <= 2 * self._boost.cap * self._floor else score)

    def passes(self, hit: Hit, test: str) -> bool:
        return test not in self._tests or _matches(hit.raw, test)

    def tidy(self, raw: Json) -> None:
        """Take out what only we asked for."""
        drop_fields(raw, self._hidden_fields)
        if self._hides_seq_no:
            raw.pop("_seq_no", None)
            raw.pop("_primary_term", None)
        if self._tests:
            drop_names(raw, NAME_PREFIX)

    def finished(self, hit: Hit) -> Json:
        """The hit as the user should see it."""
        raw = hit.raw
        self.tidy(raw)
        if raw.get("_score") is not None:
            hit.relevance, hit.score = self.shown(hit.relevance), self.shown(hit.score)
            raw["_score"] = hit.score
        return raw


def _matches(raw: Json, test: str) -> bool:
    return NAME_PREFIX + test in raw.get("matched_queries", ())
