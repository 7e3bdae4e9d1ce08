"""Texts as the ids of their subwords.

A multilingual vocabulary takes most of a second to compile. But a text can only be cut into pieces that it contains,
so a few texts get the same ids from a tokenizer of just those pieces, which takes milliseconds.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import polars as pl
from tokenizers import Tokenizer

from popnet.encoders.folders import prepared
from popnet.errors import PopnetError
from popnet.media.files import content_key

_LARGE_BYTES = 2_000_000  # of a tokenizer.json
# In characters: how much is read through excerpts in the time of one compilation, and what each costs besides.
_BUDGET, _COST_OF_AN_EXCERPT = 50_000, 1000
# ASCII stands for itself, or a text that holds "<0x80>" would be taken for that byte.
_BYTES = [(chr(byte), 0.0) if byte < 128 else (f"<0x{byte:02X}>", -1.0) for byte in range(256)]


def _compiled(description: str) -> Any:
    tokenizer: Any = Tokenizer.from_str(description)
    # transformers needs tokenizers 0.x, which has no such step, and users may have both.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


open_tokenizer = lru_cache(maxsize=2)(_compiled)


def _ids(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    return [encoding.ids for encoding in tokenizer.encode_batch(texts, add_special_tokens=False)]


def _prepare_excerpts(path: Path, folder: Path) -> None:
    """Parts a plain Unigram tokenizer into its pieces and the rest. Any other kind leaves the folder empty."""
    description = json.loads(text := path.read_text(encoding="utf-8"))
    model, added = description["model"], description["added_tokens"]
    if model.get("type") != "Unigram" or model.get("byte_fallback") or model.get("unk_id") is None:
        return
    pieces = pl.DataFrame(model.pop("vocab"), ["piece", "score"], orient="row").with_row_index("id")
    if any(token["id"] >= pieces.height for token in added):
        return
    # An unknown character's score follows from the lowest, so every excerpt has that piece.
    kept = list(dict.fromkeys([model["unk_id"], *(token["id"] for token in added), pieces["score"].arg_min()]))
    outline = description | {
        "model": model | {"unk_id": 0},
        "added_tokens": [token | {"id": kept.index(token["id"])} for token in added],
        "post_processor": None,
    }
    pieces.write_parquet(folder / "pieces.parquet", compression="uncompressed")
    facts = {"outline": outline, "kept": kept, "marks": open_tokenizer(text).encode("").ids}
    (folder / "outline.json").write_text(json.dumps(facts), encoding="utf-8")


class _Excerpts:
    def __init__(self, folder: Path) -> None:
        facts = json.loads((folder / "outline.json").read_bytes())
        self.pieces, self.marks = pl.read_parquet(folder / "pieces.parquet", glob=False), facts["marks"]
        self._outline, self._kept = facts["outline"], self.pieces[facts["kept"]]
        self._longest = self.pieces.select(pl.col("piece").str.len_chars().max()).item()
        self._speller = self._tokenizer(_BYTES, byte_fallback=True)

    def _tokenizer(self, pieces: list[Any], **options: bool) -> Any:
        vocabulary = [*self._kept.drop("id").rows(), *pieces]
        return _compiled(
            json.dumps(self._outline | {"model": self._outline["model"] | options | {"vocab": vocabulary}})
        )

    def _normalised(self, texts: Sequence[str]) -> list[str]:
        """As the model meets them. The library shows that only through a tokenizer that knows nothing but bytes."""
        spellings = [*(piece.encode() for piece in self._kept["piece"]), *(bytes([byte]) for byte in range(256))]
        return [b"".join(spellings[each] for each in ids).decode() for ids in _ids(self._speller, texts)]

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        spans = {
            text[start : start + length]
            for text in self._normalised(texts)
            for start in range(len(text))
            for length in range(1, self._longest + 1)
        }
        held = self.pieces.filter(pl.col("piece").is_in(list(spans - set(self._kept["piece"]))))
        true_ids = [*self._kept["id"], *held["id"]]
        return [[true_ids[each] for each in ids] for ids in _ids(self._tokenizer(held.drop("id").rows()), texts)]


class Subwords:
    def __init__(self, path: Path) -> None:
        """`path` is a tokenizer.json."""
        self._description, self._budget = path.read_bytes(), _BUDGET  # now, since a run's folder may be replaced
        self._excerpts: _Excerpts | None = None
        if len(self._description) > _LARGE_BYTES:
            with suppress(PopnetError):  # where nothing can be written, the whole one serves
                folder = prepared(f"pieces-{content_key(path)}", partial(_prepare_excerpts, path))
                self._excerpts = _Excerpts(folder) if any(folder.iterdir()) else None
        # The ids that open and close a text.
        self.marks: tuple[int, int] = tuple(self._excerpts.marks if self._excerpts else self._whole.encode("").ids)

    @cached_property
    def _whole(self) -> Any:
        return open_tokenizer(self._description.decode())

    def compile(self) -> None:
        """Pays now for every later text to be quick."""
        self._budget = 0
        self.ids([])

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        self._budget -= _COST_OF_AN_EXCERPT + sum(map(len, texts))
        return self._excerpts.ids(texts) if self._excerpts and self._budget > 0 else _ids(self._whole, texts)

    def piece(self, number: int) -> str:
        return self._excerpts.pieces["piece"][number] if self._excerpts else self._whole.id_to_token(number) or ""
