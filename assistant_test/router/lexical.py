"""TF-IDF over character grams, which needs no stemmer or segmenter for any language."""

import math
from collections import Counter

from assistant_test.router.words import grams, words

_UNSPACED_GRAMS = range(1, 3)
_SPACED_GRAMS = range(3, 6)


def _features(word: str, unspaced: bool) -> list[str]:
    return grams(word, _UNSPACED_GRAMS) if unspaced else grams(f" {word} ", _SPACED_GRAMS)


def _count(text: str) -> Counter[str]:
    return Counter(gram for word in words(text) for gram in _features(*word))


class LexicalIndex:
    """Scores a message against documents by the runs of characters that they share."""

    def __init__(self, documents: list[str]) -> None:
        counts = list(map(_count, documents))
        self._size = len(documents)
        self._holders = Counter(gram for count in counts for gram in count)
        # A bilingual description is two descriptions: its long English must not drown its Chinese.
        self._vectors = []
        for count in counts:
            unspaced = {gram: n for gram, n in count.items() if len(gram) in _UNSPACED_GRAMS}
            spaced = {gram: n for gram, n in count.items() if len(gram) in _SPACED_GRAMS}
            self._vectors.append(self._vector(unspaced) | self._vector(spaced))

    def scores(self, message: str) -> list[float]:
        """The cosine with each document. Words that no document has count against all."""
        query = self._vector(_count(message))
        found = []
        for vector in self._vectors:
            found.append(sum(weight * vector.get(gram, 0.0) for gram, weight in query.items()))
        return found

    def shared_words(self, message: str, document: int) -> list[str]:
        """The words of a message that are mostly found in a document."""
        vector = self._vectors[document]
        found = []
        for word, unspaced in words(message):
            for part in (grams(word, range(2, 3)) or [word]) if unspaced else [word]:
                features = _features(part, unspaced)
                if sum(gram in vector for gram in features) >= len(features) / 2:
                    found.append(part)
        return list(dict.fromkeys(found))

    def _vector(self, count: dict[str, int]) -> dict[str, float]:
        weights = {}
        for gram, times in count.items():
            rarity = 1 + math.log((1 + self._size) / (1 + self._holders[gram]))
            weights[gram] = (1 + math.log(times)) * rarity
        length = math.hypot(*weights.values())
        return {gram: weight / length for gram, weight in weights.items()}
