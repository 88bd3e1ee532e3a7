"""Long-run interests from the table `person_clicks`, into the table `profiles`."""

from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa

from es_rank.config import Config
from es_rank.tables.database import Database

EXPIRY_HALF_LIVES = 4
MAX_INTERESTS = 20
PRIOR_CLICKS = 2
# One person has few clicks, so their weights are clipped harder than a document's.
MIN_EXAMINATION = 0.1
_CONTROLS = pa.schema({"key": pa.string(), "forgotten_ms": pa.int64(), "dismissed": pa.list_(pa.string())})


def build_profiles(
    database: Database,
    config: Config,
    day: int,
    key_of: Callable[[str], str],
    controls: Mapping[str, Mapping[str, Any]],
) -> None:
    """`controls` holds what each person, by key, has dismissed or had forgotten."""
    users = database.arrow("SELECT DISTINCT user_id FROM person_clicks")["user_id"]
    database.put("person_keys", {"user_id": users, "key": pa.array(map(key_of, users.to_pylist()), pa.string())})
    database.put("controls", pa.Table.from_pylist([{"key": key, **each} for key, each in controls.items()], _CONTROLS))
    half_life = 7 * config.profile_half_life_weeks
    database.derive(
        "profiles",
        day=day,
        half_life=half_life,
        expiry_days=EXPIRY_HALF_LIVES * half_life,
        min_examination=MIN_EXAMINATION,
        prior_clicks=PRIOR_CLICKS,
        max_interests=MAX_INTERESTS,
    )
