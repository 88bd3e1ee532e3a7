"""Find the known texts that are spelt most like a typed one, in any language.

Likeness is the cosine of TF-IDF vectors over runs of two and three characters, without spaces, punctuation or accents.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Candidates come from the typed text's rarest runs, up to this many of their occurrences. That bounds the time.
MAX_OCCURRENCES = 6000
CANDIDATES = 50

_BREAK = "\n"  # between texts, and at both ends of each
_ACCENTS = re.compile("[\u0300-\u036f]")
_SEPARATORS = re.compile(r"[^\w\n]|_")
_WORDS = re.compile(r"\d+|[^\W\d_]+")
_APOSTROPHES = re.compile("['\u2019]")
# An occurrence is one number: its run's hash above its text's place. Sorted, they are an inverted index.
_PLACE_BITS, _CHARACTER_BITS = 24, 21
_PLACE_MASK = np.uint64(2**_PLACE_BITS - 1)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Alike(NamedTuple):
    place: int
    likeness: float


class Spellings:
    """Of normalised texts, which hold no line break."""

    def __init__(self, texts: Sequence[str]) -> None:
        joined, self._count = _plain(_BREAK.join(texts)), len(texts)
        self.words = frozenset(_WORDS.findall(joined))
        self._occurrences = _occurrences(joined)
        runs = self._occurrences >> _PLACE_BITS
        frequencies = np.diff(np.flatnonzero(_starts_a_group(runs)), append=len(runs))
        squares = np.repeat(self._idf(frequencies) ** 2, frequencies)
        self._norms = np.sqrt(np.bincount(_places(self._occurrences), squares, len(texts)))

    def nearest(self, text: str, at_least: float) -> list[Alike]:
        """The most alike first, and the earlier of two that tie."""
        runs = _occurrences(_plain(text))
        starts, ends = self._occurrences.searchsorted([runs, runs | _PLACE_MASK])
        if not (ends - starts).any():
            return []
        squares = self._idf(ends - starts) ** 2
        places = self._candidates(starts, ends, squares)
        wanted = runs[:, None] | places.astype(np.uint64)
        is_shared = self._occurrences.take(self._occurrences.searchsorted(wanted), mode="clip") == wanted
        cosines = (squares @ is_shared / (self._norms[places] * np.sqrt(squares.sum()))).round(6)
        order = np.lexsort((places, -cosines))
        return list(map(Alike, *(each[order][cosines[order] >= at_least].tolist() for each in (places, cosines))))

    def _candidates(self, starts: np.ndarray, ends: np.ndarray, squares: np.ndarray) -> np.ndarray:
        rarest = np.argsort(ends - starts, kind="stable")
        taken = np.diff(np.cumsum((ends - starts)[rarest]).clip(max=MAX_OCCURRENCES), prepend=0)
        found = [self._occurrences[start : start + count] for start, count in zip(starts[rarest], taken, strict=True)]
        places, numbers = np.unique(_places(np.concatenate(found)), return_inverse=True)
        if len(places) <= CANDIDATES:
            return places
        scores = np.bincount(numbers, np.repeat(squares[rarest], taken)) / self._norms[places]
        return np.asarray(places[scores >= np.partition(scores, -CANDIDATES)[-CANDIDATES]][: 2 * CANDIDATES])

    def _idf(self, frequencies: np.ndarray) -> np.ndarray:
        return np.asarray(1 + np.log((1 + self._count) / (1 + frequencies)))


def words_of(text: str) -> list[str]:
    """A number is a word of its own."""
    return _WORDS.findall(_plain(text))


def _plain(text: str) -> str:
    return _APOSTROPHES.sub("", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


def _occurrences(lines: str) -> np.ndarray:
    """Each once, in order."""
    packed = _BREAK + _SEPARATORS.sub("", lines) + _BREAK
    characters = np.frombuffer(packed.encode("utf-32-le"), np.uint32).astype(np.uint64)
    is_break = characters == ord(_BREAK)
    places = (np.cumsum(is_break) - 1).astype(np.uint64)
    twos = characters[:-1] << _CHARACTER_BITS | characters[1:]
    threes = twos[:-1] << _CHARACTER_BITS | characters[2:]
    of_twos = (twos * _MIXER & ~_PLACE_MASK | places[:-1])[~(is_break[:-1] & is_break[1:])]
    of_threes = (threes * _MIXER & ~_PLACE_MASK | places[:-2])[~is_break[1:-1]]
    found = np.concatenate([of_twos, of_threes])
    found.sort()
    return np.asarray(found[_starts_a_group(found)])


def _starts_a_group(ordered: np.ndarray) -> np.ndarray:
    starts = np.ones(len(ordered), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts


def _places(occurrences: np.ndarray) -> np.ndarray:
    return np.asarray(occurrences & _PLACE_MASK, np.int64)
