"""The neural term: a branch for each input, and their fusion.

It scores through an ONNX graph, which spares the seconds that importing torch takes.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
import safetensors.numpy
from numpy.typing import NDArray

from popnet import launch
from popnet.devices import gpu, own_random_numbers
from popnet.encoders.jobs import open_graph
from popnet.encoders.sequences import Rows, feed_names, most_varied_lengths
from popnet.inputs.videos import Videos
from popnet.terms.baseline import Floats
from popnet.terms.past import Past
from popnet.terms.protocol import HeldOutScores, Maps, Term, TrainingSet

if TYPE_CHECKING:
    from popnet.nets.network import Network

_BATCH = 512
_STOPPING_SHARE = 0.15  # of a fold's rows


@dataclass(frozen=True)
class Graph:
    """A network's answers."""

    session: Any  # of ONNX Runtime, or `nets.export.Flat`
    _answered: WeakKeyDictionary[Videos, Floats] = field(default_factory=WeakKeyDictionary, init=False, compare=False)

    @classmethod
    def of(cls, onnx: bytes) -> "Graph":
        return cls(open_graph(onnx, launch.own_cores()))

    def run(self, outputs: list[str], videos: Videos, rows: Rows) -> list[NDArray[np.float32]]:
        feeds: dict[str, Any] = {}
        for name, sequences in videos.inputs.items():
            feeds.update(zip(feed_names(name), sequences.distinct(rows), strict=True))
        return self.session.run(outputs, feeds)

    def logits(self, videos: Videos) -> Floats:
        """[1 + inputs, videos]: the fusion's, and each branch's. A score and its parts ask for the same ones."""
        if videos in self._answered:
            return self._answered[videos]
        # Videos of like length share a batch, which spares an LSTM most padding.
        order = np.argsort(most_varied_lengths(videos.inputs.values()), kind="stable")
        outputs = ["logit", *(f"{name}.logit" for name in videos.inputs)]
        logits = np.zeros((len(outputs), len(order)))
        for first in range(0, len(order), _BATCH):
            rows = order[first : first + _BATCH]
            logits[:, rows] = self.run(outputs, videos, rows)
        self._answered[videos] = logits
        return logits


