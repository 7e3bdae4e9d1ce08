"""Word vectors in context: through ONNX Runtime on a CPU, which spares importing torch, or PyTorch on a GPU."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from popnet.console import progress
from popnet.encoders.folders import prepared
from popnet.encoders.jobs import open_graph
from popnet.encoders.sequences import Rows, Sequences
from popnet.launch import own_cores
from popnet.media.files import content_key

if TYPE_CHECKING:
    from popnet.encoders.bert import Bert

_BATCH = 128
_RECENT = 1024  # texts whose vectors are kept, since a keystroke changes only one of the headlines

States = NDArray[np.float32]  # [batch, tokens, width]
Vectors = NDArray[np.float16]  # [tokens, width]


def _at_one_length(states: States) -> States:
    return np.divide(states, np.sqrt(np.square(states).mean(axis=-1, keepdims=True)), dtype=np.float32)


class Context:
    def __init__(self, folder: Path, device: str | None = None, tuned: bytes | None = None) -> None:
        """`folder` and `tuned` are as for `Bert`."""
        self._folder, self._device, self._tuned = folder, device, tuned
        self.file = safe_open(folder / "model.safetensors", "np")
        name = next(name for name in self.file.keys() if name.endswith("word_embeddings.weight"))  # noqa: SIM118
        self._table: Any = self.file.get_slice(name)
        self.width: int = self._table.get_shape()[1]
        self._recent: dict[tuple[int, ...], Vectors] = {}

    @cached_property
    def bert(self) -> "Bert":
        from popnet.encoders.bert import Bert, on_device

        return on_device(Bert(self._folder, self._tuned), self._device or "cpu")

    @cached_property
    def read(self) -> Callable[[States], States]:
        """In fp32: under int8 a headline's vectors would depend on the others of its batch."""
        if self._device:
            return self.bert.states
        weights, changes = content_key(self._folder / "model.safetensors"), hashlib.sha256(self._tuned or b"")
        folder = prepared(
            f"bert-{weights}-{changes.hexdigest()[:8]}", lambda draft: self.bert.export(draft / "fp32.onnx")
        )
        session = open_graph(folder / "fp32.onnx", own_cores())
        return lambda words: session.run(None, {"words": words})[0]

    def batches(
        self, ids: list[list[int]], marks: tuple[int, int], read: Callable[[States], States] | None = None
    ) -> Iterator[tuple[Rows, States]]:
        """Of one length each: their rows, and the states, with those of the `marks` that open and close a text."""
        lengths = np.array(list(map(len, ids)), np.intp)
        with progress("Reading headlines", len(ids), "headline") as bar:
            for length in np.unique(lengths[lengths > 0]):
                alike = np.flatnonzero(lengths == length)
                for rows in np.array_split(alike, 1 + len(alike) // _BATCH):
                    tokens, places = np.unique([[marks[0], *ids[row], marks[1]] for row in rows], return_inverse=True)
                    words = np.concatenate([self._table[token : token + 1] for token in tokens.tolist()], dtype="f")
                    yield rows, (read or self.read)(words[places])
                    bar.update(len(rows))

    def _by_row(self, count: int, batches: Iterable[tuple[Rows, States]]) -> list[Vectors]:
        vectors = [np.zeros((0, self.width), np.float16)] * count
        for rows, states in batches:
            for row, each in zip(rows, states.astype(np.float16), strict=True):
                vectors[row] = each
        return vectors

    def states_before(self, ids: list[list[int]], marks: tuple[int, int], last_layers: int) -> Sequences:
        """With the marks' own."""
        batches = self.batches(ids, marks, partial(self.bert.states, last_layers=last_layers))
        return Sequences.of(self._by_row(len(ids), batches))

    def encode(self, ids: list[list[int]], marks: tuple[int, int]) -> Sequences:
        """A vector for each token, at the length that `word_files` gives fixed ones."""
        texts, known = list(map(tuple, ids)), self._recent
        new = [text for text in dict.fromkeys(texts) if text not in known]
        inner = ((rows, _at_one_length(states[:, 1:-1])) for rows, states in self.batches(list(map(list, new)), marks))
        known = known | dict(zip(new, self._by_row(len(new), inner), strict=True))
        if len(new) < _RECENT:
            self._recent = dict(list(known.items())[-_RECENT:])
        return Sequences.of([known[text] for text in texts])
