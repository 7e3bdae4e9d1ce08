"""How far a headline's new words lie, in meaning, from all that earlier headlines have said."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.encoders.lexicon import Lexicon
from popnet.evaluation.pairs import Floats
from popnet.unusual.tokens import Indices, Parsed

_NEIGHBOURS, _CLOSE = 5, 0.62  # a word is on a known subject if its mean cosine to so many known ones is so high
_WORDS_AT_ONCE = 2048


def _meaningful(parsed: Parsed, wanted: NDArray[np.bool_] | bool = True) -> pl.DataFrame:
    """`word`, `owner`, `style`, and each word's `rank` among the distinct ones."""
    owner = parsed.words.owner
    words = pl.DataFrame({"word": parsed.spellings, "owner": owner, "style": parsed.styles[owner]})
    words = words.filter(wanted & parsed.spellings.str.contains(r"^(\D{3,}|\p{Han})$").to_numpy())
    return words.with_columns(rank=pl.col("word").rank("dense") - 1)


class Subjects:
    def __init__(self, earlier: Parsed, lexicon: Lexicon) -> None:
        words = _meaningful(earlier).unique(["style", "word"], keep="first", maintain_order=True)
        self._lexicon, self._vocabularies = lexicon, words.partition_by("style", as_dict=True)
        self._vectors = lexicon.vectors(words["word"].unique().sort().to_list(), keep=True)

    def distance(self, asked: Parsed, is_new: NDArray[np.bool_], until: Indices) -> Floats:
        """is_new: [words]. until: [headlines], the first earlier one that each may not know."""
        new, squares = _meaningful(asked, is_new & ~asked.words.are_repeats()), np.zeros(len(until))
        vectors = self._lexicon.vectors(new["word"].unique().sort().to_list())
        for style, words in new.partition_by("style", as_dict=True).items():
            if (known := self._vocabularies.get(style)) is None or known.height < _NEIGHBOURS:
                continue
            table, since = self._vectors[known["rank"].to_numpy()], known["owner"].to_numpy()
            for some in words.iter_slices(_WORDS_AT_ONCE):
                owner = some["owner"].to_numpy()
                cosines = vectors[some["rank"].to_numpy()] @ table.T * (since < until[owner, None])
                nearest = np.partition(cosines, -_NEIGHBOURS, axis=1)[:, -_NEIGHBOURS:].mean(axis=1)
                np.add.at(squares, owner, np.maximum(_CLOSE - nearest, 0) ** 2)
        return np.sqrt(squares / np.sqrt(asked.words.counts + 1))