@dataclass(kw_only=True, eq=False)
class NeuralTerm(Term):
    fits_on_all_ranks = True
    enough_val_rows: int = 150  # with fewer, the network is cross-validated too
    unit: float = field(init=False)  # of the outcome, for each logit
    widths: dict[str, int] = field(init=False)  # input: the width of its vectors
    silenced: list[str] = field(init=False, default_factory=list)  # unproven inputs, which the network is not shown
    _graph: Graph = field(init=False)
    _onnx: bytes = field(init=False)
    _weights: bytes = field(init=False)  # the same network as safetensors, for its gradients
    _folds: list[tuple[Graph, Rows]] = field(init=False)  # each with rows that it did not learn from

    def _new_network(self) -> "Network":
        from popnet.nets.network import build_network

        branches = {name: self.inputs[name].branch(width) for name, width in self.widths.items()}
        return build_network(branches, self.settings.model)

    def _has_a_say(self, training: TrainingSet) -> bool:
        """On a small table a network adds nothing to the precedent but attention over time."""
        settings, is_moving = self.settings, any(each.times for each in self.inputs.pictures.values())
        has_rival = settings.model.precedent and sum(entry is not None for entry in settings.terms.values()) > 1
        return is_moving or not training.is_small or not has_rival

    def fit(self, training: TrainingSet) -> HeldOutScores | None:
        from popnet.nets.export import Flat, export_network

        videos, stages = training.videos, training.stages
        has_a_say = self._has_a_say(training)
        if not videos.inputs or (stages.fold is not None and not has_a_say):
            return None
        self.unit, self.widths = stages.labels.unit, {name: each.width for name, each in videos.inputs.items()}
        network = stages.fit_network(self._new_network, videos.inputs)
        if stages.fold is None:
            self._onnx, self._weights = export_network(network, self.widths)
            self._graph = Graph.of(self._onnx)
        else:
            self._graph = Graph(Flat(network))
        if launch.rank() > 0:
            return None
        self._folds = [(self._graph, stages.val)]
        rows = replace(training.held_out, rows=(videos.frame["split"] == "val").to_numpy(), rolling=True)
        if not has_a_say:
            return HeldOutScores({}, None, dict(zip(self.widths, self._held_out(videos)[1:], strict=True)))
        if self.settings.model.baseline and len(stages.val) < self.enough_val_rows and not training.validates_only:
            self._folds, rows = self._cross_validate(training), training.held_out
        branches = dict(zip(self.widths, self._held_out(videos)[1:], strict=True))
        return HeldOutScores(branches, rows, branches)

    def _cross_validate(self, training: TrainingSet) -> list[tuple[Graph, Rows]]:
        """Each fold stops early on rows of its own, so the rows that it is scored on had no say."""
        from popnet.nets.export import Flat

        folds, graphs = training.folds, []
        for number, fitted in enumerate(folds.fitted.T):
            rows, held = np.flatnonzero(fitted), np.flatnonzero(folds.fold == number)
            if len(rows) < 2 or not len(held):
                continue
            rows = rows[np.argsort(folds.position[rows], kind="stable")]
            stopping = max(1, int(_STOPPING_SHARE * len(rows)))
            stages = training.stages.for_fold(f"fold {number + 1}", rows[:-stopping], rows[-stopping:])
            graphs.append((Graph(Flat(stages.fit_network(self._new_network, training.videos.inputs))), held))
        return graphs

    def _held_out(self, videos: Videos) -> Floats:
        """As `Graph.logits`, on the outcome's scale; 0 on rows that were never held out."""
        scores = np.zeros((1 + len(self.widths), len(videos)))
        for graph, rows in self._folds:
            scores[:, rows] = self.unit * graph.logits(videos.select(rows))
        return scores

    def keep(self, proven: Collection[str], found: HeldOutScores, training: TrainingSet) -> tuple[list[str], Floats]:
        heard = [name for name in found.by_input if name in proven]
        # With nothing to hear it gets no weight, and an evaluation shows what it would have done.
        self.silenced = [name for name in self.widths if heard and name not in heard]
        return heard, self._held_out(training.videos.without(self.silenced))[0]

    def held_out_lift(self, name: str, found: HeldOutScores, training: TrainingSet, twins: pl.Series | None) -> Floats:
        heard = training.videos.without(self.silenced)
        lifts = self._held_out(heard)[0] - self._held_out(heard.without([name]))[0]
        return np.where((found.rows or training.held_out).rows, lifts, np.nan)

    def score(self, videos: Videos, past: Past) -> Floats:
        return self.unit * self._graph.logits(videos.without(self.silenced))[0]

    def lifts(self, videos: Videos, past: Past, names: Collection[str]) -> tuple[Floats, dict[str, Floats]]:
        heard = self.widths.keys() - self.silenced
        moving = [name for name in names if heard & {name, *self.inputs.reading(self.inputs[name])}]
        score, lifts = super().lifts(videos, past, moving)
        return score, {name: lifts.get(name, np.zeros(len(videos))) for name in names}

    def parts(self, videos: Videos) -> dict[str, Floats]:
        return dict(zip(videos.inputs, self.unit * self._graph.logits(videos)[1:], strict=True))

    def attention(self, videos: Videos, name: str) -> NDArray[np.float32]:
        """[videos, length], of one input."""
        return self._graph.run([f"{name}.attention"], videos, np.arange(len(videos)))[0]

    def new_copy(self, device: str) -> "Network":
        """In PyTorch, with the trained weights. No score needs it."""
        from popnet.nets.export import load_network

        with own_random_numbers():
            return load_network(self._new_network(), self._weights, device)

    @cached_property
    def network(self) -> "Network":
        """For the gradients of explanations."""
        from popnet.nets.export import ready_for_gradients

        return ready_for_gradients(self.new_copy(gpu(self.settings.trainer.accelerator) or "cpu"))

    @property
    def takes_gradient(self) -> bool:
        """The paper's model has its Grad-CAM. Otherwise every cell is tried, which is done before torch could load."""
        return not self.settings.model.baseline

    def cam(self, video: Videos, past: Past, name: str, maps: Maps) -> Maps:
        if not self.takes_gradient:
            return super().cam(video, past, name, maps)
        from popnet.nets.grad_cam import grad_cam

        return self.unit * grad_cam(self.network, video.without(self.silenced).inputs, name, maps)

    def save(self, folder: Path) -> None:
        values = {"unit": self.unit, "widths": self.widths, "silenced": self.silenced}
        (folder / "term.json").write_text(json.dumps(values), encoding="utf-8")
        (folder / "network.onnx").write_bytes(self._onnx)
        (folder / "network.safetensors").write_bytes(self._weights)

    def load(self, files: Mapping[str, bytes]) -> None:
        values = json.loads(files["term.json"])
        self.unit, self.widths, self.silenced = values["unit"], values["widths"], values["silenced"]
        self._onnx, self._weights = files["network.onnx"], files["network.safetensors"]
        self._graph = Graph.of(self._onnx)
        safetensors.numpy.load(self._weights)  # damage shows now
