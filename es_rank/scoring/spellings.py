"""Find the known texts that are spelt most like a typed one, in any language.

Likeness is the cosine of TF-IDF vectors over runs of two and three characters, without spaces, punctuation or accents.
An inverted index picks a few candidates by the typed text's rarest runs, and those are then compared in full.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

# These bound the time that a search takes.
MAX_OCCURRENCES, CANDIDATES = 2500, 20
_TEXTS_AT_ONCE = 5000  # which bounds the memory that indexing takes

_BREAK = "\n"  # between texts, and at both ends of each
_UNSPELT = re.compile("[\u0300-\u036f'\u2019]")  # accents and apostrophes
_SEPARATORS = re.compile(r"[^\w\n]|_")
_HAN = "\u3400-\u9fff"
# Numbers, spelt words, and each overlapping pair of Chinese characters or one that stands alone.
_WORDS = re.compile(
    rf"(\d+(?:\.\d+)*|[^\W\d_{_HAN}]+)|(?=([{_HAN}]{{2}}|(?<![{_HAN}])[{_HAN}]))[{_HAN}]",
)
# An occurrence is one number: the hash of a run, with its text's place in the lowest bits.
_PLACE_MASK = np.uint64(2**24 - 1)
_CHARACTER_BITS, _MIXER = 21, np.uint64(0x9E3779B97F4A7C15)
_LAST_RUN = ~np.uint64(0)  # which no text has, and which ends every binary search


class Alike(NamedTuple):
    place: int
    likeness: float


class Spellings:
    """Of normalised texts, which hold no line break."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        batches = {first: texts[first : first + _TEXTS_AT_ONCE] for first in range(0, len(texts), _TEXTS_AT_ONCE)}
        self.words = {word for batch in batches.values() for word in words_of(_BREAK.join(batch))}
        occurrences = np.concatenate([[_LAST_RUN], *(_occurrences(batch, first) for first, batch in batches.items())])
        occurrences.sort()
        # The texts that have each of `_runs` are the `_places` from its start, as many as its frequency.
        self._places = occurrences[:-1].astype(np.uint32) & np.uint32(_PLACE_MASK)
        occurrences &= ~_PLACE_MASK
        self._starts = np.flatnonzero(_differ_from_previous(occurrences))
        self._runs, self._frequencies = occurrences[self._starts], np.diff(self._starts, append=len(self._places))
        del occurrences
        squares = np.zeros(len(texts), np.float32)
        np.add.at(squares, self._places, np.repeat(self._square(self._frequencies), self._frequencies))
        self._norms = np.sqrt(squares)

    def nearest(self, text: str, at_least: float) -> list[Alike]:
        """The most alike first, and the earlier of two that tie."""
        runs = _occurrences([text])
        found = self._runs.searchsorted(runs).clip(max=len(self._runs) - 1)
        frequencies = self._frequencies[found] * (self._runs[found] == runs)
        if not frequencies.any():
            return []
        squares = self._square(frequencies)
        places = self._candidates(self._starts[found], frequencies, squares)

        theirs = _occurrences(self._texts[place] for place in places.tolist())
        ours = runs.searchsorted(theirs & ~_PLACE_MASK).clip(max=len(runs) - 1)
        shared = squares[ours] * (runs[ours] == theirs & ~_PLACE_MASK)
        products = np.bincount((theirs & _PLACE_MASK).astype(int), shared, len(places))
        cosines = (products / (self._norms[places] * np.sqrt(squares.sum()))).round(5)
        alike = (Alike(*each) for each in zip(places.tolist(), cosines.tolist(), strict=True) if each[1] >= at_least)
        return sorted(alike, key=lambda each: (-each.likeness, each.place))

    def _candidates(self, starts: np.ndarray, frequencies: np.ndarray, squares: np.ndarray) -> np.ndarray:
        rarest = frequencies.argsort(kind="stable")
        ends = frequencies[rarest].cumsum().clip(max=MAX_OCCURRENCES)
        taken = np.diff(ends, prepend=0)
        found: np.ndarray = self._places[np.repeat(starts[rarest] - (ends - taken), taken) + np.arange(ends[-1])]
        places, numbers = np.unique(found, return_inverse=True)
        if len(places) <= CANDIDATES:
            return places
        scores = np.bincount(numbers, np.repeat(squares[rarest], taken)) / self._norms[places]
        best = np.flatnonzero(scores >= np.partition(scores, -CANDIDATES)[-CANDIDATES])
        return np.asarray(places[best[np.argsort(-scores[best], kind="stable")[:CANDIDATES]]])

    def _square(self, frequencies: np.ndarray) -> np.ndarray:
        """Of the weight of a run that so many texts have."""
        return np.asarray((1 + np.log((1 + len(self._texts)) / (1 + frequencies))) ** 2, np.float32)


def words_of(text: str) -> list[str]:
    return [spelt or chinese for spelt, chinese in _WORDS.findall(_plain(text).replace(",", "."))]


def _plain(text: str) -> str:
    return _UNSPELT.sub("", unicodedata.normalize("NFKD", text))


def _occurrences(texts: Iterable[str], first_place: int = 0) -> np.ndarray:
    """Each once, in order."""
    packed = _BREAK + _SEPARATORS.sub("", _plain(_BREAK.join(texts))) + _BREAK
    characters = np.frombuffer(packed.encode("utf-32-le"), np.uint32).astype(np.uint64)
    is_break = characters == ord(_BREAK)
    places = (is_break.cumsum() - 1 + first_place).astype(np.uint64)
    twos = characters[:-1] << _CHARACTER_BITS | characters[1:]
    threes = twos[:-1] << _CHARACTER_BITS | characters[2:]
    of_twos = (twos * _MIXER & ~_PLACE_MASK | places[:-1])[~(is_break[:-1] & is_break[1:])]
    of_threes = (threes * _MIXER & ~_PLACE_MASK | places[:-2])[~is_break[1:-1]]
    found = np.concatenate([of_twos, of_threes])
    found.sort()
    return np.asarray(found[_differ_from_previous(found)])


def _differ_from_previous(values: np.ndarray) -> np.ndarray:
    differ = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=differ[1:])
    return differ
