"""--suggest: other headlines for a draft, from a writer or by deletion."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from popnet.advice.archive import Archive
from popnet.advice.meaning import Draft
from popnet.advice.rewrites import deletions, messages_for, titles_in
from popnet.advice.writer import Writer, WriterFailed
from popnet.encoders import HEADLINE_CHARACTERS
from popnet.encoders.ngrams import plain_words
from popnet.errors import PopnetError
from popnet.explain.variants import with_headlines
from popnet.inputs.headline import Headline
from popnet.inputs.videos import Videos
from popnet.predictor.predictor import Predictor

MOST_SUGGESTIONS = 20
_MOST_LINES = 100  # of a reply
_LEAST_HELP = 0.05  # of the outcome's scatter


@dataclass(frozen=True)
class Wish:
    count: int = 0
    writer: Writer | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.count <= MOST_SUGGESTIONS:
            raise PopnetError(f"--suggest is {self.count}, but must be from 0 to {MOST_SUGGESTIONS}.")


class Suggester:
    """For the first of the candidates."""

    def __init__(self, predictor: Predictor, headline: Headline, candidates: Videos, archive: Archive) -> None:
        self._predictor, self._headline, self._candidates, self._archive = predictor, headline, candidates, archive
        self._given, row = headline.cells(candidates.frame), candidates.frame.row(0, named=True)
        texts = [column.name for column in predictor.inputs.columns if column.kind in ("text", "category")]
        facts = {name.replace("_", " "): row[name] for name in texts if name != headline.columns[0].name}
        self._facts = {name: text for name, text in ({"channel": row["channel_name"]} | facts).items() if text}
        self._draft = Draft(self._given[0][:HEADLINE_CHARACTERS], " ".join(self._facts.values()), archive.rarity)

    def _new(self, texts: list[str]) -> list[str]:
        """Marks and capitals alone make no new headline."""
        words = plain_words(pl.concat([self._given, pl.Series(texts, dtype=pl.String)])).list.join(" ")
        return [
            text for text, is_new in zip(texts, words.is_first_distinct()[len(self._given) :], strict=True) if is_new
        ]

    def _ordinary(self, texts: list[str]) -> dict[str, float]:
        """Those that are not unusual, best first, each with its score less the draft's."""
        predictor = self._predictor
        versions = self._candidates.repeated(1 + len(texts))
        versions = with_headlines(versions, predictor.inputs, self._headline, [self._given[0], *texts])
        found = predictor.model.scores(versions, predictor.past)
        scores, is_unusual = predictor.model.weights.score(found), found.doubts.reasons().list.len().to_numpy() > 0
        order = np.argsort(-scores[1:], kind="stable")
        return {texts[row]: scores[1 + row] - scores[0] for row in order if not is_unusual[1 + row]}

    def _by_deletion(self, count: int) -> tuple[list[str], list[str]]:
        draft, least = self._draft, _LEAST_HELP * self._predictor.model.baseline.spread
        shorter = [text for text in self._new(list(deletions(draft.text))) if draft.shares_its_words(text)]
        helpful = [text for text, gain in self._ordinary(shorter).items() if gain > least]
        return helpful[:count], [] if helpful else ["No deletion helps the first headline. Only a writer can do more."]

    def _by_writer(self, count: int, writer: Writer) -> tuple[list[str], list[str]]:
        draft, asked = self._draft, 2 * count + 2  # some will be left out
        messages = messages_for(draft.text, asked, self._archive.examples(self._given.head(1))[0], self._facts)
        titles = self._new(list(titles_in(writer.reply(messages, asked), draft.text))[:_MOST_LINES])
        if not titles:
            raise WriterFailed("replied with no new headline")
        faults = {title: self._fault(title) for title in titles}
        kept = self._ordinary([title for title, fault in faults.items() if not fault])
        reasons = Counter(fault or "for being unusual" for title, fault in faults.items() if title not in kept)
        left_out = ", ".join(f"{number} {reason}" for reason, number in reasons.items())
        return list(kept)[:count], [f"Of the writer's lines, popnet left out {left_out}."] if reasons else []

    def _fault(self, rewrite: str) -> str | None:
        if self._draft.lacks_facts_of(rewrite):
            return "for new numbers or names"
        return None if self._draft.means_the_same(rewrite) else "for another meaning"

    def suggest(self, wish: Wish) -> tuple[list[str], list[str]]:
        """The headlines, and what the editor should know of them."""
        if wish.writer is None:
            return self._by_deletion(wish.count)
        try:
            return self._by_writer(wish.count, wish.writer)
        except WriterFailed as failure:
            return [], [f"The writer {failure}, so there are no suggestions."]
        except PopnetError as error:  # the sentence model could not be fetched
            return [], [f"The writer's lines could not be checked, so there are no suggestions. {error}"]
