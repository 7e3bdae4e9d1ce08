"""Headlines as sequences of pretrained vectors."""

import itertools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from popnet.encoders.sequences import Sequences
from popnet.encoders.subwords import Subwords

_GLOVE_TOKEN = re.compile(r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w+|[^\w\s]")
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_CHARACTERS_A_TOKEN = 16  # more than any text averages, so cutting there first loses no token


@dataclass(frozen=True)
class Word:
    """A word as a reader sees it: its span in the headline, and how many tokens it becomes."""

    start: int
    end: int
    tokens: int


class Words:
    def __init__(self, folder: Path, max_tokens: int, device: str | None = None, tuned: bytes | None = None) -> None:
        """`folder` is as `word_files` prepares it. The rest is for contextual vectors."""
        self._max_tokens = max_tokens
        self.context, self.subwords = None, None
        if (folder / "config.json").exists():
            from popnet.encoders.contextual import Context

            self.context = Context(folder, device, tuned)
        else:
            self._vectors = np.asarray(np.load(folder / "vectors.npy", mmap_mode="r"))
        if (folder / "tokenizer.json").exists():
            self.subwords = Subwords(folder / "tokenizer.json")
        else:
            words = json.loads((folder / "words.json").read_text(encoding="utf-8"))
            self._ids = {word: row for row, word in reversed(list(enumerate(words)))}

    def token_ids(self, texts: Sequence[str]) -> list[list[int]]:
        if self.subwords:
            return self.subwords.ids(texts)
        unknown = len(self._vectors) - 1
        tokens = (_GLOVE_TOKEN.findall(text.lower().replace("’", "'")) for text in texts)
        return [[self._ids.get(token, unknown) for token in text] for text in tokens]

    def _read_ids(self, headlines: Sequence[str | None]) -> list[list[int]]:
        longest = self._max_tokens * _CHARACTERS_A_TOKEN
        texts = [" ".join((headline or "")[:longest].split()) for headline in headlines]
        return [row[: self._max_tokens] for row in self.token_ids(texts)]

    def states_before(self, headlines: Sequence[str | None], last_layers: int) -> Sequences:
        """What the last layers of a contextual model read, with the marks that open and close each text."""
        assert self.context and self.subwords
        return self.context.states_before(self._read_ids(headlines), self.subwords.marks, last_layers)

    def encode(self, headlines: Sequence[str | None]) -> Sequences:
        ids = self._read_ids(headlines)
        if self.context and self.subwords:
            return self.context.encode(ids, self.subwords.marks)
        lengths = np.fromiter(map(len, ids), np.intp, len(ids))
        index = np.zeros((len(ids), lengths.max(initial=1)), np.int32)
        index[np.arange(index.shape[1]) < lengths[:, None]] = np.fromiter(itertools.chain.from_iterable(ids), np.int32)
        return Sequences([self._vectors], np.zeros_like(lengths), index, lengths)

    def split(self, headline: str) -> list[Word]:
        """Words end at spaces or, in scripts written without spaces, where tokens do."""
        chunks = list(re.finditer(r"\S+", headline))
        words = []
        for chunk, ids in zip(chunks, self.token_ids([chunk[0] for chunk in chunks]), strict=True):
            sizes = []
            if self.subwords and _UNSPACED_SCRIPT.search(chunk[0]):
                sizes = [len(self.subwords.piece(token).replace("<unk>", "?").lstrip("▁")) for token in ids]
            if sum(sizes) != len(chunk[0]):
                words.append(Word(chunk.start(), chunk.end(), len(ids)))
                continue
            start, tokens = chunk.start(), 0
            for size in sizes:
                tokens += 1
                if size:
                    words.append(Word(start, start + size, tokens))
                    start, tokens = start + size, 0
        return words
