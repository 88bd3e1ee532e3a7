"""Put a query in words that nobody has used before."""

import random
import string

REWORDED_SHARE = 1 / 3  # that look nothing like their query. The rest are misspelt
SLIPS = 2


def unseen_wording(query: str, seed: str) -> str:
    rng = random.Random(seed)
    if rng.random() < REWORDED_SHARE:
        return "".join(rng.choice(string.ascii_lowercase) if each != " " else each for each in query)
    for _ in range(SLIPS):
        at, letter = rng.randrange(len(query)), rng.choice(string.ascii_lowercase)
        pair = query[at : at + 2]
        dropped, changed, added, swapped = pair[1:] or letter, letter + pair[1:], letter + pair, pair[::-1]
        query = query[:at] + rng.choice([dropped, changed, added, swapped]) + query[at + 2 :]
    return query
