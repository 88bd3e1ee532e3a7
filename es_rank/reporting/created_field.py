"""Which field of the index says when a document was created."""

import re
from dataclasses import replace

from es_rank.catalogue.target import Target
from es_rank.errors import ConfigError

_LIKE_CREATED = re.compile(r"creat|publish|added|listed|first_seen", re.I)


def with_created_field(target: Target, named: str | None) -> Target:
    """The field that was named, or else the only date field whose name suggests it."""
    dates = sorted(
        {name for index in target.indices for name, spec in index.fields.items() if spec.get("type") == "date"}
    )
    if named and named not in dates:
        raise ConfigError(
            f"created_field '{named}' is not a date field of the index (those are: {', '.join(dates) or 'none'})."
        )
    likely = [name for name in dates if _LIKE_CREATED.search(name)]
    return replace(target, created_field=named or (likely[0] if len(likely) == 1 else None))
