"""A generated shop: products, queries and how well each product answers each query."""

import random
from typing import NamedTuple

from es_rank.simulation.collection import Collection, Product

PRODUCTS = 3000
# An accessory matches a thing's name and is not the thing.
ACCESSORY_SHARE = 0.2
MAX_TRAITS = 3
MODEL_QUERIES = 12  # which name one product, and so have one clear answer
EXACT, OTHER_COLOUR, ACCESSORY = 1.0, 0.4, 0.1  # the grades

_THINGS = (
    "shoes", "boots", "jacket", "backpack", "lamp", "chair", "kettle", "mug", "headphones", "tent", "watch", "rug",
)  # fmt: skip
_COLOURS = ("red", "blue", "green", "black", "white")
_STYLES = ("classic", "sport", "luxury", "budget")
_TRAITS = ("light", "compact", "sturdy", "soft", "modern", "vintage", "large", "slim", "travel", "everyday")
_ACCESSORIES = ("cleaner", "cover", "sticker", "keyring")


class _Item(NamedTuple):
    product: Product
    thing: str
    colour: str
    model: str
    is_accessory: bool

    def grade(self, wanted_colour: str | None) -> float:
        """For a query that names its thing."""
        if self.is_accessory:
            return ACCESSORY
        return EXACT if wanted_colour in (None, self.colour) else OTHER_COLOUR


def collection(count: int = PRODUCTS) -> Collection:
    rng = random.Random(0)
    items = [_item(number, rng) for number in range(count)]
    grades: dict[str, dict[str, float]] = {}
    for colour in (None, *_COLOURS):
        for thing in _THINGS:
            query = f"{colour} {thing}" if colour else thing
            grades[query] = {each.product.id: each.grade(colour) for each in items if each.thing == thing}
    for each in items[:MODEL_QUERIES]:
        grades[f"{each.thing} {each.model}"] = {each.product.id: EXACT}
    return Collection.ranked_by_bm25([each.product for each in items], grades)


def _item(number: int, rng: random.Random) -> _Item:
    thing, colour, style = rng.choice(_THINGS), rng.choice(_COLOURS), rng.choice(_STYLES)
    accessory = [rng.choice(_ACCESSORIES)] if rng.random() < ACCESSORY_SHARE else []
    traits, model = rng.sample(_TRAITS, rng.randint(0, MAX_TRAITS)), f"m{number}"
    title = " ".join([*traits, colour, thing, *accessory, model]).capitalize()
    return _Item(Product(f"p{number:04}", title, style), thing, colour, model, is_accessory=bool(accessory))
