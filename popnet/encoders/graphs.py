"""Prepares the backbone for a CPU: exported to ONNX, quantised to int8, and checked against fp32."""

import json
import logging
import time
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from PIL import Image
from sklearn.datasets import load_sample_images
from torch import Tensor, nn

from popnet.encoders.backbone import Backbone
from popnet.encoders.jobs import SIDE, open_graph

_CALIBRATION_CROPS, _CHECK_CROPS = 32, 8
_LEAST_COSINE = 0.98
# The range is reduced because AVX2 chips saturate on the full one.
_WEIGHTS = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}


def _sample_crops(count: int) -> NDArray[np.uint8]:
    """Fixed pictures [count, side, side, 3]. A user's own would make features depend on the first table seen."""
    random, photos = np.random.default_rng(0), load_sample_images().images
    crops = []
    for index in range(count):
        photo = photos[index % len(photos)]
        size = random.integers(120, photo.shape[:2])
        top, left = random.integers(0, photo.shape[:2] - size + 1)
        crop = Image.fromarray(photo[top : top + size[0], left : left + size[1]])
        crops.append(np.asarray(crop.resize((SIDE, SIDE), Image.Resampling.BILINEAR)))
    return np.stack(crops)


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, crops: NDArray[np.uint8]) -> None:
        self._feeds = ({"pixels": crop[None]} for crop in crops)

    def get_next(self) -> dict[str, NDArray[np.uint8]] | None:
        return next(self._feeds, None)


class _PerToken(nn.Module):
    """A linear layer whose tokens all have one range while they are multiplied. ONNX Runtime quantises a whole batch
    at one scale, and a few of a tower's tokens are a hundred times larger than the rest."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, tokens: Tensor) -> Tensor:
        size = tokens.abs().amax(dim=-1, keepdim=True) + 1e-6
        return (tokens / size) @ self.weight.T * size + self.bias


def _export(backbone: Backbone, path: Path, crops: NDArray[np.uint8]) -> None:
    # The newer exporter needs onnxscript and takes several times as long.
    names: Any = {"input_names": ["pixels"], "output_names": ["maps"], "dynamic_axes": {"pixels": {0: "frames"}}}
    torch.onnx.export(backbone, (torch.from_numpy(crops[:1]),), path, dynamo=False, **names)


def _quantise_tower(backbone: Backbone, int8: Path, crops: NDArray[np.uint8]) -> None:
    """Its first block and its readout stay in fp32: they would add the most error."""
    blocks = backbone.model.blocks[1:]
    for name, layer in list(blocks.named_modules()):
        if isinstance(layer, nn.Linear):
            blocks.set_submodule(name, _PerToken(layer))
    _export(backbone, int8, crops)
    graph = onnx.load(int8)
    steps = {node.name.removesuffix("ReduceMax") for node in graph.graph.node if node.op_type == "ReduceMax"}
    scaled = [f"{step}MatMul" for step in steps]
    quantization.quantize_dynamic(graph, int8, ["MatMul"], nodes_to_quantize=scaled, **_WEIGHTS)


def _quantise(backbone: Backbone, fp32: Path, int8: Path, crops: NDArray[np.uint8]) -> None:
    kinds = Counter(node.op_type for node in onnx.load(fp32).graph.node)
    if backbone.is_tower:
        _quantise_tower(backbone, int8, crops)
    elif kinds["MatMul"] > kinds["Conv"]:  # a transformer's activations vary too much for fixed ranges
        quantization.quantize_dynamic(fp32, int8, ["MatMul"], **_WEIGHTS)
    else:
        quantization.quantize_static(
            fp32,
            int8,
            _Calibration(crops),
            op_types_to_quantize=["Conv", "Add", "MaxPool", "Relu"],
            activation_type=quantization.QuantType.QUInt8,
            **_WEIGHTS,
        )


def _measure(graph: Path, crops: NDArray[np.uint8]) -> tuple[NDArray[np.float32], float]:
    """Unit-length features, and the best time for one frame."""
    session, features, seconds = open_graph(graph, threads=1), [], []
    for crop in crops:
        start = time.perf_counter()
        features.append(session.run(None, {"pixels": crop[None]})[0].mean(axis=(0, 1, 2)))
        seconds.append(time.perf_counter() - start)
    return features / np.linalg.norm(features, axis=1, keepdims=True), min(seconds)


def prepare_graphs(backbone: Backbone, folder: Path) -> None:
    """Writes fp32.onnx, int8.onnx, and check.json, which says whether int8 is fit to use on this machine."""
    crops = _sample_crops(_CALIBRATION_CROPS + _CHECK_CROPS)
    fp32, int8 = folder / "fp32.onnx", folder / "int8.onnx"
    logging.disable(logging.WARNING)  # the quantiser's advice concerns graphs that were not exported folded
    try:
        with warnings.catch_warnings(action="ignore"):
            _export(backbone, fp32, crops)
            _quantise(backbone, fp32, int8, crops[:_CALIBRATION_CROPS])
    finally:
        logging.disable(logging.NOTSET)
    (exact, slow), (rounded, fast) = (_measure(graph, crops[_CALIBRATION_CROPS:]) for graph in (fp32, int8))
    cosine = float((exact * rounded).sum(axis=1).mean())
    check = {"width": exact.shape[1], "cosine": cosine, "speedup": slow / fast, "interpolation": backbone.interpolation}
    check["use_int8"] = cosine >= _LEAST_COSINE and fast < slow
    (folder / "check.json").write_text(json.dumps(check), encoding="utf-8")
