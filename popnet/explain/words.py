"""What each word of a headline does."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from popnet.errors import PopnetError
from popnet.explain.variants import repeated, with_headlines
from popnet.features.videos import Videos
from popnet.features.views import HEADLINE_CHARACTERS
from popnet.features.words import Word
from popnet.nets.branches import Items
from popnet.nets.inference import device_of, gather
from popnet.predictor.model import Past
from popnet.predictor.predictor import Predictor

METHODS = ("deletion", "integrated-gradients")


@dataclass(frozen=True)
class WordEffect:
    word: str
    attention: float
    effect: float  # on the score; positive where the word raises it
    joined: bool  # no space stands between it and the next word


def deleted(headline: str, word: Word) -> str:
    before, after = headline[: word.start], headline[word.end :]
    return before + (after.lstrip() if not before or before[-1].isspace() else after)


def _sum_by_word(values: NDArray[np.float32], words: list[Word]) -> NDArray[np.float64]:
    """values: [tokens]. Words past the last token that the network reads get 0."""
    owners = np.repeat(np.arange(len(words)), [word.tokens for word in words])[: len(values)]
    return np.bincount(owners, values[: len(owners)], len(words)).astype(float)


def _integrated_gradients(predictor: Predictor, items: dict[str, Items]) -> NDArray[np.float32]:
    """[tokens], for the neural term alone: n-grams and similar videos have no gradient."""
    try:
        from captum.attr import IntegratedGradients
    except ImportError as error:
        raise PopnetError('Integrated gradients need captum. In the clone, run pip install ".[captum]".') from error

    def logit(vectors: torch.Tensor) -> torch.Tensor:
        batch = {
            name: Items(*(part.expand(len(vectors), *part.shape[1:]) for part in each)) for name, each in items.items()
        }
        return predictor.model.network(batch | {"headline": Items(vectors, batch["headline"].present)}).logit

    with torch.backends.cudnn.flags(enabled=False):
        credits = IntegratedGradients(logit).attribute(items["headline"].vectors.float().requires_grad_())
    return credits[0].sum(dim=-1).detach().cpu().numpy() * predictor.model.unit * predictor.model.weights.fusion


def word_effects(predictor: Predictor, video: Videos, past: Past, method: str = "deletion") -> list[WordEffect]:
    """By default a word's effect is the whole score with it, less the whole score without it."""
    if method not in METHODS:
        raise PopnetError(f"--words is {method}, but must be {' or '.join(METHODS)}.")
    headline, vocabulary, network = video.frame["headline"][0], predictor.words, predictor.model.network
    if vocabulary is None or headline is None:
        return []
    words = vocabulary.split(headline)
    with torch.inference_mode(False):
        items = gather(video.inputs, np.zeros(1, np.intp), device_of(network))
        attention = _sum_by_word(network.branches["headline"](items["headline"]).attention[0].cpu().numpy(), words)
        if method == "deletion":
            # Words that no part of the model reaches cannot matter, which bounds the work on a long caption.
            tokens_before = np.cumsum([0, *(word.tokens for word in words)])
            read = [
                word
                for word, before in zip(words, tokens_before, strict=False)
                if word.start < HEADLINE_CHARACTERS or before < predictor.settings.words.max_tokens
            ]
            texts = [headline, *(deleted(headline, word) for word in read)]
            scores = predictor.model.score(with_headlines(repeated(video, len(texts)), texts, vocabulary), past)
            effects = np.pad(scores[0] - scores[1:], (0, len(words) - len(read)))
        else:
            effects = _sum_by_word(_integrated_gradients(predictor, items), words)
    return [
        WordEffect(
            headline[word.start : word.end],
            float(share),
            round(float(effect), 6),
            bool(headline[word.end : word.end + 1].strip()),
        )
        for word, share, effect in zip(words, attention, effects, strict=True)
    ]
