"""Whether texts are on one subject, by the words that name things."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.encoders import HEADLINE_CHARACTERS
from popnet.encoders.ngrams import Vocabulary, plain_words, word_grams

# Words that name nothing, in the commonest languages of exports.
EMPTY_WORDS = """
a about after again all also am an and any are aren't as at be because been before being both but by can can't could
did didn't do does doesn't doing don't down each even ever every for from get gets getting go goes going got had has
have he her here here's him his i i'm i've if in into is isn't it it's its just let let's like made make makes making
many may me more most much must my no not now of off on one only or other our out over own per same she should so some
such than that that's the their them then there these they thing things this those through to too two under up us use
used uses using very via want was way ways we we're were what what's when where which while who will with within
without would yet you you're your
aber als auch auf aus bei das dem den der des die ein eine einen für ich ist mit nicht oder sich sie und von was wie
wir zum zur con del el en es esta este la las los más para pero por que sin sus una uno com dos das mais não uma au
aux avec ce ces dans de du est et le les pas pour qui sur un une che di gli il nel non для как что это или все hai aur
kya mein
""".split()  # noqa: SIM905


def subject_likeness(texts: pl.Series, others: pl.Series) -> NDArray[np.float32]:
    """[texts, others]: the cosine of their words, of which those that are rare among the others count most."""
    word = pl.element()
    names = word.filter(~word.is_in(EMPTY_WORDS) & word.str.contains(r"\p{L}.|.\p{L}|\p{Han}"))
    words = plain_words(pl.concat([texts, others]).str.head(HEADLINE_CHARACTERS))
    grams = word_grams(words.list.eval(names).list.join(" "), (1,))
    own, known = grams[: len(texts)], grams[len(texts) :]
    buckets = np.union1d(own.indices, known.indices)
    counts = np.bincount(np.searchsorted(buckets, known.indices), minlength=len(buckets))
    vocabulary = Vocabulary(buckets, np.log((len(others) + 2) / (counts + 1)).astype(np.float32))
    return (vocabulary(own) @ vocabulary(known).T).toarray()
