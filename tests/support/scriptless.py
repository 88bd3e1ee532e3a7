"""A shop for an engine without Painless, where es_rank runs at w = 0."""

from tests.support.shop import Shop


class ScriptlessShop(Shop):
    def update(self, rows, *, settings=None, **options):
        return super().update(rows, settings={"w": 0} | (settings or {}), **options)

    def ranker(self, client=None, **settings):
        return super().ranker(client, **{"w": 0} | settings)
