"""Prepares the backbone for a CPU: exported to ONNX, quantised to int8, and checked against fp32."""

import json
import logging
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from PIL import Image
from sklearn.datasets import load_sample_images

from popnet.encoders.backbone import Backbone
from popnet.encoders.jobs import SIDE, open_graph

_CALIBRATION_CROPS, _CHECK_CROPS = 32, 8
_LEAST_COSINE = 0.98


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


def _quantise(fp32: Path, int8: Path, crops: NDArray[np.uint8]) -> None:
    # The range is reduced because AVX2 chips saturate on the full one.
    weights = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}
    kinds = Counter(node.op_type for node in onnx.load(fp32).graph.node)
    if kinds["MatMul"] > kinds["Conv"]:  # a transformer's activations vary too much for fixed ranges
        quantization.quantize_dynamic(fp32, int8, ["MatMul"], **weights)
    else:
        quantization.quantize_static(
            fp32,
            int8,
            _Calibration(crops),
            op_types_to_quantize=["Conv", "Add", "MaxPool", "Relu"],
            activation_type=quantization.QuantType.QUInt8,
            **weights,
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
            # The newer exporter needs onnxscript and takes several times as long.
            torch.onnx.export(
                backbone,
                (torch.from_numpy(crops[:1]),),
                fp32,
                input_names=["pixels"],
                output_names=["maps"],
                dynamic_axes={"pixels": {0: "frames"}},
                dynamo=False,
            )
        _quantise(fp32, int8, crops[:_CALIBRATION_CROPS])
    finally:
        logging.disable(logging.NOTSET)
    (exact, slow), (rounded, fast) = (_measure(graph, crops[_CALIBRATION_CROPS:]) for graph in (fp32, int8))
    cosine = float((exact * rounded).sum(axis=1).mean())
    check = {"width": exact.shape[1], "cosine": cosine, "speedup": slow / fast}
    check["use_int8"] = cosine >= _LEAST_COSINE and fast < slow
    (folder / "check.json").write_text(json.dumps(check), encoding="utf-8")
