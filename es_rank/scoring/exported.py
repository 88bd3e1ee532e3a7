"""Stored scripts and a search template, for apps that do not run Python."""

import json

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.rendering import render
from es_rank.scoring.body import MIXED_FLOOR
from es_rank.scoring.boost import Boost
from es_rank.scoring.popularity import painless
from es_rank.stored.model import Model
from es_rank.stored.names import script_ids
from es_rank.stored.values import OBJECT


def exported(config: Config, model: Model, side_index: str) -> Json:
    """The scripts by id, and the functions and parameters that use them."""
    ids = script_ids(side_index)
    boost = Boost(config, model, None)
    _, *others = boost.document_functions
    # A script even where `w` is 0, since the caller may pass another.
    source, defaults = painless(config.transform, model.value_fields), boost.popularity.params(config.w)

    template = render(
        "search.mustache.j2",
        script_id=ids["popularity"],
        params=defaults,
        functions=list(map(_mustache_safe, others)),
        floor=MIXED_FLOOR,
        own_object=OBJECT,
    )
    return {
        "model_version": model.version,
        "template": ids["search"],
        "params": defaults,
        "functions": [{"script_score": {"script": {"id": ids["popularity"], "params": defaults}}}, *others],
        "scripts": {
            ids["popularity"]: {"script": {"lang": "painless", "source": source}},
            ids["search"]: {"script": {"lang": "mustache", "source": " ".join(template.split("\n"))}},
        },
    }


def _mustache_safe(value: Json) -> str:
    """Spaced out, and escaped within strings, so that no two braces of the JSON read as a Mustache tag."""
    return json.dumps(value, indent=0).replace("{{", r"\u007b\u007b")
