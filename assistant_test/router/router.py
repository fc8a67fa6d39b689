"""Ranks the catalog for a message. It sees names and descriptions, and nothing else."""

from assistant_test.data.catalog import DIRECT, Catalog
from assistant_test.data.reason import Blame, Impact, Reason
from assistant_test.data.trace import Candidate, Trace
from assistant_test.data.usage import Usage
from assistant_test.router.lexical import LexicalIndex
from assistant_test.router.semantic import SemanticIndex
from assistant_test.router.words import foreign_script, scripts
from assistant_test.text.strings import estimate_tokens

LEXICAL_THRESHOLD = 0.06
SEMANTIC_THRESHOLD = 0.28
"""With no score this high, the message goes to `direct`."""
_SHOWN = 3
_FOREIGN_SCRIPT = (
    "no description uses this message's script ({}), so the lexical router cannot place it. Add "
    "words in it to a description, install the `semantic` extra, or use --backend claude-code"
)


class Router:
    """Picks the skill whose description is nearest to a message, without a model."""

    def __init__(self, catalog: Catalog, *, semantic: bool = False) -> None:
        self._catalog = catalog
        self._routes = [
            route for route in catalog if route.offered and (route.description or route.path)
        ]
        documents = [f"{route.name} {route.description}" for route in self._routes]
        self._characters = sum(map(len, documents))
        self._scripts = set(scripts("".join(documents)))
        self._lexical = LexicalIndex(documents)
        descriptions = [route.description or route.name for route in self._routes]
        self._semantic = SemanticIndex(descriptions) if semantic else None
        self._threshold = SEMANTIC_THRESHOLD if semantic else LEXICAL_THRESHOLD

    def route(self, message: str) -> Trace:
        usage = Usage(input=estimate_tokens(self._characters + len(message)), estimated=True)
        if skill := self._catalog.invoked_by(message):
            return Trace(route=skill.name, usage=usage)
        candidates = self.rank(message)
        if candidates and candidates[0].score >= self._threshold:
            return Trace(route=candidates[0].name, candidates=candidates, usage=usage)
        if candidates and not self._semantic and (script := foreign_script(message, self._scripts)):
            gap = Reason.of(Impact.GAP, Blame.SET_UP, _FOREIGN_SCRIPT.format(script))
            return Trace(candidates=candidates, reasons=[gap], usage=usage)
        return Trace(route=DIRECT, candidates=candidates, usage=usage)

    def rank(self, message: str) -> list[Candidate]:
        scores = self._lexical.scores(message)
        if self._semantic:
            scores = [a + b for a, b in zip(scores, self._semantic.scores(message), strict=True)]
        best = []
        for index in sorted(range(len(scores)), key=lambda index: -scores[index])[:_SHOWN]:
            name, shared = self._routes[index].name, self._lexical.shared_words(message, index)
            best.append(Candidate(name=name, score=round(scores[index], 3), words=shared))
        return best
