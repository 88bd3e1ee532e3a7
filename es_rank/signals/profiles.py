"""Each person's long-run interests."""

from collections.abc import Callable, Mapping

import pyarrow as pa

from es_rank.catalogue.catalogue import Catalogue
from es_rank.config import Config
from es_rank.signals.weigh import Weighed, with_examined
from es_rank.stored.days import MS_PER_DAY
from es_rank.stored.people import Control
from es_rank.tables.database import Table

EXPIRY_HALF_LIVES = 4
MAX_INTERESTS = 20
PRIOR_CLICKS = 2
# One person has few clicks, so their weights are clipped harder than a document's.
MIN_EXAMINATION = 0.1
_NO_CONTROL = Control()


def build_profiles(
    person_clicks: Table,
    weighed: Weighed,
    catalogue: Catalogue,
    config: Config,
    key_of: Callable[[str], str],
    controls: Mapping[str, Control],
) -> Table:
    """A row for each person: their `key`, and the fields of their Profile. `controls` is by key."""
    database = person_clicks.database
    users = database.arrow(f"SELECT DISTINCT user_id FROM {person_clicks}")["user_id"]
    keys = list(map(key_of, users.to_pylist()))
    own_controls = [controls.get(key, _NO_CONTROL) for key in keys]
    people = {
        "user_id": users,
        "key": pa.array(keys, pa.string()),
        "dismissed": pa.array([each.dismissed for each in own_controls], pa.list_(pa.string())),
        "forgotten_ms": pa.array([each.forgotten_ms for each in own_controls], pa.int64()),
    }
    half_life = 7 * config.profile_half_life_weeks
    return database.derive(
        "signals/profiles",
        clicks=with_examined(person_clicks, weighed.curve),
        people=database.put("people", people),
        products=catalogue.products,
        day=weighed.day,
        ms_per_day=MS_PER_DAY,
        half_life=half_life,
        expiry_days=EXPIRY_HALF_LIVES * half_life,
        min_examination=MIN_EXAMINATION,
        prior_clicks=PRIOR_CLICKS,
        max_interests=MAX_INTERESTS,
    )
