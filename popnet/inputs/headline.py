"""The title or caption: word vectors for the network, and n-grams for the precedent."""

import shutil
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from popnet.devices import gpu
from popnet.encoders import HEADLINE_CHARACTERS
from popnet.encoders.sequences import Sequences
from popnet.errors import PopnetError
from popnet.inputs.protocol import Column, Input
from popnet.settings import WordSettings

if TYPE_CHECKING:
    from scipy import sparse
    from torch import nn

    from popnet.encoders.lexicon import Lexicon
    from popnet.encoders.words import Words
    from popnet.inputs.representations import Representation
    from popnet.nets.branches import Branch

_SPELLINGS = (
    "title", "video_title", "post_title", "Videotitel", "Titel", "Titre de la vidéo", "Titre", "Título del vídeo",
    "Título do vídeo", "Título", "Titolo video", "Titolo", "Tytuł filmu", "Video başlığı", "Название видео",
    "動画のタイトル", "동영상 제목", "视频标题", "影片標題", "message", "caption",
)  # fmt: skip
_GRAM_WEIGHTS = (1, 1, 0.5, 0.35)  # words, characters, outline, measurements
_MOST_CONTEXTUAL = 2500  # videos, under words=auto
_OWN_WORDS, _TUNED, _LEXICON = "words", "layers.safetensors", "lexicon.parquet"


def _outline(headlines: pl.Expr) -> pl.Expr:
    """The headline with each word reduced to its case, and each digit to 0. Marks and emoji stay."""
    kinds = {
        r"\p{Lu}{2,}": "\ue000",
        r"\p{Lu}\p{Ll}*": "\ue001",
        r"[\p{Ll}\p{Lo}\p{M}]+": "\ue002",
        r"\d": "0",
        r"\s": "",
    }
    for pattern, mark in kinds.items():
        headlines = headlines.str.replace_all(pattern, mark)
    return headlines


def _measurements(headlines: pl.Expr) -> pl.Expr:
    """Length and share of capitals in coarse steps, as words. Scaling n-grams to unit length hides them."""
    capitals = headlines.str.count_matches(r"\p{Lu}") / (headlines.str.count_matches(r"\p{L}") + 1)
    length, words = headlines.str.len_chars(), headlines.str.count_matches(r"\S+")
    steps = 2 * length.log(2), 2 * length.log(2) + 0.5, 2 * words.log(2), 6 * capitals.sqrt()
    return pl.format("a{} b{} w{} c{}", *(step.cast(pl.Int64, strict=False) for step in steps))


def _grams(frame: pl.DataFrame) -> list["sparse.csr_array"]:
    from popnet.encoders.ngrams import character_grams, word_grams

    read = pl.col("headline").str.head(HEADLINE_CHARACTERS)
    texts, outlines, measurements = frame.select(read, outline=_outline(read), measurements=_measurements(read))
    return [
        word_grams(texts, (1, 2)),
        character_grams(texts, (1, 2, 3, 4, 5)),
        character_grams(outlines, (1, 2, 3, 5)),
        word_grams(measurements, (1,)),
    ]


@dataclass(kw_only=True, eq=False)
class Headline(Input):
    columns = (Column("headline", "the title or caption", spellings=_SPELLINGS, suffices=True),)
    _tuned: bytes | None = field(default=None, init=False)  # the weights that fine-tuning changed
    _stored_lexicon: bytes | None = field(default=None, init=False)

    @cached_property
    def _source(self) -> WordSettings:
        from popnet.encoders.word_files import resolved_words

        return resolved_words(self.settings.words)

    @cached_property
    def _folder(self) -> Path:
        from popnet.encoders.word_files import prepared_words

        return prepared_words(self._source)

    @cached_property
    def words(self) -> "Words":
        from popnet.encoders.words import Words

        return Words(self._folder, self.settings.words.max_tokens, gpu(self.settings.trainer.accelerator), self._tuned)

    @cached_property
    def lexicon(self) -> "Lexicon | None":
        """Fixed vectors of subwords say too little of a word's subject."""
        from popnet.encoders.lexicon import Lexicon

        return Lexicon(self.words, self._stored_lexicon) if self._source.kind == "contextual" else None

    def adapt_to(self, frame: pl.DataFrame) -> None:
        from popnet.encoders.hub import PINNED
        from popnet.encoders.word_files import resolved_words

        words = self.settings.words
        is_known_bert = words.path is None and words.repository in PINNED
        if words.kind == "auto" and is_known_bert and frame.height <= _MOST_CONTEXTUAL:
            self._source = resolved_words(replace(words, kind="contextual"))

    def recipe(self) -> dict[str, Any]:
        return {"words": self._folder.name}

    def resolved_settings(self) -> dict[str, Any]:
        return {"words.kind": self._source.kind, "words.revision": self._source.revision}

    def warm_up(self) -> None:
        if self.words.context:
            self.words.context.read  # noqa: B018

    def encode(self, frame: pl.DataFrame) -> Sequences:
        return self.words.encode(frame["headline"].to_list())

    def branch(self, width: int) -> "Branch":
        from popnet.nets.branches import Branch, WordEncoder
        from popnet.nets.pooling import AttentionPool

        model = self.settings.model
        # Beside a transformer the LSTM costs little, so narrowing would save nothing.
        most_features = None if self._source.kind == "contextual" else model.word_width
        encoder = WordEncoder(features=width, width=model.width, most_features=most_features)
        return Branch(encoder=encoder, pool=AttentionPool(encoder.width), dropout=model.dropout)

    def representations(self) -> list["Representation"]:
        from popnet.inputs.representations import MeanVector, Ngrams

        grams = Ngrams(
            name="ngrams",
            input=self.name,
            count=_grams,
            weights=_GRAM_WEIGHTS,
            part="ngrams",
            finds_similar=True,
            variance=1.0,
        )
        is_sentence = self._source.kind == "contextual"
        return [grams, MeanVector(name="meaning", input=self.name, variance=0.5 if is_sentence else 0.15)]

    def tunable(self, frame: pl.DataFrame, scratch: Path) -> "tuple[Sequences, nn.Module]":
        from popnet.nets.tuning import TunedLayers

        if self.words.context is None:
            raise PopnetError(f"words={self._source.kind} has no layers to fine-tune. Use words=contextual.")
        blocks = self.settings.finetune.blocks
        return self.words.states_before(frame["headline"].to_list(), blocks), TunedLayers(self.words.context, blocks)

    def adopt(self, tuned: "nn.Module") -> None:
        from popnet.nets.tuning import changed_weights

        self._tuned = changed_weights(tuned.get_submodule("layers"))
        del self.words

    def save(self, folder: Path) -> None:
        """Vectors from `words.path` travel with the run; those from the hub are named by its settings."""
        if self.settings.words.path:
            shutil.copytree(self._folder, folder / _OWN_WORDS)
        if self._tuned:
            (folder / _TUNED).write_bytes(self._tuned)
        if self.lexicon:
            (folder / _LEXICON).write_bytes(self.lexicon.stored())

    def load(self, folder: Path) -> None:
        self._source = self.settings.words  # as recorded, without asking the hub
        self._tuned = (folder / _TUNED).read_bytes() if self.name in self.settings.finetune.inputs else None
        if (folder / _LEXICON).exists():  # it only saves time
            self._stored_lexicon = (folder / _LEXICON).read_bytes()
        if self.settings.words.path:
            self._folder = folder / _OWN_WORDS
            self.warm_up()
