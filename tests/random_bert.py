"""A small BERT with random weights, for trying contextual words offline."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy

_WIDTH, _POSITIONS = 32, 64
_MARKS = ("[UNK]", "[CLS]", "[SEP]")


def _tokenizer(vocabulary: Sequence[str]) -> dict[str, object]:
    pieces = {piece: number for number, piece in enumerate(vocabulary)}
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "vocab": pieces}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": model | {"max_input_chars_per_word": 100},
    }


def write_random_bert(folder: Path, words: Sequence[str], layers: int) -> Path:
    """Returns the folder, which `words.path` can name."""
    random, vocabulary = np.random.default_rng(0), [*_MARKS, *dict.fromkeys(words)]
    tables = {"word": (len(vocabulary), 1.0), "position": (_POSITIONS, 0.1), "token_type": (2, 0.1)}
    weights = {
        f"embeddings.{name}_embeddings.weight": random.normal(0, spread, (rows, _WIDTH))
        for name, (rows, spread) in tables.items()
    }
    norms = ["embeddings.LayerNorm"]
    for layer in (f"encoder.layer.{number}" for number in range(layers)):
        norms += [f"{layer}.attention.output.LayerNorm", f"{layer}.output.LayerNorm"]
        attention = (f"attention.{part}" for part in ("self.query", "self.key", "self.value", "output.dense"))
        for part in (*attention, "intermediate.dense", "output.dense"):
            weights[f"{layer}.{part}.weight"] = random.normal(0, 0.05, (_WIDTH, _WIDTH))
            weights[f"{layer}.{part}.bias"] = np.zeros(_WIDTH)
    for norm in norms:
        weights |= {f"{norm}.weight": np.ones(_WIDTH), f"{norm}.bias": np.zeros(_WIDTH)}
    config = {"model_type": "bert", "hidden_act": "gelu", "hidden_size": _WIDTH, "intermediate_size": _WIDTH}
    config |= {"num_attention_heads": 4, "num_hidden_layers": layers, "layer_norm_eps": 1e-12}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    (folder / "tokenizer.json").write_text(json.dumps(_tokenizer(vocabulary)), encoding="utf-8")
    safetensors.numpy.save_file(
        {name: each.astype(np.float32) for name, each in weights.items()}, folder / "model.safetensors"
    )
    return folder
