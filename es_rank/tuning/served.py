"""What served the logs, which every gain is measured against."""

from collections.abc import Sequence
from typing import NamedTuple

from es_rank.config import Config
from es_rank.stored.model import Model
from es_rank.tables.database import Table
from es_rank.tuning.replay import Setting


class Served(NamedTuple):
    setting: Setting
    launched: bool  # if not, it was plain search
    notes: tuple[str, ...] = ()


def what_served(daily: Table, models: Sequence[Model], config: Config, today: int) -> Served:
    """On the last day that has clicks. `models` are those in the side index, from the current one."""
    clicks = dict(
        daily.database.rows(
            f"""SELECT version, sum(clicks) FROM {daily} WHERE impressions > 0 AND clicks > 0 AND coalesce(day, ?) <= ?
                GROUP BY day, version QUALIFY rank() OVER (ORDER BY day DESC NULLS LAST) = 1""",
            today,
            today,
        )
    )
    if clicks.pop(None, 0) >= sum(clicks.values()):
        note = (
            "A model is published, but the latest logs name none, so they are taken to come from plain search. "
            "If es_rank served them, log model_version."
        )
        return Served(Setting.of(config)._replace(w=0.0, w_query=0.0), launched=False, notes=(note,) if models else ())

    def clicks_on(model: Model) -> int:
        return int(clicks.get(daily.database.value("SELECT hashed(?)", model.version), 0))

    # The side index keeps few models. Where the logs name none of them, the current one is the best guess.
    model = max(models, key=clicks_on, default=None)
    if model is None or model.config is None:
        note = "The settings that served the logs cannot be read from the cluster, so they are taken to be yours."
        return Served(Setting.of(config), launched=True, notes=(note,))
    return Served(Setting.of(model.config), launched=True)
