"""Take a shop through every command that writes to its documents."""

import es_rank
from es_rank import Config
from tests.support.logs import count
from tests.support.shop import graded

(OBJECT,) = es_rank.MAPPING


def reversed_grades(number):
    return [count(f"d{n}", 1000, 410 - 400 * n // number) for n in range(number)]


def stages(shop, client, number):
    """Yields each result: of two updates, a rollback and an uninstall."""
    config = Config(w=0)  # which every engine can serve, and which changes nothing that is written
    for rows in (graded(number), reversed_grades(number)):
        yield es_rank.update(client, shop.name, shop.log(rows), config=config)
    yield es_rank.rollback(client, shop.name)
    yield es_rank.uninstall(client, shop.name)


def own_sources(shop):
    """The documents without es_rank's object."""
    return {key: {name: source[name] for name in source if name != OBJECT} for key, source in shop.sources().items()}


def ranked_ids(shop):
    return {key for key, source in shop.sources().items() if source.get(OBJECT)}
