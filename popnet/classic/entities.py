"""Counts named entities with a pretrained English tagger."""

import json

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.devices import gpu
from popnet.encoders.contextual import Context
from popnet.encoders.hub import from_hub
from popnet.encoders.subwords import open_tokenizer

_REPOSITORY, _REVISION = "dslim/bert-base-NER", "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc"
_MOST_TOKENS = 24


def _word_pieces(vocabulary: list[str]) -> str:
    """The repository has a bare vocabulary, and this is BERT's cased recipe for it."""
    model = {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    }
    cleaning = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": True,
        "strip_accents": False,
        "lowercase": False,
    }
    parts = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": cleaning,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
    }
    return json.dumps(parts | {"model": model | {"vocab": {piece: row for row, piece in enumerate(vocabulary)}}})


def count_entities(texts: pl.Series) -> NDArray[np.int64]:
    pieces, description, weights = (
        from_hub(_REPOSITORY, file, _REVISION) for file in ("vocab.txt", "config.json", "model.safetensors")
    )
    vocabulary = pieces.read_text(encoding="utf-8").removesuffix("\n").split("\n")
    config, tagger = json.loads(description.read_bytes()), Context(weights.parent, gpu())
    encodings = open_tokenizer(_word_pieces(vocabulary)).encode_batch(
        texts.fill_null("").to_list(), add_special_tokens=False
    )
    ids = [encoding.ids[:_MOST_TOKENS] for encoding in encodings]
    begins = np.array([config["id2label"][str(tag)].startswith("B-") for tag in range(len(config["id2label"]))])
    starts_word, counts = np.array([not piece.startswith("##") for piece in vocabulary]), np.zeros(len(ids), np.int64)
    slopes, biases = (tagger.file.get_tensor(f"classifier.{kind}") for kind in ("weight", "bias"))
    for rows, states in tagger.batches(ids, (vocabulary.index("[CLS]"), vocabulary.index("[SEP]"))):
        tags = (states[:, 1:-1] @ slopes.T + biases).argmax(axis=-1)
        counts[rows] = (begins[tags] & starts_word[np.array([ids[row] for row in rows])]).sum(axis=1)
    return counts
