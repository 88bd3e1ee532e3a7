"""A generated shop: products, queries and how well each product answers each query."""

import itertools
import random
from typing import Any

from es_rank.simulation.collection import Collection, Product

_THINGS = (
    "shoes",
    "boots",
    "jacket",
    "backpack",
    "lamp",
    "chair",
    "kettle",
    "mug",
    "headphones",
    "tent",
    "watch",
    "rug",
)
_COLOURS = ("red", "blue", "green", "black", "white")
_STYLES = ("classic", "sport", "luxury", "budget")
_TRAITS = ("light", "compact", "sturdy", "soft", "modern", "vintage", "large", "slim", "travel", "everyday")
_EXTRAS = ("cleaner", "cover", "sticker", "keyring")
_NAMED_QUERIES = 12


def products(count: int = 3000) -> list[dict[str, Any]]:
    """One in five is an accessory that matches a thing's name and is not the thing."""
    rng = random.Random(0)
    made = []
    for number in range(count):
        thing, colour, style = rng.choice(_THINGS), rng.choice(_COLOURS), rng.choice(_STYLES)
        extra = rng.choice(_EXTRAS) if rng.random() < 0.2 else ""
        words = [*rng.sample(_TRAITS, rng.randint(0, 3)), colour, thing, extra, f"m{number}"]
        title = " ".join(filter(None, words)).capitalize()
        about = {"thing": thing, "colour": colour, "is_accessory": bool(extra)}
        made.append({"id": f"p{number:04}", "title": title, "category": style} | about)
    return made


def collection(count: int = 3000) -> Collection:
    shop = products(count)
    grades: dict[str, dict[str, float]] = {}
    for colour, thing in itertools.product(("", *_COLOURS), _THINGS):
        grades[f"{colour} {thing}".strip()] = {
            each["id"]: 0.1 if each["is_accessory"] else 1.0 if colour in ("", each["colour"]) else 0.4
            for each in shop
            if each["thing"] == thing
        }
    # Queries with one clear answer.
    for each in shop[:_NAMED_QUERIES]:
        grades[f"{each['thing']} {each['title'].split()[-1]}"] = {each["id"]: 1.0}
    return Collection.ranked_by_bm25([Product(each["id"], each["title"], each["category"]) for each in shop], grades)
